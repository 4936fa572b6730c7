"""Levenshtein distance between token sequences, for callers that need error counts without a full `Score`."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from asr_cli.scoring.splitting import PIECE_LENGTH, split_pair

MAX_UNSPLIT_TOKENS = 150_000
CORRECT, SUBSTITUTION, DELETION, INSERTION = "CSDI"
_EDIT_CODES = {"equal": CORRECT, "replace": SUBSTITUTION, "delete": DELETION, "insert": INSERTION}


def count_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    """Return the minimum number of substitutions, deletions and insertions."""
    return Levenshtein.distance(reference, hypothesis)


def compute_edits(reference: Sequence[str], hypothesis: Sequence[str]) -> str:
    """Return a minimum-error alignment as one edit code per step. jiwer calls the same routine, so ties agree."""
    if reference == hypothesis:
        return CORRECT * len(reference)
    if len(reference) > MAX_UNSPLIT_TOKENS:
        return "".join(_compute_unsplit_edits(*piece) for piece in split_pair(reference, hypothesis))
    return _compute_unsplit_edits(reference, hypothesis)


def _compute_unsplit_edits(reference: Sequence[str], hypothesis: Sequence[str]) -> str:
    # With a hint, rapidfuzz first finds the distance, and then fills only the diagonal band that it allows.
    score_hint = PIECE_LENGTH if len(reference) > 4 * PIECE_LENGTH else None
    opcodes = Levenshtein.opcodes(reference, hypothesis, score_hint=score_hint).as_list()
    return "".join(
        [_EDIT_CODES[tag] * (end - start or to_end - to_start) for tag, start, end, to_start, to_end in opcodes]
    )


def find_correct_tokens(reference: Sequence[str], hypothesis: Sequence[str]) -> list[bool]:
    """Return, for each token of `hypothesis`, whether it is aligned to an equal token of `reference`."""
    return [edit == CORRECT for edit in compute_edits(reference, hypothesis) if edit != DELETION]
