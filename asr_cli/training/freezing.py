"""Freezes parameters by the components of their stored names."""

from collections.abc import Sequence

from torch import nn

from asr_cli.errors import UsageError
from asr_cli.nn.weights import to_stored_name


def freeze_except(network: nn.Module, parts: Sequence[str]) -> None:
    """A part is one or more consecutive components of a name like ``layers.2.gates.weight``. Empty means all."""
    names = [f".{to_stored_name(name)}." for name, _ in network.named_parameters()]
    for part in parts:
        if not any(f".{part}." in name for name in names):
            choices = {key: None for name in names for key in name.split(".")[1:-2] if not key.isdecimal()}
            raise UsageError(f"the network has no part {part!r}; choose from {', '.join(choices)}, or layers.N from 0")
    for name, parameter in zip(names, network.parameters(), strict=True):
        parameter.requires_grad_(not parts or any(f".{part}." in name for part in parts))
