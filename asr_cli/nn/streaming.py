"""A unidirectional network as a function of an audio chunk and one flat state tensor, which ONNX can represent."""

import torch
from torch import Tensor, nn

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.nn.rnn import RnnStates


class StatefulModel(nn.Module):
    def __init__(self, network: AcousticModel) -> None:
        super().__init__()
        self.network = network
        self._template: RnnStates = {}
        with torch.no_grad():
            network.forward_chunk(network.output.weight.new_zeros(SAMPLE_RATE), torch.tensor([0, 1]), self._template)
        self.state_size = 1 + sum(tensor.numel() for tensor in _list_tensors(self._template))
        """The first value is a placeholder, so that the state of a network without recurrence is not empty."""

    def forward(self, samples: Tensor, frame_range: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the log-probabilities of the frames in `frame_range`, and the next state. The first state is zero."""
        placeholder, *slices = state.split([1, *(tensor.numel() for tensor in _list_tensors(self._template))])
        states: RnnStates = {}
        for layer, template in self._template.items():
            tensors = tuple(slices.pop(0).view(tensor.shape) for tensor in _list_tensors({layer: template}))
            states[layer] = tensors if isinstance(template, tuple) else tensors[0]
        log_probs = self.network.forward_chunk(samples, frame_range, states)
        return log_probs, torch.cat([placeholder, *(tensor.flatten() for tensor in _list_tensors(states))])


def _list_tensors(states: RnnStates) -> list[Tensor]:
    return [tensor for state in states.values() for tensor in (state if isinstance(state, tuple) else (state,))]
