"""A drop-in replacement for the `ctcdecode` package's decoder, built on `BeamDecoder`."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asr_cli.decoding.alignment import align_labels
from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.decoding.log_probs import LogProbs, prepare_log_probs, to_float32_array
from asr_cli.decoding.settings import validate_beam_size
from asr_cli.errors import UsageError
from asr_cli.files import PathLike
from asr_cli.lm.loading import load_lm
from asr_cli.lm.trie import SPECIAL_TOKENS
from asr_cli.parallel import ordered_map


class CTCBeamDecoder:
    """The vocabulary is open. `cutoff_top_n` and `cutoff_prob` are ignored: labels are pruned by a score threshold."""

    def __init__(
        self,
        labels: Iterable[str],
        model_path: PathLike | None = None,
        alpha: float = 0,
        beta: float = 0,
        cutoff_top_n: int = 40,
        cutoff_prob: float = 1.0,
        beam_width: int = 100,
        num_processes: int = 4,
        blank_id: int = 0,
        log_probs_input: bool = False,
    ) -> None:
        validate_beam_size("beam_width", beam_width)
        self._beam_width, self._thread_count, self._log_probs_input = beam_width, num_processes, log_probs_input
        self._lm = load_lm(model_path) if model_path else None
        self._decoder = BeamDecoder(list(labels), self._lm, blank=blank_id)
        self.reset_params(alpha, beta)

    def decode(self, probs: Any, seq_lens: Any = None) -> tuple[Any, Any, Any, Any]:
        """Decode (batch, frames, labels). The four results are tensors if `probs` is one, and otherwise numpy arrays:

        labels (batch, beams, frames), negative acoustic log-likelihoods (batch, beams), each label's peak frame
        (batch, beams, frames), and lengths (batch, beams). Unused beams have length 0 and score infinity.
        """
        batch = to_float32_array(probs)
        if batch.ndim != 3:
            raise UsageError(f"`probs` must have shape (batch, frames, labels), got {batch.shape}")
        frame_counts = [batch.shape[1]] * len(batch) if seq_lens is None else [int(length) for length in seq_lens]
        if len(frame_counts) != len(batch) or min(frame_counts, default=0) < 0:
            raise UsageError(f"`seq_lens` must contain a frame count >= 0 for each of the {len(batch)} utterances")
        shape = (len(batch), self._beam_width)
        labels, timesteps = (np.zeros((*shape, batch.shape[1]), np.int32) for _ in range(2))
        costs, lengths = np.full(shape, np.inf, np.float32), np.zeros(shape, np.int32)
        blank = self._decoder.labels.blank

        def decode_utterance(index: int) -> None:
            log_probs = self._to_log_probs(batch[index, : frame_counts[index]])
            for rank, hypothesis in enumerate(self._decoder.decode(log_probs, self._beam_width)):
                length = lengths[index, rank] = len(hypothesis.labels)
                labels[index, rank, :length], costs[index, rank] = hypothesis.labels, -hypothesis.acoustic_score
                timesteps[index, rank, :length] = _find_peak_frames(log_probs, hypothesis.labels, blank)

        list(ordered_map(decode_utterance, range(len(batch)), max(self._thread_count, 1)))
        convert = sys.modules["torch"].from_numpy if hasattr(probs, "detach") else np.asarray
        return convert(labels), convert(costs), convert(timesteps), convert(lengths)

    def reset_params(self, alpha: float, beta: float) -> None:
        if self._lm:
            settings = replace(self._decoder.settings, lm_weight=float(alpha), word_bonus=float(beta))
            self._decoder = self._decoder.with_settings(settings)

    def character_based(self) -> bool | None:
        return all(len(word) == 1 for word in self._lm.words[len(SPECIAL_TOKENS) :]) if self._lm else None

    def max_order(self) -> int | None:
        return self._lm.order if self._lm else None

    def dict_size(self) -> int | None:
        return len(self._lm.words) - len(SPECIAL_TOKENS) - len(self._decoder.unspellable) if self._lm else None

    def _to_log_probs(self, values: NDArray[np.float32]) -> LogProbs:
        if not self._log_probs_input:
            if (values < 0).any():
                raise UsageError("`probs` has negative values; for logarithms or logits, pass `log_probs_input=True`")
            values = np.log(np.maximum(values, np.finfo(np.float32).tiny))
        log_probs, _ = prepare_log_probs(values, len(self._decoder.labels))
        return log_probs


def _find_peak_frames(log_probs: LogProbs, labels: tuple[int, ...], blank: int) -> NDArray[np.intp]:
    """Return, for each of `labels`, the aligned frame in which it has its highest probability."""
    path = np.array(align_labels(log_probs, labels, blank), np.int64)
    frames = np.flatnonzero(path != blank)
    run_ids = np.cumsum(np.diff(path, prepend=blank) != 0)[frames]
    sorted_frames = frames[np.lexsort((-log_probs[frames, path[frames]], run_ids))]
    return sorted_frames[np.diff(run_ids, prepend=0) != 0]
