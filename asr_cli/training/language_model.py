"""The language models of a run: one that has not seen the dev sentences, to tune with, and the one that is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from asr_cli.errors import UsageError
from asr_cli.lm.interpolation import InterpolatedLmBuilder, estimate_build_seconds
from asr_cli.lm.loading import load_lm
from asr_cli.lm.model import NgramModel
from asr_cli.lm.static_interpolation import (
    find_memorized_sentences,
    fit_interpolation_weights,
    interpolate_models,
    normalize_vocabulary,
)
from asr_cli.lm.tokens import LmTokenizer, TextSource, validate_text_file
from asr_cli.model_io.directory import LM_FILE, ModelDirectory
from asr_cli.reporting import Reporter, format_duration
from asr_cli.text.removals import CountingNormalizer, format_removals
from asr_cli.text.rules import TextRules, is_unspaced
from asr_cli.training.config import LmConfig

_MAX_TIME_FRACTION = 0.7
# A narrow dev set cannot show what the initial LM is worth on other speech, nor a small one the new transcripts.
_MIN_INITIAL_WEIGHT, _UNFITTED_INITIAL_WEIGHT, _MAX_INITIAL_WEIGHT = 0.25, 0.5, 0.9
_MAX_MEMORIZED_FRACTION = 0.2
# An LM that lacks this many of at least so many tokens is of another language. Its words would only mislead the
# character model that scores OOV words.
_OTHER_LANGUAGE_OOV_RATE, _OTHER_LANGUAGE_MIN_TOKENS = 0.75, 1000


@dataclass(frozen=True)
class LanguageModels:
    for_tuning: NgramModel
    final: NgramModel
    for_scoring: NgramModel
    """For the recorded dev score: `final`, unless that has seen the dev sentences."""
    initial_has_dev: bool = False
    """Whether the initial model's LM was built from the dev sentences, so that only `final` could include it."""


def validate_texts(texts: Sequence[TextSource], max_minutes: float | None) -> None:
    """Reject, before feature extraction, texts that are unreadable or would use up most of the time limit."""
    for text in texts:
        validate_text_file(text)
    if texts and max_minutes:
        seconds = estimate_build_seconds(texts)
        if seconds > _MAX_TIME_FRACTION * 60 * max_minutes:
            duration = format_duration(seconds)
            raise UsageError(f"the LM of so much `text` takes about {duration}; increase `max_minutes`, or give less")


def build_language_models(
    transcripts: Sequence[str],
    dev: Sequence[str],
    texts: Sequence[TextSource],
    *,
    config: LmConfig,
    normalizer: TextRules,
    is_dev_split_off: bool,
    initial_model: ModelDirectory | None,
    reporter: Reporter,
) -> LanguageModels:
    """A dev set that was split off is added to the final LM. A given one may be reported on, so it never is."""
    unit = "character" if is_unspaced(transcripts) else "word"
    counting_normalizer = CountingNormalizer(normalizer)
    builder = InterpolatedLmBuilder(transcripts, texts, counting_normalizer, dev, unit, config.order)
    for_tuning, final = builder.build_tuning_lm(), builder.build_final_lm(dev if is_dev_split_off else ())
    sources = list(zip(["transcripts", *(Path(str(text)).name for text in texts)], builder.weights, strict=True))
    initial_has_dev = False
    if initial_model and (initial := _load_initial_lm(initial_model, transcripts, unit, config, normalizer, reporter)):
        weight, initial_has_dev = _fit_initial_weight(for_tuning, initial, dev, config.init_weight)
        final = interpolate_models([final, initial], [1 - weight, weight])
        initial_name = f"the LM of {initial_model.path}"
        if initial_has_dev:
            reporter.log_info(f"Keeping the initial decoder settings: {initial_name} has seen the dev sentences")
        else:
            for_tuning = interpolate_models([for_tuning, initial], [1 - weight, weight])
        sources = [*((name, (1 - weight) * value) for name, value in sources), (initial_name, weight)]
    mixture = ", ".join(f"{name} {weight:.0%}" for name, weight in sources) if sources[1:] else "the transcripts"
    reporter.log_info(f"LM:    {final.order}-gram over {len(final.words):,} {unit}s, from {mixture}")
    if counting_normalizer.removed:
        reporter.log_info(f"       removed from `text`: {format_removals(counting_normalizer.removed)}")
    return LanguageModels(
        for_tuning, final, for_tuning if is_dev_split_off or initial_has_dev else final, initial_has_dev
    )


def _load_initial_lm(
    model: ModelDirectory,
    transcripts: Sequence[str],
    unit: str,
    config: LmConfig,
    normalizer: TextRules,
    reporter: Reporter,
) -> NgramModel | None:
    """Return the LM of `model` or, if that cannot be interpolated, the one that it had before tuning."""
    if model.lm_path is None or config.init_weight == 0:
        return None
    for path in dict.fromkeys([model.lm_path, *model.path.glob(LM_FILE)]):
        if isinstance(lm := load_lm(path), NgramModel) and lm.unit == unit:
            break
        cause = f"its unit is {lm.unit}, not {unit}" if isinstance(lm, NgramModel) else "it is a KenLM binary file"
        reporter.log_warning(f"{path} cannot be interpolated: {cause}. `asr tune --lm` can switch the new model to it.")
    else:
        return None
    lm = normalize_vocabulary(lm, normalizer)
    vocabulary = set(lm.words)
    is_oov = [token not in vocabulary for sentence in LmTokenizer(unit).split(transcripts) for token in sentence]
    may_drop = config.init_weight is None and len(is_oov) >= _OTHER_LANGUAGE_MIN_TOKENS
    if may_drop and (oov_rate := np.mean(is_oov)) > _OTHER_LANGUAGE_OOV_RATE:
        reporter.log_warning(
            f"The LM of {model.path} is dropped as one of another language: it lacks {oov_rate:.0%} of the "
            f"transcripts' {unit}s. To keep it, set lm.init_weight in the recipe."
        )
        return None
    return lm


def _fit_initial_weight(
    new_lm: NgramModel, initial_lm: NgramModel, dev: Sequence[str], fixed_weight: float | None
) -> tuple[float, bool]:
    """Return the interpolation weight of `initial_lm`, and whether it was built from the `dev` sentences."""
    sentences = list(LmTokenizer(initial_lm.unit).split(dev))
    is_memorized = np.array(find_memorized_sentences(initial_lm, sentences))
    has_dev = bool(np.average(is_memorized, weights=[*map(len, sentences)]) > _MAX_MEMORIZED_FRACTION)
    if fixed_weight is not None:
        return fixed_weight, has_dev
    if has_dev:
        return _UNFITTED_INITIAL_WEIGHT, True
    _, weight = fit_interpolation_weights([new_lm, initial_lm], [*compress(sentences, ~is_memorized)])
    return min(max(weight, _MIN_INITIAL_WEIGHT), _MAX_INITIAL_WEIGHT), False
