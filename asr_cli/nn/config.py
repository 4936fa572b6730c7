"""The encoder's architecture, importable without torch: a subsampling block, then a stack of layers."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from asr_cli.features.config import FeatureConfig
from asr_cli.serialization import Key, Range, get_field_names, to_dict

Size = Annotated[int, Range(1, 8192)]
OptionalSize = Annotated[int, Range(0, 8192)]
Count = Annotated[int, Range(1, 32)]
Context = Annotated[int, Range(0, 50)]

_SCALED_KEYS = ("width", "cells", "filters", "recurrent_projection", "input_projection")


@dataclass(frozen=True, kw_only=True)
class Conv2dSubsamplingConfig:
    """Two strided 3×3 convolutions and a projection."""

    kind: Literal["convolutions"] = "convolutions"
    channels: Annotated[int, Range(1, 512)] = 32
    dim: Annotated[Size, Key("width")] = 192


@dataclass(frozen=True, kw_only=True)
class ConvPoolingConfig:
    """A convolution, max pooling over frequency, and a smaller convolution (Sainath et al. 2013)."""

    kind: Literal["pooling"] = "pooling"
    filters: Size = 128
    context: Context = 5
    """Feature frames on each side."""
    pool_size: Annotated[int, Range(1, 16), Key("pool")] = 3
    """Frequency bins."""


@dataclass(frozen=True, kw_only=True)
class FrameStackingConfig:
    """Concatenates the feature frames of each output frame."""

    kind: Literal["window"] = "window"
    context: Context = 0
    """Additional feature frames on each side."""


@dataclass(frozen=True, kw_only=True)
class LstmConfig:
    kind: Literal["lstm"] = "lstm"
    hidden_size: Annotated[Size, Key("cells")] = 192
    """Per direction."""
    bidirectional: bool = True
    recurrent_projection: OptionalSize = 0
    """If nonzero, the output is projected to this size before the recurrence: LSTMP, or LSTM-OP."""
    input_projection: OptionalSize = 0
    """If nonzero, the cell input passes through a hidden layer of this size: LSTM-IP."""
    residual: bool = False
    """Apply layer norm to the input, project the output to the input's dimension, and add the two."""
    repeat: Count = 1

    def __post_init__(self) -> None:
        if self.recurrent_projection >= self.hidden_size:
            raise ValueError(
                f"recurrent_projection must be below cells ({self.hidden_size}), got {self.recurrent_projection}"
            )
        if self.recurrent_projection and self.input_projection:
            raise ValueError("a layer takes recurrent_projection or input_projection; stack two layers to have both")


@dataclass(frozen=True, kw_only=True)
class RnnConfig:
    """An Elman layer with tanh activation."""

    kind: Literal["rnn"] = "rnn"
    hidden_size: Annotated[Size, Key("cells")] = 192
    bidirectional: bool = True
    repeat: Count = 1


@dataclass(frozen=True, kw_only=True)
class DenseConfig:
    kind: Literal["dense"] = "dense"
    dim: Annotated[Size, Key("width")] = 512
    activation: Literal["relu", "maxout", "linear"] = "relu"
    repeat: Count = 1


@dataclass(frozen=True, kw_only=True)
class HighwayConfig:
    """Layers of the input's dimension that share one transform gate and one carry gate (Lu and Renals 2016)."""

    kind: Literal["highway"] = "highway"
    depth: Count = 10
    repeat: Count = 1


SubsamplingConfig = Conv2dSubsamplingConfig | ConvPoolingConfig | FrameStackingConfig
LayerConfig = LstmConfig | RnnConfig | DenseConfig | HighwayConfig


@dataclass(frozen=True)
class NetworkConfig:
    stride: Literal[1, 2, 3, 4, 6, 8] = 4
    """Feature frames per output frame."""
    subsampling: Annotated[SubsamplingConfig, Key("opening")] = Conv2dSubsamplingConfig()
    """The only block that reads neighbouring feature frames. It lowers the frame rate by `stride`."""
    layers: tuple[LayerConfig, ...] = (LstmConfig(residual=True, repeat=3),)
    dropout: Annotated[float, Range(0, 0.9)] = 0.2
    target_parameter_count: Annotated[int | None, Range(1000, 1e9), Key("parameters")] = None
    """If set, all dimensions are scaled so that the network has about this many parameters."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.layers) <= 64:
            raise ValueError(f"network.layers must have from 1 to 64 entries, got {len(self.layers)}")

    @property
    def is_unidirectional(self) -> bool:
        return not any(isinstance(layer, LstmConfig | RnnConfig) and layer.bidirectional for layer in self.layers)

    @property
    def has_projected_lstm(self) -> bool:
        return any(
            isinstance(layer, LstmConfig) and layer.recurrent_projection + layer.input_projection
            for layer in self.layers
        )

    @property
    def context_frames(self) -> int:
        """An upper bound on the feature frames that subsampling reads on either side of an output frame's start."""
        return self.stride + (2 if isinstance(self.subsampling, Conv2dSubsamplingConfig) else self.subsampling.context)

    @property
    def max_hidden_size(self) -> int:
        """The largest recurrent hidden size or, without recurrent layers, the largest dimension."""
        blocks = [to_dict(block) for block in (self.subsampling, *self.layers)]
        return max(block.get("cells", 0) for block in blocks) or max(block.get("width", 128) for block in blocks)

    def compute_streaming_context(self, features: FeatureConfig) -> int:
        """Return the output frames that a chunk needs on each side, or 0 if stateful streaming is impossible."""
        if not self.is_unidirectional or features.cmvn_type != "corpus" or features.pretrained:
            return 0
        context_samples = features.context_samples + features.hop_samples * self.context_frames
        return -(-context_samples // (features.hop_samples * self.stride))

    def scale_dimensions(self, factor: float) -> Self:
        """Multiply all dimensions by `factor`, rounded to multiples of eight."""

        def scale_block(block: Any) -> Any:
            values, field_names = to_dict(block), get_field_names(block.__class__)
            sizes = {key: 8 * max(1, round(values[key] * factor / 8)) for key in _SCALED_KEYS if values.get(key)}
            if "recurrent_projection" in sizes:
                sizes["recurrent_projection"] = min(sizes["recurrent_projection"], sizes["cells"] - 1)
            return replace(block, **{field_names[key]: size for key, size in sizes.items()})

        return replace(self, subsampling=scale_block(self.subsampling), layers=tuple(map(scale_block, self.layers)))

    def __str__(self) -> str:
        return ", ".join([self.subsampling.kind, *map(_describe_layer, self.layers)])


def make_residual_blstm_config(
    layer_count: int, hidden_size: int, dim: int | None = None, has_spectrum: bool = True
) -> NetworkConfig:
    """Return the default architecture. Features without a spectrum are stacked and projected, not convolved."""
    stack = LstmConfig(hidden_size=hidden_size, residual=True, repeat=layer_count)
    if not has_spectrum:
        projection = DenseConfig(dim=dim or hidden_size, activation="linear")
        return NetworkConfig(subsampling=FrameStackingConfig(), layers=(projection, stack))
    return NetworkConfig(subsampling=Conv2dSubsamplingConfig(dim=dim or hidden_size), layers=(stack,))


def _describe_layer(layer: LayerConfig) -> str:
    if isinstance(layer, HighwayConfig):
        return f"{layer.repeat * layer.depth} × highway"
    if isinstance(layer, DenseConfig):
        return f"{layer.repeat} × {layer.dim} {layer.activation}"
    name = "B" * layer.bidirectional + layer.kind.upper()
    if isinstance(layer, LstmConfig):
        name += f"P ({layer.recurrent_projection})" * bool(layer.recurrent_projection)
        name += f"-IP ({layer.input_projection})" * bool(layer.input_projection)
    return f"{layer.repeat} × {layer.hidden_size} {name}"
