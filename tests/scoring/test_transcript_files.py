import gzip
import json

import pytest

from asr_cli import score
from asr_cli.errors import InputError
from asr_cli.formats.registry import FORMATS
from asr_cli.scoring.alignment import ErrorCounts
from asr_cli.text.rules import VERBATIM
from asr_cli.transcript import Segment, Transcript, Word

HYPOTHESES = {"u2": "x", "u1": "a b"}
LAYOUTS = {
    "ref.tsv": "u1\ta b\nu2\t\nu3\tc\n",
    "stripped.txt": "u1\ta b\nu2\nu3\tc",
    "windows.tsv": "\ufeffu1\ta b\t\r\n\t\t\r\nu2\t\t\r\nu3\tc\t\r\n\r\n",
    "header.tsv": "Test set\nID\tText\nu1\ta b\nu2\t\nu3\tc\n",
    "other-header.tsv": "utt\tReference\nu1\ta b\nu2\t\nu3\tc\n",
    "header.csv": 'text;id\n"a b";u1\n;u2\nc;u3\n',
    "bare.csv": 'u1,"a b"\nu2,\nu3,c\n',
    "semicolons.txt": "u1;a b\nu2;\nu3;c\n",
    "text": "u1 a b\nu2\n\nu3 c\n",
    "ref.trn": ";; a comment\na b (u1)\n(u2)\n\nc (U3)\n",
    "nist.txt": "a b (u1)\n (u2)\nc (u3)\n",
    "ref.jsonl": '{"id": "u1", "text": "a b"}\n{"id": "u2", "text": ""}\n{"id": "u3", "text": "c"}\n',
    "list.json": json.dumps(
        [{"id": "u1", "text": "a b"}, {"id": "u2", "text": ""}, {"id": "u3", "text": "c"}], indent=1
    ),
    "manifest.jsonl": "".join(
        json.dumps({"audio_filepath": f"{name}.wav", "text": text}) + "\n"
        for name, text in (("u1", "a b"), ("u2", ""), ("u3", "c"), ("untranscribed", None))
    ),
    "ref.transcription": "<s> a b </s> (u1)\n<s> </s> (u2)\n<s> c </s> (u3)\n",
}
STM = "talk 1 ann 0 2 a b\ntalk 1 ann 2 3 IGNORE_TIME_SEGMENT_IN_SCORING\ntalk 1 bob 3 5 c { d / e }\n"


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, text):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write_file


def make_transcript(name, *texts):
    """A transcript with one word a second."""
    words = tuple(Word(text, start + 0.2, start + 0.8, 1.0) for start, text in enumerate(texts))
    return Transcript(
        (Segment(0, len(texts), " ".join(texts), words),) if texts else (), len(texts), name, f"{name}.wav"
    )


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_counts(write_file, name):
    result = score(write_file(name, LAYOUTS[name]), HYPOTHESES, rules=VERBATIM)
    assert result.counts == ErrorCounts(correct=2, substitutions=0, deletions=1, insertions=1)
    assert [name.lower() for name in result.missing] == ["u3"]


def test_compressed_files_are_read(write_file):
    assert score(write_file("ref.tsv.gz", gzip.compress(b"u1\ta b\n")), HYPOTHESES).wer == 0


@pytest.mark.parametrize("name", ["tsv", "json", "trn", "ctm"])
def test_transcribe_output_round_trips(write_file, name):
    transcripts = [
        make_transcript("day 1 (a)", "=1+1", '"q"', "x{y"),
        make_transcript("=2", "b"),
        make_transcript("quiet"),
    ]
    hypotheses = write_file(f"hyp.{name}", "".join(map(FORMATS[name].render_transcript, transcripts)))
    assert score(
        {transcript.id: transcript.text for transcript in transcripts}, hypotheses, rules=VERBATIM
    ).counts == ErrorCounts(4, 0, 0, 0)


def test_numeric_and_null_like_cells_stay_strings(write_file):
    references = write_file("ref.tsv", "01\tnull\n1\tNA\n1.0\t007\nNA\t\n")
    result = score(references, write_file("hyp.tsv", "1\tNA\nNA\t\n1.0\t7\n01\tnull\n"))
    assert (result.counts, result.missing) == (ErrorCounts(2, 1, 0, 0), [])


def test_only_spreadsheet_quoting_is_removed(write_file):
    references = write_file("ref.tsv", 'u1\t"say ""no"" now"\nu2\t"yes"\nu3\ta\tb\n')
    assert score(references, {"u1": 'say "no" now', "u2": '"yes"', "u3": "a b"}, rules=VERBATIM).wer == 0


def test_plain_lines_pair_by_position_and_keep_their_blank_lines(write_file):
    result = score(
        write_file("ref.txt", "the cat\nwell-known dog (laughs)\n1984 came\n"),
        write_file("hyp.txt", "the cat\n\n1984 came\n\n"),
    )
    assert (result.counts, result.pairing.paired_by) == (ErrorCounts(4, 0, 2, 0), "position")


def test_kaldi_text_is_distinguished_from_plain_lines(write_file):
    assert score(
        write_file("a", "spk_a x y\nspk_b z\n"), write_file("b", "spk_b z\nspk_a x w\n")
    ).counts == ErrorCounts(2, 1, 0, 0)
    assert score(write_file("c", "ann x y\nbob z\n"), {"bob": "z", "ann": "x w"}).counts == ErrorCounts(2, 1, 0, 0)


@pytest.mark.parametrize(
    ("first", "second"), [("1 x y\n2 z\n", "1 x w\n2 z\n"), ("ann x y\nbob z\n", "bob z\nann x w\n")]
)
def test_first_words_that_may_be_ids_need_a_layout(write_file, first, second):
    files = write_file("ref.txt", first), write_file("hyp.txt", second)
    with pytest.raises(InputError, match="may be IDs or speech; give `reference_layout`"):
        score(*files)
    assert score(*files, reference_layout="kaldi").counts == ErrorCounts(2, 1, 0, 0)
    assert score(*files, reference_layout="lines", hypothesis_layout="lines").counts.total == 5


def test_one_recordings_text_is_scored_whole_against_a_reference_of_many_lines(write_file):
    result = score(write_file("talk.txt", "one two\nthree\n\nfour\n"), write_file("hyp.txt", "one two three for\n"))
    assert (result.counts, result.pairing.paired_by) == (ErrorCounts(3, 1, 0, 0), "recording")


@pytest.mark.parametrize("name", ["json", "ctm"])
def test_timed_words_are_assigned_to_segments(write_file, name):
    hypotheses = write_file(
        f"hyp.{name}", FORMATS[name].render_transcript(make_transcript("talk", "a", "b", "cough", "x", "e"))
    )
    result = score(write_file("ref.stm", STM), hypotheses)
    assert result.speakers == {"ann": ErrorCounts(2, 0, 0, 0), "bob": ErrorCounts(1, 1, 0, 0)}
    assert result.pairing.paired_by == "time"


def test_stm_pairs_with_the_ids_of_its_corpus(write_file):
    result = score(
        write_file("ref.stm", STM + "talk 1 inter_segment_gap 5 6\n"), {"talk-0002": "c e", "talk-0001": "a b"}
    )
    assert (result.counts, result.missing) == (ErrorCounts(4, 0, 0, 0), [])


def test_differently_segmented_recordings_are_scored_whole(write_file, tmp_path):
    references = write_file(
        "talk.srt", "1\n00:00:00,000 --> 00:00:02,000\na b\n\n2\n00:00:02,000 --> 00:00:04,000\nc d\n"
    )
    recut = write_file("talk.vtt", "WEBVTT\n\n00:00.000 --> 00:03.000\na b c\n\n00:03.000 --> 00:04.000\nx\n")
    for hypotheses in (recut, {"talk": "a b c x"}, "a b c x"):
        result = score(references, hypotheses)
        assert (result.counts, result.pairing.paired_by) == (ErrorCounts(3, 1, 0, 0), "recording")


def test_several_references_are_merged(write_file):
    paths = [write_file("a.jsonl", '{"audio_filepath": "u1.wav", "text": "a b"}\n'), write_file("b.txt", "u2 y\n")]
    assert score(paths, HYPOTHESES).counts == score(list(map(str, paths)), HYPOTHESES).counts == ErrorCounts(2, 1, 0, 0)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("hyp.tsv", "u1\ta\nu2\tb\nu1\tc\n", r":3: repeats the ID 'u1' of .*hyp.tsv:1"),
        ("hyp.tsv", "id\ttext\nu1\ta\nu1\tc\n", r":3: repeats the ID 'u1'"),
        ("hyp.tsv", "Our best run\nu1\ta\nu2\tb\n", ":1: is not id<TAB>text"),
        ("hyp.tsv", "u1\tann\ta\nu2\tbob\tb\n", ":1: has 3 columns"),
        ("hyp.tsv", "u1\ta\nu2\té\n".encode("cp1252"), ":2: is not UTF-8"),
        ("hyp.tsv", "u1\ta\n".encode("utf-16-le"), ":1: is not UTF-8"),
        ("hyp.tsv", "v1\ta\n", "shares no ID .* 'v1' and 'talk-0001'"),
        ("hyp.csv", "u1,a\nu2,b, c\n", ":2: is not id,text"),
        ("hyp.csv", "a b,u1\n,u2\n", ":2: is not id,text"),
        ("hyp.trn", "a (u1)\nb\n", r":2: does not end in an \(id\)"),
        ("hyp.txt", "a\nb\nc\n", "has 3 transcripts and .* has 2"),
        ("hyp.ctm", "talk 1 0 1 a\ntalk 1 1,5 1 b\n", ":2: is not a CTM line"),
        ("hyp.ctm", "talk 1 * * <ALT>\n", ":1: has <ALT> out of order"),
        ("hyp.ctm", "talk 2 0 1 a\n", "channel 2 of talk, whose references are on 1"),
        (
            "hyp.json",
            '{"id": "u1", "text": "a", "audio": "", "segments": []}\n{"id": "u2", "te',
            ":2: is not valid JSON",
        ),
        ("hyp.json", '{"u1": "a"}', ":1: is not a transcript"),
        ("hyp.json", "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_invalid_file_reports_path_and_line_number(write_file, name, content, message):
    with pytest.raises(InputError, match=message):
        score(write_file("ref.stm", STM), write_file(name, content))
