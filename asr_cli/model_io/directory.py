"""A trained model on disk: one self-contained, relocatable directory without pickles."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from asr_cli.audio.vad import VadKind
from asr_cli.decoding.settings import SearchSettings
from asr_cli.errors import InputError
from asr_cli.features.config import FeatureConfig
from asr_cli.files import PathLike, open_bytes
from asr_cli.huggingface.download import HUB_ID
from asr_cli.integrity import read_spec, verify_checksums, write_spec
from asr_cli.nn.config import NetworkConfig
from asr_cli.serialization import Key
from asr_cli.text.lexicon import read_stored_lexicon
from asr_cli.text.rules import TextRules
from asr_cli.text.tokenizer import PhoneTokenizer, SubwordTokenizer, Tokenizer, UnitKind

FORMAT_VERSION = 1
SPEC_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
ONNX_FILE = "network.onnx"
SUBWORDS_FILE = "subwords.model"
LEXICON_FILE = "lexicon.txt"
LM_FILE = "lm.bin"
DEV_NBEST_FILE = "dev-lists.jsonl"
PSEUDO_LABELS_FILE = "model-labelled.jsonl"
FRONTEND_DIRECTORY = "frontend"


@dataclass(frozen=True)
class TrainingRecord:
    """The training data and the run."""

    utterance_count: Annotated[int, Key("utterances")]
    hours: float
    source_sample_rate: Annotated[int, Key("source_rate")]
    """The median sample rate of the recordings."""
    typical_seconds: float
    """The 90th percentile of the utterance durations. Long recordings are split into chunks of about this length."""
    parameter_count: Annotated[int, Key("parameters")]
    steps: int
    minutes: float
    device: str
    seed: int
    pseudo_labelled_hours: Annotated[float, Key("model_labelled_hours")] = 0.0
    """The part of `hours` that has pseudo-labels."""


@dataclass(frozen=True)
class DevScore:
    """Error rates, as fractions, on the speech that the decoder was tuned on."""

    utterances: int
    greedy_wer: float
    greedy_cer: float
    wer: float
    cer: float


@dataclass(frozen=True)
class ModelSpec:
    """The content of ``model.json``."""

    format_version: int
    normalizer: Annotated[TextRules, Key("text")]
    unit_kind: Annotated[UnitKind, Key("units")]
    labels: tuple[str, ...]
    features: FeatureConfig
    network: NetworkConfig
    onnx_precision: Annotated[Literal["int8", "float32"] | None, Key("graph")]
    """The precision of the ONNX graph's weights. None if the network cannot be exported."""
    training: TrainingRecord
    lm: str | None = None
    """A file name in the model directory."""
    search: SearchSettings = SearchSettings()
    dev: DevScore | None = None
    vad: VadKind = "auto"
    """The VAD that accepts the training corpus. ``auto`` if that was not measured."""

    def __post_init__(self) -> None:
        if self.lm is not None and Path(self.lm).name != self.lm:
            raise ValueError(f"lm must be a file name in the model directory, got {self.lm!r}")

    @property
    def frame_samples(self) -> int:
        return self.features.hop_samples * self.network.stride

    @property
    def context_frames(self) -> int:
        return self.network.compute_streaming_context(self.features)


@dataclass(frozen=True)
class ModelDirectory:
    path: Path
    spec: ModelSpec

    @classmethod
    def open(cls, path: PathLike) -> "ModelDirectory":
        path = Path(path)
        if not (path / SPEC_FILE).is_file():
            raise InputError(path, _explain_missing_spec(path))
        return cls(path, read_spec(path / SPEC_FILE, ModelSpec, FORMAT_VERSION))

    def __fspath__(self) -> str:
        return str(self.path)

    def save(self, **changes: object) -> "ModelDirectory":
        """Write ``model.json``, with `changes` to the fields of `spec`. This file marks the directory as a model."""
        spec = replace(self.spec, **changes)  # type: ignore[arg-type]
        write_spec(self.path / SPEC_FILE, spec)
        return ModelDirectory(self.path, spec)

    @property
    def normalizer(self) -> TextRules:
        return self.spec.normalizer

    @property
    def lm_path(self) -> Path | None:
        return self.path / self.spec.lm if self.spec.lm else None

    @cached_property
    def tokenizer(self) -> Tokenizer:
        if self.spec.unit_kind == "characters":
            return Tokenizer(self.spec.labels)
        if self.spec.unit_kind == "phones":
            return PhoneTokenizer(read_stored_lexicon(self.path / LEXICON_FILE), self.spec.labels)
        with open_bytes(verify_checksums(self.path, SUBWORDS_FILE)) as file:
            try:
                return SubwordTokenizer(file.read())
            except RuntimeError as error:
                raise InputError(self.path / SUBWORDS_FILE, "is damaged; copy the model again") from error


def _explain_missing_spec(path: Path) -> str:
    if path.is_file():
        return "is a file, but a model is a directory that `asr train` wrote; pickled checkpoints are never loaded"
    if not path.exists():
        is_hub_id = HUB_ID.fullmatch(path.as_posix().partition(":")[0]) and not path.parent.exists()
        return "no such model directory" + ("; a Hub ID cannot replace it here" if is_hub_id else "")
    if (path / "config.json").is_file():
        return "is a Hugging Face model, but this needs a model that `asr train` wrote"
    if (path / ".training").is_dir():
        return "holds an unfinished training run; repeat its `asr train` command to resume it"
    return f"is not a model: it has no {SPEC_FILE}"
