from pathlib import Path

from asr_cli.corpus.alphabet import describe_text_issues
from asr_cli.corpus.utterance import Utterance
from asr_cli.text.rules import TextRules


def make_utterances(texts, file="train.csv"):
    return [
        Utterance(str(row), None, text, source_file=Path(file), line_number=row) for row, text in enumerate(texts, 1)
    ]


def test_unusual_characters_are_listed_with_code_point_count_and_row():
    """100 Latin rows, one Cyrillic letter, one digit, and a dev letter that training lacks."""
    train = make_utterances(["the cat sat"] * 100 + ["the сat", "7 cats"])
    assert describe_text_issues(train, TextRules(), make_utterances(["the ŋat"], "dev.csv"))[:3] == [
        "letters of another script: с (U+0441, Cyrillic, 1×, train.csv:101)",
        "rare characters: 7 (U+0037, 1×, train.csv:102)",
        "dev characters that training lacks: ŋ (U+014B, 1×, dev.csv:1)",
    ]


def test_a_clean_corpus_gets_no_notes():
    assert describe_text_issues(make_utterances(["ka'a sɔ̃ kʰa", "Ka'a sɔ̃", None] * 50), TextRules()) == []


def test_removed_marks_are_counted_and_those_that_split_words_are_located():
    removed, splitting = describe_text_issues(make_utterances(["Ka, ka!", "ka,ka", "[ka:ka] ka"] * 50), TextRules())[:2]
    assert removed == "marks are removed: , 100×  ! 50×"
    assert splitting.startswith("marks split words, as in 'ka,ka': , 50×, in 50 rows from ")
    assert describe_text_issues(make_utterances(["私はパンをたべます"] * 50), TextRules()) == []


def test_tags_and_digits_are_reported_with_the_key_that_changes_them():
    train = make_utterances(["[UNK] in 1984 <noise>", "so (laughs) [UNK]", "[spk2] so"] * 20)
    tags, digits = describe_text_issues(train, TextRules())
    assert tags.startswith("tags are removed: [UNK] 40×, <noise> 20×, (laughs) 20×")
    assert "remove_tags = false" in tags and "[text]" in tags
    assert digits.startswith("digits are learned as characters, in 20 rows from train.csv:1")
    assert "remove_digits = true" in digits
    tags, digits = describe_text_issues(train, TextRules(remove_tags=False, remove_digits=True))
    assert tags.startswith("tags are kept") and digits.startswith("digits are removed")
