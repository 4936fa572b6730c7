"""Delimited text (CSV, TSV) as people and spreadsheets save it: header detection, delimiter detection and quoting.

Corpus tables, lexicons, phrase lists, keyword lists and transcript tables are all parsed here.
"""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

DELIMITERS = "\t,;|"
MAX_HEADER_LINE = 20
"""The last line on which a header is looked for. The lines above a header are a title."""
MAX_CELL_LENGTH = 10_000_000

QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"')
_STRAY_QUOTE = 'has a stray quote; put the whole cell in quotes, and write each quote inside it as ""'


class Schema:
    """The columns that a kind of table can have, each with its accepted names in order of precedence.

    Names match regardless of case, spaces, underscores and hyphens. With `leftmost`, the position in the header
    decides among several matching names, and not their precedence.
    """

    def __init__(self, *, leftmost: bool = False, **aliases: Sequence[str]) -> None:
        self.aliases, self._leftmost = aliases, leftmost
        self._keys = {column: [_normalize_name(name) for name in names] for column, names in aliases.items()}
        self.match_columns = lru_cache(maxsize=256)(self._match_columns)
        """Map each known column to its index in a tuple of header names."""

    def _match_columns(self, names: tuple[str, ...]) -> dict[str, int]:
        keys = [_normalize_name(name) for name in names]
        matches = {column: [keys.index(key) for key in known if key in keys] for column, known in self._keys.items()}
        return {
            column: min(indices) if self._leftmost else indices[0] for column, indices in matches.items() if indices
        }


class Header(NamedTuple):
    line_number: int
    delimiter: str
    names: tuple[str, ...]
    """As written, without quotes and surrounding spaces."""
    columns: Mapping[str, int]
    """The index of each column of the schema that is present."""


class TableRow(NamedTuple):
    line_number: int
    cells: list[str]
    """Unquoted, but not stripped."""
    error: str | None = None
    """Why the row could not be parsed. `cells` is then empty."""

    def get_cell(self, index: int) -> str:
        """The cell at `index`, or an empty string if the row is shorter."""
        return self.cells[index] if index < len(self.cells) else ""


def iter_header_candidates(
    lines: Sequence[str], schema: Schema, delimiters: str = DELIMITERS, max_line: int = MAX_HEADER_LINE
) -> Iterator[Header]:
    """Each of the first `max_line` lines, split at each delimiter."""
    for line_number, line in enumerate(lines[:max_line], 1):
        for delimiter in delimiters:
            names = tuple(name.strip().strip('"') for name in split_line(line[:10_000], delimiter))
            yield Header(line_number, delimiter, names, schema.match_columns(names))


def find_header(
    lines: Sequence[str],
    schema: Schema,
    is_valid: Callable[[Header], object] = lambda header: header.columns,
    *,
    delimiters: str = DELIMITERS,
    max_line: int = MAX_HEADER_LINE,
) -> Header | None:
    """The valid candidate with the most known columns. A tie goes to the earlier line, then the earlier delimiter."""
    candidates = filter(is_valid, iter_header_candidates(lines, schema, delimiters, max_line))
    return max(candidates, key=lambda header: len(header.columns), default=None)


def detect_delimiter(lines: Sequence[str], delimiters: str = DELIMITERS) -> str | None:
    """For a table without a header: the first delimiter that follows a one-word or quoted first cell on most lines."""
    non_blank = [line for line in lines if line.strip()]
    for delimiter in delimiters:
        if 2 * sum(starts_with_key(line, delimiter) for line in non_blank) > len(non_blank):
            return delimiter
    return None


def starts_with_key(line: str, delimiter: str) -> bool:
    """Whether `line` starts with one word or a quoted cell, followed by `delimiter`."""
    return bool(_compile_patterns(delimiter)[0].match(line))


def iter_rows(
    lines: Sequence[str],
    delimiter: str,
    header: Header | None = None,
    *,
    multiline: bool = False,
    row_marker: re.Pattern[str] | None = None,
) -> Iterator[TableRow]:
    """The rows below `header`, or all rows. Rows whose cells are all blank are skipped.

    By default each line is one row, parsed by `split_line`, and no row has an error. With `multiline`, quoting is that
    of RFC 4180: a quoted cell may span lines, and a stray quote gives a row with an error, after which parsing resumes
    on the next line. A cell whose continuation lines match `row_marker` has absorbed other rows, and is an error too.
    """
    start, width = (header.line_number, len(header.names)) if header else (0, 0)
    if multiline:
        rows = _iter_csv_rows(lines, delimiter, start, row_marker)
    else:
        rows = (TableRow(n, split_line(line, delimiter, width)) for n, line in enumerate(lines[start:], start + 1))
    return (row for row in rows if row.error or "".join(row.cells).strip())


def split_line(line: str, delimiter: str, width: int = 0) -> list[str]:
    """Split one line into cells. Only quotes around a whole cell are quoting; any other quote is text.

    Common Voice leaves quotes unbalanced, and X-SAMPA marks stress with one. For the same reason, a delimiter between
    quotes is text only if the line would otherwise have more than `width` cells.
    """
    cells = line.split(delimiter)
    if '"' not in line:
        return cells
    if len(cells) <= width:
        return [unquote_cell(cell) for cell in cells]
    matches = _compile_patterns(delimiter)[1].findall(delimiter + line)
    return [quoted.replace('""', '"') or bare for quoted, bare in matches]


def unquote_cell(cell: str) -> str:
    """Remove the quoting that a spreadsheet puts around a whole cell."""
    return match[1].replace('""', '"') if (match := QUOTED_CELL.fullmatch(cell)) else cell


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


@lru_cache
def _compile_patterns(delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Patterns for a leading key cell, and for any cell together with the delimiter before it."""
    escaped = re.escape(delimiter)
    return (
        re.compile(rf'\s*("[^"]*"|[^\s{escaped}]*) *{escaped}'),
        re.compile(rf"{escaped}(?: *+{QUOTED_CELL.pattern}(?={escaped}|$)|([^{escaped}]*))"),
    )


def _iter_csv_rows(
    lines: Sequence[str], delimiter: str, start: int, row_marker: re.Pattern[str] | None
) -> Iterator[TableRow]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    while start < len(lines):
        offset, remaining = start, (lines[index] + "\n" for index in range(start, len(lines)))
        reader = csv.reader(remaining, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                end = offset + reader.line_num
                if end > start + 1 and row_marker and any(row_marker.search(c.partition("\n")[2]) for c in cells):
                    raise csv.Error("a quoted cell contains the following rows")
                yield TableRow(start + 1, cells)
                start = end
        except csv.Error:
            start += 1
            yield TableRow(start, [], _STRAY_QUOTE)
