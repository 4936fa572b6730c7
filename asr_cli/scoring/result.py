"""The result of scoring. Every statistic is derived from the alignments on first access."""

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from asr_cli.errors import UsageError, format_list
from asr_cli.scoring.aligner import align_pairs
from asr_cli.scoring.alignment import AlignedPair, Alignment, ErrorCounts, align_levenshtein, sum_counts
from asr_cli.scoring.config import COST_DESCRIPTIONS, ScoringConfig
from asr_cli.scoring.edit_distance import DELETION, INSERTION, SUBSTITUTION
from asr_cli.scoring.items import ScoringItem
from asr_cli.scoring.pairing import Pairing
from asr_cli.scoring.tokenization import RATE_NAMES, UNIT_PLURALS, join_words

if TYPE_CHECKING:
    from asr_cli.scoring.statistics import Comparison

_MAX_MEAN_PHONE_LENGTH = 2.9  # characters, over the distinct tokens; ARPAbet with stress digits has 2.4


class ScoredUtterance(NamedTuple):
    reference: ScoringItem
    alignment: Alignment
    counts: ErrorCounts

    @property
    def id(self) -> str:
        return self.reference.id


class ErrorRate(NamedTuple):
    """One row of a report's summary."""

    name: str
    unit_description: str
    counts: ErrorCounts


@dataclass(frozen=True, repr=False)
class Score:
    """Rates are fractions. Counts are in `config.unit`."""

    config: ScoringConfig
    pairing: Pairing
    alignments: list[Alignment]
    is_unspaced: bool
    """Whether either side is unsegmented text in a script without spaces, where WER is not meaningful."""

    @cached_property
    def counts(self) -> ErrorCounts:
        return sum_counts(self.alignments)

    @cached_property
    def words(self) -> ErrorCounts:
        return sum_counts(self._word_alignments)

    @cached_property
    def characters(self) -> ErrorCounts:
        """Unless the unit is ``char``, these use unit costs, and include spaces where the script has them."""
        if self.config.unit == "char":
            return self.counts
        join = "".join if self.is_unspaced else join_words
        word_pairs = (alignment.drop_skipped_words() for alignment in self._word_alignments)
        return sum_counts(align_levenshtein(join(reference), join(hypothesis)) for reference, hypothesis in word_pairs)

    @property
    def wer(self) -> float:
        return self.words.rate

    @property
    def cer(self) -> float:
        return self.characters.rate

    @property
    def substitutions(self) -> int:
        return self.counts.substitutions

    @property
    def deletions(self) -> int:
        return self.counts.deletions

    @property
    def insertions(self) -> int:
        return self.counts.insertions

    @property
    def missing(self) -> list[str]:
        """The IDs of references that had no hypothesis."""
        return self.pairing.missing

    @cached_property
    def utterances(self) -> list[ScoredUtterance]:
        return [
            ScoredUtterance(reference, alignment, ErrorCounts.from_edits(alignment.edits))
            for (reference, _), alignment in zip(self.pairing.pairs, self.alignments, strict=True)
        ]

    @cached_property
    def speakers(self) -> dict[str, ErrorCounts]:
        """The counts of each speaker. Empty if the references name none."""
        groups = defaultdict(list)
        for utterance in self.utterances:
            groups[utterance.reference.speaker].append(utterance.alignment)
        return {name or "(none)": sum_counts(groups[name]) for name in sorted(groups)} if any(groups) else {}

    @cached_property
    def confusions(self) -> Counter[AlignedPair]:
        return Counter(pair for alignment in self.alignments for pair in alignment.iter_errors())

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The 95 % bootstrap confidence interval of `counts.rate`, or None for a single utterance."""
        from asr_cli.scoring.statistics import bootstrap_interval

        return bootstrap_interval((utterance.counts.errors, utterance.counts.total) for utterance in self.utterances)

    def get_top_errors(self, count: int) -> dict[str, list[tuple[str, int]]]:
        """Return the `count` most frequent errors of each type, as (text, frequency)."""
        top_errors = {}
        for title, edit in (("Substituted", SUBSTITUTION), ("Deleted", DELETION), ("Inserted", INSERTION)):
            pairs = (pair for pair in self.confusions if pair.edit == edit)
            top_errors[title] = [
                (" → ".join(filter(None, (pair.reference, pair.hypothesis))), self.confusions[pair])
                for pair in heapq.nlargest(count, pairs, key=self.confusions.__getitem__)
            ]
        return top_errors

    def worst(self, count: int) -> list[ScoredUtterance]:
        """Return the `count` utterances with the most errors, excluding those with a missing hypothesis."""
        missing = set(self.missing)
        incorrect = (scored for scored in self.utterances if scored.counts.errors and scored.id not in missing)
        return heapq.nlargest(count, incorrect, key=lambda scored: (scored.counts.errors, scored.counts.rate))

    def compare(self, other: "Score") -> "Comparison":
        """Test whether the error rate of `other`, on the same references, differs significantly."""
        from asr_cli.scoring.statistics import run_permutation_test

        first_ids, second_ids = ([scored.id for scored in result.utterances] for result in (self, other))
        if self.config != other.config or first_ids != second_ids:
            raise UsageError("two systems can be compared only on the same utterances, with the same scoring options")
        return run_permutation_test(*([scored.counts for scored in result.utterances] for result in (self, other)))

    def get_rates(self) -> list[ErrorRate]:
        """Return the rates to report, the primary one first."""
        unit = self.config.unit
        characters = "characters" if unit == "char" or self.is_unspaced else "characters and spaces"
        if unit != "char" and self.config.costs != "unit":
            characters += ", at unit costs"
        rates = [ErrorRate("WER", "words", self.words), ErrorRate("CER", characters, self.characters)]
        if unit == "char" or self.is_unspaced:
            rates.reverse()
        if unit not in ("word", "char"):
            rates.insert(0, ErrorRate(RATE_NAMES[unit], UNIT_PLURALS[unit], self.counts))
        return rates

    def describe_settings(self) -> dict[str, str]:
        """Return the report lines that are needed to interpret and reproduce the rates, by title."""
        settings = {}
        if self.interval:
            low, high = (100 * bound for bound in self.interval)
            settings["95 % interval"] = f"{RATE_NAMES[self.config.unit]} {low:.2f} % to {high:.2f} %"
        settings |= {
            "Costs": COST_DESCRIPTIONS[self.config.costs],
            "Text rules": self.config.describe_normalization(),
            "Utterances": f"{len(self.alignments):,}, paired by {self.pairing.paired_by}",
        }
        if self.is_unspaced and self.get_rates()[0].name == "CER":
            settings["Script"] = "written without spaces, so CER is primary: WER would count a phrase as one word"
        return settings

    def get_warnings(self) -> list[str]:
        """Return messages about utterances that were skipped or could not be paired."""
        missing, unmatched, warnings = self.missing, self.pairing.unmatched, list(self.pairing.warnings)
        if missing:
            is_skipped = all(reference.id != missing[0] for reference, _ in self.pairing.pairs)
            outcome = "skipped" if is_skipped else "counted as deleted (`skip_missing=True` skips them, as sclite does)"
            warnings.append(f"references with a missing hypothesis, {outcome}: {format_list(missing, 5)}")
        if unmatched:
            warnings.append(f"hypotheses with no reference, not scored: {format_list(unmatched, 5)}")
        return warnings + self._get_phone_warnings()

    def to_dict(self) -> dict[str, Any]:
        """Return the object that ``asr score --json`` prints."""
        return {
            "wer": self.wer,
            "cer": self.cer,
            "unit": self.config.unit,
            **self.counts.to_dict(),
            "interval": self.interval,
            "costs": self.config.costs,
            "rules": self.config.describe_normalization(),
            "paired_by": self.pairing.paired_by,
            "utterances": len(self.alignments),
            "utterances_with_errors": sum(bool(utterance.counts.errors) for utterance in self.utterances),
            "missing": self.missing,
            "unmatched": self.pairing.unmatched,
            "words": self.words.to_dict(),
            "characters": self.characters.to_dict(),
            "speakers": {name: counts.to_dict() for name, counts in self.speakers.items()},
            "confusions": [
                {"reference": pair.reference, "hypothesis": pair.hypothesis, "count": count}
                for pair, count in self.confusions.most_common(20)
            ],
        }

    def _get_phone_warnings(self) -> list[str]:
        if pronunciations := self.config.pronunciations:
            texts = [reference.text for reference, _ in self.pairing.pairs]
            if not pronunciations.is_phonetic(texts) and (words := pronunciations.find_oov_words(texts)):
                outcome = "counted as one phone unless they are spelled in phones"
                return [f"{len(words):,} reference words are not in the lexicon, {outcome}: {format_list(words, 5)}"]
        elif self.config.unit == "phone" and not self.config.phones:
            tokens = {token for alignment in self.alignments for token in alignment.reference}
            if sum(map(len, tokens)) > _MAX_MEAN_PHONE_LENGTH * len(tokens):
                return ["each space-separated token was counted as a phone; to convert words to phones, give `lexicon`"]
        return []

    def __repr__(self) -> str:
        return f"Score(wer={self.wer:.4f}, cer={self.cer:.4f}, unit={self.config.unit!r}, counts={self.counts})"

    @cached_property
    def _word_alignments(self) -> list[Alignment]:
        if self.config.unit == "word":
            return self.alignments
        return align_pairs(self.pairing.pairs, replace(self.config, unit="word", phones=(), pronunciations=None))
