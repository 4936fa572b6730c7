import pytest

from asr_cli.corpus.reading import read_corpus
from asr_cli.errors import InputError
from asr_cli.formats.stm import StmSegment
from tests.corpus.samples import create_empty_files, get_spans, get_texts, write_file


def test_recordings_pair_with_the_text_of_their_stem(tmp_path):
    create_empty_files(tmp_path, "x/a.wav", "x/a.mp3", "x/B.WAV", "x/c.wav", "d.flac", "x/._a.wav")
    for name, text in {
        "x/a.txt": "one\r\ntwo\n",
        "x/b.lab": "\ufeffthree",
        "x/c.wav.txt": "4",
        "README.txt": "hi",
    }.items():
        write_file(tmp_path / name, text)
    corpus = read_corpus(tmp_path)
    assert get_texts(corpus) == {"x/a": "one two", "x/B": "three", "x/c": "4", "d": None}
    assert corpus.utterances[0].audio.name == "a.wav"
    assert "README.txt" in corpus.notes[0]


def test_a_text_with_missing_audio_stays_a_row(tmp_path):
    create_empty_files(tmp_path, "x/1.wav", "y/2.wav")
    for name in ("x/1", "x/2", "y/2"):
        write_file(tmp_path / f"{name}.txt", name)
    corpus = read_corpus(tmp_path)
    assert get_texts(corpus) == {name: name for name in ("x/1", "x/2", "y/2")}
    assert not corpus.utterances[1].audio.exists()


def test_texts_in_a_parallel_directory_find_their_own_recordings(tmp_path):
    for name in ("p1/1", "p2/1", "p2/2"):
        create_empty_files(tmp_path, f"wav48/{name}.wav")
        write_file(tmp_path / f"txt/{name}.txt", name)
    assert get_texts(read_corpus(tmp_path)) == {f"wav48/{name}": name for name in ("p1/1", "p2/1", "p2/2")}


def test_one_unreadable_file_does_not_hide_the_rest(tmp_path):
    create_empty_files(tmp_path, "a.wav", "b.wav")
    write_file(tmp_path / "a.txt", "sí", "cp1252")
    write_file(tmp_path / "b.txt", "no")
    corpus = read_corpus(tmp_path)
    assert [item.text for item in corpus.utterances] == ["no"]
    assert "a.txt:1: is not UTF-8" in str(*corpus.errors)


def test_error_explains_why_a_path_is_not_a_corpus(tmp_path):
    for path, cause in {tmp_path / "gone": "does not exist", tmp_path: "holds no utterances"}.items():
        with pytest.raises(InputError, match=cause):
            read_corpus(path)
    with pytest.raises(InputError, match="known layout"):
        read_corpus(write_file(tmp_path / "a.docx", "PK"))


def test_librispeech(tmp_path):
    create_empty_files(tmp_path, "19/198/19-198-0000.flac", "SPEAKERS.TXT")
    write_file(tmp_path / "19/198/19-198.trans.txt", "19-198-0000 NORTHANGER ABBEY\n")
    (utterance,) = read_corpus(tmp_path).utterances
    assert (utterance.id, utterance.speaker, utterance.text) == ("19-198-0000", "19", "NORTHANGER ABBEY")
    assert utterance.audio.exists()


def test_sphinx_pairs_its_two_lists_by_name(tmp_path):
    create_empty_files(tmp_path, "wav/set/ann/u1.sph", "wav/set/bob/u2.sph")
    write_file(tmp_path / "etc/x.fileids", "set/bob/u2\nset/ann/u1\nset/ann/u3\n")
    corpus = read_corpus(write_file(tmp_path / "etc/x.transcription", "<s> YES </s> (u1)\nNO (u2)\nMAYBE\n"))
    assert [(u.id, u.text, u.speaker, u.audio.exists()) for u in corpus.utterances] == [
        ("u1", "YES", "ann", True),
        ("u2", "NO", "bob", True),
    ]
    assert [(error.path.name, error.line) for error in corpus.errors] == [
        ("x.transcription", 3),
        ("x.fileids", 3),
    ]


def test_kaldi_segments_speakers_and_paths_from_the_recipes_directory(tmp_path):
    create_empty_files(tmp_path, "audio/a b.wav")
    directory = tmp_path / "data/train"
    write_file(directory / "wav.scp", "rec audio/a b.wav\n")
    write_file(directory / "segments", "u1 rec 0.5 2\nu2 rec 2 -1\nu3 rec 3 4\n")
    write_file(directory / "text", "u1 hello  there\nu2\n")
    write_file(directory / "utt2spk", "u1 ann\nu2 u2\n")
    corpus = read_corpus(directory)
    assert get_spans(corpus) == [(0.5, 1.5, "ann", "hello  there"), (2, None, None, ""), (3, 1, None, None)]
    assert corpus.utterances[0].audio.samefile(tmp_path / "audio/a b.wav")
    assert read_corpus(directory / "wav.scp") == corpus


def test_kaldi_errors_name_their_own_file(tmp_path):
    write_file(tmp_path / "wav.scp", "rec a.wav\nrec b.wav\n")
    write_file(tmp_path / "segments", "u1 rec 0 1\nu2 rec 2\n")
    assert [(item.path.name, item.line) for item in read_corpus(tmp_path).errors] == [("wav.scp", 2), ("segments", 2)]


STM = (
    ";; note\ncall B bob 1 2.5 <O,F> so { um / @ } yes\ncall A ann 0 1 IGNORE_TIME_SEGMENT_IN_SCORING\ncall 1 ann 3 4\n"
)


def test_stm_segments_are_kept_as_typed_for_scoring(tmp_path):
    path = write_file(tmp_path / "a.stm", STM)
    first, ignored, empty = read_corpus(path).stm_segments[path]
    assert first == StmSegment("call", "B", "bob", 1, 2.5, ("O", "F"), "so { um / @ } yes", 2)
    assert ignored.is_ignored and empty.text == ""
    (error,) = read_corpus(write_file(path, STM + "call 1 ann x 4 hi")).errors
    assert "a.stm:5: start 'x'" in str(error)


def test_stm_as_a_corpus_has_channels_and_first_alternatives(tmp_path):
    create_empty_files(tmp_path, "sph/call.sph")
    corpus = read_corpus(write_file(tmp_path / "stm/a.stm", STM))
    assert get_spans(corpus) == [(1, 1.5, "bob", "so um yes"), (3, 1, "ann", "")]
    assert [(item.channel, item.audio.exists()) for item in corpus.utterances] == [(2, True), (1, True)]


@pytest.mark.parametrize("gap", ["\n", "\n\n", "\n\n\n"])
def test_subrip_loses_its_markup_and_keeps_its_numbers(tmp_path, gap):
    create_empty_files(tmp_path, "talk.mp4")
    cues = ["1\n00:00:01,000 --> 00:00:02,500\n{\\an8}<i>in</i>\n1984 <noise>", "2\n01:00:00,5 --> 01:00:01,000\n10:30"]
    write_file(tmp_path / "talk.en.srt", gap.join(cues))
    corpus = read_corpus(tmp_path)
    assert get_spans(corpus) == [(1, 1.5, None, "in 1984 <noise>"), (3600.5, 0.5, None, "10:30")]
    assert [item.id for item in corpus.utterances] == ["talk-0001", "talk-0002"]


def test_webvtt_gives_voices_and_skips_comments(tmp_path):
    blocks = [
        "WEBVTT\nKind: captions",
        "intro\n00:01.000 --> 00:02.000 align:start\n<v Ann>a &lt; <c.x>b</c>",
        "NOTE a\nb",
    ]
    assert get_spans(read_corpus(write_file(tmp_path / "a.vtt", "\n\n".join(blocks)))) == [(1, 1, "Ann", "a < b")]


def test_a_broken_cue_is_reported_and_not_read_as_text(tmp_path):
    cues = "1\n00:00:01,000 --> 00:00:02,000\none\n\n2\n00:00:03,000 -> 00:00:04,000\ntwo\n"
    corpus = read_corpus(write_file(tmp_path / "a.srt", cues))
    assert ([item.text for item in corpus.utterances], corpus.errors[0].line) == (["one"], 6)


@pytest.mark.parametrize(
    ("path", "rows", "speakers"),
    [
        ("data/an4/etc/an4_train.transcription", 948, 74),
        ("data/librispeech/dev-clean-2", 1089, 26),
        ("data/kichwa/dev", 331, 0),
    ],
)
def test_real_corpora_have_their_published_sizes(shared, path, rows, speakers):
    corpus = read_corpus(shared / path)
    assert len(get_texts(corpus)) == rows
    assert len({item.speaker for item in corpus.utterances} - {None}) == speakers
    assert all(item.audio.exists() and item.text for item in corpus.utterances)
