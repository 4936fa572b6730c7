"""Phrase lists, such as hotwords: one phrase per line, or one column of a spreadsheet."""

from itertools import islice
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.files import PathLike, read_lines
from asr_cli.tabular import Header, Schema, find_header, iter_rows

_DELIMITERS = "\t;,"
_COLUMN_NAMES = ("hotword", "keyword", "phrase", "term", "product", "product name", "name", "word", "text")
_SCHEMA = Schema(leftmost=True, phrase=[name + plural for name in _COLUMN_NAMES for plural in ("", "s")])
_COMMON_WORDS = ("product", "products", "name", "names", "term", "terms", "word", "words", "text", "texts")
"""In a list of one column that is not a spreadsheet, these are phrases."""
_HEADER_ROWS = 5  # a header is among this many non-blank rows
_MAX_PHRASE_LENGTH = 200  # characters


def read_phrases(path: PathLike) -> list[str]:
    """Read a phrase list. A table of several columns needs a header that names the phrase column."""
    lines = read_lines(path)
    delimiter = max(_DELIMITERS, key="\n".join(lines)[:2000].count)
    header = _find_phrase_header(path, lines, delimiter)
    phrases = []
    for row in iter_rows(lines, delimiter, header, multiline=True):
        if row.error:
            raise InputError(path, row.error, row.line_number)
        cells = [row.get_cell(header.columns["phrase"])] if header else row.cells
        cells = [" ".join(cell.split()) for cell in cells if cell.strip()]
        if len(cells) > 1:
            fix = 'put one phrase per line, or add a header that names their column "phrase"'
            raise InputError(path, f"has several cells, separated by {delimiter!r}; {fix}", row.line_number)
        if cells and len(cells[0]) > _MAX_PHRASE_LENGTH:
            reason = f"has a phrase longer than the limit of {_MAX_PHRASE_LENGTH} characters"
            raise InputError(path, reason, row.line_number)
        phrases += cells
    if not phrases:
        raise InputError(path, "contains no phrases")
    return phrases


def _find_phrase_header(path: PathLike, lines: list[str], delimiter: str) -> Header | None:
    """A column name can also be a phrase, so the rows around it must show that it is a header."""
    top_rows = list(islice(iter_rows(lines, delimiter, multiline=True), _HEADER_ROWS + 1))
    cell_counts = {row.line_number: sum(bool(cell.strip()) for cell in row.cells) for row in top_rows}

    def is_header(header: Header) -> bool:
        if not header.columns or header.line_number not in cell_counts:
            return False
        above = [count for line_number, count in cell_counts.items() if line_number < header.line_number]
        if cell_counts[header.line_number] > 1:
            has_columns = any(len(row.cells) > 1 for row in top_rows if row.line_number > header.line_number)
            return has_columns and max(above, default=1) == 1
        is_spreadsheet = Path(path).suffix.lower() in (".csv", ".tsv")
        if header.names[header.columns["phrase"]].lower() in _COMMON_WORDS and (above or not is_spreadsheet):
            return False
        return not above or (len(above) == 1 and header.line_number - 1 not in cell_counts)  # a title and a blank row

    return find_header(lines, _SCHEMA, is_header, delimiters=delimiter)
