"""``id<TAB>text`` without a header, or one row per N-best hypothesis. The CSV equivalent is only read."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.formats.views import format_nbest_rows, iter_channel_rows, join_text
from asr_cli.tabular import split_line, unquote_cell
from asr_cli.transcript import Transcript


def render_transcript(transcript: Transcript) -> str:
    lines = []
    for row_id, segments in iter_channel_rows(transcript):
        rows = [row for segment in segments for row in format_nbest_rows(segment)] or [[join_text(segments)]]
        lines += ["\t".join([escape_cell(row_id), *numbers, escape_cell(text)]) + "\n" for *numbers, text in rows]
    return "".join(lines)


def escape_cell(cell: str) -> str:
    """A leading space keeps a spreadsheet from parsing a formula or a quoted string, and changes no word."""
    return f" {cell}" if cell.startswith(("=", "+", "-", "@", '"')) else cell


def parse_tsv(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str, str]]:
    """Yield (line number, ID, text) for each numbered, non-blank line. The text is everything after the first tab."""
    for line_number, line in lines:
        row_id, tab, text = line.partition("\t")
        if not row_id.strip() or (not tab and " " in line.strip()):  # editors strip the tab before an empty text
            raise InputError(path, "is not id<TAB>text like the other lines; fix or remove it", line_number)
        text = text.rstrip("\t")
        # A spreadsheet quotes every cell, or only a text that contains quotes. Other quotes belong to the transcript.
        is_quoted = row_id.startswith('"') or '"' in text[1:-1]
        yield line_number, unquote_cell(row_id.strip()), unquote_cell(text) if is_quoted else text


def parse_csv(path: Path, lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, str, str]]:
    """Like `parse_tsv`, but a text that contains `delimiter` must be quoted."""
    for line_number, line in lines:
        row_id, *cells = split_line(line, delimiter)
        if not row_id.strip() or not cells or any(cells[1:]):
            raise InputError(path, f"is not id{delimiter}text; quote a text that contains '{delimiter}'", line_number)
        yield line_number, row_id.strip(), cells[0]
