"""The tables and coloured alignments of ``asr score``."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from asr_cli.cli.display import get_console, sanitize_text
from asr_cli.scoring.alignment import AlignedPair, ErrorCounts
from asr_cli.scoring.edit_distance import DELETION, INSERTION, SUBSTITUTION
from asr_cli.scoring.result import Score, ScoredUtterance
from asr_cli.scoring.tokenization import RATE_NAMES, UNIT_PLURALS

EDIT_STYLES = {SUBSTITUTION: "bold yellow", DELETION: "bold red", INSERTION: "bold cyan"}
COUNT_HEADERS = ("Total", "Correct", "Sub", "Del", "Ins")
MAX_SPEAKERS = 40
MAX_ALIGNMENT_ROWS = 4


def print_score(score: Score, top_count: int) -> None:
    """Print the details first, so that the summary stays on the screen."""
    if top_count:
        _print_alignments(score.worst(top_count))
        _print_top_errors(score, top_count)
        _print_speakers(score)
    table = _create_table("", "", *COUNT_HEADERS, "Counted in")
    for rate in score.get_rates():
        table.add_row(rate.name, _format_percent(rate.counts.rate), *_format_counts(rate.counts), rate.unit_description)
    table.rows[0].style, table.columns[-1].justify = "bold", "left"
    get_console().print(table)
    for name, value in score.describe_settings().items():
        get_console().print(f"{name}: {sanitize_text(value)}", soft_wrap=True)


def print_comparisons(names: Sequence[str], scores: Sequence[Score]) -> None:
    """Compare the first system with each of the others."""
    table = _create_table("System", RATE_NAMES[scores[0].config.unit], *COUNT_HEADERS)
    for name, score in zip(names, scores, strict=True):
        table.add_row(sanitize_text(name), _format_percent(score.counts.rate), *_format_counts(score.counts))
    get_console().print("", table, sep="")
    for name, other in zip(names[1:], scores[1:], strict=True):
        prefix = f"Against {sanitize_text(name)}: " if len(scores) > 2 else ""
        get_console().print(prefix + scores[0].compare(other).describe(), soft_wrap=True)


def _print_alignments(utterances: Sequence[ScoredUtterance]) -> None:
    for utterance in utterances:
        counts = utterance.counts
        get_console().print(
            f"{sanitize_text(utterance.id)}: errors {counts.errors:,} of {counts.total:,}", style="bold"
        )
        all_rows = _wrap_pairs(utterance.alignment.iter_pairs(), get_console().width - 6)
        rows = [row for row in all_rows if any(pair.is_error for pair in row)]
        for row in rows[:MAX_ALIGNMENT_ROWS]:
            for label, cells in zip(("REF", "HYP", ""), zip(*map(_format_pair, row), strict=True), strict=True):
                line = Text(f"  {label:4}") + Text(" ").join(cells)
                line.rstrip()
                get_console().print(line, soft_wrap=True)
        if len(rows) > MAX_ALIGNMENT_ROWS:
            get_console().print(f"  and {len(rows) - MAX_ALIGNMENT_ROWS:,} more lines with errors, which --html shows")
    if utterances:
        get_console().print()


def _wrap_pairs(pairs: Iterator[AlignedPair], width: int) -> Iterator[list[AlignedPair]]:
    row: list[AlignedPair] = []
    row_width = 0
    for pair in pairs:
        if row and row_width + _get_width(pair) > width:
            yield row
            row, row_width = [], 0
        row.append(pair)
        row_width += _get_width(pair) + 1
    yield row


def _get_width(pair: AlignedPair) -> int:
    return max(cell_len(sanitize_text(pair.reference)), cell_len(sanitize_text(pair.hypothesis)), 1)


def _format_pair(pair: AlignedPair) -> list[Text]:
    """Return the reference, hypothesis and edit code cells. The code shows the error type without colour."""
    width, gap = _get_width(pair), "*" if pair.is_error else " "
    texts = [sanitize_text(token) or gap * width for token in (pair.reference, pair.hypothesis)]
    texts.append(pair.edit if pair.is_error else "")
    return [Text(text + " " * (width - cell_len(text)), EDIT_STYLES.get(pair.edit, "")) for text in texts]


def _print_top_errors(score: Score, top_count: int) -> None:
    if not score.confusions:
        return
    top_errors = score.get_top_errors(top_count)
    table = _create_table(*top_errors)
    for column in table.columns:
        column.justify = "left"
    cells = (
        "\n".join(f"{count:,} × {sanitize_text(text)}" for text, count in errors) for errors in top_errors.values()
    )
    table.add_row(*cells)
    get_console().print(table)
    get_console().print()


def _print_speakers(score: Score) -> None:
    speakers = list(score.speakers.items())
    if len(speakers) < 2:
        return
    table = _create_table(
        "Speaker", RATE_NAMES[score.config.unit], UNIT_PLURALS[score.config.unit].title(), *COUNT_HEADERS[1:]
    )
    if len(speakers) > MAX_SPEAKERS:
        table.caption = f"The worst {MAX_SPEAKERS} of {len(speakers):,}; --json and --html have all"
        speakers = sorted(speakers, key=lambda speaker: -speaker[1].rate)[:MAX_SPEAKERS]
    for name, counts in speakers:
        table.add_row(sanitize_text(name), _format_percent(counts.rate), *_format_counts(counts))
    get_console().print(table)
    get_console().print()


def _create_table(first_header: str, *other_headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first_header, overflow="fold")
    for header in other_headers:
        table.add_column(header, justify="right", overflow="fold")
    return table


def _format_counts(counts: ErrorCounts) -> list[str]:
    values = counts.total, counts.correct, counts.substitutions, counts.deletions, counts.insertions
    return [f"{value:,}" for value in values]


def _format_percent(rate: float) -> str:
    return f"{100 * rate:.2f} %"
