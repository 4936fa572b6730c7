import pytest

from asr_cli.errors import InputError
from asr_cli.lm import interpolation, selection
from asr_cli.lm.estimation import estimate
from asr_cli.lm.evaluation import evaluate_lm
from asr_cli.lm.interpolation import InterpolatedLmBuilder, estimate_build_seconds
from asr_cli.text.rules import TextRules
from tests.lm.checks import assert_same_tables, assert_sums_to_one, compute_log10_probs, generate_sentences, write_lines

RULES = TextRules()
TRANSCRIPTS = [" ".join(sentence) for sentence in generate_sentences(200)]
HELD_OUT = [" ".join(sentence) for sentence in generate_sentences(40, seed=1) if len(sentence) > 4]


def evaluate_perplexity(model, sentences):
    return evaluate_lm(model, map(str.split, sentences)).perplexity


def test_final_lm_without_texts_equals_plain_estimate():
    lm = InterpolatedLmBuilder(TRANSCRIPTS, [], RULES, HELD_OUT)
    final, plain = lm.build_final_lm(HELD_OUT), estimate(map(str.split, TRANSCRIPTS + HELD_OUT), 4)
    assert_same_tables(final, plain, tolerance=1e-4)
    assert lm.weights == [1.0]


def test_tuning_lm_excludes_held_out_sentences_from_all_sources(tmp_path):
    text = write_lines(tmp_path / "text.txt", [["Call", "ZORBA!"], ["Call", "home."]])
    lm = InterpolatedLmBuilder([*TRANSCRIPTS, "call zorba"], [text], RULES, ["call zorba"])
    assert {"zorba", "home"} & set(lm.build_tuning_lm().words) == {"home"}
    assert "zorba" in lm.build_final_lm([]).words


def test_decontamination_matches_inside_paragraphs_and_across_lines(tmp_path):
    (tmp_path / "book.txt").write_text("Before. One two three four\nfive six seven eight nine! After.\n")
    lm = InterpolatedLmBuilder(
        TRANSCRIPTS, [tmp_path / "book.txt"], RULES, ["one two three four five six seven eight nine"]
    )
    assert {word for word in lm.build_tuning_lm().words if word.isalpha()} == {"before", "after"}
    assert "five" in lm.build_final_lm([]).words


def test_repeated_prompts_keep_their_vocabulary(tmp_path):
    prompts = [f"open door number{number}" for number in range(20)]
    model = InterpolatedLmBuilder(prompts * 4, [], RULES, prompts).build_tuning_lm()
    assert set(model.words[3:]) == set(" ".join(prompts).split())
    assert compute_log10_probs(model, ["open", "door"]) == compute_log10_probs(model, ["door", "open"])
    assert_sums_to_one(model)
    text = write_lines(tmp_path / "text.txt", [["open", "door", f"number{number}", "now"] for number in range(20)])
    assert InterpolatedLmBuilder(prompts * 4, [text], RULES, prompts).weights == pytest.approx([0.5, 0.5])


def test_large_out_of_domain_text_gets_low_weight(tmp_path):
    text = write_lines(tmp_path / "text.txt", generate_sentences(20_000, words=500, prefix="x"))
    interpolated, baseline = (
        InterpolatedLmBuilder(TRANSCRIPTS, [text], RULES, HELD_OUT),
        InterpolatedLmBuilder(TRANSCRIPTS, [], RULES, HELD_OUT),
    )
    unseen = [" ".join(sentence) for sentence in generate_sentences(100, seed=2)]
    assert evaluate_perplexity(interpolated.build_final_lm(HELD_OUT), unseen) < 1.05 * evaluate_perplexity(
        baseline.build_final_lm(HELD_OUT), unseen
    )
    assert interpolated.weights[0] > 0.9


def test_in_domain_text_gets_high_weight_and_lowers_perplexity(tmp_path):
    text = write_lines(tmp_path / "text.txt", generate_sentences(5000, seed=3))
    interpolated, baseline = (
        InterpolatedLmBuilder(TRANSCRIPTS, [text], RULES, HELD_OUT),
        InterpolatedLmBuilder(TRANSCRIPTS, [], RULES, HELD_OUT),
    )
    assert evaluate_perplexity(interpolated.build_tuning_lm(), HELD_OUT) < evaluate_perplexity(
        baseline.build_tuning_lm(), HELD_OUT
    )
    assert interpolated.weights[1] > 0.5


def test_text_over_token_limit_keeps_in_domain_sentences(tmp_path, monkeypatch):
    monkeypatch.setattr(interpolation, "MAX_TOKENS", 2000)
    monkeypatch.setattr(interpolation, "MIN_TOKENS_PER_TEXT", 0)
    monkeypatch.setattr(selection, "SENTENCES_PER_BATCH", 300)
    useful = [["w1", "w2", "w3", "w1", "useful", "w1", "w2", "w3"]]
    unrelated = [[f"x{number}"] * 8 for number in range(3000)]
    text = write_lines(tmp_path / "text.txt", unrelated[:1000] + useful + unrelated[1000:])
    words = InterpolatedLmBuilder(TRANSCRIPTS, [text], RULES, HELD_OUT).build_final_lm([]).words
    assert "useful" in words
    assert len(words) < 300


def test_characters_are_modelled_with_a_token_for_the_space():
    model = InterpolatedLmBuilder(["你好 世界", "世界"], [], RULES, [], unit="character").build_final_lm([])
    assert (model.unit, model.words[3:]) == ("character", list("你好▁世界"))


def test_empty_text_and_empty_held_out_set_give_normalized_models(tmp_path):
    (tmp_path / "empty.txt").touch()
    text = write_lines(tmp_path / "text.txt", generate_sentences(50, words=8, seed=5))
    lm = InterpolatedLmBuilder(["w1 w2", "w2 w3"], [tmp_path / "empty.txt", text], RULES, [], order=2)
    assert lm.weights[0] == pytest.approx(0.5)
    assert_sums_to_one(lm.build_tuning_lm())
    assert_sums_to_one(lm.build_final_lm([]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        ("café".encode("latin-1"), "not UTF-8"),
        ("text".encode("utf-16-le"), "not UTF-8"),
        (b'{"text": "a manifest"}', "is JSON"),
        (b"\n\\data\\\nngram 1=3", "is an ARPA model"),
    ],
)
def test_invalid_text_is_rejected_in_constructor(tmp_path, content, message):
    if content:
        (tmp_path / "text.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        InterpolatedLmBuilder(TRANSCRIPTS, [tmp_path / "text.txt"], RULES, HELD_OUT)


def test_build_time_estimate_accounts_for_size_and_compression(tmp_path):
    for name in ("text.txt", "text.txt.xz"):
        (tmp_path / name).write_bytes(b"a" * 100_000)
    assert (
        estimate_build_seconds([])
        < estimate_build_seconds([tmp_path / "text.txt"])
        < estimate_build_seconds([tmp_path / "text.txt.xz"])
    )
