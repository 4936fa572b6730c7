import numpy as np
import pytest

from asr_cli.corpus.audio_loader import map_audio_segments
from asr_cli.corpus.reading import CorpusOptions, read_corpus
from asr_cli.errors import InputError
from asr_cli.formats import fields
from tests.corpus.samples import create_empty_files, get_spans, get_texts, write_eaf, write_file, write_two_speaker_eaf
from tests.synthetic_audio import generate_tone, write_audio

ONE_TIER = {'TIER_ID="default"': [("a1", 0, 1000, "hello")]}


def test_the_media_offset_moves_the_segment(tmp_path):
    """The annotation is at 0-1 s of a clock that starts 2 s into the recording."""
    write_audio(tmp_path / "talk.wav", np.concatenate([np.zeros(32_000), generate_tone(1), np.zeros(16_000)]))
    path = write_eaf(tmp_path / "a.eaf", ONE_TIER, 'MEDIA_URL="file:///gone/talk.wav" TIME_ORIGIN="2000"')
    ((_, samples),) = map_audio_segments(lambda _, audio_segment: audio_segment.samples, read_corpus(path).utterances)
    np.testing.assert_allclose(samples, generate_tone(1), atol=1e-4)


def test_dependent_tiers_inherit_times_and_speakers(tmp_path):
    corpus = read_corpus(write_two_speaker_eaf(tmp_path / "talk.eaf"), CorpusOptions(tiers=("tx@*",)))
    assert get_spans(corpus) == [(0, 1, "Ana", "alli puncha"), (0.8, 1.7, "B", "imanalla")]
    assert [item.location for item in corpus.utterances] == [f"{tmp_path / 'talk.eaf'}:{line}" for line in (9, 18)]


@pytest.mark.parametrize("tiers", [(), ("text",), ("tx@A", "typo")])
def test_ambiguous_tiers_are_an_error(tmp_path, tiers):
    write_two_speaker_eaf(tmp_path / "talk.eaf")
    with pytest.raises(InputError) as caught:
        read_corpus(tmp_path, CorpusOptions(tiers))
    assert "'ft@B'" in str(caught.value)
    assert "typo" in tiers or "'tx@A' (1, \"alli puncha\")" in str(caught.value)


def test_empty_annotations_are_rows_without_text(tmp_path):
    path = write_eaf(
        tmp_path / "talk.eaf", {'TIER_ID="unused"': [], 'TIER_ID="x"': [("a1", 0, 9, ""), ("a2", 9, 20, " ")]}
    )
    assert get_texts(read_corpus(path)) == {"talk-0001": None, "talk-0002": None}


def test_words_without_times_of_their_own_are_joined(tmp_path):
    tiers = {
        'TIER_ID="ref"': [("a1", 0, 3000, "1")],
        'TIER_ID="symbolic" PARENT_REF="ref"': [("a2", "a1", "a"), ("a3", "a1", "b")],
        'TIER_ID="timed" PARENT_REF="ref"': [("a4", 0, "x", "a"), ("a5", "x", 2000, "b"), ("a6", 2000, 3000, "c")],
    }
    path = write_eaf(tmp_path / "a.eaf", tiers)
    assert get_spans(read_corpus(path, CorpusOptions(("symbolic",)))) == [(0, 3, None, "a b")]
    assert get_spans(read_corpus(path, CorpusOptions(("timed",)))) == [(0, 2, None, "a b"), (2, 1, None, "c")]


def test_annotations_that_have_no_times_are_errors(tmp_path):
    annotations = [("a1", "x", "y", "a"), ("a2", "a2", "b"), ("a3", "gone", "c"), ("a4", 9, 5, "d")]
    corpus = read_corpus(write_eaf(tmp_path / "a.eaf", {'TIER_ID="x"': annotations}))
    assert sorted(error.line for error in corpus.errors) == [6, 7, 8, 9]


@pytest.mark.parametrize(
    ("media", "recording"),
    [
        ('MEDIA_URL="file:///gone/x.wav" RELATIVE_MEDIA_URL="../sound/x.wav"', "sound/x.wav"),
        ('MEDIA_URL="file:///C:/Users/me/my%20talk.wav"', "notes/my talk.wav"),
        ('MEDIA_URL="file:///gone/talk.mp4"', "notes/talk.opus"),
        ('MEDIA_URL="file:///gone/talk.mp4"', "notes/a.flac"),
        ('MEDIA_URL="file:///gone/talk.wav"', "elsewhere/talk.wav"),
    ],
)
def test_media_that_has_moved_is_found(tmp_path, media, recording):
    create_empty_files(tmp_path, recording)
    write_eaf(tmp_path / "notes/a.eaf", ONE_TIER, media)
    (utterance,) = read_corpus(tmp_path).utterances
    assert utterance.audio.samefile(tmp_path / recording)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE x [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><ANNOTATION_DOCUMENT/>', "entities"),
        ("<ANNOTATION_DOCUMENT>" + "<a>" * 100, "deeper than the limit"),
        ("<ANNOTATION_DOCUMENT>\n<TIER TIER_ID='x'>", ":2: is not well-formed"),
        ("<ANNOTATION_DOCUMENT><TIER/></ANNOTATION_DOCUMENT>", "lacks the attribute 'TIER_ID'"),
        ("<html/>", "not an ELAN file"),
        (" " * 200_000, "larger than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_corrupt_or_oversized_xml_is_rejected(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(fields, "MAX_DOCUMENT_BYTES", 100_000)
    with pytest.raises(InputError, match=cause):
        read_corpus(write_file(tmp_path / "a.eaf", content))


def test_the_sample_with_dependent_tiers_agrees_with_pympi(shared, tmp_path):
    pympi = pytest.importorskip("pympi")
    path = shared / "formats/elan/multi-tier.eaf.gz"
    (tmp_path / "a.eaf").write_bytes(fields.read_document(path))
    expected = pympi.Elan.Eaf(tmp_path / "a.eaf").get_annotation_data_for_tier("default")
    read = get_spans(read_corpus(path, CorpusOptions(("default",))))
    assert len(read) == 194
    assert [(round(offset * 1000), round((offset + length) * 1000), text) for offset, length, _, text in read] == [
        (start, end, text.strip()) for start, end, text in expected
    ]


SHORT_GRID = """File type = "ooTextFile"
Object class = "TextGrid"

0 3 <exists> 2
"IntervalTier" "Ann" 0 3 3 ! "a" comment, 1
0 1e-1 ""
1e-1 2 "ŋa ""item [1]"" = 5"
2 3 " "
"TextTier" "tones" 0 3 1
1.5 "H"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_textgrid_gives_its_intervals_with_text(tmp_path, encoding):
    corpus = read_corpus(write_file(tmp_path / "a.TextGrid", SHORT_GRID, encoding))
    assert get_spans(corpus) == [(0.1, 1.9, None, 'ŋa "item [1]" = 5')]
    assert corpus.utterances[0].line_number == 7


def test_a_textgrid_that_is_truncated_is_rejected(tmp_path):
    with pytest.raises(InputError, match="truncated"):
        read_corpus(write_file(tmp_path / "a.TextGrid", SHORT_GRID[:-40]))


def test_sample_textgrids_agree_with_praatio(shared):
    praat = pytest.importorskip("praatio.textgrid")
    paths = sorted((shared / "formats/textgrid").glob("*.TextGrid"))
    assert len(paths) == 6
    for path in paths:
        tiers = [tier for tier in praat.openTextgrid(path, False).tiers if isinstance(tier, praat.IntervalTier)]
        expected = [(start, pytest.approx(end), text) for tier in tiers for start, end, text in tier.entries]
        read = get_spans(read_corpus(path, CorpusOptions(("*",))))
        assert [(start, start + length, text) for start, length, _, text in read] == expected
