import pytest
from hypothesis import given
from hypothesis import strategies as st

from asr_cli.serialization import from_dict, to_dict
from asr_cli.text.removals import CountingNormalizer, format_removals
from asr_cli.text.rules import TextRules, is_unspaced


@pytest.mark.parametrize("text", ["ka'a ma-ni sɔ̃ kʰa³⁵", "नमस्ते", "a_b|c", "'a t'", "ǃxóõ", "ﬁ", "می\u200cروم", "3.5"])
def test_orthographic_punctuation_is_preserved(text):
    assert TextRules()(text) == text


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("Ka’a", "ka'a"),
        ("¿Ima, shina? — «Ari.»", "ima shina ari"),
        ("He said ‘don’t go’ twice", "he said don't go twice"),
        ("e\u0301 \u00a0É\t", "é é"),
        ("İstanbul", "istanbul"),
        ("你好，世界。", "你好 世界"),
        ("[UNK] a <noise> b (laughs) 1984", "a b 1984"),
        ("colo(u)r", "colour"),
        ("a <noise <door>> b", "a b"),
        ("a\u00ad\u0301 caf(e)\u0301", "á café"),
        ("(door slams) he (it was said) left", "he it was said left"),
    ],
)
def test_case_punctuation_and_tags_are_normalized(typed, clean):
    assert TextRules()(typed) == clean


def test_each_rule_can_be_changed():
    assert TextRules(lowercase=False)("Ka, E\u0301") == "Ka É"
    assert TextRules(remove_punctuation=False)("Ka, a.") == "ka, a."
    assert TextRules(remove_tags=False)("[UNK], <noise> (laughs).") == "[unk] <noise> (laughs)"
    assert TextRules(remove_digits=True)("in 1984 a³") == "in a³"
    assert TextRules(keep=":!")("!ka:, b.") == "!ka: b"


@given(st.text("aÉe\u0301 '’‘-_.,[]()<>1\u00ad"))
def test_normalization_is_idempotent(text):
    """Transcripts are normalized in training, and again when a model's output is scored."""
    once = TextRules()(text)
    assert TextRules()(once) == once


def test_unspaced_script_is_distinguished_from_segmented_text():
    assert is_unspaced(["今天天气很好", "สวัสดีครับ", "你好 世界和平"])
    assert not is_unspaced(["今天 天气 很 好"])
    assert not is_unspaced(["one", "two"])


@pytest.mark.parametrize(
    ("typed", "current", "version_1"),
    [
        ("I\u0307zmir", "izmir", "i\u0307zmir"),
        ("İzmir".lower(), "izmir", "i\u0307zmir"),
        ("سلـــام", "سلام", "سلـــام"),
        ("\u202bבו\u200fקר\u202c", "בוקר", "בו קר"),
        ("wo\u2060rd", "word", "wo\u2060rd"),
        ("Ո՞վ է", "ով է", "ո վ է"),
        ('דו"ח "טוב"', 'דו"ח טוב', "דו ח טוב"),
        ("ɑ˩-ʁo˧", "ɑ˩-ʁo˧", "ɑ˩ ʁo˧"),
    ],
)
def test_rules_stored_without_a_version_are_unchanged(typed, current, version_1):
    assert from_dict(TextRules, to_dict(TextRules()))(typed) == current
    assert from_dict(TextRules, {"lowercase": True})(typed) == version_1


@given(st.text("aI˧ '-.:!?\"(ـ", max_size=12))
def test_normalization_with_learned_marks_is_idempotent(text):
    rules = TextRules(keep_inner=":!?.", keep_initial="!", keep_final=":", turkic_case=True)
    assert rules(rules(text)) == rules(text)


def test_removed_characters_and_tags_are_counted():
    normalize = CountingNormalizer(TextRules(remove_digits=True))
    assert [normalize("‘Well’, it's <cough> 42, no?"), normalize("a\u200eb")] == ["well it's no", "ab"]
    assert format_removals(normalize.removed).split("  ") == [
        ", 2×", "tags 1×", "4 1×", "2 1×", "‘ 1×", "’ 1×", "? 1×", "U+200E (left-to-right mark) 1×"
    ]  # fmt: skip
