"""The ``[data]`` and ``[augmentation]`` tables of a recipe."""

from dataclasses import dataclass
from typing import Annotated

from asr_cli.serialization import Key, Range


@dataclass(frozen=True)
class DataConfig:
    max_utterance_seconds: Annotated[float, Range(1, 600), Key("longest_seconds")] = 60.0
    """Longer utterances are skipped with a warning."""
    dev_fraction: Annotated[float, Range(0.001, 0.5), Key("dev_share")] = 0.08
    """The fraction of the corpus, up to half an hour, that is split off when no dev set is given."""


@dataclass(frozen=True)
class AugmentationConfig:
    time_stretch: Annotated[float, Range(0, 1), Key("stretch")] = 0.2
    """Durations are scaled by a factor of up to 1 + `time_stretch`, and the tempo drifts as much within each."""
    frequency_warp: Annotated[float, Range(0, 0.5), Key("warp")] = 0.08
    """The maximum relative shift of the frequency axis."""
    gain: Annotated[float, Range(0, 3), Key("level")] = 0.0
    """The maximum offset added to all bins, in standard deviations."""
    frequency_mask_count: Annotated[int, Range(0, 16), Key("band_masks")] = 2
    frequency_mask_fraction: Annotated[float, Range(0, 0.9), Key("band_mask_share")] = 0.2
    """The maximum width of a SpecAugment frequency mask, as a fraction of all bins."""
    time_masks_per_second: Annotated[float, Range(0, 20)] = 1.0
    time_mask_ms: Annotated[int, Range(0, 2000)] = 120
    """The maximum length of a SpecAugment time mask."""
    silence_probability: Annotated[float, Range(0, 1), Key("silence")] = 0.0
    """The fraction of utterances that get up to a second of silence or room tone on each side."""
    noise_probability: Annotated[float, Range(0, 1), Key("noise")] = 0.0
    """The fraction that get coloured noise, notes, clicks or babble."""
    reverb_probability: Annotated[float, Range(0, 1), Key("reverb")] = 0.0
    telephone_probability: Annotated[float, Range(0, 1), Key("telephone")] = 0.0
    """The fraction that are limited to the bandwidth of 8 kHz audio."""

    @property
    def is_multi_condition(self) -> bool:
        return any(
            (self.silence_probability, self.noise_probability, self.reverb_probability, self.telephone_probability)
        )
