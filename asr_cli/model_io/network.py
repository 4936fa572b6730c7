"""Loading a model directory's torch network, and loading any model as a pretrained encoder."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from asr_cli.errors import InputError
from asr_cli.files import PathLike, open_bytes
from asr_cli.huggingface.download import resolve_checkpoint
from asr_cli.integrity import verify_checksums
from asr_cli.model_io.directory import FRONTEND_DIRECTORY, SPEC_FILE, WEIGHTS_FILE, ModelDirectory
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.nn.pretrained_encoder import DEFAULT_DEPTH_FRACTION, FrozenEncoder, PretrainedEncoder, resolve_layer
from asr_cli.nn.weights import get_stored_weights, load_stored_weights


def load_network(directory: ModelDirectory) -> AcousticModel:
    """Load the weights on the CPU. Without its pretrained front end, if it has one, the network takes features only."""
    spec = directory.spec
    network = AcousticModel(spec.features, spec.network, len(spec.labels))
    with open_bytes(verify_checksums(directory.path, WEIGHTS_FILE)) as file:
        try:
            load_stored_weights(network, safetensors.torch.load(file.read()))
        except (safetensors.SafetensorError, RuntimeError) as error:
            raise InputError(directory.path / WEIGHTS_FILE, "is damaged; copy the model again") from error
    return network.eval()


def load_network_with_frontend(directory: ModelDirectory, device: str) -> AcousticModel:
    """Like `load_network`, and attach the pretrained front end, if there is one, to run on `device`."""
    network = load_network(directory)
    if pretrained := directory.spec.features.pretrained:
        network.feature_extractor.pretrained_encoder = load_frozen_encoder(
            verify_checksums(directory.path, FRONTEND_DIRECTORY), pretrained.layer, device
        )
    return network


class TrainedEncoder(PretrainedEncoder):
    """The lower layers of a model from ``asr train``.

    The default `layer` is the bottleneck: the narrowest layer and, among several, the nearest to the default depth.
    """

    def __init__(self, directory: ModelDirectory, layer: int | None, device: str, trainable: bool) -> None:
        super().__init__()
        self._source_path = directory.path
        self.network = load_network_with_frontend(directory, device).requires_grad_(trainable)
        dims, layer_count = self.network.layer_dims, len(self.network.layers)
        default_layer = DEFAULT_DEPTH_FRACTION * layer_count
        bottleneck = min(range(1, layer_count + 1), key=lambda index: (dims[index], abs(index - default_layer)))
        self.layer = resolve_layer(layer or bottleneck, layer_count)
        self.frame_samples, self.output_dim = directory.spec.frame_samples, dims[self.layer]
        del self.network.layers[self.layer :]

    def encode(self, waveforms: Sequence[Tensor]) -> list[Tensor]:
        features = [self.network.feature_extractor(waveform) for waveform in waveforms]
        lengths = torch.tensor([len(utterance) for utterance in features], device=features[0].device)
        padded = nn.utils.rnn.pad_sequence(features, batch_first=True)
        hidden = self.network.encode(padded, lengths if len(features) > 1 else None)[-1]
        return [hidden[:count, index] for index, count in enumerate(self.network.get_output_lengths(lengths).tolist())]

    def save(self, directory: Path) -> None:
        """Copy the source's spec, and write its weights with those of the retained layers updated."""
        directory.mkdir()
        shutil.copyfile(self._source_path / SPEC_FILE, directory / SPEC_FILE)
        weights = safetensors.torch.load((self._source_path / WEIGHTS_FILE).read_bytes())
        (directory / WEIGHTS_FILE).write_bytes(safetensors.torch.save(weights | get_stored_weights(self.network)))
        if isinstance(nested_encoder := self.network.feature_extractor.pretrained_encoder, FrozenEncoder):
            nested_encoder.save(directory / FRONTEND_DIRECTORY)


def load_encoder(
    name: PathLike,
    layer: int | None,
    device: str,
    may_download: Callable[[str], bool] | None = None,
    trainable: bool = False,
) -> PretrainedEncoder:
    """`name` is a model directory, or the Hub ID or directory of a Hugging Face model.

    `device` applies to Hugging Face encoders; the layers of a model directory start on the CPU. With `trainable`, the
    weights are float32 and require gradients.
    """
    if (checkpoint := resolve_checkpoint(name, may_download, is_ctc=False)) is not None:
        from asr_cli.huggingface.encoders import load_huggingface_encoder

        return load_huggingface_encoder(checkpoint, layer, device, trainable).eval()
    return TrainedEncoder(ModelDirectory.open(name), layer, device, trainable).eval()


def load_frozen_encoder(
    name: PathLike, layer: int | None, device: str, may_download: Callable[[str], bool] | None = None
) -> FrozenEncoder:
    return FrozenEncoder(load_encoder(name, layer, device, may_download))
