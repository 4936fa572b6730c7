"""Learns from a corpus which punctuation marks are letters, and whether its casing is Turkic.

A mark between two letters is a letter, as in ``ka:ni``, or lacks a space, as in ``what?no``. A missing space is
the less frequent use of its mark, tends to precede a capital, and joins two words that also occur on their own.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import regex

from asr_cli.text.rules import UNSPACED_SCRIPT, TextRules, normalize_nfc, remove_tags

_LETTER = r"[\p{L}\p{M}\p{Sk}]"
# Commas, dashes, brackets, ellipses and other scripts' separators are often written without spaces. The rules
# already decide on apostrophes, joiners and Armenian marks.
_MARK = r"[[!?:;.֊־⸗\p{Po}\p{Pi}\p{Pf}]--[,…¡¿•'‘’·׳״՛՜՞\uff00-\uffef[\p{Terminal_Punctuation}--[!?:;.]]]]"
_MARK_RUN = regex.compile(rf"(?V1)({_MARK})\1*")
_LETTERS_BEFORE, _LETTERS_AFTER = regex.compile(rf"(?r){_LETTER}*"), regex.compile(rf"{_LETTER}*")
_PLAIN_WORD = regex.compile(rf"(?<![^\s\p{{Ps}}\p{{Pi}}\"])({_LETTER}++)\p{{P}}*+(?!\S)")
_ADDRESS = regex.compile(r"(?<!\S)(?:\w+://|www\.|[\w.-]+@[\w-]+\.|[\w.-]+\.(?:com|org|net|edu|gov)\b)\S*")

_SEPARATORS = ".;/"  # these also join the parts of names and abbreviations, so they need more evidence
_INITIAL_MARKS, _OTHER_CLICKS, _FINAL_MARKS = "!?", "/#", ":?"
_MIN_RATE, _MIN_SEPARATOR_RATE = 1 / 2000, 1 / 50  # occurrences per word of the corpus
_MIN_WORDS_FOR_TYPO = 20  # in a shorter text, a single occurrence is evidence
_MIN_SHARE, _MIN_SEPARATOR_SHARE = 0.3, 0.5  # of all uses of the mark
_MIN_RECURRENCES = 3  # a typo does not recur in so many different sentences
_MIN_TURKIC_SHARE = 0.15  # of ı and İ among all four forms of i


@dataclass
class _MarkUsage:
    """The occurrences of one mark, by position in the word."""

    total: int = 0
    inner: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By the letters before and after the mark."""
    initial: Counter[str] = field(default_factory=Counter)
    """By the letters after the mark."""
    final: Counter[str] = field(default_factory=Counter)
    """By the letter before the mark."""
    mid_sentence_final_count: int = 0


def learn_text_rules(texts: Iterable[str], rules: TextRules | None = None) -> TextRules:
    """Return `rules`, or the default rules, extended by the orthography of the unnormalized `texts`."""
    rules = rules or TextRules()
    if not rules.learn:
        return rules
    text = normalize_nfc("\n".join(dict.fromkeys(texts)))  # a repeated prompt repeats its typos
    if rules.lowercase and rules.turkic_case is None and _has_turkic_case(text):
        rules = replace(rules, turkic_case=True)
    if not rules.remove_punctuation or not _MARK_RUN.search(text):
        return rules
    text = _ADDRESS.sub(" ", "\n".join(remove_tags(line)[0] for line in text.split("\n")))
    usages = {mark: usage for mark, usage in _count_usages(text).items() if mark not in rules.keep}
    if not any(usage.inner or usage.initial for usage in usages.values()):
        return rules
    inner, initial, final = _select_letters(usages, set(_PLAIN_WORD.findall(text.lower())), len(text.split()))
    return replace(
        rules,
        keep_inner="".join(sorted(inner.union(rules.keep_inner))),
        keep_initial="".join(sorted(initial.union(rules.keep_initial))),
        keep_final="".join(sorted(final.union(rules.keep_final))),
    )


def _has_turkic_case(text: str) -> bool:
    turkic_count = text.count("ı") + text.count("İ")
    return turkic_count > _MIN_TURKIC_SHARE * (turkic_count + text.count("i") + text.count("I"))


def _count_usages(text: str) -> dict[str, _MarkUsage]:
    usages: defaultdict[str, _MarkUsage] = defaultdict(_MarkUsage)
    for match in _MARK_RUN.finditer(text):
        (start, end), usage = match.span(), usages[match[1]]
        before, after = text[max(start - 1, 0) : start], text[end : end + 1]
        usage.total += 1
        if len(match[0]) > 2 or match[0] == ".." or UNSPACED_SCRIPT.search(before + after):
            continue
        left = _LETTERS_BEFORE.match(text, 0, start)[0]
        right = _LETTERS_AFTER.match(text, end)[0]
        if left and right:
            usage.inner[left, right] += 1
        elif right and not before.strip():
            usage.initial[right] += 1
        elif left:
            usage.final[before] += 1
            usage.mid_sentence_final_count += after == "-" or (after == " " and text[end + 1 : end + 2].islower())
    return usages


def _select_letters(
    usages: dict[str, _MarkUsage], vocabulary: set[str], word_count: int
) -> tuple[set[str], set[str], set[str]]:
    """Return the marks that are letters inside words, at their start and at their end."""
    min_count = max(_MIN_RATE * word_count, 1 if word_count < _MIN_WORDS_FOR_TYPO else 2)
    inner, initial = set(), set()
    for mark in sorted(usages):  # "!" precedes the other clicks
        usage = usages[mark]
        evidence = [count for pair, count in usage.inner.items() if not _lacks_space(mark, *pair, vocabulary)]
        initial_count = sum(count for word, count in usage.initial.items() if word.lower() not in vocabulary)
        may_be_initial = mark in _INITIAL_MARKS or (mark in _OTHER_CLICKS and "!" in initial)
        if may_be_initial and initial_count >= min_count and initial_count + sum(evidence) >= _MIN_SHARE * usage.total:
            inner.add(mark)
            initial.add(mark)
        elif _is_inner_letter(mark, evidence, usage, min_count, word_count):
            inner.add(mark)
            if mark in _INITIAL_MARKS + _OTHER_CLICKS and usage.initial:
                initial.add(mark)
    return inner, initial, {mark for mark in inner if mark in _FINAL_MARKS and _is_final_letter(usages[mark])}


def _lacks_space(mark: str, left: str, right: str, vocabulary: set[str]) -> bool:
    """Whether `mark` probably separates two words, or the letters of an abbreviation."""
    if (left[-1].islower() and right[0].isupper()) or (mark == "." and min(len(left), len(right)) == 1):
        return True
    return left.lower() in vocabulary and right.lower() in vocabulary


def _is_inner_letter(mark: str, evidence: list[int], usage: _MarkUsage, min_count: float, word_count: int) -> bool:
    """`evidence` has the count of each distinct word in which `mark` does not seem to lack a space."""
    count = sum(evidence)
    if mark in _SEPARATORS:
        is_frequent = len(evidence) >= _MIN_RECURRENCES and count >= _MIN_SEPARATOR_RATE * word_count
        return is_frequent and count >= _MIN_SEPARATOR_SHARE * usage.total
    recurring = [count for count in evidence if count >= _MIN_RECURRENCES]
    # Where words are short, the two halves of many a word are words too.
    is_mostly_inner = usage.inner.total() >= max(usage.total / 2, 20) and count >= usage.inner.total() / 10
    return count >= min_count and (count >= _MIN_SHARE * usage.total or len(recurring) > 1 or is_mostly_inner)


def _is_final_letter(usage: _MarkUsage) -> bool:
    """Whether the mark ends words in mid-sentence, after the same letters as inside words."""
    preceding = {left[-1] for left, _ in usage.inner}
    matching_count = sum(count for letter, count in usage.final.items() if letter in preceding)
    total = usage.final.total()
    return total > 0 and usage.mid_sentence_final_count >= total / 2 and matching_count >= 0.75 * total
