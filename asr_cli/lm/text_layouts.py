"""Finds the sentences in LM text that is a table, or that has an utterance ID on each line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.files import PathLike
from asr_cli.formats.fields import get_format_suffix
from asr_cli.tabular import DELIMITERS, Header, Schema, find_header, iter_rows, split_line

_SAMPLE_LINES, _MAX_TITLE_LINES = 200, 4
_SCHEMA = Schema(
    text=("text", "sentence", "transcript", "transcription", "normalized_text", "sentences", "prompt"), split=("split",)
)
_TABLE_SUFFIXES = (".csv", ".tsv")
_OTHER_FORMATS = {
    "JSON": re.compile(r'\[?\s*\{\s*("|$)'),
    "XML": re.compile(r"<\?xml"),
    "an ARPA model": re.compile(r"\\data\\"),
    "a subtitle file": re.compile(r"WEBVTT|[\d:]+[.,]\d+ --> \d"),
    "a TextGrid": re.compile(r'File type = "ooTextFile'),
    "a CTM or STM file": re.compile(r"\S+ +[AB\d] +(\S+ +)?\d+\.\d+ +\d+\.\d+ "),
}
_DIGIT = re.compile(r"\d")
_LEADING_ID = re.compile(r"\s*([^\s,;|]*\d[^\s,;|]*)(?:[\s,;|]+|$)")  # Kaldi and LibriSpeech
_TRAILING_ID = re.compile(r"\(([^\s()]*\d[^\s()]*)\)\s*$")  # Sphinx and sclite
_HEADER_FIX = 'add a header that names the sentences\' column "text"'


def extract_sentences(path: PathLike, lines: Iterator[str]) -> Iterator[str]:
    """Detect the layout from the first of `lines`, which are those of `path`, and return the sentences."""
    head = list(islice(lines, _SAMPLE_LINES))
    if head and head[0].startswith("```"):  # a Markdown code block
        return extract_sentences(path, ("" if line.startswith("```") else line for line in chain(head, lines)))
    lines, sample = chain(head, lines), [line for line in head if line.strip()]
    for format_name, pattern in _OTHER_FORMATS.items():
        if any(map(pattern.match, sample[:3])):
            raise InputError(path, f"is {format_name}, not text; expected one sentence per line")
    is_table_file = get_format_suffix(Path(path)) in _TABLE_SUFFIXES
    if header := find_header(
        head, _SCHEMA, lambda header: _is_header(header, head, is_table_file), max_line=_MAX_TITLE_LINES + 1
    ):
        return _iter_column(path, lines, header, header.columns["text"])
    if layout := _find_text_column(path, head, DELIMITERS if is_table_file else "\t|"):
        return _iter_column(path, lines, *layout)
    for pattern, find in ((_LEADING_ID, _LEADING_ID.match), (_TRAILING_ID, _TRAILING_ID.search)):
        if _are_ids([*map(find, sample)]):
            return (pattern.sub("", line, count=1) if find(line) else line for line in lines)
    return lines


def _is_header(header: Header, head: Sequence[str], is_table_file: bool) -> bool:
    if "text" not in header.columns or any(len(name.split()) > 3 for name in header.names):
        return False
    above, below = head[: header.line_number - 1], [line for line in head[header.line_number :] if line.strip()]
    if len(header.names) == 1:
        # With one column, a comma is text.
        return is_table_file and header.delimiter == "\t" and not "".join(above).strip()
    has_columns = sum(header.delimiter in line for line in below) >= 0.9 * len(below)
    return has_columns and (is_table_file or header.delimiter == "\t" or header.line_number == 1)


def _find_text_column(path: PathLike, head: Sequence[str], delimiters: str) -> tuple[Header, int] | None:
    """For a table without known column names, return a header above its rows and the index of the text column."""
    for delimiter in delimiters:
        start = next((index for index, line in enumerate(head) if delimiter in line.strip(delimiter + " ")), len(head))
        lines = [line for line in head[start:] if line.strip(delimiter + " ")]
        rows = [split_line(line, delimiter) for line in lines if delimiter in line.lstrip()]
        if not rows or len(rows) < 0.9 * len(lines) or start > min(_MAX_TITLE_LINES, 2 * len(rows) - 2):
            continue
        if len(rows) > 2 and not any(map(_is_metadata, rows[0])) and all(_is_metadata(row[0]) for row in rows[1:]):
            start, rows = start + 1, rows[1:]  # a header with other names
        columns = list(zip(*rows, strict=False))
        is_metadata = [all(map(_is_metadata, column)) for column in columns]
        if delimiter != "\t" and not is_metadata[0]:
            continue  # it is punctuation
        candidates = [index for index, flag in enumerate(is_metadata) if not flag]
        if len(candidates) > 1:
            candidates = [index for index in candidates if any(" " in cell.strip() for cell in columns[index])]
        if len(candidates) == 1 or (candidates and delimiter == "|"):  # LJSpeech ends with the spoken form
            return Header(start, delimiter, ("",) * len(columns), {}), candidates[-1]
        if len({len(row) for row in rows}) == 1:
            raise InputError(path, f"has {len(columns)} columns, separated by {delimiter!r}; {_HEADER_FIX}")
    return None


def _is_metadata(cell: str) -> bool:
    """Whether `cell` is empty, or an ID, a number or a time."""
    return not cell.strip() or (len(cell.split()) == 1 and bool(_DIGIT.search(cell)))


def _iter_column(path: PathLike, lines: Iterable[str], header: Header, index: int) -> Iterator[str]:
    delimiter, width = header.delimiter, len(header.names)
    rows: Iterable[tuple[int, list[str], str | None]]
    if delimiter in ",;":
        rows = iter_rows(list(lines), delimiter, header, multiline=True)
    else:
        numbered = islice(enumerate(lines, 1), header.line_number, None)
        rows = ((line_number, split_line(line, delimiter, width), None) for line_number, line in numbered)
    split_index, split_names = header.columns.get("split"), set()
    for line_number, cells, error in rows:
        if error:
            raise InputError(path, error, line_number)
        if split_index is not None and split_index < len(cells) and (name := cells[split_index].strip()):
            split_names.add(name)
            if len(split_names) > 1:  # test sentences in an LM would invalidate every score
                reason = f"mixes the splits {' and '.join(sorted(split_names))}; give a table with the rows of one"
                raise InputError(path, reason, line_number)
        if index == width - 1:  # further cells are parts of an unquoted sentence
            yield " ".join(cells[index:])
        elif any(cell.strip() for cell in cells[width:]):
            raise InputError(path, f"has more than {width} cells; quote text that contains {delimiter!r}", line_number)
        elif index < len(cells):
            yield cells[index]


def _are_ids(matches: Sequence[re.Match[str] | None]) -> bool:
    """Whether nearly every line has a distinct token with a digit, in a text whose other words have few digits."""
    found = [match for match in matches if match]
    ids = [match[1] for match in found]
    if len(found) < max(2, 0.95 * len(matches)) or len(set(ids)) < 0.9 * len(ids):
        return False
    words = [word for match in found for word in match.string.replace(match[0], " ", 1).split()]
    if not words:
        return False
    if all(name.rstrip(".):").isdecimal() for name in ids):  # line numbers, unless the sentences begin with quantities
        numbers = [int(name.rstrip(".):")[-18:]) for name in ids]
        is_increasing = all(first < second for first, second in pairwise(numbers))
        if not ((is_increasing and len(ids) > 2) or all(len(name) > 4 or name[0] == "0" for name in ids)):
            return False
    # With tone numbers every word has a digit, but is shorter than an ID.
    return sum(bool(_DIGIT.search(word)) for word in words) <= len(words) / 2 or min(map(len, ids)) > 7
