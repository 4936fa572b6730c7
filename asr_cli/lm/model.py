"""The n-gram language model: a trie, its vocabulary and its token unit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from asr_cli.errors import UsageError
from asr_cli.files import PathLike
from asr_cli.lm.saving import save_lm
from asr_cli.lm.trie import (
    BOS_ID,
    EOS_ID,
    ROOT,
    SPECIAL_TOKENS,
    UNITS,
    UNK_ID,
    Float32Array,
    Int32Array,
    NgramTables,
    advance_state,
    score_tokens,
)

SPACE_TOKEN = "▁"
"""The space token of a character LM, and the word-start prefix of a piece LM."""


def validate_unit(unit: str, choices: Collection[str] = UNITS) -> None:
    if unit not in choices:
        raise UsageError(f"`unit` must be one of {', '.join(choices)}, got {unit!r}")


def infer_unit(words: Sequence[str]) -> str:
    """Infer the token unit of a file that does not state it. Single letters without a space token count as words."""
    tokens = [word for word in words if word not in SPECIAL_TOKENS]
    if SPACE_TOKEN in tokens and all(len(token) == 1 for token in tokens):
        return "character"
    return "piece" if sum(token.startswith(SPACE_TOKEN) for token in tokens) > len(tokens) / 20 else "word"


@dataclass(frozen=True, eq=False, repr=False)
class NgramModel:
    """A back-off n-gram model. States are integers."""

    tables: NgramTables
    words: Sequence[str]
    """The token of each word id. The first three are `<unk>`, `<s>` and `</s>`."""
    unit: str = "word"

    unknown_word = UNK_ID
    end_word = EOS_ID

    def __repr__(self) -> str:
        return f"NgramModel(unit={self.unit!r}, counts={self.counts})"

    @cached_property
    def order_starts(self) -> list[int]:
        return self.tables.get_order_starts()

    @property
    def order(self) -> int:
        return len(self.order_starts) - 1

    @property
    def counts(self) -> list[int]:
        """The number of n-grams of each order."""
        return [stop - start for start, stop in pairwise(self.order_starts)]

    @property
    def start_state(self) -> int:
        return BOS_ID + 1 if len(self.tables.backoffs) > BOS_ID + 1 else ROOT

    @property
    def unigram_log_probs(self) -> Float32Array:
        return self.tables.log_probs[1 : len(self.words) + 1]

    def advance(self, state: int, word: int) -> tuple[float, int]:
        """Return the natural-log probability of `word` in `state`, and the next state."""
        return advance_state(self.tables, int(state), int(word))

    def score(self, tokens: Int32Array) -> Float32Array:
        """Return the natural-log probability of each word id in `tokens`, whose sentences span `<s>` to `</s>`."""
        log_probs = np.empty(len(tokens), np.float32)
        score_tokens(self.tables, tokens, log_probs)
        return log_probs

    def save(self, path: PathLike) -> None:
        """Write ARPA if `path` ends in `.arpa` (optionally compressed), else the compiled binary format."""
        save_lm(self.tables, self.words, self.unit, path)
