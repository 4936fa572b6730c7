"""Greedy decoding of the dev set, which tracks the progress of training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from asr_cli.data.dataset import CachedUtterance
from asr_cli.decoding.greedy import decode_greedy
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.parallel import count_cores, ordered_map
from asr_cli.reporting import ValidationResult
from asr_cli.runtime.base import LogProbs
from asr_cli.scoring.score import score
from asr_cli.text.rules import VERBATIM
from asr_cli.text.tokenizer import PhoneTokenizer, Tokenizer

_SAMPLE_CHARACTERS = 50


def compute_cached_log_probs(
    model: AcousticModel,
    features: NDArray[np.float16],
    utterances: Sequence[CachedUtterance],
    workers: int | None = None,
) -> list[LogProbs]:
    def infer_shard(shard: NDArray[np.intp]) -> list[torch.Tensor]:
        entries = [utterances[index].entry for index in shard]
        return model.infer_utterances(
            [torch.tensor(features[entry.first_frame :][: entry.frame_count]) for entry in entries]
        )

    shards = np.array_split(np.arange(len(utterances)), workers or count_cores())
    return [log_probs.numpy() for shard in ordered_map(infer_shard, shards) for log_probs in shard]


class Validator:
    def __init__(
        self, utterances: Sequence[CachedUtterance], features: NDArray[np.float16], tokenizer: Tokenizer
    ) -> None:
        self.utterances, self._features, self._tokenizer = utterances, features, tokenizer
        self._references = [self._format_reference(utterance.text) for utterance in utterances]
        self._sample_index = min(
            range(len(utterances)), key=lambda index: abs(len(utterances[index].text) - _SAMPLE_CHARACTERS)
        )

    def _format_reference(self, text: str) -> str:
        if not isinstance(self._tokenizer, PhoneTokenizer):
            return text
        return " ".join(phone for word in text.split() for phone in self._tokenizer.lexicon.get(word, [(word,)])[0])

    def validate(self, model: AcousticModel) -> ValidationResult:
        return self.score_log_probs(self.compute_log_probs(model))

    def compute_log_probs(self, model: AcousticModel) -> list[LogProbs]:
        return compute_cached_log_probs(model, self._features, self.utterances)

    def score_log_probs(self, log_probs: Sequence[Any]) -> ValidationResult:
        hypotheses = [self._tokenizer.decode(decode_greedy(utterance)) for utterance in log_probs]
        result = score(self._references, hypotheses, rules=VERBATIM)
        error_rate = result.wer if isinstance(self._tokenizer, PhoneTokenizer) else result.cer
        return ValidationResult(error_rate, self._references[self._sample_index], hypotheses[self._sample_index])
