"""NIST's term-weighted value: at the hits' own decisions (ATWV), and at the best global threshold (MTWV)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from asr_cli.errors import AsrError
from asr_cli.keywords.calibration import BETA, Floats
from asr_cli.keywords.matching import MatchedKeyword
from asr_cli.serialization import Key


class DetCurve(NamedTuple):
    """The error rates, averaged over keywords, at each distinct score in descending order."""

    thresholds: Floats
    miss_rates: Floats
    false_alarm_rates: Floats


@dataclass(frozen=True)
class TwvResult:
    atwv: float
    mtwv: float
    mtwv_threshold: float | None
    """None if accepting no hit is best."""
    keyword_count: Annotated[int, Key("keywords")]
    """Of keywords that occur in the reference. The others, and their hits, are not scored."""
    occurrence_count: Annotated[int, Key("occurrences")]
    correct_count: Annotated[int, Key("correct")]
    false_alarm_count: Annotated[int, Key("false_alarms")]
    miss_count: Annotated[int, Key("misses")]


class _HitContributions(NamedTuple):
    """For each hit, its score, how accepting it changes the two mean rates, and its decision as 0 or 1."""

    scores: Floats
    miss_decreases: Floats
    false_alarm_increases: Floats
    is_accepted: Floats


def compute_det_curve(matched: Sequence[MatchedKeyword], audio_seconds: float) -> DetCurve:
    return _sweep_threshold(_compute_contributions(matched, audio_seconds))


def compute_twv(matched: Sequence[MatchedKeyword], audio_seconds: float) -> TwvResult:
    hits = _compute_contributions(matched, audio_seconds)
    curve = _sweep_threshold(hits)
    values = np.append(0, 1 - curve.miss_rates - BETA * curve.false_alarm_rates)
    occurrence_count = sum(keyword.occurrence_count for keyword in matched)
    correct_count = int(np.count_nonzero(hits.miss_decreases * hits.is_accepted))
    return TwvResult(
        atwv=float((hits.miss_decreases - BETA * hits.false_alarm_increases) @ hits.is_accepted),
        mtwv=float(values.max()),
        mtwv_threshold=float(curve.thresholds[best - 1]) if (best := values.argmax()) else None,
        keyword_count=sum(keyword.occurrence_count > 0 for keyword in matched),
        occurrence_count=occurrence_count,
        correct_count=correct_count,
        false_alarm_count=int(hits.is_accepted.sum()) - correct_count,
        miss_count=occurrence_count - correct_count,
    )


def _sweep_threshold(hits: _HitContributions) -> DetCurve:
    order = np.argsort(-hits.scores, kind="stable")
    is_last_of_tie = np.diff(hits.scores[order], append=-np.inf) != 0
    return DetCurve(
        hits.scores[order][is_last_of_tie],
        1 - hits.miss_decreases[order].cumsum()[is_last_of_tie],
        hits.false_alarm_increases[order].cumsum()[is_last_of_tie],
    )


def _compute_contributions(matched: Sequence[MatchedKeyword], audio_seconds: float) -> _HitContributions:
    if not (scored := [keyword for keyword in matched if keyword.occurrence_count]):
        raise AsrError("none of the keywords occurs in the reference")
    if audio_seconds <= (max_count := max(keyword.occurrence_count for keyword in scored)):
        raise AsrError(f"a keyword occurs {max_count:,} times in {audio_seconds:g} s, but each second is one trial")
    rows = [
        (hit.score, is_correct / target_count, (not is_correct) / (audio_seconds - target_count), hit.accepted)
        for _, target_count, hits, correctness in scored
        for hit, is_correct in zip(hits, correctness, strict=True)
    ]
    return _HitContributions(*(np.array(rows, np.float64).reshape(-1, 4) / [1, len(scored), len(scored), 1]).T)
