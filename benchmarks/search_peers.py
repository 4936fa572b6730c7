"""Flashlight and pyctcdecode behind one interface, each with its tuning ranges."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np

from asr_cli.decoding.labels import Labels

DecodeFunction = Callable[[np.ndarray], str]


@dataclass(frozen=True)
class Hyperparameter:
    initial: float
    step: float


class Flashlight:
    """The lexicon decoder with KenLM and max smearing, as torchaudio sets it up. Its LM scores are base 10."""

    name = "Flashlight"
    hyperparameters: ClassVar = {
        "lm_weight": Hyperparameter(1.5, 0.5),
        "word_score": Hyperparameter(0.0, 1.0),
        "sil_score": Hyperparameter(0.0, 1.0),
    }
    widths = tuple(
        {"beam_size": beam, "beam_size_token": tokens, "beam_threshold": threshold}
        for beam, tokens, threshold in (
            (4, 3, 15), (8, 5, 15), (16, 3, 15), (16, 5, 15), (16, 5, 25), (32, 5, 15), (32, 10, 15),
            (32, 10, 25), (64, 10, 20), (128, 10, 25), (256, 20, 25),
        )
    )  # fmt: skip
    tuning_width = widths[6]

    def __init__(self, labels: Labels, arpa: Path, words: list[str]) -> None:
        from flashlight.lib.text.decoder import SmearingMode, Trie
        from flashlight.lib.text.decoder.kenlm import KenLM
        from flashlight.lib.text.dictionary import Dictionary

        self.labels, self.words = labels, [*words, "<unk>"]
        self.silence = labels.blank if labels.delimiter is None else labels.delimiter
        self.lm = KenLM(str(arpa), Dictionary(self.words))
        self.trie, start = Trie(len(labels), self.silence), self.lm.start(False)
        label_indices = {spelling.lower(): label for label, spelling in enumerate(labels.spellings)}
        for index, word in enumerate(words):
            for pieces in _segment_word(" " + word, label_indices) if labels.are_subwords else [word + " "]:
                if all(piece in label_indices for piece in pieces):
                    self.trie.insert([label_indices[piece] for piece in pieces], index, self.lm.score(start, index)[1])
        self.trie.smear(SmearingMode.MAX)
        # Flashlight drops a final word without a delimiter, so one frame that allows a delimiter is appended.
        self.final_frame = np.full((1, len(labels)), -30, np.float32)
        self.final_frame[0, [labels.blank, self.silence]] = 0

    def create_decoder(self, **options: float) -> DecodeFunction:
        from flashlight.lib.text.decoder import CriterionType, LexiconDecoder, LexiconDecoderOptions

        decoder_options = LexiconDecoderOptions(
            **options, unk_score=-math.inf, log_add=False, criterion_type=CriterionType.CTC
        )
        unk_index = len(self.words) - 1
        decoder = LexiconDecoder(
            decoder_options, self.trie, self.lm, self.silence, self.labels.blank, unk_index, [], False
        )

        def decode(log_probs: np.ndarray) -> str:
            log_probs = np.concatenate([log_probs, self.final_frame])
            decoder.decode_begin()
            decoder.decode_step(log_probs.ctypes.data, *log_probs.shape)
            decoder.decode_end()
            return " ".join(self.words[word] for word in decoder.get_best_hypothesis(0).words if word >= 0)

        return decode


class Pyctcdecode:
    name = "pyctcdecode"
    hyperparameters: ClassVar = {
        "alpha": Hyperparameter(0.5, 0.2),
        "beta": Hyperparameter(1.0, 1.0),
        "unk_score_offset": Hyperparameter(-10.0, 5.0),
    }
    default_width: ClassVar = {"beam_width": 100, "beam_prune_logp": -10, "token_min_logp": -5}
    widths = (
        {**default_width, "beam_width": 4},
        {**default_width, "beam_width": 16},
        default_width,
        {"beam_width": 100, "beam_prune_logp": -15, "token_min_logp": -8},
    )
    tuning_width = widths[1]

    def __init__(self, labels: Labels, arpa: Path, words: list[str]) -> None:
        logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
        from pyctcdecode import build_ctcdecoder

        names = [name.lower().replace(" ", "▁" if labels.are_subwords else " ") for name in labels.spellings]
        names = [name or ("" if label == labels.blank else f"<{label}>") for label, name in enumerate(names)]
        self.search = build_ctcdecoder(names, str(arpa), words)

    def create_decoder(self, alpha: float, beta: float, unk_score_offset: float, **width: float) -> DecodeFunction:
        self.search.reset_params(alpha=float(alpha), beta=float(beta), unk_score_offset=float(unk_score_offset))
        return lambda log_probs: self.search.decode(log_probs, **width)


def _segment_word(word: str, label_indices: dict[str, int]) -> set[tuple[str, ...]]:
    """Return the segmentations of `word` by BPE merges in label order, and by longest match."""
    merged = list(word)
    while pairs := [
        (label_indices[a + b], index) for index, (a, b) in enumerate(pairwise(merged)) if a + b in label_indices
    ]:
        index = min(pairs)[1]
        merged[index : index + 2] = [merged[index] + merged[index + 1]]
    longest = []
    while word:
        size = next((size for size in range(len(word), 1, -1) if word[:size] in label_indices), 1)
        longest.append(word[:size])
        word = word[size:]
    return {tuple(merged), tuple(longest)}
