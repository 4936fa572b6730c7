"""Initialises a network from a trained model, whose labels may differ."""

from collections.abc import Sequence

import torch

from asr_cli.errors import InputError
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.model_io.network import load_network
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.reporting import Reporter


@torch.no_grad()
def load_pretrained_weights(
    network: AcousticModel, labels: Sequence[str], initial_model: ModelDirectory, reporter: Reporter
) -> None:
    """Output rows are matched by label. A new label gets zero weights and the lowest bias."""
    weights = load_network(initial_model).state_dict()
    row_indices = {label: index for index, label in enumerate(initial_model.spec.labels)}
    for name in network.output.state_dict(prefix="output."):
        rows = weights[name]
        new_row = rows.min() if rows.ndim == 1 else torch.zeros_like(rows[0])
        weights[name] = torch.stack([rows[row_indices[label]] if label in row_indices else new_row for label in labels])
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(initial_model.path, "has a network whose shape differs from the one in `config`") from error
    new_labels = " ".join(label for label in labels if label not in row_indices)
    reporter.log_info(f"Fine-tuning {initial_model.path}" + (f", with new symbols: {new_labels}" if new_labels else ""))
