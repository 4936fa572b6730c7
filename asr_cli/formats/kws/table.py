"""The tables that keyword lists and hit lists share: any delimited text with a column of keywords."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.formats.fields import get_format_suffix
from asr_cli.formats.tsv import escape_cell
from asr_cli.formats.views import to_single_line
from asr_cli.tabular import Header, Schema, find_header, iter_rows

DELIMITERS = "\t;,"

_KEYWORD_NAMES = ("keyword", "keywords", "kwtext")
_OTHER_NAMES = "term terms search_term query queries phrase phrases hotword hotwords word words text"
KEYWORD_COLUMN_NAMES = (*_KEYWORD_NAMES, *_OTHER_NAMES.split())
_COLUMNS = Schema(keyword=KEYWORD_COLUMN_NAMES, id=("id", "kwid", "keyword_id", "term_id"))


def has_table_suffix(path: Path) -> bool:
    return get_format_suffix(path) in (".csv", ".tsv")


def parse_table(path: Path, lines: Sequence[str]) -> list[tuple[int, dict[str, str]]] | None:
    """Return each row's line number and its cells by lower-case column name, or None if there is no header."""

    def is_valid(header: Header) -> bool:
        if "keyword" not in header.columns:
            return False
        is_first = not "".join(lines[: header.line_number - 1]).strip(DELIMITERS + " ")
        # In a plain list, "keyword" may be a keyword on any line but the first, and "term" on every line.
        is_reserved = header.names[header.columns["keyword"]].lower() in _KEYWORD_NAMES
        if sum(map(bool, header.names)) == 1:
            return is_first and (is_reserved or has_table_suffix(path))
        # Lines above that have as many cells are the rows of a table without a header.
        above = iter_rows(lines[: header.line_number - 1], header.delimiter)
        is_below_title = all(sum(map(bool, row.cells)) < len(header.names) for row in above)
        has_rows = any(header.delimiter in line for line in lines[header.line_number :])
        return is_reserved or len(header.columns) > 1 or (is_below_title and (has_rows or has_table_suffix(path)))

    if not (header := find_header(lines, _COLUMNS, is_valid, delimiters=DELIMITERS)):
        return None
    known_indices = header.columns.values()
    columns = {name.lower(): index for index, name in enumerate(header.names) if name and index not in known_indices}
    columns |= header.columns
    rows = []
    for row in iter_rows(lines, header.delimiter, header, multiline=header.delimiter != "\t"):
        if row.error:
            raise InputError(path, row.error, row.line_number)
        if "".join(row.cells[len(header.names) :]).strip():
            hint = f"a text that contains {header.delimiter!r} needs quotes around it"
            raise InputError(path, f"has more cells than the header's {len(header.names)}; {hint}", row.line_number)
        if len(header.names) == 1 or tuple(row.cells) != header.names:  # concatenated files repeat their header
            rows.append((row.line_number, {name: " ".join(row.get_cell(i).split()) for name, i in columns.items()}))
    return rows


def render_table(rows: Iterable[Iterable[str]]) -> str:
    """Cells are escaped so that a spreadsheet shows them as text."""
    return "".join("\t".join(escape_cell(to_single_line(text)) for text in row) + "\n" for row in rows)
