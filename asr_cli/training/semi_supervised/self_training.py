"""Self-training: in several rounds of a run, the network pseudo-labels the unlabelled set and trains on it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.data.dataset import CachedUtterance, is_alignable, make_example, sum_seconds
from asr_cli.data.sampler import Example
from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.decoding.settings import SearchSettings
from asr_cli.decoding.tuning import tune
from asr_cli.files import write_text
from asr_cli.lm.model import NgramModel
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.parallel import ordered_map
from asr_cli.reporting import Reporter, format_duration
from asr_cli.runtime.base import LogProbs
from asr_cli.runtime.decoder import build_decoder
from asr_cli.scoring.score import score
from asr_cli.text.tokenizer import OovError
from asr_cli.training.config import ScheduleConfig
from asr_cli.training.preparation import TrainingData
from asr_cli.training.semi_supervised.pseudo_labels import PseudoLabel, PseudoLabels, select_confident
from asr_cli.training.validation import compute_cached_log_probs

_STATE_FILE = "self-training.json"
_ROUND_FRACTIONS = 0.3, 0.9  # the first and last round, as fractions of the run before its final supervised phase
_KEEP_FRACTIONS = 0.5, 0.9  # of the pseudo-labels, in those two rounds
_MAX_CER_RATIO = 1.05  # to the best dev CER so far; a small dev set fluctuates by as much
_BLANK_PENALTY = 1.5  # beam search deletes uncertain labels, and training on its output would reinforce that
_MIN_TRANSCRIBED_FRACTION = 1 / 3  # of an epoch
_TUNING_SECONDS = 3  # under a time limit
_SEGMENTS_PER_BATCH = 32


class SelfTraining:
    """Each round's pseudo-labels are saved in `directory`, so that a resumed run continues with the same examples.

    The decoder is tuned on the dev set in each round, unless `fixed_search` gives its settings.
    """

    def __init__(
        self,
        data: TrainingData,
        lm: NgramModel,
        schedule: ScheduleConfig,
        *,
        fixed_search: SearchSettings | None,
        has_time_limit: bool,
        directory: Path,
        is_resumed: bool,
        reporter: Reporter,
    ) -> None:
        fractions = np.linspace(*_ROUND_FRACTIONS, schedule.labelling_round_count) * (1 - schedule.supervised_fraction)
        self.round_fractions: list[float] = fractions.tolist() if data.unlabelled else []
        """The progress of the run at each round."""
        self._data, self._lm, self._fixed_search, self._reporter = data, lm, fixed_search, reporter
        self._max_tuning_seconds = _TUNING_SECONDS if has_time_limit else None
        self._state_path = directory / _STATE_FILE
        if not is_resumed:
            self._state_path.unlink(missing_ok=True)
        state = json.loads(self._state_path.read_bytes()) if self._state_path.exists() else {}
        self._dev_cers: list[float] = state.get("dev_cers", [])
        self._labels = [PseudoLabel(*fields) for fields in state.get("labels", [])]

    @property
    def pseudo_labels(self) -> PseudoLabels:
        if not self._labels:
            return {}
        keep_fraction = np.linspace(*_KEEP_FRACTIONS, len(self.round_fractions))[len(self._dev_cers) - 1]
        return select_confident([cached.utterance for cached in self._data.unlabelled], self._labels, keep_fraction)

    def get_selected_utterances(self) -> list[CachedUtterance]:
        entries = {cached.utterance: cached.entry for cached in self._data.unlabelled}
        return [
            CachedUtterance(utterance, label.text, entries[replace(utterance, text=None)])
            for utterance, label in self.pseudo_labels.items()
        ]

    def build_examples(self) -> list[Example]:
        """Return the transcribed examples, oversampled if they are few, and the pseudo-labelled ones."""
        data, pseudo_labelled = self._data, []
        for cached in self.get_selected_utterances():
            with suppress(OovError):
                if is_alignable(example := make_example(cached, data.tokenizer), data.config.network.stride):
                    pseudo_labelled.append(example)
        pseudo_frames, transcribed_frames = (
            sum(example.frame_count for example in subset) for subset in (pseudo_labelled, data.examples)
        )
        min_frames = pseudo_frames * _MIN_TRANSCRIBED_FRACTION / (1 - _MIN_TRANSCRIBED_FRACTION)
        return data.examples * max(1, round(min_frames / transcribed_frames)) + pseudo_labelled

    def run_round(self, network: AcousticModel, round_index: int) -> None:
        """Do nothing if the round has already run. The earlier pseudo-labels stay if dev CER has risen."""
        if len(self._dev_cers) != round_index:
            return
        decoder, cer = self._tune_decoder(network)
        self._dev_cers.append(cer)
        if cer > _MAX_CER_RATIO * min(self._dev_cers):
            self._reporter.log_info(f"Self-training: dev CER rose to {cer:.1%}, so this round is skipped")
        else:
            self._labels = self._transcribe_unlabelled(network, decoder)
            selected = self.get_selected_utterances()
            self._reporter.log_info(
                f"Self-training: at dev CER {cer:.1%}, kept pseudo-labels for {len(selected):,} of "
                f"{len(self._data.unlabelled):,} segments, {format_duration(sum_seconds(selected))}"
            )
        write_text(self._state_path, json.dumps({"dev_cers": self._dev_cers, "labels": self._labels}))

    def _tune_decoder(self, network: AcousticModel) -> tuple[BeamDecoder, float]:
        """Return the decoder and its dev CER. It is tuned for CER, because the network learns characters from it."""
        data, normalizer = self._data, self._data.config.text
        log_probs, references = self._compute_log_probs(network, data.dev), [cached.text for cached in data.dev]
        if (search := self._fixed_search) is None:
            untuned = build_decoder(data.tokenizer, self._lm, SearchSettings(), normalizer=normalizer)
            search = tune(untuned, log_probs, references, "character", self._max_tuning_seconds).settings
        decoder = build_decoder(data.tokenizer, self._lm, search, normalizer=normalizer)
        hypotheses = [best.text for best, *_ in ordered_map(decoder.decode, log_probs)]
        return decoder, score(references, hypotheses, rules=normalizer).cer

    def _compute_log_probs(
        self, network: AcousticModel, utterances: Sequence[CachedUtterance], worker_count: int | None = None
    ) -> list[LogProbs]:
        """Apply the blank penalty, and renormalise."""
        results = compute_cached_log_probs(network, self._data.features, utterances, worker_count)
        for log_probs in results:
            log_probs[:, 0] -= _BLANK_PENALTY
            log_probs -= np.log(np.exp(log_probs).sum(axis=1, keepdims=True))
        return results

    def _transcribe_unlabelled(self, network: AcousticModel, decoder: BeamDecoder) -> list[PseudoLabel]:
        frame_seconds = self._data.config.features.hop_samples * network.config.stride / SAMPLE_RATE

        def decode_utterance(log_probs: LogProbs) -> PseudoLabel:
            best = decoder.decode(log_probs)[0]
            return PseudoLabel.from_words(best.text, decoder.words(log_probs, best, frame_seconds))

        def transcribe_batch(utterances: Sequence[CachedUtterance]) -> list[PseudoLabel]:
            return [*map(decode_utterance, self._compute_log_probs(network, utterances, worker_count=1))]

        batches = batched(self._data.unlabelled, _SEGMENTS_PER_BATCH)
        return [label for labels in ordered_map(transcribe_batch, batches) for label in labels]
