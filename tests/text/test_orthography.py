import json
import random

import pytest

from asr_cli.corpus.reading import read_corpus
from asr_cli.text.orthography import learn_text_rules
from asr_cli.text.rules import TextRules
from tests.synthetic_audio import synthesize_speech, write_audio

PLAIN_WORDS = ["tala", "mino", "seku", "paro", "lime", "nuta", "kosi", "wena"]


def generate_texts(marked_words, count=60):
    generator = random.Random(0)
    return [" ".join([generator.choice(marked_words), *generator.sample(PLAIN_WORDS, 3)]) for _ in range(count)]


@pytest.mark.parametrize(
    "words",
    [
        ["so!ka", "na!ùb"],
        ["!ora", "!khas", "//nau", "#oab", "ge-!ari"],
        ["pa:lu", "ne:ta", "sa:", "ta::ki", "ne:-lu"],
        ["he?e", "?ama", "le?"],
        ['תנ"כי', 'עו"ד'],
        ["pa.ta.ka", "mi.no.lu", "se.ri"],
        ["b@la", "t@m"],
    ],
)
def test_marks_used_as_letters_are_kept_beside_ordinary_punctuation(words):
    texts = generate_texts(words)
    punctuated = [text.capitalize() + ".!?,"[index % 4] * (index % 3 == 0) for index, text in enumerate(texts)]
    rules = learn_text_rules(punctuated)
    assert [rules(text).rstrip("?") for text in punctuated] == texts


def test_learned_click_is_still_removed_as_an_exclamation_mark():
    assert learn_text_rules(generate_texts(["so!ka"]))("So!ka! Tala!") == "so!ka tala"


@pytest.mark.parametrize("mark", ",.;:?!/—")
@pytest.mark.parametrize("is_punctuated", [False, True])
def test_missing_spaces_do_not_make_letters(mark, is_punctuated):
    texts = [text + mark * is_punctuated for text in generate_texts(PLAIN_WORDS)]
    texts[:8] = [text.replace(" ", mark, 1) for text in texts[:8]]
    assert learn_text_rules([*texts, *[f"unique{mark}typo"] * 20]) == TextRules()


@pytest.mark.parametrize(
    "words",
    [
        ["U.S.A.", "e.g.", "a.m."],
        ["www.shop.de/sale", "https://a.example/x?q", "ann@mail.example", "shop.com"],
        ["wait...what", "so…well", "then—no", "red,green"],
        ['"quoted"', "«cited»", "¿como?", "*laughs*", "#topic", "@user", "[no:ise]"],
        ["你好,世界!再见", "好。是？对"],
        ["done.Next", "why?Because", "stop!Now"],
    ],
)
def test_ordinary_punctuation_is_not_learned(words):
    assert learn_text_rules(generate_texts(words)) == TextRules()


def test_turkic_casing_follows_the_alphabet_unless_it_is_set():
    turkish, english = ["Irmak kıyısı", "İki KIZ"], ["I think it is in Iğdır", "It is, I insist"]
    assert [*map(learn_text_rules(turkish), turkish)] == ["ırmak kıyısı", "iki kız"]
    assert learn_text_rules(english)("I") == "i"
    assert learn_text_rules(turkish, TextRules(turkic_case=False))("I") == "i"


def test_learning_extends_the_given_rules_and_can_be_disabled():
    texts = generate_texts(["pa:lu"])
    assert learn_text_rules(texts, TextRules(keep_inner="!")).keep_inner == "!:"
    assert learn_text_rules(texts, TextRules(learn=False)) == TextRules(learn=False)


@pytest.mark.parametrize("path", ["an4/etc/an4_train.transcription", "librispeech/train-clean-5", "kichwa/train"])
def test_conventional_corpora_normalize_as_in_version_1(shared, path):
    texts = [utterance.text or "" for utterance in read_corpus(shared / "data" / path).utterances]
    assert [*map(learn_text_rules(texts), texts)] == [*map(TextRules(version=1), texts)]


def test_training_stores_the_learned_marks_and_reports_removals(asr, tmp_path):
    with (tmp_path / "corpus.jsonl").open("w") as file:
        for index, text in enumerate([*generate_texts(["pa:lu"], 11), "tala,mino"]):
            audio = write_audio(tmp_path / f"{index}.wav", synthesize_speech("ka " * (8 + index)))
            print(json.dumps({"audio_filepath": str(audio), "text": text + "."}), file=file)
    (tmp_path / "more.tsv").write_text("id\ttext\nutt1\tNe:ta, tala!\nutt2\tMino!\n")
    (tmp_path / "more.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nlomu\n")
    (tmp_path / "recipe.toml").write_text("[schedule]\nsteps = 2\nbatch_seconds = 4\n")
    model, texts = tmp_path / "model", ["--text", tmp_path / "more.tsv", "--text", tmp_path / "more.srt"]
    result = asr("train", tmp_path / "corpus.jsonl", *texts, "--config", tmp_path / "recipe.toml", "--out", model)
    assert result.exit_code == 0, result.stderr
    output = " ".join(result.stderr.split())
    assert "marks are removed: . 12× , 1×" in output
    assert "marks split words, as in 'tala,mino': , 1×" in output
    assert "! 2× , 1×" in output
    spec = json.loads((model / "model.json").read_text(encoding="utf-8"))
    assert (spec["text"]["keep_inner"], ":" in spec["labels"]) == (":", True)
    asr("lm", "convert", model / "lm.bin", tmp_path / "lm.arpa")
    words = set((tmp_path / "lm.arpa").read_text().split())
    assert words & {"ne:ta", "lomu", "id", "text", "utt1"} == {"ne:ta", "lomu"}
    result = asr("lm", "build", tmp_path / "more.tsv", "--model", model, "--out", tmp_path / "more.arpa")
    assert "! 2× , 1×" in " ".join(result.stderr.split())
