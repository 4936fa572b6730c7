"""Repeated lines, times, speaker labels and escapes are not transcript."""

from pathlib import Path

import pytest

from asr_cli.alignment.transcript_lines import read_transcript_lines
from asr_cli.corpus.drafts import record_drafts
from asr_cli.corpus.reading import CorpusOptions, read_corpus
from asr_cli.errors import InputError
from asr_cli.formats.cues import format_timing
from asr_cli.formats.praat_trigraphs import decode_trigraphs, escape_trigraphs
from tests.corpus.samples import create_empty_files, get_spans, write_file, write_two_speaker_eaf


def write_cues(path, texts, durations_ms=None):
    blocks, start_ms = [], 0
    for text, duration_ms in zip(texts, durations_ms or [1000] * len(texts), strict=True):
        blocks.append(f"{format_timing(start_ms, start_ms + duration_ms, '.')}\n{text}\n\n")
        start_ms += duration_ms
    return write_file(path, "".join(blocks))


def read_turns(path):
    create_empty_files(path.parent, "a.wav")
    return [(speaker, text) for *_, speaker, text in get_spans(read_corpus(path))]


@pytest.mark.parametrize("suffix", ["vtt", "srt"])
def test_youtube_lines_are_read_once_and_real_repetitions_kept(tmp_path, suffix):
    texts = [" \nalli<00:00:00.500><c> puncha</c>", "alli puncha\n ", "alli puncha\nari", "ari\n ", "ari\nari", "ari"]
    spans = get_spans(read_corpus(write_cues(tmp_path / f"a.{suffix}", texts, [990, 10] * 3)))
    assert spans == [(0, 0.99, None, "alli puncha"), (1, 0.99, None, "ari"), (2, 0.99, None, "ari")]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["a", "a\nb", "a\nb\nc", "b\nc\nd"], ["a", "b", "c", "d"]),
        (["<u>a</u> b", "a b", "a <u>b</u>", "c"], ["a b", "c"]),
        (["a", "a", "<i>a</i>", "b"], ["a", "a", "a", "b"]),
        (["a\nb", "b\nc", "d", "e", "f"], ["a b", "b c", "d", "e", "f"]),
    ],
)
def test_only_display_repetitions_are_removed(tmp_path, texts, expected):
    assert [text for _, text in read_turns(write_cues(tmp_path / "a.srt", texts))] == expected


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Ana: a", "Dr. Paz: b: c"], [("Ana", "a"), ("Dr. Paz", "b: c")]),
        (["ana paz: a", "luis: b", "ana paz: c"], [("ana paz", "a"), ("luis", "b"), ("ana paz", "c")]),
        (["[SPEAKER_00]: a", "b", "c"], [("SPEAKER_00", "a"), (None, "b"), (None, "c")]),
        ([">> ANA:\na", "b", "c"], [("ANA", "a"), (None, "b"), (None, "c")]),
        (["- Ana: a\n- Luis: b", "Ana: c"], [(None, "a b"), ("Ana", "c")]),
        (["Remember: a", "She said: b", "ka:ni"], [(None, "Remember: a"), (None, "She said: b"), (None, "ka:ni")]),
    ],
)
def test_speaker_labels_become_speakers(tmp_path, texts, expected):
    assert read_turns(write_cues(tmp_path / "a.srt", texts)) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "0 46797 alli puncha"),
        ("a.lab", "0 100000 sil\n100000 4600000 alli -512.25\n4600000 9200000 puncha -80.5"),
        ("a.lab", "0.10 0.46 alli\n0.46 0.92 puncha"),
        ("a.lab", "signal a\nnfields 1\n#\n0.1 125 pau\n0.46 125 alli\n0.92 125 puncha"),
        ("a.txt", "[00:00:01] alli\n[00:00:02] puncha"),
        ("a.txt", "0:01\nalli\n0:02\npuncha"),
        ("a.txt", "Ana: alli\nLuis: puncha"),
    ],
)
def test_times_and_names_are_removed_from_plain_text(tmp_path, name, content):
    assert read_turns(write_file(tmp_path / name, content)) == [(None, "alli puncha")]


@pytest.mark.parametrize("text", ["1914 1918 the war", "0 1 2 go", "10:30 is fine", "1.5 2.5 cm", "Chapter 1: Quito"])
def test_spoken_numbers_and_colons_stay(tmp_path, text):
    assert read_turns(write_file(tmp_path / "a.txt", text)) == [(None, text)]


@pytest.mark.parametrize(
    "content",
    [
        "0.5\t2.0\talli puncha\n5.0\t6.0\tari",
        'start,end,text\n"0.5","2.0","alli puncha"\n5,6,ari',
        "[00:00.500 --> 00:02.000] alli puncha\n[00:05 --> 00:06] ari",
    ],
)
def test_lines_with_seconds_are_segments(tmp_path, content):
    create_empty_files(tmp_path, "a.wav")
    write_file(tmp_path / "a.txt", content)
    assert get_spans(read_corpus(tmp_path)) == [(0.5, 1.5, None, "alli puncha"), (5, 1, None, "ari")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("0 5000 a\n5000 9000 b\nc", "a.lab:3: has no start"),
        ("0 5000 x^x-sil+a=l@1", "phone-level"),
        ("#!MLF!#", "master label"),
        ("1\n00:00:01,000 --> 00:00:02,000\na", "subtitles"),
    ],
)
def test_unreadable_labels_name_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_turns(write_file(tmp_path / "a.lab", content))


def test_draft_with_times_or_labels_stays_a_draft(tmp_path):
    create_empty_files(tmp_path, "a.wav", "b.wav")
    for path in (
        write_file(tmp_path / "a.txt", "0.0\t1.0\t1\tari"),
        write_cues(tmp_path / "b.srt", ["Al: a", "Bo: b"]),
    ):
        record_drafts(path, path.suffix[1:], path.read_text())
    assert [each.text for each in read_corpus(tmp_path).utterances] == [None] * 3


def test_praat_trigraphs_are_decoded(tmp_path):
    grid = '"ooTextFile" "TextGrid" 0 1 <exists> 1 "IntervalTier" "ipa" 0 1 1 0 1 "\\sha\\~^\\ng\\:f \\u"" r\\ \\qq"'
    assert read_turns(write_file(tmp_path / "a.TextGrid", grid)) == [(None, "ʃa\u0303ŋ\u02d0 ü r\\ \\qq")]


@pytest.mark.parametrize("text", ["\\sh", "\\\\sh\\", "\\bs", "\\qq"])
def test_escaped_backslashes_round_trip(text):
    assert decode_trigraphs(escape_trigraphs(text)) == text


def test_alignment_text_is_the_speech_of_any_format(tmp_path):
    paths = [
        write_cues(tmp_path / "a.srt", ["Ana: alli\npuncha", "Luis: imanalla"]),
        write_two_speaker_eaf(tmp_path / "a.eaf"),
        write_file(tmp_path / "a.txt", "[00:01] alli puncha\n\n[00:02] imanalla"),
        write_file(tmp_path / "a.csv", "file,start,end,text\nb.wav,0,1,no\na.wav,2,3,imanalla\na.wav,0,1,alli puncha"),
        write_file(tmp_path / "ids.tsv", "id\ttext\nu1\talli puncha\nu2\timanalla"),
    ]
    for path in paths:
        assert read_transcript_lines(path, Path("a.wav"), CorpusOptions(("tx@*",))) == ["alli puncha", "imanalla"]


def test_regions_without_text_have_no_words(tmp_path):
    assert read_turns(write_file(tmp_path / "a.txt", "0.5\t2.25\t\n3.0\t4.5\t\n")) == [(None, "")]
