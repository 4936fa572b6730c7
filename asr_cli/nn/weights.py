"""The tensor names of weight files and ``--train-only``, which do not follow the modules' attribute names."""

import re
from collections.abc import Mapping

from torch import Tensor, nn

# Attribute name: stored name. Any other attribute is stored under its own name; ``tests/stored`` pins them all.
_STORED_NAMES = {
    "feature_extractor": "frontend",
    "cmvn_stats": "moments",
    "subsampling": "opening",
    "conv1": "first",
    "conv2": "second",
    "auxiliary_projection": "extras",
    "rnn": "cells",
    "forward_rnn": "onward",
    "backward_rnn": "backward",
    "input_linear": "from_input",
    "recurrent_linear": "from_output",
    "cell_linear": "to_cells",
    "context_projection": "window",
}


def to_stored_name(name: str) -> str:
    """Convert a dotted attribute path, such as ``subsampling.conv1.bias``, to ``opening.first.bias``."""
    return re.sub(r"\w+", lambda match: _STORED_NAMES.get(match[0], match[0]), name)


def get_stored_weights(module: nn.Module) -> dict[str, Tensor]:
    """Return the state dict under its stored names, contiguous and on the CPU, as safetensors requires."""
    return {to_stored_name(name): tensor.cpu().contiguous() for name, tensor in module.state_dict().items()}


def load_stored_weights(module: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """The inverse of `get_stored_weights`. Raises RuntimeError if a tensor is missing, unknown or of another shape."""
    attribute_paths = {to_stored_name(name): name for name in module.state_dict()}
    module.load_state_dict({attribute_paths.get(name, name): tensor for name, tensor in weights.items()})
