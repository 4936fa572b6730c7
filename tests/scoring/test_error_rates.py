import itertools
import random

import jiwer
import pytest

from asr_cli import score
from asr_cli.errors import InputError, UsageError
from asr_cli.scoring import aligner
from asr_cli.scoring.alignment import ErrorCounts
from asr_cli.text.rules import VERBATIM, TextRules
from asr_cli.transcript import Segment, Transcript
from tests.scoring.oracle import make_random_text, write_trn


def test_unit_cost_counts_match_jiwer():
    rng = random.Random(0)
    references, hypotheses = (
        [make_random_text(rng, ["a", "b", "ab", "cab"], 90) for _ in range(300)] for _ in range(2)
    )
    result = score(references, hypotheses)
    words, characters = jiwer.process_words(references, hypotheses), jiwer.process_characters(references, hypotheses)
    for actual, expected in ((result.words, words), (result.characters, characters)):
        assert actual == ErrorCounts(expected.hits, expected.substitutions, expected.deletions, expected.insertions)
    assert (result.wer, result.cer) == (words.wer, characters.cer)


def test_costs_change_the_error_count_and_are_reported():
    unit, sclite = (score("a b c d e", "d e x y z", costs=costs) for costs in ("unit", "sclite"))
    assert (unit.counts.errors, sclite.counts.errors) == (5, 6)
    assert "unit" in unit.describe_settings()["Costs"] and "substitution 4" in sclite.describe_settings()["Costs"]


def test_utterances_are_paired_by_id_and_summed():
    references, hypotheses = {"u1": "a b", "u2": "", "u3": "c"}, {"u2": "x", "u1": "a b", "u9": "y"}
    result = score(references, hypotheses)
    assert result.counts == ErrorCounts(correct=2, substitutions=0, deletions=1, insertions=1)
    assert (result.wer, result.missing, result.pairing.unmatched) == (2 / 3, ["u3"], ["u9"])
    assert score(references, hypotheses, skip_missing=True).counts == ErrorCounts(2, 0, 0, 1)


def test_empty_reference_has_a_finite_rate():
    assert (score("", "").wer, score("", "a b").wer) == (0, jiwer.wer("", "a b"))


def test_normalizer_applies_to_references_and_hypotheses():
    texts = "HELLO, world [noise]", "hello World."
    assert score(*texts).wer == 0
    assert score(*texts, rules=VERBATIM).wer == 1
    assert score(*texts, rules=TextRules(lowercase=False)).substitutions == 2
    assert score("HELLO, World", "hello world", costs="sclite").substitutions == 1


def test_nfc_and_nfd_forms_are_equal():
    assert score("caf\u00e9", "cafe\u0301").cer == score("caf\u00e9", "cafe\u0301", rules=VERBATIM).cer == 0


def test_alternatives_are_read_in_nist_formats_only(tmp_path):
    reference = write_trn(tmp_path / "ref.trn", ["so { um / @ } yes", "so { Um, / [noise] } yes"])
    assert score(reference, ["so yes", "so um yes"]).counts == ErrorCounts(5, 0, 0, 0)
    assert score(reference, ["so um yes", "so yes"]).counts == ErrorCounts(5, 0, 0, 0)
    assert score("so { um / @ } yes", "so yes", rules=VERBATIM).deletions == 5
    assert score("x{y", "x{y", costs="sclite").counts == ErrorCounts(1, 0, 0, 0)


def test_unit_costs_choose_the_alternatives_with_fewest_errors(tmp_path):
    rng = random.Random(0)
    slots = [[[make_random_text(rng, "abc", 2) for _ in range(2)] for _ in range(4)] for _ in range(60)]
    texts = [" ".join(f"{{ {one or '@'} / {other or '@'} }}" for one, other in slot) for slot in slots]
    hypotheses = [make_random_text(rng, "abc", 7) for _ in slots]
    result = score(write_trn(tmp_path / "ref.trn", texts), hypotheses)
    for slot, hypothesis, scored in zip(slots, hypotheses, result.utterances, strict=True):
        paths = [" ".join(path) for path in itertools.product(*slot)]
        assert scored.counts.errors == min(score(path, hypothesis).counts.errors for path in paths)


@pytest.mark.parametrize(("text", "reason"), [("a { b / c", "never closed"), ("{ " * 200 + "} " * 200, "100 deep")])
def test_malformed_alternatives_report_the_line_number(tmp_path, text, reason):
    with pytest.raises(InputError, match=rf"ref\.trn:2: .*{reason}"):
        score(write_trn(tmp_path / "ref.trn", ["a", text]), ["a", "b"])


def test_normalization_preserves_optional_words_and_fragments():
    result = score("Well (uh), no: (um) the Fi- fish", "well no the fin fish", optional_words=True, fragments=True)
    assert result.counts == ErrorCounts(6, 0, 0, 0)
    assert score("a (um) b", "a b", optional_words=True).cer == 0


def test_script_without_spaces_is_counted_in_characters():
    result = score("今天，天气很好。", "今天天汽很好")
    assert (result.config.unit, result.cer, result.substitutions, result.deletions) == ("char", 1 / 6, 1, 0)
    assert result.get_rates()[0].name == "CER" and "without spaces" in result.describe_settings()["Script"]
    assert score("สวัสดีครับ", "สวัสดีคับ", costs="sclite").get_rates()[0].name == "CER"


@pytest.mark.parametrize(
    ("text", "options", "tokens"),
    [
        ("ab c", {"unit": "char"}, "a b c"),
        ("我用python写 code", {"unit": "mixed"}, "我 用 python 写 code"),
        ("S s @ a:", {"unit": "phone"}, "S s @ a:"),
        ("tsʰa˧˥ tsa", {"phones": ["t", "s", "tsʰ", "a", "˧˥"]}, "tsʰ a ˧˥ t s a"),
        ("ˈt͡sʰɔ̃ː˧˥ ka³⁵", {"unit": "ipa"}, "ˈ t͡sʰ ɔ̃ː ˧˥ k a ³⁵"),
    ],
)
def test_tokenization_for_each_unit(text, options, tokens):
    result = score([text], [""], **options)
    assert result.alignments[0].reference == tuple(tokens.split())
    assert (result.deletions, result.words.total) == (len(tokens.split()), len(text.split()))


def test_confusions_and_worst_utterances():
    result = score(
        {"a": "x cat y cat", "b": "the cat", "c": "fine", "d": "a b c"},
        {"a": "uh x hat y hat", "b": "cat", "c": "fine"},
    )
    assert result.get_top_errors(1)["Substituted"] == [("cat → hat", 2)]
    assert result.get_top_errors(1)["Inserted"] == [("uh", 1)]
    assert [scored.id for scored in result.worst(5)] == ["a", "b"]


def test_weighted_alignment_rejects_too_long_utterance(monkeypatch):
    monkeypatch.setattr(aligner, "MAX_CELLS", 100)
    with pytest.raises(UsageError, match="has 11 words, and the limit"):
        score("a " * 11, "b " * 11, costs="sclite")


def test_transcript_objects_are_accepted():
    transcript = Transcript((Segment(0, 1, "a b"),), 1)
    assert (
        score("a c", transcript).wer
        == score({"u": "a c"}, {"u": transcript}).wer
        == score(["a c"], iter([transcript])).wer
        == 0.5
    )


@pytest.mark.parametrize("name", ["hyp.tsv", "out/hyp", "my results.txt", "C:\\my files\\hyp"])
def test_file_name_is_never_scored_as_a_sentence(name):
    with pytest.raises(InputError, match="does not exist"):
        score("a b", name)
    assert score([name], [name]).wer == 0


def test_string_is_a_path_where_there_is_such_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ref").write_text("one two\n")
    assert score("ref", "one three").counts == ErrorCounts(1, 1, 0, 0)
    with pytest.raises(InputError, match="hyp: cannot be read"):
        score("ref", "hyp")
    assert score("It ended.", "it ended").wer == score("yes", "yes").wer == score("a " * 5000, "a " * 5000).wer == 0


@pytest.mark.parametrize(
    ("arguments", "options", "reason"),
    [
        ((["a", "b"], ["a"]), {}, "must be equal"),
        (({"u": None}, {"u": "a"}), {}, "must be a string"),
        (({"u": "a"}, {"v": "a"}), {}, "shares no ID"),
        (([], []), {}, "no transcripts"),
        (("a", "a"), {"costs": "nist"}, "choose from unit, sclite"),
        (("a", "a"), {"unit": "char", "phones": ["a"]}, "requires the unit"),
    ],
)
def test_invalid_arguments_raise_usage_error(arguments, options, reason):
    with pytest.raises(UsageError, match=reason):
        score(*arguments, **options)


@pytest.mark.parametrize("reference", ["他 喜欢 喝 绿茶", "他喜欢喝绿茶"])
@pytest.mark.parametrize("hypothesis", ["他 喜欢喝 红 茶", "他喜欢喝红茶"])
def test_word_segmentation_does_not_change_the_cer(reference, hypothesis):
    characters = score([reference], [hypothesis]).characters
    assert (characters.errors, characters.total) == (1, 6)
