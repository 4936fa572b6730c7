"""Reads the ARPA text format: the header and unigrams in Python, the higher orders in a kernel."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

import numpy as np

from asr_cli.errors import InputError
from asr_cli.files import PathLike, decode_text
from asr_cli.lm import arpa_parsing
from asr_cli.lm.assembly import Ngrams, assemble_trie
from asr_cli.lm.model import NgramModel, infer_unit
from asr_cli.lm.tokens import read_blocks
from asr_cli.lm.trie import EOS_ID, LN_10, MAX_NODES, MAX_ORDER, SPECIAL_TOKENS, UNITS
from asr_cli.text.rules import normalize_nfc

DATA_LINE = b"\\data\\"
END_LINE = b"\\end\\"
MISSING_LOG10_PROB = -100.0  # KenLM's value for a missing <unk>
_COUNT_LINE = re.compile(rb"ngram\s+(\d+)\s*=\s*(\d+)")
_MALFORMED_ROW = "expected a log-probability, {order} word(s) and an optional back-off weight"


class _LineReader:
    """A file cursor that Python advances by line and the kernel by block."""

    def __init__(self, path: PathLike) -> None:
        self.path, self.blocks = path, read_blocks(path)
        self.block, self.offset = b"", 0
        self.line, self.line_number = b"", 0

    def has_data(self) -> bool:
        if self.offset == len(self.block):
            self.block, self.offset = next(self.blocks, b""), 0
        return bool(self.block)

    def read_line(self) -> bytes:
        """Return the next non-blank line."""
        while self.has_data():
            start, self.offset = self.offset, self.block.index(b"\n", self.offset) + 1
            self.line_number += 1
            self.line = self.block[start : self.offset].strip()
            if self.line:
                return self.line
        raise InputError(self.path, "is truncated before \\end\\; copy or build it again", self.line_number)

    def raise_error(self, reason: str) -> NoReturn:
        """Raise an error for the current line, or a truncation error if the file ends there."""
        line_number = self.line_number
        if self.line != END_LINE:
            self.read_line()
        raise InputError(self.path, reason, line_number)


class _Unigrams(NamedTuple):
    ngrams: Ngrams
    words: list[str]
    ids: dict[bytes, int]  # keyed by the file's bytes, before NFC


def read_arpa(path: PathLike) -> NgramModel:
    reader, unit = _LineReader(path), ""
    while (line := reader.read_line()).removeprefix(codecs.BOM_UTF8) != DATA_LINE:
        if not reader.has_data():
            raise InputError(path, "is not an ARPA file: it has no \\data\\ line")
        if arpa_parsing.UNIT_COMMENT in line:
            unit = line.partition(arpa_parsing.UNIT_COMMENT)[2].decode(errors="replace")
    counts, line = _read_counts(reader)
    orders: list[Ngrams] = []
    for order, count in enumerate(counts, 1):
        if line != b"\\%d-grams:" % order:
            reader.raise_error(f"expected \\{order}-grams: here; do the counts under \\data\\ match the rows?")
        if order == 1:
            unigrams = _read_unigrams(reader, count)
            index = arpa_parsing.build_word_index(unigrams.ids)
        orders.append(unigrams.ngrams if order == 1 else _read_ngrams(reader, order, count, index))
        line = reader.read_line()
    if line != END_LINE:
        reader.raise_error("expected \\end\\ here; do the counts under \\data\\ match the rows?")
    return NgramModel(assemble_trie(orders), unigrams.words, unit if unit in UNITS else infer_unit(unigrams.words))


def _read_counts(reader: _LineReader) -> tuple[list[int], bytes]:
    """Return the declared n-gram count of each order, and the following line."""
    counts: list[int] = []
    while (match := _COUNT_LINE.fullmatch(line := reader.read_line())) and int(match[1]) == len(counts) + 1:
        counts.append(int(match[2]))
    if match or not counts:
        reader.raise_error(f"expected 'ngram {len(counts) + 1}=COUNT' here")
    if len(counts) > MAX_ORDER or sum(counts) > MAX_NODES - len(SPECIAL_TOKENS):
        reader.raise_error(f"is too large: the limits are order {MAX_ORDER} and {MAX_NODES:,} n-grams")
    return counts, line


def _iter_unigram_rows(reader: _LineReader, count: int) -> Iterator[tuple[bytes, tuple[float, float]]]:
    for row in range(count):
        line = reader.read_line()
        if line.startswith(b"\\"):
            reader.raise_error(f"has {row:,} 1-grams, but \\data\\ declares {count:,}")
        try:
            log_prob, word, *rest = line.split()
            (backoff,) = rest or [b"0"]
            values = float(log_prob), float(backoff)
            if not sum(values) < np.inf:
                raise ValueError
        except ValueError:
            reader.raise_error(_MALFORMED_ROW.format(order=1))
        yield word, values


def _read_unigrams(reader: _LineReader, count: int) -> _Unigrams:
    """Read the 1-grams. Special tokens always get the first ids; NFC-equivalent words keep the highest scores."""
    words = {token: word for word, token in enumerate(SPECIAL_TOKENS)}
    ids = {token.encode(): word for token, word in words.items()}
    scores_by_id: dict[int, tuple[float, float]] = {}
    for raw_word, scores in _iter_unigram_rows(reader, count):
        text = normalize_nfc(decode_text(raw_word, reader.path, reader.line_number))
        word = ids[raw_word] = words.setdefault(text.lower() if text.lower() in SPECIAL_TOKENS else text, len(words))
        scores_by_id[word] = max(scores, scores_by_id.get(word, scores))
    scores_by_id.setdefault(EOS_ID, (0.0, 0.0))  # a missing </s> has probability 1
    values = [scores_by_id.get(word, (MISSING_LOG10_PROB, 0.0)) for word in range(len(words))]
    log_probs, backoffs = (np.maximum(values, MISSING_LOG10_PROB) * LN_10).T.astype(np.float32, order="C")
    return _Unigrams(Ngrams(np.arange(len(words), dtype=np.int32)[:, None], log_probs, backoffs), list(words), ids)


def _read_ngrams(reader: _LineReader, order: int, count: int, index: arpa_parsing.WordIndex) -> Ngrams:
    try:
        ngrams = Ngrams(np.empty((count, order), np.int32), np.empty(count, np.float32), np.empty(count, np.float32))
    except MemoryError:
        reader.raise_error(f"declares {count:,} {order}-grams, which do not fit in memory")
    row = 0
    while row < count:
        if not reader.has_data():
            reader.read_line()
        block = np.frombuffer(reader.block, np.uint8)
        start = reader.offset
        reader.offset, row = arpa_parsing.parse_rows(block, start, index, ngrams, row)
        reader.line_number += int(np.count_nonzero(block[start : reader.offset] == arpa_parsing.NEWLINE))
        if row < count and reader.offset < len(block):
            _raise_row_error(reader, order, f"has {row:,} {order}-grams, but \\data\\ declares {count:,}", index)
    return ngrams


def _raise_row_error(reader: _LineReader, order: int, count_error: str, index: arpa_parsing.WordIndex) -> NoReturn:
    """Diagnose the line at which the kernel stopped."""
    line = reader.read_line()
    if line.startswith(b"\\"):
        reader.raise_error(count_error)
    for word in line.split()[1 : order + 1]:
        if arpa_parsing.hash_word(word) not in index.hashes:
            reader.raise_error(f"{word.decode(errors='replace')!r} is not among the 1-grams")
    reader.raise_error(_MALFORMED_ROW.format(order=order))
