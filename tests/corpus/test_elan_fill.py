import re

import pytest

from asr_cli.corpus.drafts import accept_drafts
from asr_cli.corpus.elan_fill import fill_annotations
from asr_cli.corpus.reading import CorpusOptions, read_corpus
from asr_cli.errors import UsageError
from tests.corpus.samples import get_texts, write_eaf, write_file, write_two_speaker_eaf

OPTIONS = CorpusOptions(tiers=("tx@*",))


def test_only_empty_annotations_and_draft_marks_change(tmp_path):
    source, copy = write_two_speaker_eaf(tmp_path / "talk.eaf", a="ñuka", b=""), tmp_path / "copy.eaf"
    original = source.read_bytes()
    assert fill_annotations(source, {"a2": "no", "a5": "ŋa <b> &"}, copy) == 1
    assert [(u.text, u.draft) for u in read_corpus(copy, OPTIONS).utterances] == [("ñuka", None), (None, "ŋa <b> &")]
    assert accept_drafts(copy)
    filled = "<ANNOTATION_VALUE>ŋa &lt;b&gt; &amp;</ANNOTATION_VALUE>".encode()
    assert copy.read_bytes() == original.replace(b"<ANNOTATION_VALUE/>", filled)
    assert source.read_bytes() == original
    assert pytest.importorskip("pympi").Elan.Eaf(copy).get_annotation_data_for_tier("tx@B")[0][2] == "ŋa <b> &"


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1"])
def test_values_are_written_in_the_declared_encoding(tmp_path, encoding):
    source = write_eaf(tmp_path / "talk.eaf", {'TIER_ID="é"': [("a1", 500, 900, " "), ("a2", 0, 400, "")]})
    write_file(source, source.read_text("utf-8").replace("UTF-8", encoding).replace("\n", "\r\n"), encoding)
    fill_annotations(source, {"a2": "first é", "a1": "second ŋ"}, tmp_path / "copy.eaf")
    corpus = read_corpus(tmp_path / "copy.eaf", CorpusOptions(include_drafts=True))
    assert get_texts(corpus) == {"talk-0001": "first é", "talk-0002": "second ŋ"}


def test_second_fill_keeps_earlier_marks_in_an_empty_header(tmp_path):
    source = write_two_speaker_eaf(tmp_path / "talk.eaf", a="", b="")
    write_file(source, re.sub("<HEADER.*</HEADER>", '<HEADER MEDIA_FILE="a/>b"/>', source.read_text("utf-8")))
    fill_annotations(source, {"a2": "one"}, tmp_path / "first.eaf")
    fill_annotations(tmp_path / "first.eaf", {"a2": "other", "a5": "two"}, tmp_path / "second.eaf")
    assert [item.draft for item in read_corpus(tmp_path / "second.eaf", OPTIONS).utterances] == ["one", "two"]


def test_typed_text_equal_to_a_draft_elsewhere_stays_typed(tmp_path):
    source = write_eaf(tmp_path / "talk.eaf", {'TIER_ID="t"': [("a1", 0, 500, "yes"), ("a2", 500, 900, "")]})
    fill_annotations(source, {"a2": "yes"}, tmp_path / "copy.eaf")
    assert [item.text for item in read_corpus(tmp_path / "copy.eaf").utterances] == ["yes", None]


def test_source_as_target_and_unknown_annotation_are_rejected(tmp_path):
    source = write_two_speaker_eaf(tmp_path / "talk.eaf", b="")
    with pytest.raises(UsageError, match="a name other than"):
        fill_annotations(source, {}, source)
    with pytest.raises(UsageError, match="no annotation with the ID 'other'"):
        fill_annotations(source, {"other": "x"}, tmp_path / "copy.eaf")
