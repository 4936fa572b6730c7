"""Feature extraction: from samples to feature frames, and from those to the subsampling block's input."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.errors import AsrError
from asr_cli.features.cmvn import Cmvn, compute_cmvn_stats, compute_speech_weights, convert_stats_to_cmvn, estimate_cmvn
from asr_cli.features.config import DELTA_CONTEXT_FRAMES, FeatureConfig
from asr_cli.features.pitch import PitchExtractor
from asr_cli.features.stft import PowerSpectrum

try:
    from torchaudio.functional import create_dct, melscale_fbanks
except (ImportError, OSError, RuntimeError) as error:
    raise AsrError(
        f"torchaudio is incompatible with torch {torch.__version__}; install both from the same index, "
        "for example with: pip install --force-reinstall torch torchaudio"
    ) from error

# Power is floored 80 dB below its maximum, so that neither gain nor digital silence changes the features.
_RELATIVE_FLOOR = 1e-8
_ABSOLUTE_FLOOR = 1e-7  # slightly above the quantization noise of 16-bit samples
_DELTA_GAIN = 4  # gives deltas about the magnitude of the static features


class FeatureExtractor(nn.Module):
    """Its spectra equal torchaudio's. It takes one utterance at a time, so padding cannot affect the CMVN statistics.

    The pretrained encoder maps (samples,) to (frames, dim), at any frame rate.
    """

    mel_filters: Tensor
    dct_matrix: Tensor
    cmvn_stats: Tensor
    """The training corpus's statistics. Only corpus CMVN uses and stores them."""

    def __init__(self, config: FeatureConfig, pretrained_encoder: Callable[[Tensor], Tensor] | None = None) -> None:
        super().__init__()
        self.config, self.pretrained_encoder = config, pretrained_encoder
        self.stft = PowerSpectrum(
            config.window_samples, config.hop_samples, config.window_samples, config.window_samples // 2 + 1
        )
        self.pitch = PitchExtractor(config.hop_samples) if config.pitch else None
        with warnings.catch_warnings(action="ignore"):  # a mel filter that covers no FFT bin is merely constant
            mel_filters = melscale_fbanks(self.stft.bin_count, 20, SAMPLE_RATE / 2, config.num_mel_bins, SAMPLE_RATE)
        self.register_buffer("mel_filters", mel_filters.T.contiguous(), persistent=False)
        lifter = (1 + torch.arange(config.num_ceps)) ** 0.75 / config.num_mel_bins**0.5  # equalises the magnitudes
        dct_matrix = create_dct(config.num_ceps, config.num_mel_bins, "ortho") * lifter
        self.register_buffer("dct_matrix", dct_matrix, persistent=False)
        unit_stats = compute_cmvn_stats(torch.tensor([[-1.0], [1.0]]).expand(2, config.spectrum_dim))
        self.register_buffer("cmvn_stats", unit_stats, persistent=config.cmvn_type == "corpus")

    def compute_power(self, samples: Tensor) -> Tensor:
        """Map (samples,) to (bins, frames)."""
        power = self.stft(samples)
        return power if self.config.kind == "spectrogram" else self.mel_filters @ power

    def compute_log_spectrum(self, samples: Tensor) -> Tensor:
        """Map (samples,) to the (frames, bins) log spectrum before CMVN."""
        return self.apply_log(self.compute_power(samples)).transpose(0, 1)

    @property
    def power_floor(self) -> float:
        return _RELATIVE_FLOOR if self.config.cmvn_type == "utterance" else _ABSOLUTE_FLOOR

    def apply_log(self, power: Tensor) -> Tensor:
        """Take the floored logarithm. The last two dimensions are one utterance."""
        if self.config.cmvn_type == "utterance":
            power = power / (power.amax(dim=(-2, -1), keepdim=True) + 1e-20)
        return (power + self.power_floor).log()

    def get_bin_frequencies(self) -> Tensor:
        """Return the centre of each bin in Hz."""
        frequencies = torch.linspace(0, SAMPLE_RATE / 2, self.stft.bin_count)
        if self.config.kind == "spectrogram":
            return frequencies
        return self.mel_filters @ frequencies / (self.mel_filters.sum(dim=1) + 1e-20)

    def compute_speaker_stats(self, spectrum: Tensor) -> Tensor:
        return compute_cmvn_stats(spectrum, self.config.speech_weighted_cmvn)

    def get_cmvn(self, spectrum: Tensor, speaker_stats: Tensor | None = None) -> Cmvn:
        """Without `speaker_stats`, speaker CMVN uses this utterance's `spectrum` alone."""
        if (stats := self.cmvn_stats if self.config.cmvn_type == "corpus" else speaker_stats) is not None:
            return convert_stats_to_cmvn(stats)
        return estimate_cmvn(spectrum, compute_speech_weights(spectrum) if self.config.speech_weighted_cmvn else None)

    def forward(self, samples: Tensor, speaker_stats: Tensor | None = None) -> Tensor:
        """Map (samples,) to (frames, dim)."""
        spectrum = self.compute_log_spectrum(samples)
        return self.append_auxiliary_features(self.get_cmvn(spectrum, speaker_stats).normalize(spectrum), samples)

    def append_auxiliary_features(self, spectrum: Tensor, samples: Tensor) -> Tensor:
        """Append pitch and the pretrained encoder's features, the latter normalised and resampled to the frame rate."""
        parts = [spectrum] if self.config.spectrum_dim else []
        if self.pitch:
            parts.append(self.pitch(samples))
        if self.pretrained_encoder:
            encoded = self.pretrained_encoder(samples)
            variance = encoded.var(dim=0, correction=0)
            encoded = (encoded - encoded.mean(dim=0)) / (variance + 0.1 * variance.median() + 1e-8).sqrt()
            parts.append(encoded[((torch.arange(len(spectrum)) + 0.5) * len(encoded) / len(spectrum)).long()])
        return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]

    def split_channels(self, features: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
        """Split zero-padded (batch, frames, dim) into spectral and auxiliary features.

        The first are (batch, frames, static_dim, channels), with one channel for the static features and one for each
        order of deltas. The second are (batch, frames, auxiliary_dim).
        """
        config = self.config
        spectrum, auxiliary = features[..., : config.spectrum_dim], features[..., config.spectrum_dim :]
        channels = [spectrum @ self.dct_matrix if config.kind == "mfcc" and config.spectrum_dim else spectrum]
        for _ in range(config.delta_order):
            channels.append(_compute_deltas(channels[-1], lengths))
        return torch.stack(channels, dim=3), auxiliary


def _compute_deltas(features: Tensor, lengths: Tensor | None) -> Tensor:
    """Return the slope of a linear regression over five frames, with zeros in the padding."""
    padded = nn.functional.pad(features, (0, 0, DELTA_CONTEXT_FRAMES, DELTA_CONTEXT_FRAMES))
    slopes = (2 * (padded[:, 4:] - padded[:, :-4]) + padded[:, 3:-1] - padded[:, 1:-3]) * (_DELTA_GAIN / 10)
    if lengths is None:
        return slopes
    return slopes * (torch.arange(features.shape[1], device=features.device) < lengths[:, None])[..., None]
