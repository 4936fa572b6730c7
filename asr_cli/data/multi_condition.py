"""Multi-condition training: added silence, reverberation, noise and telephone bandwidth, simulated on cached features.

The device undoes CMVN, applies the conditions to the power spectrum, and normalises again. Power spectra of independent
signals add in expectation, so this approximates mixing waveforms, without decoding any audio again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from asr_cli.data.config import AugmentationConfig
from asr_cli.data.noise_bank import build_noise_spectra
from asr_cli.features.cmvn import Cmvn, compute_speech_weights, estimate_cmvn
from asr_cli.features.config import FeatureConfig
from asr_cli.features.extractor import FeatureExtractor

_SNR_DB = 3, 25
_EVENT_SNR_DB = 5, 30
_BABBLE_SNR_DB = 7, 25
_ROOM_TONE_SNR_DB = 20, 60  # in added silence
_RT60_SECONDS = 0.15, 0.9
_DIRECT_TO_REVERBERANT_DB = -6, 12
_TELEPHONE_CUTOFF_HZ = 3300, 4000
_NON_SPEECH_FRACTION = 0.04  # of the noisy rows
_REVERB_DOUBLINGS = 6  # the impulse response has 2^6 frames
_BABBLE_TALKER_COUNT = 4
_COLOR_KNOT_COUNT = 8
_ENVELOPE_KNOT_FRAMES = 40


class Conditions(NamedTuple):
    """The random parameters of a batch. Gains are ratios of power; a noise's is relative to the speech."""

    cmvn: Tensor
    """(rows, 2, bins): the mean and the standard deviation that the cached features were normalised by."""
    speech_mask: Tensor
    """(rows, frames, 1): False in added silence and in the padding."""
    noise_envelope: Tensor
    """(rows, frames, 1)"""
    noise_color: Tensor
    """(rows, 1, bins)"""
    channel_response: Tensor
    """(rows, 1, bins)"""
    noise_offset: Tensor
    """This and the rest are (rows, 1, 1)."""
    event_gain: Tensor
    babble_gain: Tensor
    reverb_gain: Tensor
    reverb_decay: Tensor
    """Per frame."""
    has_speech: Tensor
    """False where the row is to be noise alone, with an empty transcript."""
    is_modified: Tensor


class ConditionSimulator(nn.Module):
    white_noise: Tensor
    event_noise: Tensor

    def __init__(self, config: AugmentationConfig, feature_config: FeatureConfig) -> None:
        super().__init__()
        self._config, self._feature_config, extractor = config, feature_config, FeatureExtractor(feature_config)
        for name, spectra in zip(("white_noise", "event_noise"), build_noise_spectra(extractor), strict=True):
            self.register_buffer(name, spectra)
        self._apply_log, self._floor = extractor.apply_log, extractor.power_floor
        self._frequencies, self._white_mean = extractor.get_bin_frequencies().numpy(), self.white_noise.mean(0).numpy()

    def draw_conditions(
        self, cmvn: Sequence[NDArray[np.float16]], speech_spans: Sequence[slice], shape: tuple[int, int], seed: int
    ) -> Conditions:
        """Draw a (rows, frames) batch on the host. `speech_spans` locates each utterance within its added silence."""
        config, random, (row_count, frame_count) = self._config, np.random.default_rng([seed, 1]), shape

        def draw_uniform(low: float, high: float) -> NDArray[np.float64]:
            return random.uniform(low, high, (row_count, 1, 1))

        def draw_mask(probability: float) -> NDArray[np.bool_]:
            return draw_uniform(0, 1) < probability

        def draw_gain(min_attenuation_db: float, max_attenuation_db: float) -> NDArray[np.float64]:
            return 10 ** (-draw_uniform(min_attenuation_db, max_attenuation_db) / 10)

        def draw_curves(knot_count: int, size: int) -> NDArray[np.float64]:
            """(rows, size): piecewise linear, between -1 and 1."""
            knots, (fractions, indices) = (
                random.uniform(-1, 1, (row_count, knot_count + 1)),
                np.modf(np.arange(size) * knot_count / size),
            )
            return knots[:, indices.astype(int)] * (1 - fractions) + knots[:, indices.astype(int) + 1] * fractions

        cmvn_rows, speech_mask = np.zeros((row_count, 2, len(self._frequencies))), np.zeros((*shape, 1), bool)
        has_silence = np.zeros((row_count, 1, 1), bool)
        for row, span in enumerate(speech_spans):
            cmvn_rows[row], speech_mask[row, span], has_silence[row] = cmvn[row], True, span.start > 0
        is_noisy, is_reverberant, is_telephone = map(
            draw_mask, (config.noise_probability, config.reverb_probability, config.telephone_probability)
        )

        tilt = np.maximum(self._frequencies, 50) ** -draw_uniform(-0.3, 2.3)  # from blue to brown noise
        color = tilt * 10 ** (draw_uniform(0, 1.2) * draw_curves(_COLOR_KNOT_COUNT, len(self._frequencies))[:, None])
        color /= (color * self._white_mean).sum(axis=2, keepdims=True)
        modulation = draw_curves(frame_count // _ENVELOPE_KNOT_FRAMES + 1, frame_count)[..., None]
        envelope = 1 + 0.9 * draw_uniform(0, 1) ** 2 * modulation
        room_tone = draw_mask(0.6) * draw_gain(*_ROOM_TONE_SNR_DB) * ~speech_mask
        noise_kind = draw_uniform(0, 1)
        has_events, has_babble = is_noisy & (noise_kind < 0.25), is_noisy & (noise_kind > 0.75)
        stationary_gain = np.where(has_events | has_babble, draw_gain(15, 50), draw_gain(*_SNR_DB)) * is_noisy

        high_stop = np.clip((self._frequencies - draw_uniform(*_TELEPHONE_CUTOFF_HZ)) / draw_uniform(200, 700), 0, 1)
        low_stop = np.clip(1 - self._frequencies / 300, 0, 1) * draw_mask(0.5)
        attenuation_db = draw_uniform(40, 110) * high_stop + draw_uniform(10, 50) * low_stop
        arrays = (
            cmvn_rows,
            speech_mask,
            envelope * (stationary_gain + room_tone),
            color,
            10 ** (-attenuation_db * is_telephone / 10),
            random.integers(len(self.white_noise), size=(row_count, 1, 1)),
            has_events * draw_gain(*_EVENT_SNR_DB),
            has_babble * draw_gain(*_BABBLE_SNR_DB),
            is_reverberant * draw_gain(*_DIRECT_TO_REVERBERANT_DB),
            10 ** (-6 * self._feature_config.hop_ms / 1000 / draw_uniform(*_RT60_SECONDS)),
            ~(is_noisy & ~has_babble & draw_mask(_NON_SPEECH_FRACTION)),
            is_noisy | is_reverberant | is_telephone | has_silence,
        )
        return Conditions(*(torch.from_numpy(a.astype(np.float32) if a.dtype == np.float64 else a) for a in arrays))

    def forward(self, spectra: Tensor, lengths: Tensor, conditions: Conditions) -> Tensor:
        """Apply `conditions` to normalised (rows, frames, bins) `spectra`. The padding of the result is undefined."""
        frames = torch.arange(spectra.shape[1], device=spectra.device)
        is_real, cmvn = (frames < lengths[:, None])[..., None], Cmvn(*conditions.cmvn[:, :, None].unbind(1))
        speech = (spectra * cmvn.std + cmvn.mean).exp_().sub_(self._floor).relu_().mul_(conditions.speech_mask)
        level = speech.sum((1, 2), keepdim=True) / conditions.speech_mask.sum(1, keepdim=True).clamp(min=1)

        indices = (conditions.noise_offset[:, 0] + frames) % len(self.white_noise)
        white, events = (nn.functional.embedding(indices, bank) for bank in (self.white_noise, self.event_noise))
        noise = white * conditions.noise_color * conditions.noise_envelope + events * conditions.event_gain
        noise += _mix_babble(speech / (level + 1e-20)) * conditions.babble_gain
        # A room's response is noise-like, so the tail fluctuates about its envelope as white noise does.
        fluctuation = white.roll(1, 0) / (self.white_noise.mean(dim=0) + 1e-20)
        tail = _compute_reverb_tail(speech, conditions.reverb_decay) * conditions.reverb_gain * fluctuation
        speech = (speech + tail) * (conditions.has_speech / (1 + conditions.reverb_gain))
        modified = self._apply_log((speech + noise * level) * conditions.channel_response * is_real)

        if self._feature_config.cmvn_type != "corpus":  # a speaker's statistics would change as this utterance's do
            is_weighted = self._feature_config.speech_weighted_cmvn
            cmvn = estimate_cmvn(modified, compute_speech_weights(modified, is_real) if is_weighted else is_real)
        return torch.where(conditions.is_modified, cmvn.normalize(modified), spectra)


def _mix_babble(power: Tensor) -> Tensor:
    """Average other rows of the batch, shifted, and reversed in time so that none is intelligible."""
    talkers = range(1, _BABBLE_TALKER_COUNT + 1)
    shifted = [power.roll((talker, talker * power.shape[1] // _BABBLE_TALKER_COUNT), (0, 1)) for talker in talkers]
    return torch.stack(shifted).mean(dim=0).flip(1)


def _compute_reverb_tail(power: Tensor, decay: Tensor) -> Tensor:
    """Convolve along frames with an exponential decay of unit sum that starts one frame late."""

    def delay(values: Tensor, frame_count: int) -> Tensor:
        return nn.functional.pad(values, (0, 0, frame_count, 0))[:, : values.shape[1]]

    tail = delay(power, 1) * (1 - decay)
    for doubling in range(_REVERB_DOUBLINGS):
        tail = torch.addcmul(tail, delay(tail, 2**doubling), decay ** (2**doubling))
    return tail
