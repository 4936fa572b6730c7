"""KenLM binary files, queried through the optional `kenlm` package with the interface of `NgramModel`."""

import mmap
import os
import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from asr_cli.errors import InputError
from asr_cli.files import PathLike
from asr_cli.lm.model import infer_unit
from asr_cli.lm.trie import BOS_ID, EOS_ID, LN_10, ROOT, SPECIAL_TOKENS, UNK_ID, Float32Array, Int32Array
from asr_cli.text.rules import normalize_nfc

MAGIC = b"mmap lm http://kheafield.com/code"
_HAS_WORDS_OFFSET = 100  # of `has_vocabulary`, in the FixedWidthParameters of KenLM's lm/binary_format.hh


class KenlmModel:
    """KenLM states are interned as integers on first use, and kept for the lifetime of the model."""

    unknown_word = UNK_ID
    end_word = EOS_ID

    def __init__(self, path: PathLike) -> None:
        try:
            import kenlm
        except ImportError as error:
            fix = "run python -m asr_cli.lm.install_kenlm, or use the ARPA file"
            raise InputError(path, f"is a KenLM binary file, which needs the kenlm package; {fix}") from error
        config = kenlm.Config()
        config.show_progress = False
        try:
            self._model = kenlm.Model(os.fspath(path), config)
        except (OSError, UnicodeError) as error:
            raise InputError(
                path, f"KenLM cannot load it: {' '.join(str(error.__cause__ or error).split())}"
            ) from error
        self._raw_words = [*SPECIAL_TOKENS, *(word for word in _read_vocabulary(path) if word not in SPECIAL_TOKENS)]
        self.words = [normalize_nfc(word) for word in self._raw_words]
        self.order: int = self._model.order
        self.unit = infer_unit(self.words)
        self._new_state = kenlm.State
        self._states: list[Any] = []
        self._state_ids: dict[Any, int] = {}
        self._lock = threading.Lock()
        null_context, start = kenlm.State(), kenlm.State()
        self._model.NullContextWrite(null_context)
        self._model.BeginSentenceWrite(start)
        self._intern_state(null_context)
        self.start_state = self._intern_state(start)

    @cached_property
    def unigram_log_probs(self) -> Float32Array:
        null_context, ignored = self._states[ROOT], self._new_state()
        return np.array(
            [self._model.BaseScore(null_context, word, ignored) * LN_10 for word in self._raw_words], np.float32
        )

    def advance(self, state: int, word: int) -> tuple[float, int]:
        """Return the natural-log probability of `word` in `state`, and the next state."""
        next_state = self._new_state()
        return self._model.BaseScore(
            self._states[state], self._raw_words[word], next_state
        ) * LN_10, self._intern_state(next_state)

    def score(self, tokens: Int32Array) -> Float32Array:
        """Return the natural-log probability of each word id in `tokens`, whose sentences span `<s>` to `</s>`."""
        log_probs = np.zeros(len(tokens), np.float32)
        state, next_state = self._new_state(), self._new_state()
        for position, word in enumerate(tokens.tolist()):
            if word == BOS_ID:
                self._model.BeginSentenceWrite(state)
            else:
                log_probs[position] = self._model.BaseScore(state, self._raw_words[word], next_state) * LN_10
                state, next_state = next_state, state
        return log_probs

    def _intern_state(self, state: Any) -> int:
        with self._lock:
            state_id = self._state_ids.setdefault(state, len(self._states))
            if state_id == len(self._states):
                self._states.append(state)
            return state_id


def _read_vocabulary(path: PathLike) -> list[str]:
    """Read the NUL-terminated words, `<unk>` first, from the end of the file. The package does not expose them."""
    with Path(path).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.rfind(b"<unk>\0") if data[_HAS_WORDS_OFFSET] else -1
        if start < 0:
            raise InputError(
                path, "was built without its vocabulary; run build_binary without -v, or use the ARPA file"
            )
        return data[start:].decode(errors="replace").split("\0")[:-1]
