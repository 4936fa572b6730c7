"""One training run on prepared data: its configuration, its phases, and the record of what it trained on."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch

from asr_cli.data.dataset import CachedUtterance, sum_seconds
from asr_cli.data.sampler import Example
from asr_cli.errors import UsageError
from asr_cli.lm.tokens import TextSource
from asr_cli.model_io.directory import FORMAT_VERSION, ModelDirectory, ModelSpec, TrainingRecord
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.nn.pretrained_encoder import FrozenEncoder
from asr_cli.parallel import count_cores
from asr_cli.recognition.evaluation import compile_search_kernels
from asr_cli.reporting import Reporter, format_duration
from asr_cli.serialization import to_dict
from asr_cli.training.acoustic_task import AcousticTrainer, build_acoustic_trainer, sample_steps
from asr_cli.training.auto_config import EpochHours, get_nominal_speed, resolve_config
from asr_cli.training.checkpoint import TrainingState, Workspace
from asr_cli.training.config import Recipe, TrainingConfig
from asr_cli.training.distributed import DistributedContext
from asr_cli.training.finalization import TrainingResult, write_model
from asr_cli.training.finetuning import load_pretrained_weights
from asr_cli.training.holdout import HeldOutScores, add_dev_examples, get_merge_progress
from asr_cli.training.language_model import build_language_models
from asr_cli.training.loop import run_loop
from asr_cli.training.preparation import TrainingData
from asr_cli.training.semi_supervised.self_training import SelfTraining
from asr_cli.training.validation import Validator
from asr_cli.training.worker import send_state_to_workers

_TUNING_TIME_FRACTION = 0.01  # of a time limit: trying a wider beam gains more than the last steps do


@dataclass(frozen=True)
class TrainingRun:
    data: TrainingData
    recipe: Recipe
    initial_model: ModelDirectory | None
    workspace: Workspace
    distributed: DistributedContext
    seed: int
    deadline: float | None
    reporter: Reporter

    def train_model(
        self, lm_texts: Sequence[TextSource], pretrained_encoder: FrozenEncoder | None, labeller: str
    ) -> ModelDirectory:
        """Train or resume, and return the finished model in its staging directory."""
        # All that can fail or must compile precedes the loop, which can then use the rest of a time limit.
        data, reporter = self.data, self.reporter
        held_out, run_id = HeldOutScores(self.workspace.directory), self._compute_run_id()
        checkpoint = self._load_checkpoint(run_id, held_out)
        transcripts, dev_texts = ([cached.text for cached in subset] for subset in (data.train, data.dev))
        lms = build_language_models(
            transcripts,
            dev_texts,
            lm_texts,
            config=data.config.lm,
            normalizer=data.config.text,
            is_dev_split_off=data.split is not None,
            initial_model=self.initial_model,
            reporter=reporter,
        )
        compile_search_kernels()
        state = checkpoint[0] if checkpoint else TrainingState(run_id, self._resolve_config())
        trainer = self._build_trainer(state.config)
        if checkpoint:
            trainer.load_state_dict(checkpoint[1])
            reporter.log_info(f"Resuming from step {state.step:,}, {state.progress:.0%} through the run")
        validator = Validator(data.dev, data.features, data.tokenizer)
        # Tuning on data that the initial model has memorised would give worse settings than it has.
        initial_search = self.initial_model.spec.search if self.initial_model else None
        self_training = SelfTraining(
            data,
            lms.for_tuning,
            state.config.schedule,
            fixed_search=initial_search if data.is_dev_seen else None,
            has_time_limit=self.deadline is not None,
            directory=self.workspace.directory,
            is_resumed=checkpoint is not None,
            reporter=reporter,
        )
        state = self._run_phases(trainer, state, validator, self_training, held_out)
        reporter.log_info("Exporting the network and tuning the decoder")
        spec, utterances = self._build_spec(trainer.model, state, self_training.get_selected_utterances())
        result = TrainingResult(
            network=trainer.ema_model,
            pretrained_encoder=pretrained_encoder,
            spec=spec,
            lms=lms,
            fixed_search=initial_search if data.is_dev_seen or lms.initial_has_dev else None,
            utterances=utterances,
            pseudo_labels=data.teacher_labels or self_training.pseudo_labels,
            labeller=labeller,
            held_out_steps=state.held_out_steps,
            held_out_log_probs=held_out.log_probs,
        )
        return write_model(result, data, validator, self.workspace, self.deadline, reporter)

    def _run_phases(
        self,
        trainer: AcousticTrainer,
        state: TrainingState,
        validator: Validator,
        self_training: SelfTraining,
        held_out: HeldOutScores,
    ) -> TrainingState:
        """Run the loop once for each set of examples. A phase that a resumed run has completed takes no step."""
        data, schedule, round_fractions = self.data, state.config.schedule, self_training.round_fractions
        loop_deadline = self._plan_time(state, trainer)
        transcribed = data.get_transcribed_examples() if schedule.supervised_fraction else []
        merge_progress = get_merge_progress(data, schedule.step_count, earliest=max(round_fractions, default=0))

        def train_until(state: TrainingState, examples: Sequence[Example], until: float) -> TrainingState:
            is_merged = state.held_out_steps is not None
            examples = add_dev_examples(examples, data.dev_examples) if is_merged else examples
            if self.distributed.world_size > 1:
                labels = data.tokenizer.labels
                send_state_to_workers(self.workspace.directory, trainer, examples, labels, state, self.seed)
            loop_validator = None if is_merged else validator  # the error rate on training data would mislead
            with trainer.prefetch_steps(sample_steps(examples, state.config, self.seed, state.step)) as steps:
                return run_loop(
                    trainer, steps, loop_validator, state, self.workspace, loop_deadline, self.reporter, until
                )

        for round_index, end in enumerate([*round_fractions, 1]):
            # Supervised steps correct errors learned from pseudo-labels: at the end, and briefly before each round.
            supervised_fraction = schedule.supervised_fraction / (1 if end == 1 else schedule.labelling_round_count)
            mixed = self_training.build_examples()
            phases = [(mixed, end - supervised_fraction), (transcribed, end)] if transcribed else [(mixed, end)]
            for examples, until in phases:
                if merge_progress < until and state.held_out_steps is None:
                    state = train_until(state, examples, merge_progress)
                    if state.progress < 1:  # a time limit may end the run in any step
                        state = held_out.save_log_probs(validator.compute_log_probs(trainer.ema_model), state)
                        self.reporter.log_info(f"Scored the dev set at step {state.step:,}; now training on it too")
                state = train_until(state, examples, until)
            if state.progress < 1 and round_index < len(round_fractions):
                self_training.run_round(trainer.ema_model, round_index)
        return state

    def _compute_run_id(self) -> str:
        data = self.data
        initial_spec = self.initial_model and to_dict(self.initial_model.spec)
        digest = hashlib.sha256(repr((to_dict(data.config), self.seed, data.tokenizer.labels, initial_spec)).encode())
        for cached in (*data.train, *data.unlabelled, *(data.dev if data.split else ())):
            digest.update(f"{cached.utterance.id}\t{cached.text}\n".encode(errors="replace"))
        return digest.hexdigest()

    def _load_checkpoint(
        self, run_id: str, held_out: HeldOutScores
    ) -> tuple[TrainingState, dict[str, torch.Tensor]] | None:
        """Return the newest checkpoint from which the run can end with a score on unseen dev speech."""
        while checkpoint := self.workspace.load_checkpoint(run_id, self.reporter):
            state, _ = checkpoint
            if state.held_out_steps is None or held_out.load_log_probs():
                break
            self.reporter.log_warning(
                f"The dev log-probabilities in {self.workspace.directory} are damaged; discarding step {state.step:,}"
            )
            self.workspace.list_checkpoints()[0].unlink()
        return checkpoint

    @property
    def _epoch_hours(self) -> EpochHours:
        data = self.data
        transcribed, train, unlabelled = (
            sum_seconds(subset) / 3600 for subset in (data.transcribed, data.train, data.unlabelled)
        )
        return EpochHours(transcribed, train - transcribed, unlabelled / 2)

    def _resolve_config(self) -> TrainingConfig:
        def resolve_for_speed(relative_speed: float) -> TrainingConfig:
            minutes = self.deadline and relative_speed * max(self.deadline - time.monotonic(), 1) / 60
            return resolve_config(
                self.data.config, self.recipe, self._epoch_hours, self.distributed, minutes, bool(self.initial_model)
            )

        config = resolve_for_speed(1)
        if self.deadline is None or self.distributed.device.type != "cuda":
            return config
        # GPUs differ in speed by a factor of ten or more, so a time limit needs a measurement.
        step_seconds = self._measure_step_seconds(self._build_trainer(config, is_probe=True), config)
        speed = config.schedule.batch_seconds / step_seconds
        return resolve_for_speed(speed / get_nominal_speed(config, self.distributed))

    def _measure_step_seconds(self, trainer: AcousticTrainer, config: TrainingConfig) -> float:
        with trainer.prefetch_steps(islice(sample_steps(self.data.examples, config, self.seed, 0), 1)) as steps:
            return trainer.measure_step_seconds(next(steps))

    def _build_trainer(self, config: TrainingConfig, is_probe: bool = False) -> AcousticTrainer:
        labels, batch_count = self.data.tokenizer.labels, config.schedule.batches_per_step
        if batch_count < (world_size := self.distributed.world_size):
            raise UsageError(f"schedule.batches must be at least the number of ranks, {world_size}, got {batch_count}")
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            network = AcousticModel(config.features, config.network, len(labels))
        network.feature_extractor.cmvn_stats = self.data.cmvn_stats
        if self.initial_model and not is_probe:
            load_pretrained_weights(network, labels, self.initial_model, self.reporter)
        return build_acoustic_trainer(network, labels, self.data.features, config, self.distributed)

    def _plan_time(self, state: TrainingState, trainer: AcousticTrainer) -> float | None:
        """Log the plan with its expected duration. Return the loop's deadline, which leaves time for finalization."""
        data, schedule = self.data, state.config.schedule
        step_seconds = self._measure_step_seconds(trainer, state.config)
        dev_real_time_factor = 0.03 / count_cores() + 2 * step_seconds / schedule.batch_seconds
        finalization_seconds = 4 + sum_seconds(data.dev) * dev_real_time_factor
        loop_seconds = (1 - state.progress) * schedule.step_count * step_seconds
        if self.deadline is not None:
            finalization_seconds += _TUNING_TIME_FRACTION * max(0, self.deadline - time.monotonic())
            loop_seconds = max(0, min(loop_seconds, self.deadline - time.monotonic() - finalization_seconds))
        epoch_count = loop_seconds / step_seconds * schedule.batch_seconds / 3600 / sum(self._epoch_hours)
        self.reporter.log_info(
            f"Plan:  {state.config.network}; {trainer.model.parameter_count / 1e6:.3g} M parameters, "
            f"{len(data.tokenizer.labels)} labels; about {epoch_count:,.0f} epochs in "
            f"{format_duration(loop_seconds + finalization_seconds)} "
            f"on {self.distributed} in {str(trainer.dtype).removeprefix('torch.')}"
        )
        return self.deadline and self.deadline - finalization_seconds

    def _build_spec(
        self, network: AcousticModel, state: TrainingState, self_labelled: Sequence[CachedUtterance]
    ) -> tuple[ModelSpec, list[CachedUtterance]]:
        """Return the content of ``model.json``, and the utterances that the network was trained on."""
        data, is_merged = self.data, state.held_out_steps is not None
        merged = data.dev if is_merged else []
        utterances = [*data.train, *merged, *self_labelled]
        transcribed = [*data.transcribed, *merged] if data.transcribed else []  # else dev is pseudo-labelled too
        record = TrainingRecord(
            utterance_count=len(data.examples) + len(data.dev_examples) * is_merged + len(self_labelled),
            hours=sum_seconds(utterances) / 3600,
            source_sample_rate=int(np.median([cached.entry.source_rate for cached in utterances])),
            typical_seconds=float(np.percentile([cached.entry.seconds for cached in utterances], 90)),
            parameter_count=network.parameter_count,
            steps=state.step,
            minutes=state.seconds / 60,
            device=self.distributed.device.type,
            seed=self.seed,
            pseudo_labelled_hours=(sum_seconds(utterances) - sum_seconds(transcribed)) / 3600,
        )
        config, tokenizer = state.config, data.tokenizer
        spec = ModelSpec(
            FORMAT_VERSION, config.text, tokenizer.kind, tokenizer.labels, config.features, config.network, None, record
        )
        return spec, utterances
