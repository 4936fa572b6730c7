"""The character inventory of a corpus, and warnings about probable typos, tags and digits."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import regex

from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import format_list
from asr_cli.serialization import Key
from asr_cli.text.removals import format_removals
from asr_cli.text.rules import REMOVED_TAGS, UNSPACED_SCRIPT, TextRules, remove_tags

_BRACKET, _DIGIT = regex.compile(r"[\[<(]"), regex.compile(r"\d")
_INNER_MARK = regex.compile(r"\m[\p{L}\p{M}]++(?:['’-][\p{L}\p{M}]++)*+(\p{P}++)[\p{L}\p{M}]++")
_SCRIPT_NAMES = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "HANGUL": "CJK", "IDEOGRAPHIC": "CJK"}  # written together


@dataclass(frozen=True)
class CharacterStats:
    character: str
    count: int
    location: Annotated[str, Key("source")]
    """Where it first occurs."""
    warning: Annotated[str, Key("doubt")]
    """Why it may be a typo: ``rare``, its script if that is foreign to the corpus, or empty."""

    @property
    def code_point(self) -> str:
        return f"U+{ord(self.character):04X}"

    @property
    def display_form(self) -> str:
        if unicodedata.category(self.character).startswith("M"):
            return f"◌{self.character}"
        return self.character if self.character.isprintable() else "�"

    def __str__(self) -> str:
        script = f"{self.warning}, " if self.warning not in ("", "rare") else ""
        return f"{self.display_form} ({self.code_point}, {script}{self.count:,}×, {self.location})"


def count_characters(utterances: Sequence[Utterance], rules: TextRules) -> list[CharacterStats]:
    """The characters of the normalised text, except the space, by descending frequency."""
    counts: Counter[str] = Counter()
    first: dict[str, str] = {}
    for utterance in utterances:
        counts.update(text := rules(utterance.text or ""))
        if len(counts) > len(first):
            first = dict.fromkeys(text, utterance.location) | first
    del counts[" "]
    scripts: Counter[str] = Counter()
    for character, count in counts.items():
        scripts[_get_script(character)] += count
    total = counts.total()
    return [
        CharacterStats(character, count, first[character], _get_warning(character, count, scripts, total))
        for character, count in counts.most_common()
    ]


def _get_script(character: str) -> str:
    """A letter's script, which Unicode puts first in its name. Marks and modifier letters belong to none."""
    if unicodedata.category(character) not in ("Lu", "Ll", "Lo"):
        return ""
    name = unicodedata.name(character, "").partition(" ")[0]
    return _SCRIPT_NAMES.get(name, name.title())


def _get_warning(character: str, count: int, scripts: Mapping[str, int], total: int) -> str:
    script = _get_script(character)
    if script and scripts[script] < total / 50:
        return script
    return "rare" if count < 10 and count <= total / 200 else ""


def describe_text_issues(train: Sequence[Utterance], rules: TextRules, dev: Sequence[Utterance] = ()) -> list[str]:
    """Warnings about the transcripts to show before training, one line per kind."""
    characters = count_characters(train, rules)
    return [
        *describe_unusual_characters(characters, count_characters(dev, rules)),
        *describe_normalization([*train, *dev], rules),
    ]


def describe_unusual_characters(train: Sequence[CharacterStats], dev: Sequence[CharacterStats] = ()) -> list[str]:
    known = {stats.character for stats in train}
    categories = {
        "letters of another script": [stats for stats in reversed(train) if stats.warning not in ("", "rare")],
        "rare characters": [stats for stats in reversed(train) if stats.warning == "rare"],
        "dev characters that training lacks": [stats for stats in dev if stats.character not in known],
    }
    return [f"{title}: {format_list(entries)}" for title, entries in categories.items() if entries]


def describe_normalization(utterances: Sequence[Utterance], rules: TextRules) -> list[str]:
    """The marks that normalisation removes, and how it treats tags and digits, if the transcripts have any."""
    texts = [(utterance, utterance.text) for utterance in utterances if utterance.text]
    notes = _describe_removed_marks(texts, rules)
    tagged = [(row, tags) for row, text in texts if _BRACKET.search(text) and (tags := rules.find_tags(text))]
    if tagged:
        counts = Counter(tag for _, tags in tagged for tag in tags)
        entries = format_list([f"{' '.join(tag[:30].split())} {count:,}×" for tag, count in counts.most_common()])
        action, locations = "removed" if rules.remove_tags else "kept", format_locations(row for row, _ in tagged)
        notes.append(f"tags are {action}: {entries}, {locations}; {_format_hint('remove_tags', rules.remove_tags)}")
    keep_digits = replace(rules, remove_digits=False)
    if with_digits := [row for row, text in texts if _DIGIT.search(text) and _DIGIT.search(keep_digits(text))]:
        action = "removed" if rules.remove_digits else "learned as characters"
        hint = _format_hint("remove_digits", rules.remove_digits)
        notes.append(f"digits are {action}, {format_locations(with_digits)}; spell them out, or {hint}")
    return notes


def _describe_removed_marks(texts: Sequence[tuple[Utterance, str]], rules: TextRules) -> list[str]:
    removed: Counter[str] = Counter()
    splitting: Counter[str] = Counter()
    split_words: list[tuple[Utterance, str]] = []
    keep_digits = replace(rules, remove_digits=False)
    for utterance, text in texts:
        keep_digits(text, removed)
        for match in _INNER_MARK.finditer(remove_tags(text)[0]):
            if not UNSPACED_SCRIPT.search(match[0]) and " " in keep_digits(match[0]):
                splitting[match[1][0]] += 1
                split_words.append((utterance, match[0]))
    del removed[REMOVED_TAGS]  # tags and digits have their own notes
    notes = [f"marks are removed: {format_removals(removed)}"] if removed else []
    if split_words:
        locations = format_locations(dict.fromkeys(utterance for utterance, _ in split_words))
        notes.append(
            f"marks split words, as in {split_words[0][1]!r}: {format_removals(splitting)}, {locations}; add the "
            "missing spaces, or list those that are letters under keep_inner in the recipe's [text] table"
        )
    return notes


def format_locations(utterances: Iterable[Utterance]) -> str:
    first, *others = utterances
    return f"in {len(others) + 1:,} rows from {first.location}" if others else f"in {first.location}"


def _format_hint(key: str, is_enabled: bool) -> str:
    return f"in the recipe's [text] table, {key} = {'false keeps' if is_enabled else 'true removes'} them"
