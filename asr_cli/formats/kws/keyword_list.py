"""Keyword lists: one keyword per line, a table, or NIST's kwlist."""

from collections.abc import Sequence
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.files import read_lines
from asr_cli.formats.fields import get_format_suffix
from asr_cli.formats.kws.nist_xml import is_xml, read_kwlist
from asr_cli.formats.kws.records import Keyword
from asr_cli.formats.kws.table import DELIMITERS, parse_table, render_table
from asr_cli.tabular import detect_delimiter, iter_rows


def read_keywords(path: Path) -> list[Keyword]:
    """Return the distinct keywords. A table's columns other than ``keyword`` and ``id`` become their attributes."""
    keywords = read_kwlist(path) if is_xml(path) else _read_text_list(path)
    keywords_by_id: dict[str, Keyword] = {}
    for keyword in keywords:
        if keyword.text and (first := keywords_by_id.setdefault(keyword.id, keyword)).text != keyword.text:
            reason = f"gives the ID {keyword.id!r} to both {first.text!r} and {keyword.text!r}; IDs must be unique"
            raise InputError(path, reason)
    if not keywords_by_id:
        raise InputError(path, "has no keywords")
    return list(keywords_by_id.values())


def render_keywords(keywords: Sequence[Keyword]) -> str:
    names = list({name: None for keyword in keywords for name in keyword.attributes})
    rows = ([keyword.text, keyword.id, *(keyword.attributes.get(name, "") for name in names)] for keyword in keywords)
    return render_table([["keyword", "id", *names], *rows])


def _read_text_list(path: Path) -> list[Keyword]:
    lines = read_lines(path)
    if (rows := parse_table(path, lines)) is not None:
        return [Keyword(row.pop("id", "") or row["keyword"], row.pop("keyword"), row) for _, row in rows]
    # A comma or semicolon is punctuation if a space follows it or few lines have one, except in a CSV file.
    delimiter = detect_delimiter([line.replace(", ", " ").replace("; ", " ") for line in lines], DELIMITERS)
    delimiter = delimiter or ("," if get_format_suffix(path) == ".csv" else "\t")
    texts = []
    for row in iter_rows(lines, delimiter):
        cells = [" ".join(cell.split()) for cell in row.cells if cell.strip()]
        if len(cells) > 1:
            hint = "add a header row that names one of them keyword, or put quotes around a keyword that contains"
            raise InputError(path, f"has several columns; {hint} {delimiter!r}", row.line_number)
        texts += cells
    return [Keyword(text, text) for text in texts]
