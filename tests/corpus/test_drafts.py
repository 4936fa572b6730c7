import os
import unicodedata

import pytest

from asr_cli import score
from asr_cli.corpus.drafts import accept_drafts, is_draft_file, record_drafts
from asr_cli.corpus.elan_fill import fill_annotations
from asr_cli.corpus.reading import CorpusOptions, read_corpus
from asr_cli.formats.registry import FORMATS
from asr_cli.provenance import Provenance, write_provenance
from tests.corpus.samples import create_empty_files, write_eaf, write_file, write_two_speaker_eaf
from tests.formats.transcripts import AWKWARD, SIMPLE, TWO_CHANNELS, make_segment, make_transcript

TIMED_FORMATS = ["srt", "vtt", "textgrid", "eaf"]
CORPUS_FORMATS = ["txt", *TIMED_FORMATS]


@pytest.fixture
def write_draft(tmp_path):
    create_empty_files(tmp_path, "talk.wav")

    def write_output(format_name, content=SIMPLE, name=None):
        path = tmp_path / (name or f"talk{FORMATS[format_name].suffix}")
        text = FORMATS[format_name].render_transcript(content, as_draft=True)
        record_drafts(path, format_name, text)
        return write_file(path, text)

    return write_output


def read_texts(path, *tiers):
    corpus = read_corpus(path, CorpusOptions(tiers))
    assert not corpus.errors
    return [utterance.text for utterance in corpus.utterances]


def replace_text(path, old, new):
    write_file(path, path.read_text("utf-8").replace(old, new))


@pytest.mark.parametrize("format_name", CORPUS_FORMATS)
@pytest.mark.parametrize(
    "content", [SIMPLE, TWO_CHANNELS, make_transcript(make_segment(AWKWARD)), make_transcript(make_segment("語" * 60))]
)
def test_draft_is_untranscribed_until_accepted(write_draft, tmp_path, format_name, content):
    path = write_draft(format_name, content)
    assert {*read_texts(tmp_path), *read_texts(path), *read_texts(tmp_path / "talk.wav")} == {None}
    assert is_draft_file(path) and "asr data accept" in read_corpus(tmp_path).notes[-1]
    assert accept_drafts(path) and not accept_drafts(path)
    assert all(read_texts(tmp_path)) and not read_corpus(tmp_path).notes
    assert set(tmp_path.iterdir()) == {path, tmp_path / "talk.wav"}


@pytest.mark.parametrize("format_name", TIMED_FORMATS)
def test_only_the_edited_utterance_becomes_typed(write_draft, tmp_path, format_name):
    replace_text(write_draft(format_name), "alli puncha", "alli")
    assert read_texts(tmp_path) == ["alli", None]


@pytest.mark.parametrize("format_name", ["textgrid", "eaf"])
def test_word_tiers_are_drafts_too(write_draft, tmp_path, format_name):
    write_draft(format_name)
    assert read_texts(tmp_path, "*") == [None] * 5


@pytest.mark.parametrize("format_name", ["txt", "srt", "vtt"])
def test_marks_survive_reformatting_but_not_editing(write_draft, tmp_path, format_name):
    path = write_draft(format_name, make_transcript(make_segment("ñuka shuti", 1)))
    text = unicodedata.normalize("NFD", path.read_text("utf-8")).replace(" shuti", "\nshuti").replace(":01", ":00")
    write_file(path, text.replace("\n", "\r\n"), "utf-8-sig")
    assert read_texts(tmp_path) == [None]
    replace_text(path, "shuti", "suti")
    assert None not in read_texts(tmp_path)


@pytest.mark.parametrize("save_command", ["Save as text file", "Save as short text file"])
def test_marks_survive_saving_in_praat(write_draft, tmp_path, save_command):
    parselmouth = pytest.importorskip("parselmouth")
    call, path = parselmouth.praat.call, write_draft("textgrid")
    grid = parselmouth.read(str(path))
    call(grid, "Set interval text", 1, 2, "alli p'uncha")
    call(grid, "Insert interval tier", 4, "notes")
    path.unlink()
    call(grid, save_command, str(path))
    assert read_texts(tmp_path) == ["alli p'uncha", None]
    assert accept_drafts(path) and read_texts(tmp_path) == ["alli p'uncha", "ŋa"]
    accepted = parselmouth.read(str(path))
    assert [call(accepted, "Get tier name", number) for number in (1, 2, 3)] == ["utterances", "words", "notes"]


def test_eaf_marks_survive_rewriting_under_another_name(write_draft, tmp_path):
    document = pytest.importorskip("pympi").Elan.Eaf(write_draft("eaf"))
    document.add_annotation("utterances", 7000, 8000, "ŋa")
    document.to_file(tmp_path / "saved.eaf")
    assert read_texts(tmp_path / "saved.eaf") == [None, None, "ŋa"]


@pytest.mark.parametrize("format_name", TIMED_FORMATS)
@pytest.mark.parametrize("content", [SIMPLE, make_transcript()])
def test_typed_transcript_takes_precedence_over_a_draft(write_draft, tmp_path, format_name, content):
    write_file(tmp_path / "talk.txt", "a much longer typed transcript")
    path = write_draft(format_name, content)
    assert read_texts(tmp_path) == ["a much longer typed transcript"]
    replace_text(path, "ŋa", "na")
    assert read_texts(tmp_path) == ["a much longer typed transcript"]
    assert path.name in read_corpus(tmp_path).notes[-1]


@pytest.mark.parametrize("format_name", CORPUS_FORMATS)
@pytest.mark.parametrize(
    ("name", "text"),
    [("rows.csv", "path,text\ntalk.wav,typed\n"), ("x.trans.txt", "talk typed"), ("talk.wav.txt", "typed")],
)
def test_other_layouts_take_precedence_over_drafts(write_draft, tmp_path, format_name, name, text):
    write_file(tmp_path / name, text)
    write_draft(format_name)
    assert read_texts(tmp_path) == ["typed"]


def test_draft_without_the_requested_tier_is_not_an_error(write_draft, tmp_path):
    write_two_speaker_eaf(tmp_path / "typed.eaf")
    write_draft("textgrid")
    assert read_texts(tmp_path, "tx@*") == ["alli puncha", "imanalla"]


def test_filled_copy_beside_its_source_adds_only_corrections(tmp_path):
    create_empty_files(tmp_path, "talk.wav")
    source, copy = write_two_speaker_eaf(tmp_path / "talk.eaf", b=""), tmp_path / "talk-filled.eaf"
    fill_annotations(source, {"a5": "imanala"}, copy)
    assert sorted(read_texts(tmp_path, "tx@*"), key=str) == [None, "alli puncha"]
    replace_text(copy, "imanala", "imanalla")
    assert read_texts(tmp_path, "tx@*") == ["alli puncha", "imanalla"]


@pytest.mark.parametrize(("format_name", "name"), [("tsv", "text"), ("trn", "a.transcription")])
def test_rows_of_keyed_files_are_drafts(write_draft, tmp_path, format_name, name):
    path = write_draft(format_name, name=name)
    if name == "text":
        write_file(tmp_path / "wav.scp", "talk talk.wav\n")
    assert read_texts(tmp_path) == [None]
    replace_text(path, "ŋa", "na")
    assert read_texts(tmp_path) == ["alli puncha na"]


def test_moved_draft_is_recognized_by_its_extended_attribute(tmp_path):
    path = write_file(tmp_path / "output.txt", "draft")
    write_provenance(path, Provenance("transcript"), path)
    if not hasattr(os, "listxattr") or not os.listxattr(path):
        pytest.skip("the file system has no extended attributes")
    create_empty_files(tmp_path, "talk.wav")
    moved = path.rename(tmp_path / "talk.txt")
    assert read_texts(tmp_path) == [None]
    assert accept_drafts(moved) and read_texts(tmp_path) == ["draft"]


@pytest.mark.parametrize("format_name", CORPUS_FORMATS)
def test_drafts_are_scored_as_hypotheses(write_draft, tmp_path, format_name):
    write_draft(format_name, make_transcript(make_segment("alli puncha")))
    assert score({"talk": "alli tuta"}, tmp_path).wer == 0.5


@pytest.mark.parametrize("name", ["talk.txt", "talk.wav.txt"])
@pytest.mark.parametrize(("text", "differs"), [("Alli puncha, ŋa.", False), ("alli tuta", True)])
def test_different_typed_transcripts_are_reported(write_draft, tmp_path, name, text, differs):
    accept_drafts(write_draft("srt"))
    write_file(tmp_path / name, text)
    (note,) = read_corpus(tmp_path).notes
    assert read_texts(tmp_path) == ["alli puncha", "ŋa"]
    assert "talk.srt (read)" in note and name in note and note.startswith("different transcripts") == differs


def test_files_for_different_speakers_or_parts_are_all_read(tmp_path):
    create_empty_files(tmp_path, "talk.wav")
    for name, speaker, start_ms in (("a", "Ana", 0), ("b", "Luis", 0), ("c", "Ana", 1000)):
        tier = f'TIER_ID="t" PARTICIPANT="{speaker}"'
        write_eaf(tmp_path / f"{name}.eaf", {tier: [("a1", start_ms, start_ms + 1000, name)]})
    assert read_texts(tmp_path) == ["a", "b", "c"] and not read_corpus(tmp_path).notes


def test_accept_command_takes_directories_and_rejects_missing_paths(asr, write_draft, tmp_path):
    write_draft("srt")
    assert asr("data", "accept", tmp_path, tmp_path / "missing").exit_code == 1
    assert read_texts(tmp_path) == [None, None]
    assert "1 file" in asr("data", "accept", tmp_path).stderr
    assert read_texts(tmp_path) == ["alli puncha", "ŋa"]
