"""The alignment of one reference with one hypothesis, and the error counts derived from it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from asr_cli.scoring.edit_distance import CORRECT, DELETION, INSERTION, SUBSTITUTION, compute_edits

OPTIONAL_DELETION, OPTIONAL_INSERTION = "di"  # of an optional word, which sclite counts as correct
_ERROR_CODES = (SUBSTITUTION, DELETION, INSERTION)
_INSERTION_CODES = (INSERTION, OPTIONAL_INSERTION)
_DELETION_CODES = (DELETION, OPTIONAL_DELETION)
_NOT_CORRECT = re.compile(f"[^{CORRECT}]")


@dataclass(frozen=True, slots=True)
class ErrorCounts:
    correct: int
    substitutions: int
    deletions: int
    insertions: int

    @classmethod
    def from_edits(cls, edits: str) -> "ErrorCounts":
        error_counts = edits.count(SUBSTITUTION), edits.count(DELETION), edits.count(INSERTION)
        return cls(len(edits) - sum(error_counts), *error_counts)

    @property
    def total(self) -> int:
        """The number of reference tokens."""
        return self.correct + self.substitutions + self.deletions

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def rate(self) -> float:
        """Errors per reference token. For an empty reference it is the number of insertions, as in jiwer."""
        return self.errors / max(self.total, 1)

    def to_dict(self) -> dict[str, float]:
        """Return the counts under the keys of ``asr score --json``."""
        return {
            "error_rate": self.rate,
            "total": self.total,
            "errors": self.errors,
            "correct": self.correct,
            "substitutions": self.substitutions,
            "deletions": self.deletions,
            "insertions": self.insertions,
        }


class AlignedPair(NamedTuple):
    """One step of an alignment. `reference` is empty in an insertion, and `hypothesis` in a deletion."""

    edit: str
    reference: str
    hypothesis: str

    @property
    def is_error(self) -> bool:
        return self.edit in _ERROR_CODES


class Alignment(NamedTuple):
    """The tokens on the best path through each transcript, and one edit code per step."""

    reference: Sequence[str]
    hypothesis: Sequence[str]
    edits: str

    def iter_pairs(self) -> Iterator[AlignedPair]:
        reference, hypothesis = iter(self.reference), iter(self.hypothesis)
        for edit in self.edits:
            yield AlignedPair(
                edit,
                "" if edit in _INSERTION_CODES else next(reference),
                "" if edit in _DELETION_CODES else next(hypothesis),
            )

    def iter_errors(self) -> Iterator[AlignedPair]:
        """Yield the errors only. This is faster than filtering `iter_pairs`, since it skips correct tokens."""
        insertion_count = deletion_count = 0
        for match in _NOT_CORRECT.finditer(self.edits):
            index, edit = match.start(), match[0]
            is_insertion, is_deletion = edit in _INSERTION_CODES, edit in _DELETION_CODES
            if edit in _ERROR_CODES:
                reference = "" if is_insertion else self.reference[index - insertion_count]
                yield AlignedPair(edit, reference, "" if is_deletion else self.hypothesis[index - deletion_count])
            insertion_count += is_insertion
            deletion_count += is_deletion

    def drop_skipped_words(self) -> tuple[Sequence[str], Sequence[str]]:
        """Return the reference and hypothesis tokens without the optional words that the alignment skipped."""
        if OPTIONAL_DELETION not in self.edits and OPTIONAL_INSERTION not in self.edits:
            return self.reference, self.hypothesis
        pairs = [pair for pair in self.iter_pairs() if pair.edit not in (OPTIONAL_DELETION, OPTIONAL_INSERTION)]
        reference = [pair.reference for pair in pairs if pair.reference]
        return reference, [pair.hypothesis for pair in pairs if pair.hypothesis]


def sum_counts(alignments: Iterable[Alignment]) -> ErrorCounts:
    return ErrorCounts.from_edits("".join(alignment.edits for alignment in alignments))


def concatenate_alignments(parts: Sequence[Alignment]) -> Alignment:
    if len(parts) == 1:
        return parts[0]
    references, hypotheses, edits = zip(*parts, strict=True)
    return Alignment(tuple(chain(*references)), tuple(chain(*hypotheses)), "".join(edits))


def align_levenshtein(reference: Sequence[str], hypothesis: Sequence[str]) -> Alignment:
    return Alignment(reference, hypothesis, compute_edits(reference, hypothesis))
