import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

from asr_cli.data.config import AugmentationConfig
from asr_cli.data.sampler import Batch, Example
from asr_cli.errors import AsrError
from asr_cli.features.config import FeatureConfig
from asr_cli.losses.base import IGNORED_TARGET, Targets
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.nn.config import make_residual_blstm_config
from asr_cli.training.acoustic_task import AcousticTask, build_acoustic_trainer
from asr_cli.training.config import ScheduleConfig, TrainingConfig
from asr_cli.training.cuda_graphs import round_up_shape
from asr_cli.training.distributed import DistributedContext

LABELS = ["", *"abcd"]
FEATURES = np.random.default_rng(0).normal(size=(4000, 80)).astype(np.float16)
GPU_MARKS = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
DEVICES = ["cpu", pytest.param("cuda", marks=GPU_MARKS)]


def needs_gpu(test):
    return GPU_MARKS[0](GPU_MARKS[1](test))


def make_batch(row_count=9, frame_count=130, seed=0):
    random = np.random.default_rng(seed)
    examples = [Example(row, frame_count - row % 9, random.integers(1, 5, 6, np.int32)) for row in range(row_count)]
    return Batch(examples, [example.frame_count for example in examples], seed)


def make_trainer(device, dropout=0.0, **schedule):
    torch.manual_seed(0)
    model = AcousticModel(FeatureConfig(), replace(make_residual_blstm_config(2, 32), dropout=dropout), len(LABELS))
    schedule = {"batches_per_step": 1, "cuda_graphs": True, "persistent_lstm": True} | schedule
    config = TrainingConfig(schedule=ScheduleConfig(**schedule))
    return build_acoustic_trainer(model, LABELS, FEATURES, config, DistributedContext(torch.device(device)))


def run_steps(trainer, batches):
    with trainer.prefetch_steps([batch] for batch in batches) as steps:
        return [trainer.train_step(step, 0.2).item() for step in steps]


def get_gradients(trainer):
    return torch.cat([parameter.grad.flatten() for parameter in trainer.model.parameters()]).cpu()


def assert_same_direction(first, second):
    assert torch.cosine_similarity(first, second, dim=0) > 0.999


def test_shapes_are_few_and_add_little_padding():
    sizes = range(1, 6001)
    assert all(size <= round_up_shape(size) < 1.25 * size for size in sizes)
    assert len({round_up_shape(size) for size in sizes[100:2000]}) <= 18


def test_static_shapes_do_not_change_the_loss():
    model = make_trainer("cpu").model
    task = AcousticTask(model, LABELS, FEATURES, TrainingConfig())
    tight, padded = (task.collate_batch(make_batch(), has_static_shapes) for has_static_shapes in (False, True))
    assert (tight[0].shape[:2], padded[0].shape[:2]) == ((9, 144), (10, 160))
    torch.testing.assert_close(*(task.get_criterion(0)(tensors, torch.Generator()) for tensors in (tight, padded)))


def test_frame_targets_follow_time_stretching():
    ramp = np.repeat(np.arange(100, dtype=np.float16)[:, None], 80, axis=1)
    examples = [Example(0, 100, np.ones(1, np.int32), targets) for targets in (np.arange(100, dtype=np.int32), None)]
    task = AcousticTask(
        make_trainer("cpu").model, LABELS, ramp, TrainingConfig(augmentation=AugmentationConfig(gain=0))
    )
    features, _, _, _, *targets = task.collate_batch(Batch(examples, [120, 90], 0), False)
    frame_targets = Targets(*targets).frame_targets
    assert frame_targets[0, :120].tolist() == features[0, :120, 0].tolist()
    assert {*frame_targets[0, 120:].tolist(), *frame_targets[1].tolist()} == {IGNORED_TARGET}


@pytest.mark.parametrize("device", DEVICES)
def test_non_finite_gradient_leaves_all_state_unchanged(device):
    trainer, batch = make_trainer(device), make_batch()
    run_steps(trainer, [batch] * 3)
    before = trainer.state_dict()
    impossible = replace(
        batch, examples=[replace(batch.examples[0], labels=np.ones(60, np.int32)), *batch.examples[1:]]
    )
    assert math.isnan(run_steps(trainer, [impossible])[0])
    torch.testing.assert_close(trainer.state_dict(), before, rtol=0, atol=0)
    assert math.isfinite(run_steps(trainer, [batch])[0])
    assert not torch.equal(trainer.state_dict()["model/output.weight"], before["model/output.weight"])


def test_update_reads_no_tensor_on_the_host():
    """A fake tensor has no values, so reading one raises. Torch's CTC loss does read its lengths."""
    trainer = make_trainer("cpu")
    trainer._pool.map = map  # the mode is thread-local
    with FakeTensorMode(allow_non_fake_inputs=True):
        trainer._update_weights()
        trainer.update_ema(0.1)
        with pytest.raises(RuntimeError, match="local_scalar_dense"):
            trainer._totals.sum().item()


@needs_gpu
def test_gpu_step_never_synchronizes():
    trainer = make_trainer("cuda", 0.1)
    run_steps(trainer, [make_batch()] * 2)
    with trainer.prefetch_steps([[make_batch()]]) as steps:
        step = next(steps)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = trainer.train_step(step, 0.2)
        trainer.update_ema(0.1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@needs_gpu
@pytest.mark.parametrize("persistent_lstm", [True, False])
@pytest.mark.parametrize("cuda_graphs", [True, False])
def test_gpu_gradients_match_the_cpu(persistent_lstm, cuda_graphs):
    schedule = {"learning_rate": 0, "persistent_lstm": persistent_lstm, "cuda_graphs": cuda_graphs}
    trainers = [make_trainer(device, **schedule) for device in ("cpu", "cuda")]
    for seed in range(8):
        batch = make_batch(9, 130 + 100 * (seed % 2), seed)
        expected, actual = (run_steps(trainer, [batch]) for trainer in trainers)
        assert actual == pytest.approx(expected, rel=0.01)
        assert_same_direction(*map(get_gradients, trainers))


@needs_gpu
def test_replayed_dropout_follows_the_seed():
    trainer = make_trainer("cuda", 0.5, learning_rate=0)
    with trainer.prefetch_steps([[make_batch()]]) as steps:
        step = next(steps)
    seeded_steps = [replace(step, inputs=[(step.inputs[0][0], seed)]) for seed in (1, 1, 2, 1)]
    eager, captured, reseeded, replayed = (trainer.train_step(step, 0.2).item() for step in seeded_steps)
    assert eager == captured == replayed != reseeded


@needs_gpu
def test_batch_is_split_when_gpu_memory_runs_out():
    batch, total_bytes = make_batch(256, 2000), torch.cuda.mem_get_info()[1]
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    unlimited, limited = (make_trainer("cuda", learning_rate=0) for _ in range(2))
    expected = run_steps(unlimited, [batch])
    peak_bytes = torch.cuda.max_memory_reserved()
    torch.cuda.empty_cache()
    try:
        torch.cuda.set_per_process_memory_fraction(
            (0.6 * peak_bytes + 0.4 * torch.cuda.memory_reserved()) / total_bytes
        )
        assert run_steps(limited, [batch] * 4) == pytest.approx(expected * 4, rel=0.001)
        assert limited._max_batch_bytes < math.inf
        assert_same_direction(get_gradients(limited), get_gradients(unlimited))
        limited._graphs.clear()
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(1e-6)
        with pytest.raises(AsrError, match="one utterance does not fit"):
            run_steps(limited, [replace(make_batch(1, 3000), frames=[600_000])])
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
