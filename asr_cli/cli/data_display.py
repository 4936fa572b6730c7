"""The report of ``asr data check``, as text or as JSON."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import click

from asr_cli.cli.display import get_console, sanitize_text, show_flags
from asr_cli.corpus.check import DURATION_BIN_EDGES, CheckResult, CorpusSummary, check_audio
from asr_cli.corpus.splits import Overlap
from asr_cli.corpus.utterance import Corpus
from asr_cli.reporting import format_corpus_size, format_count, format_duration
from asr_cli.serialization import to_dict

if TYPE_CHECKING:
    from asr_cli.alignment.transcript_check import TranscriptMismatch

_BAR_WIDTH = 40
_MAX_SPEAKERS, _MAX_CHARACTERS = 5, 200


@dataclass(frozen=True)
class CheckReport:
    summary: CorpusSummary
    rules: str
    corpora: Sequence[tuple[str, int, float]]
    """The path, row count and seconds of each corpus."""
    overlaps: Sequence[tuple[str, str, Overlap]]
    mismatches: Sequence["TranscriptMismatch"] = ()


def check_audio_with_progress(corpus: Corpus) -> CheckResult:
    if not sys.stderr.isatty():
        return check_audio(corpus)
    from rich.progress import Progress

    with Progress(console=get_console(stderr=True), transient=True) as progress:
        task = progress.add_task("Decoding", total=len(corpus.utterances))
        return check_audio(corpus, lambda: progress.advance(task))


def print_report(report: CheckReport) -> None:
    summary = report.summary
    corpora = [f"{path}: {format_corpus_size(rows, seconds)}" for path, rows, seconds in report.corpora]
    rates = ", ".join(f"{count:,} at {rate / 1000:g} kHz" for rate, count in summary.sample_rates.items())
    letters = " ".join(
        item.display_form for item in sorted(summary.alphabet[:_MAX_CHARACTERS], key=lambda item: item.character)
    )
    usable_size = format_corpus_size(summary.usable_count, summary.seconds)
    sections = {
        "Corpus": corpora,
        "Usable": [f"{usable_size}, in {format_count(summary.recording_count, 'recording')}"],
        "Rates": [rates] if rates else [],
        "Speakers": [_format_speakers(summary.speaker_seconds)],
        "Durations": _format_histogram(summary.duration_histogram),
        "Text rules": [report.rules],
        "Alphabet": textwrap.wrap(f"{format_count(len(summary.alphabet), 'character')}: {letters}", 100),
        "Overlap": [f"{first} and {second}: {overlap}" for first, second, overlap in report.overlaps],
        "Worst fits": _format_mismatches(report.mismatches),
        "Notes": summary.notes,
        "Problems": [show_flags(str(error)) for error in summary.errors] or ["none"],
    }
    for title, lines in sections.items():
        for index, line in enumerate(lines):
            click.echo(
                click.style(f"{'' if index else title:<12}", bold=True) + sanitize_text(" ".join(line.splitlines()))
            )


def _format_speakers(seconds: dict[str, float]) -> str:
    longest = [f"{name[:20]} {format_duration(seconds[name])}" for name in list(seconds)[:_MAX_SPEAKERS]]
    return f"{len(seconds):,}: {', '.join(longest)}{', …' * (len(seconds) > len(longest))}" if seconds else "not named"


def _iter_bins(counts: Sequence[int]) -> Iterable[tuple[int, int | None, int]]:
    return zip_longest(DURATION_BIN_EDGES, DURATION_BIN_EDGES[1:], counts)


def _format_histogram(counts: Sequence[int]) -> Iterator[str]:
    for index, (start, end, count) in enumerate(_iter_bins(counts)):
        if any(counts[: index + 1]) and any(counts[index:]):
            bar = "█" * -(-_BAR_WIDTH * count // max(counts))
            yield f"{f'{start}-{end}' if end else f'{start}+':>5} s {count:>8,} {bar}".rstrip()


def _format_mismatches(mismatches: Sequence["TranscriptMismatch"]) -> Iterator[str]:
    for mismatch in mismatches:
        yield f"{mismatch.utterance.location} ({mismatch.utterance.id}): {mismatch.cost:.2f} nats per label"
        yield f"  reference:  {mismatch.utterance.text}"
        yield f"  hypothesis: {mismatch.hypothesis}"


def report_to_json(report: CheckReport) -> dict[str, Any]:
    summary = report.summary
    return {
        "utterances": summary.row_count,
        "usable": summary.usable_count,
        "hours": summary.seconds / 3600,
        "recordings": summary.recording_count,
        "speakers": len(summary.speaker_seconds),
        "speaker_hours": {name: seconds / 3600 for name, seconds in summary.speaker_seconds.items()},
        "sample_rates": summary.sample_rates,
        "durations": [
            {"from": first, "to": second, "utterances": count}
            for first, second, count in _iter_bins(summary.duration_histogram)
        ],
        "text_rules": report.rules,
        "alphabet": [to_dict(item) | {"code_point": item.code_point} for item in summary.alphabet],
        "corpora": [
            {"path": path, "utterances": row_count, "hours": seconds / 3600}
            for path, row_count, seconds in report.corpora
        ],
        "overlaps": [
            {"first": first, "second": second} | to_dict(overlap) for first, second, overlap in report.overlaps
        ],
        "worst_fits": [_mismatch_to_json(mismatch) for mismatch in report.mismatches],
        "notes": summary.notes,
        "problems": [
            {"file": str(item.path), "row": item.line, "reason": show_flags(item.reason)} for item in summary.errors
        ],
    }


def _mismatch_to_json(mismatch: "TranscriptMismatch") -> dict[str, Any]:
    utterance, cost = mismatch.utterance, float(mismatch.cost) if mismatch.cost < float("inf") else None
    return {
        "id": utterance.id,
        "source": utterance.location,
        "cost": cost,
        "text": utterance.text,
        "heard": str(mismatch.hypothesis),
    }
