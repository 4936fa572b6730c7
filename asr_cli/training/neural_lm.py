"""Training a neural language model on text."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, count
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from asr_cli.errors import AsrError
from asr_cli.files import PathLike
from asr_cli.lm.tokens import Normalizer, TextSource, read_normalized_sentences
from asr_cli.losses.base import LossValue
from asr_cli.neural_lm.model import NeuralLmConfig, NeuralLmNetwork, pad_sentences
from asr_cli.neural_lm.storage import NeuralLm, hash_sentences
from asr_cli.nn.bucketing import group_by_length
from asr_cli.nn.devices import choose_device
from asr_cli.parallel import count_cores
from asr_cli.reporting import Reporter, format_duration
from asr_cli.text.rules import normalize_nfc
from asr_cli.text.tokenizer import SubwordTokenizer
from asr_cli.training.config import ScheduleConfig
from asr_cli.training.cpu_setup import configure_training_process
from asr_cli.training.cuda_graphs import round_up_shape
from asr_cli.training.distributed import DistributedContext
from asr_cli.training.progress import ProgressSchedule, crosses_interval
from asr_cli.training.trainer import Step, Trainer

_MAX_SEQUENCE_TOKENS = 400  # a longer line is split
_MAX_DEV_SENTENCES = 1_000
_MAX_TOKENIZER_SENTENCES = 50_000
_MIN_TRAINING_TOKENS = 150_000
_VALIDATION_COUNT = 10
_MAX_CPU_WORKERS = 4
_SIZES = ((8e6, 1024, 2), (5e5, 384, 1), (3e4, 256, 1), (0, 96, 1))  # minimum tokens, dimension, layers
_TOKENS_PER_MINUTE = {"cpu": 600_000, "cuda": 20_000_000}  # nominal


class SentenceBatch(NamedTuple):
    sentences: list[list[int]]
    seed: int

    @property
    def target_count(self) -> int:
        return sum(len(sentence) + 1 for sentence in self.sentences)


@dataclass(frozen=True)
class NextTokenTask:
    """Cross-entropy on the next token. It is its own criterion."""

    network: NeuralLmNetwork
    dropout: float
    is_capturable = True

    def collate_batch(self, batch: SentenceBatch, has_static_shapes: bool) -> tuple[Tensor, Tensor]:
        shape = round_up_shape(len(batch.sentences)), round_up_shape(max(map(len, batch.sentences)) + 1)
        return pad_sentences(batch.sentences, self.network.config.vocabulary_size, shape if has_static_shapes else None)

    def get_criterion(self, progress: float) -> "NextTokenTask":
        return self

    def __call__(self, tensors: Sequence[Tensor], generator: torch.Generator) -> LossValue:
        loss = -self.network(*tensors, self.dropout, generator).sum()
        return LossValue(loss, loss)


def train_neural_lm(
    texts: Sequence[TextSource],
    out: PathLike,
    *,
    kind: Literal["lstm", "feed-forward"] = "lstm",
    held_out: Sequence[str] = (),
    normalize: Normalizer = normalize_nfc,
    max_minutes: float = 10,
    device: str = "auto",
    reporter: Reporter | None = None,
) -> NeuralLm:
    """Train on `texts`, one sentence a line, and keep the weights with the lowest perplexity on `held_out`.

    `held_out` is already normalised, and is never trained on. By default it is a twentieth of the text.
    """
    deadline, reporter = time.monotonic() + 60 * max_minutes, reporter or Reporter()
    distributed = DistributedContext(choose_device(device))
    sentences = [sentence for text in texts for sentence in read_normalized_sentences(text, normalize)]
    dev = set(held_out or sentences[:: max(20, len(sentences) // _MAX_DEV_SENTENCES)])
    if not (sentences := [sentence for sentence in sentences if sentence not in dev]):
        raise AsrError("the text is too small for a neural LM: nothing is left beside the held-out sentences")
    vocabulary_size = min(2_000, int(sum(map(len, sentences)) ** 0.5))
    tokenizer = SubwordTokenizer.train(_subsample_evenly(sentences, _MAX_TOKENIZER_SENTENCES), vocabulary_size)
    sequences = [
        np.array(tokens[start : start + _MAX_SEQUENCE_TOKENS], np.int32)
        for tokens in map(tokenizer.encode_with_unk, sentences)
        for start in range(0, len(tokens), _MAX_SEQUENCE_TOKENS)
    ]

    token_count = sum(len(tokens) + 1 for tokens in sequences)
    max_tokens = max(_MIN_TRAINING_TOKENS, token_count * float(np.clip(25 * (token_count / 1e5) ** -0.3, 2, 40)))
    training_tokens = min(max_tokens, max_minutes * _TOKENS_PER_MINUTE[distributed.device.type])
    _, dim, layer_count = next(size for size in _SIZES if min(token_count, training_tokens / 4) >= size[0])
    batch_tokens = float(np.clip(training_tokens**0.5, 512, 16_000))
    dropout = float(np.interp(math.log(training_tokens / token_count), np.log([1, 25]), [0, 0.35]))
    schedule = ScheduleConfig(
        step_count=math.ceil(max_tokens / batch_tokens),
        batches_per_step=1 if distributed.device.type == "cuda" else min(count_cores(), _MAX_CPU_WORKERS),
        learning_rate=0.1 / dim**0.5,
        weight_decay=0.1 + dropout,
    )
    reporter.log_info(
        f"Plan: {layer_count} × {dim} {kind} on {token_count:,} tokens of {len(tokenizer.labels):,} subwords, "
        f"on {distributed}"
    )

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = NeuralLmNetwork(NeuralLmConfig(kind, len(tokenizer.labels), dim, layer_count))
    lm = NeuralLm(network, tokenizer, np.unique(hash_sentences(sentences)))
    dev_sample = _subsample_evenly(sorted(dev), _MAX_DEV_SENTENCES)
    batches = _sample_batches(sequences, batch_tokens / schedule.batches_per_step)
    with configure_training_process():
        trainer = Trainer(network, NextTokenTask(network, dropout), schedule, distributed)
        with trainer.prefetch_steps(batched(batches, schedule.batches_per_step)) as steps:
            clock = ProgressSchedule(schedule.step_count, deadline - 1 - time.monotonic())
            _train_with_early_stopping(trainer, steps, clock, lambda: lm.compute_perplexity(dev_sample), reporter)
    lm.save(out)
    return lm


def _subsample_evenly(sentences: list[str], max_count: int) -> list[str]:
    return sentences[:: math.ceil(len(sentences) / max_count)]


def _sample_batches(sequences: Sequence[NDArray[np.int32]], max_tokens: float) -> Iterator[SentenceBatch]:
    lengths, seeds = np.array([len(sequence) + 1 for sequence in sequences]), count()
    for epoch in count():
        random = np.random.default_rng(epoch)
        order = random.permutation(len(sequences))
        groups = group_by_length(lengths[order], max_tokens)
        for group in random.permutation(len(groups)):
            yield SentenceBatch([sequences[index].tolist() for index in order[groups[group]]], next(seeds))


def _train_with_early_stopping(
    trainer: Trainer[NeuralLmNetwork, SentenceBatch],
    steps: Iterator[Step[SentenceBatch]],
    clock: ProgressSchedule,
    compute_dev_perplexity: Callable[[], float],
    reporter: Reporter,
) -> None:
    """Run the whole schedule, then restore the weights that had the lowest dev perplexity."""
    start_time, progress, best_perplexity, best_weights = time.monotonic(), 0.0, math.inf, trainer.model.state_dict()
    for step_number, step in enumerate(steps, 1):
        trainer.train_step(step, progress + 0.5 / clock.step_count)
        elapsed = time.monotonic() - start_time
        previous, progress = progress, clock.get_progress(step_number, elapsed)
        if crosses_interval(previous, progress, _VALIDATION_COUNT):
            if (perplexity := compute_dev_perplexity()) < best_perplexity:
                best_perplexity, best_weights = perplexity, copy.deepcopy(trainer.model.state_dict())
            time_left = format_duration(clock.estimate_seconds_left(progress, elapsed))
            reporter.log_info(f"{progress:4.0%}  held-out perplexity {perplexity:,.1f}  {time_left} left")
        if progress == 1:
            break
    trainer.model.load_state_dict(best_weights)
