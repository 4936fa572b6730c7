"""A loaded acoustic model: its runtime, tokenizer and decoder defaults."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from asr_cli.audio.samples import SAMPLE_RATE, Samples, is_silent
from asr_cli.audio.vad import VadKind
from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.decoding.settings import SearchSettings
from asr_cli.files import PathLike
from asr_cli.huggingface.download import resolve_checkpoint
from asr_cli.integrity import verify_checksums
from asr_cli.model_io.directory import ONNX_FILE, ModelDirectory
from asr_cli.runtime.base import Capabilities, LogProbs, Runtime, make_blank_log_probs
from asr_cli.runtime.decoder import build_decoder
from asr_cli.runtime.onnx import OnnxRuntime
from asr_cli.text.rules import TextRules
from asr_cli.text.tokenizer import Tokenizer

_PRETRAINED_TYPICAL_SECONDS = 15.0


@dataclass(frozen=True)
class Model:
    runtime: Runtime
    tokenizer: Tokenizer
    normalizer: TextRules
    frame_samples: int
    """Samples per output frame."""
    typical_seconds: float
    """The utterance duration that the network is most accurate on."""
    source_sample_rate: int = SAMPLE_RATE
    """The sample rate of the training recordings."""
    search_settings: SearchSettings = field(default_factory=SearchSettings)
    lm_path: Path | None = None
    directory: ModelDirectory | None = None
    """Where tuning results are stored. None for a Hugging Face model."""
    vad: VadKind = "auto"

    @property
    def frame_seconds(self) -> float:
        return self.frame_samples / SAMPLE_RATE

    @property
    def capabilities(self) -> Capabilities:
        return self.runtime.capabilities

    @property
    def context_frames(self) -> int:
        return self.capabilities.context_frames

    @property
    def uses_speaker_cmvn(self) -> bool:
        return self.capabilities.cmvn_type == "speaker"

    def create_decoder(self, **options: Any) -> BeamDecoder:
        """Return a decoder with the model's LM and tuned settings. `options` of `BeamDecoder` override them."""
        # If tuning disabled the model's LM, the stored settings say nothing about another one.
        use_stored_settings = self.search_settings.use_lm or "lm" not in options
        settings = options.pop("settings", self.search_settings if use_stored_settings else SearchSettings())
        lm, blank_index = options.pop("lm", self.lm_path), self.capabilities.blank_index
        return build_decoder(self.tokenizer, lm, settings, normalizer=self.normalizer, blank=blank_index, **options)

    def compute_log_probs(self, samples: Samples) -> LogProbs:
        """Silence bypasses the network, because CMVN would amplify its rounding noise into words."""
        if is_silent(samples):
            frame_count = len(samples) // self.frame_samples
            return make_blank_log_probs(frame_count, len(self.tokenizer.labels), self.capabilities.blank_index)
        return self.runtime(samples)


def load_model(name: PathLike, device: str = "auto", may_download: Callable[[str], bool] | None = None) -> Model:
    """`name` is a model directory, or the Hub ID or directory of a Hugging Face CTC model."""
    if (checkpoint := resolve_checkpoint(name, may_download)) is not None:
        from asr_cli.runtime.huggingface import HuggingFaceRuntime

        runtime = HuggingFaceRuntime(checkpoint, device)
        return Model(
            runtime,
            runtime.tokenizer,
            TextRules(),
            runtime.frame_samples,
            _PRETRAINED_TYPICAL_SECONDS,
            search_settings=checkpoint.read_search_settings(),
            lm_path=checkpoint.find_lm(),
        )
    return load_trained_model(ModelDirectory.open(name), device)


def load_trained_model(directory: ModelDirectory, device: str = "auto") -> Model:
    """With an ONNX graph, ``auto`` means the CPU: most jobs finish there before torch would have been imported."""
    spec = directory.spec
    runtime: Runtime
    if spec.onnx_precision and device in ("auto", "cpu"):
        capabilities = Capabilities.from_configs(spec.features, spec.network)
        runtime = OnnxRuntime(verify_checksums(directory.path, ONNX_FILE), spec.labels, capabilities)
    else:
        from asr_cli.model_io.network import load_network_with_frontend
        from asr_cli.nn.devices import choose_device
        from asr_cli.runtime.pytorch import TorchRuntime

        runtime = TorchRuntime(load_network_with_frontend(directory, device), choose_device(device))
    return Model(
        runtime,
        directory.tokenizer,
        spec.normalizer,
        spec.frame_samples,
        spec.training.typical_seconds,
        spec.training.source_sample_rate,
        spec.search,
        directory.lm_path,
        directory,
        vad=spec.vad,
    )
