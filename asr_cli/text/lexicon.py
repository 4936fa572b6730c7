"""Word lists and pronunciation lexicons in the CMU, Sphinx, Kaldi and MFA formats, or as spreadsheets."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import dropwhile, pairwise
from typing import NamedTuple

from asr_cli.errors import InputError
from asr_cli.files import PathLike, read_lines, write_text
from asr_cli.tabular import Schema, detect_delimiter, find_header, iter_rows, split_line, unquote_cell
from asr_cli.text.pronunciations import (
    TRANSCRIPTION,
    PhoneCells,
    Pronunciation,
    are_phrases,
    is_short,
    is_word_like,
    parse_transcriptions,
    split_pronunciations,
)
from asr_cli.text.rules import normalize_nfc

Lexicon = dict[str, list[Pronunciation]]
"""Maps each word to its pronunciations, which are empty for a word list."""

_DELIMITERS = "\t,;"
_COMMENT = re.compile(r"^\s*(;;;|```|##|#( |$)).*|\s#\s.*")
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_FRACTION = re.compile(r"\d*[.,]\d+(e-?\d+)?|\d+e-\d+", re.IGNORECASE)
_SCHEMA = Schema(
    leftmost=True,
    word=("word", "words", "headword", "orthography", "spelling"),
    phones=("pronunciation", "pronunciations", "phones", "phonemes", "ipa", "transcription"),
)
_MAX_HEADER_LINE = 10
_SAMPLE_SIZE = 2000  # rows
_ENTRY = re.compile(rf"(.+?) (?={TRANSCRIPTION.pattern})")
_OPEN_CELL, _CELL_END = re.compile(r'(^|[\t,;])"[^"\t]*$'), re.compile(r'[^"\t,;]+"([\t,;]|$)')
_VOWEL = re.compile("[aeiouy]", re.IGNORECASE)


class _Row(NamedTuple):
    line_number: int
    cells: list[str]
    """Stripped and non-empty. The first is the headword."""


def read_lexicon(path: PathLike) -> Lexicon:
    """Read one word or phrase per line, followed by its phones if the file is a pronunciation lexicon."""
    lines = [_COMMENT.sub("", normalize_nfc(line)) for line in read_lines(path)]
    if "\\data\\" in lines[:20]:
        raise InputError(path, "is a language model, not a word list or a pronunciation dictionary; pass it as the LM")
    _reject_misplaced_cells(path, lines)
    numbered_cells, is_table = _split_rows(lines)
    rows = [_Row(n, cells) for n, row in numbered_cells if (cells := [cell.strip() for cell in row if cell.strip()])]
    if not rows:
        raise InputError(path, "contains no words; expected one word per line, with or without its phones")
    entries = [cells[:1] if _is_count(cells[1:]) else cells for _, cells in rows]
    sample = entries[:: len(entries) // _SAMPLE_SIZE + 1]
    if 2 * sum(bool(_ENTRY.match(" ".join(cells))) for cells in sample) > len(sample):
        return _collect_transcriptions(path, rows)
    may_be_phrases = not is_table or (len(rows) == 1 and len(entries[0]) > 2)
    if 2 * sum(len(cells) > 1 for cells in entries) <= len(entries) or (may_be_phrases and are_phrases(sample)):
        return {word: [] for cells in entries for cell in cells for word in cell.split()}
    return _collect_pronunciations(path, _drop_probabilities(rows), is_table)


def write_lexicon(path: PathLike, lexicon: Mapping[str, Sequence[Sequence[str]]]) -> None:
    """Write one line per pronunciation, with a tab after the word."""
    lines = (f"{word}\t{' '.join(phones)}".strip() for word, variants in lexicon.items() for phones in variants or [()])
    write_text(path, "".join(line + "\n" for line in lines))


def read_stored_lexicon(path: PathLike) -> Lexicon:
    """The exact inverse of `write_lexicon`, for the file in a model or an index. Any symbol can be a phone."""
    lexicon: Lexicon = {}
    for word, *phones in filter(None, map(str.split, read_lines(path))):
        _add_entry(lexicon, word, [tuple(phones)])
    if not lexicon:
        raise InputError(path, "contains no words")
    return lexicon


def _add_entry(lexicon: Lexicon, word: str, pronunciations: Iterable[Pronunciation]) -> None:
    variants = lexicon.setdefault(_VARIANT.sub("", word), [])
    for phones in pronunciations:
        if phones and phones not in variants:
            variants.append(phones)


def _collect_transcriptions(path: PathLike, rows: list[_Row]) -> Lexicon:
    """Read entries such as ``read /ɹɛd/, /ɹid/``."""
    lexicon: Lexicon = {}
    for line_number, cells in rows:
        if match := _ENTRY.match(" ".join(cells)):
            _add_entry(lexicon, match[1], parse_transcriptions(match.string[match.end() :]))
        elif len(cells) == 1:
            _add_entry(lexicon, cells[0], [])
        else:
            raise InputError(path, "has no pronunciation between slashes or brackets, as other lines do", line_number)
    return lexicon


def _drop_probabilities(rows: list[_Row]) -> list[_Row]:
    # Kaldi's lexiconp.txt has a column of probabilities, and MFA up to four. Elsewhere a digit can be a phone.
    second_column = {cells[1] for _, cells in rows if len(cells) > 1}
    if second_column == {"1"} or any(map(_FRACTION.fullmatch, second_column)):
        return [_Row(number, [word, *dropwhile(_is_probability, cells)]) for number, (word, *cells) in rows]
    return rows


def _collect_pronunciations(path: PathLike, rows: list[_Row], is_table: bool) -> Lexicon:
    lexicon: Lexicon = {}
    if not is_table:
        _reject_unmarked_phrases(path, rows)
        for _, cells in rows:
            _add_entry(lexicon, cells[0], split_pronunciations(" ".join(cells[1:])))
        return lexicon
    phone_cells = PhoneCells([cells[1:] for _, cells in rows if len(cells) > 1])
    for line_number, (word, *cells) in rows:
        pronunciations = phone_cells.parse(cells) if cells else []
        may_end_in_phone = " " in word and len(cells) > 1 and is_short(word.split()[-1])
        if pronunciations is None or (may_end_in_phone and phone_cells.has_cell_per_phone):
            fix = 'separate all phones by spaces in one cell, or add a header with "word" and "pronunciation"'
            raise InputError(path, f"has an ambiguous mix of spaces and delimiters in {word!r}; {fix}", line_number)
        _add_entry(lexicon, " ".join(word.split()), pronunciations)
    return lexicon


def _reject_unmarked_phrases(path: PathLike, rows: list[_Row]) -> None:
    """Without a delimiter, the second word of ``New York N UW Y AO R K`` would be read as a phone."""
    phones = {phone for _, cells in rows for phone in cells[2:]}
    if 5 * sum(map(is_word_like, phones)) > len(phones):  # the units are syllables
        return
    for line_number, cells in rows:
        if len(cells) > 3 and cells[1] not in phones and is_word_like(cells[1]) and _VOWEL.search(cells[1]):
            reason = f"has {cells[1]!r}, which may be a word or a phone; put a tab between each entry and its phones"
            raise InputError(path, reason, line_number)


def _reject_misplaced_cells(path: PathLike, lines: list[str]) -> None:
    """Reject a spreadsheet cell that spans two lines, and phones that precede their words without a header."""
    for line_number, (line, next_line) in enumerate(pairwise(lines), 1):
        if '"' in line and _OPEN_CELL.search(line) and _CELL_END.match(next_line):
            raise InputError(path, "has a line break inside a cell; put each entry on one line", line_number)
    rows = [line.split("\t") for line in lines[:_SAMPLE_SIZE] if "\t" in line]
    swapped_count = sum(
        len(phones := first.split()) > 1 and all(map(is_short, phones)) and is_word_like(second.strip())
        for first, second, *_ in rows
    )
    if 2 * swapped_count > len(rows) and not _SCHEMA.match_columns(tuple(rows[0])):
        raise InputError(path, 'seems to have its phones first; add a header with "pronunciation" and "word"')


def _split_rows(lines: list[str]) -> tuple[Iterable[tuple[int, list[str]]], bool]:
    """Return the line number and cells of each row, and whether a delimiter or a header marks the headwords."""
    header = find_header(
        lines, _SCHEMA, lambda header: len(header.columns) == 2, delimiters=_DELIMITERS, max_line=_MAX_HEADER_LINE
    )
    if header:
        word_index, phones_index = header.columns["word"], header.columns["phones"]
        rows = (row for row in iter_rows(lines, header.delimiter, header) if row.get_cell(word_index).strip())
        return ((row.line_number, [row.get_cell(word_index), row.get_cell(phones_index)]) for row in rows), True
    for line_number, line in enumerate(lines[:_MAX_HEADER_LINE], 1):
        if len(names := tuple(line.split())) == 2 and _SCHEMA.match_columns(names) == {"word": 0, "phones": 1}:
            return _split_without_header([""] * line_number + lines[line_number:])[0], True
    return _split_without_header(lines)


def _split_without_header(lines: list[str]) -> tuple[Iterable[tuple[int, list[str]]], bool]:
    """Split at a spreadsheet's delimiter if most lines have one after their headword, and otherwise at whitespace."""
    if (delimiter := detect_delimiter(lines, _DELIMITERS) or _detect_phrase_delimiter(lines)) is None:
        rows = [[unquote_cell(line)] if re.fullmatch(r'"[^"]+"', line) else line.split() for line in lines]
        return enumerate(rows, 1), False
    title_count = next(
        (index for index, line in enumerate(lines) if line.strip() and not _is_title(line, delimiter)), 0
    )
    lines = [""] * title_count + lines[title_count:]
    return enumerate((split_line(line, delimiter) if delimiter in line else line.split() for line in lines), 1), True


def _detect_phrase_delimiter(lines: list[str]) -> str | None:
    """Return the delimiter of a table in which many headwords are phrases."""
    sample = [line for line in lines[:_SAMPLE_SIZE] if line.strip()]
    for delimiter in _DELIMITERS:
        first_cells = [line.partition(delimiter)[0].split() for line in sample if delimiter in line.strip()]
        if 2 * len(first_cells) > len(sample) and are_phrases([cell for cell in first_cells if cell]):
            return delimiter
    return None


def _is_title(line: str, delimiter: str) -> bool:
    """Return whether a line above a table is a single cell of several words, and not a word with its phones."""
    title = line.strip(delimiter + " ")
    return not title or (delimiter not in title and " " in title and not all(map(is_short, title.split()[1:])))


def _is_probability(cell: str) -> bool:
    return cell in ("0", "1") or bool(_FRACTION.fullmatch(cell))


def _is_count(fields: list[str]) -> bool:
    """Return whether the fields after a word are one integer, as in a frequency list or Kaldi's words.txt."""
    return len(fields) == 1 and fields[0].isdecimal()
