"""Detects the layout of a file with one transcript per line: TSV, CSV, Kaldi's ``text``, trn or plain text."""

import re
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path, PureWindowsPath

from asr_cli.errors import InputError
from asr_cli.formats.trn import TRAILING_ID, parse_speaker, parse_trn
from asr_cli.formats.tsv import parse_csv, parse_tsv
from asr_cli.scoring.items import ScoringItem, TranscriptSet, looks_like_id
from asr_cli.scoring.text_columns import ColumnRequest, TextTable, find_text_table, sample_table, select_text_column
from asr_cli.tabular import iter_rows, split_line, unquote_cell

NumberedLine = tuple[int, str]

_TRN_ID_PATTERN = re.compile(r"\S*[\d_-]\S*")
_FIRST_CSV_CELL = re.compile(r'"?([^\s,;|"]+)"?([,;|])')
_FIRST_CELL = re.compile(r"[^\t,;|]*")
_TITLE_ROW = re.compile(r"[^\s,;|]++(?: ++[^\s,;|]++)++[\t,;|]+|sep=.")
_DETECTION_LINE_COUNT = 1_000
_DECIMAL = re.compile(r"[-+]?(?:\d*[.,]\d+(?:e[-+]?\d+)?|\d+e[-+]?\d+) ?%?|nan|n/?a|none|null|-?inf", re.IGNORECASE)
_INTEGER = re.compile(r"[-+]?\d+ ?%?")


def parse_lines(path: Path, lines: Sequence[str], layout: str | None, request: ColumnRequest) -> TranscriptSet:
    """If `layout` is None and none is detected, the result `is_layout_ambiguous`."""
    name, is_detected = str(path), layout is None
    if layout in (None, "tsv", "csv") and (table := find_text_table(lines, request)):
        return TranscriptSet(name, _parse_table(path, lines, table, request))
    if request.name:
        raise InputError(
            path, f"has no header with an id column and the column {request.name!r} of {request.parameter}"
        )
    rows = [(line_number, line) for line_number, line in enumerate(lines, 1) if line.strip(" \t,;|")]
    if is_detected:
        layout = _detect_layout(path, [line for _, line in rows[:_DETECTION_LINE_COUNT] if not line.startswith(";;")])
    if layout not in ("tsv", "csv", "trn"):
        items = [ScoringItem(str(line_number), line, name, line_number) for line_number, line in enumerate(lines, 1)]
        transcripts = TranscriptSet(name, items, has_ids=False, is_layout_ambiguous=layout is None)
        return transcripts.split_ids() if layout == "kaldi" else transcripts
    if layout == "trn":
        items = [
            ScoringItem(row_id, text, name, line_number, parse_speaker(row_id), has_nist_markup=True)
            for line_number, row_id, text in parse_trn(path, rows)
        ]
        return TranscriptSet(name, items)
    rows = _drop_title(rows)
    delimiter = "\t" if layout == "tsv" else _get_csv_delimiter(rows)
    if is_detected or layout == "csv":
        rows = _drop_numeric_columns(path, rows, delimiter)
    records = parse_tsv(path, rows) if layout == "tsv" else parse_csv(path, rows, delimiter)
    return TranscriptSet(name, [ScoringItem(row_id, text, name, line_number) for line_number, row_id, text in records])


def _parse_table(path: Path, lines: Sequence[str], table: TextTable, request: ColumnRequest) -> list[ScoringItem]:
    header = table.header
    text_index = header.names.index(select_text_column(path, sample_table(lines, header), request))
    items = []
    for row in iter_rows(lines, header.delimiter, header, multiline=header.delimiter in ",;"):
        if row.error:
            raise InputError(path, row.error, row.line_number)
        if tuple(map(str.strip, row.cells)) == header.names:  # concatenated files repeat their header
            continue
        row_id = row.get_cell(table.id_index).strip()
        if not row_id or "".join(row.cells[len(header.names) :]).strip() or (len(row.cells) == 1 and " " in row_id):
            reason = f"does not match the header on line {header.line_number}: expected an ID, and quotes around a text"
            raise InputError(path, f"{reason} that contains {header.delimiter!r}", row.line_number)
        row_id = PureWindowsPath(row_id).stem if table.is_id_audio_path else row_id
        items.append(ScoringItem(row_id, row.get_cell(text_index), str(path), row.line_number))
    return items


def _detect_layout(path: Path, lines: Sequence[str]) -> str | None:
    def is_majority(predicate: Callable[[str], object]) -> bool:
        return 2 * sum(bool(predicate(line)) for line in lines) >= len(lines)

    if not lines:
        return None
    if ".trn" in path.name.lower() and any(map(TRAILING_ID.search, lines)):
        return "trn"
    if is_majority(lambda line: "\t" in line.rstrip() or (line.endswith("\t") and " " not in line)):
        return "tsv"
    if is_majority(lambda line: (match := TRAILING_ID.search(line)) and _TRN_ID_PATTERN.fullmatch(match[1])):
        return "trn"
    if ".csv" in path.name.lower() and is_majority(lambda line: "," in line or ";" in line):
        return "csv"
    if is_majority(lambda line: (match := _FIRST_CSV_CELL.match(line)) and looks_like_id(match[1])):
        return "csv"
    return None


def _drop_title(rows: list[NumberedLine]) -> list[NumberedLine]:
    """Remove a spreadsheet's title above a table without a header: one cell of several words, then empty cells."""
    while rows and _TITLE_ROW.fullmatch(rows[0][1]):
        if any(" " in _FIRST_CELL.findall(line)[0].strip() for _, line in rows[1:] if not _TITLE_ROW.fullmatch(line)):
            break  # the IDs contain spaces, so this may be an empty transcript
        rows = rows[1:]
    return rows


def _get_csv_delimiter(rows: Sequence[NumberedLine]) -> str:
    """Return the delimiter that ends the first ID. The texts may contain any of the others."""
    return next((match[2] for _, line in rows if (match := _FIRST_CSV_CELL.match(line))), ",")


def _drop_numeric_columns(path: Path, rows: list[NumberedLine], delimiter: str) -> list[NumberedLine]:
    """Remove confidences, times and the like from a table without a header, which must leave one column of text."""
    if all(line.rstrip(delimiter).count(delimiter) < 2 for _, line in rows):
        return rows
    table = [line.split("\t") if delimiter == "\t" else split_line(line, delimiter) for _, line in rows]
    columns = [[cell for cell in map(str.strip, cells) if cell] for cells in zip_longest(*table, fillvalue="")]
    indices = [index for index, cells in enumerate(columns) if index and cells]
    texts = [index for index in indices if not _is_numeric(columns[index], len(rows))]
    texts = texts or [index for index in indices if not any(map(_DECIMAL.fullmatch, columns[index]))]  # spoken digits
    if len(texts) == 1:
        quote = str if delimiter == "\t" else lambda cell: '"' + cell.replace('"', '""') + '"'
        return [
            (line_number, line if len(cells) == 1 else cells[0] + delimiter + quote("".join(cells[texts[0] :][:1])))
            for (line_number, line), cells in zip(rows, table, strict=True)
        ]
    # A tab in a few of the texts is a space. `parse_csv` reports an unquoted delimiter.
    if delimiter == "\t" and (texts != indices or sum(2 * len(columns[index]) > len(rows) for index in texts) > 1):
        hint = "add a header that names the id and text columns, or give the layout tsv to score all but the first"
        raise InputError(path, f"has {len(indices) + 1} columns; {hint}", rows[0][0])
    return rows


def _is_numeric(cells: Sequence[str], row_count: int) -> bool:
    """Integers in a few rows may be the ends of texts that contain the delimiter."""
    others = [cell for cell in map(unquote_cell, cells) if not _DECIMAL.fullmatch(cell)]
    return all(map(_INTEGER.fullmatch, others)) and (len(others) < len(cells) or 2 * len(cells) > row_count > 1)
