"""The entry point of training: configuration, data preparation, the run, and publishing the model."""

import math
import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from asr_cli.corpus.reading import read_corpus, read_training_corpora
from asr_cli.corpus.utterance import Corpus, CorpusOptions
from asr_cli.errors import UsageError
from asr_cli.files import PathLike
from asr_cli.lm.tokens import TextSource
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.nn.devices import choose_device
from asr_cli.nn.pretrained_encoder import FrozenEncoder
from asr_cli.reporting import Reporter
from asr_cli.text.orthography import learn_text_rules
from asr_cli.text.rules import TextRules
from asr_cli.training.checkpoint import WORKSPACE_NAME, open_workspace
from asr_cli.training.config import Recipe
from asr_cli.training.cpu_setup import configure_training_process
from asr_cli.training.distributed import init_distributed
from asr_cli.training.language_model import validate_texts
from asr_cli.training.lm_text import load_lm_text
from asr_cli.training.preparation import DataSources, prepare_data
from asr_cli.training.publishing import publish_model
from asr_cli.training.run import TrainingRun
from asr_cli.training.semi_supervised.pseudo_labels import Teacher
from asr_cli.training.semi_supervised.unlabelled import read_unlabelled
from asr_cli.training.setup import build_feature_extractor, resolve_base_config
from asr_cli.training.tokenization import read_phone_tokenizer
from asr_cli.training.worker import run_worker

Paths = PathLike | Iterable[PathLike]


def train(
    corpus: Paths,
    out: PathLike,
    *,
    dev: Paths = (),
    text: Paths = (),
    config: PathLike | Mapping[str, Any] | None = None,
    lexicon: PathLike | None = None,
    init: PathLike | None = None,
    train_only: Iterable[str] = (),
    frontend: PathLike | None = None,
    unlabelled: Paths = (),
    teacher: PathLike | None = None,
    max_minutes: float | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    skip_bad: bool = False,
    corpus_options: CorpusOptions | None = None,
    reporter: Reporter | None = None,
    may_download: Callable[[str], bool] | None = None,
) -> ModelDirectory:
    """Train a model into the directory `out`, or resume the same call after an interruption.

    The arguments are the options of ``asr train``; `config` may also be a mapping of recipe tables.
    """
    if max_minutes is not None and not 0 < max_minutes < math.inf:
        raise UsageError(f"`max_minutes` must be finite and > 0, got {max_minutes}")
    if not 0 <= seed < 2**63:
        raise UsageError(f"`seed` must be from 0 to 2^63 - 1, got {seed}")
    deadline = None if max_minutes is None else time.monotonic() + 60 * max_minutes
    reporter, options = reporter or Reporter(), corpus_options or CorpusOptions()
    corpus_paths, dev_paths, text_paths, unlabelled_paths = map(_to_path_list, (corpus, dev, text, unlabelled))
    with init_distributed(choose_device(device)) as distributed, configure_training_process():
        if distributed.rank:
            run_worker(Path(out, WORKSPACE_NAME), distributed)
            return ModelDirectory.open(out)
        device, recipe = str(distributed.device), _read_recipe(config, train_only, frontend)
        initial_model = ModelDirectory.open(init) if init else None
        lm_texts = [_load_lm_text(path, options, reporter) for path in text_paths]
        validate_texts(lm_texts, max_minutes)
        with open_workspace(Path(out), overwrite) as workspace:
            is_stride_free = not recipe.has_override("network", "stride")
            extractor, base_config = build_feature_extractor(
                resolve_base_config(recipe, initial_model), initial_model, is_stride_free, device, may_download
            )
            if base_config.frontend.model:
                reporter.log_info(f"Input: {base_config.features}")
            if corpus_paths or not (teacher and unlabelled_paths):
                train_corpus, dev_corpus = read_training_corpora(corpus_paths, dev_paths, options)
            else:
                train_corpus, dev_corpus = Corpus(), read_corpus(dev_paths, options, "dev") if dev_paths else None
            base_config = replace(base_config, text=_resolve_text_rules(base_config.text, recipe, train_corpus))
            sources = DataSources(
                phone_tokenizer=read_phone_tokenizer(lexicon, base_config.text) if lexicon else None,
                corpus=train_corpus,
                dev=dev_corpus,
                unlabelled=read_unlabelled(unlabelled_paths, options) if unlabelled_paths else None,
                teacher=Teacher(os.fspath(teacher), device, may_download) if teacher else None,
                skip_bad=skip_bad,
            )

            def train_staged_model() -> ModelDirectory:
                """Its locals map the feature cache, so they must be released before the workspace is deleted."""
                data = prepare_data(
                    sources,
                    base_config,
                    extractor,
                    initial_model=initial_model,
                    may_lower_stride=is_stride_free,
                    cache_directory=workspace.directory,
                    deadline=deadline,
                    reporter=reporter,
                )
                encoder = (
                    extractor.pretrained_encoder if isinstance(extractor.pretrained_encoder, FrozenEncoder) else None
                )
                run = TrainingRun(data, recipe, initial_model, workspace, distributed, seed, deadline, reporter)
                return run.train_model(lm_texts, encoder, labeller=os.fspath(teacher or "self-training"))

            staged = train_staged_model()
            input_paths = [*corpus_paths, *dev_paths, *unlabelled_paths, *text_paths, *_to_path_list(lexicon)]
            return publish_model(staged, workspace, input_paths, reporter)


def _load_lm_text(path: Path, options: CorpusOptions, reporter: Reporter) -> TextSource:
    source, corpus = load_lm_text(path, options)
    for note in corpus.notes:
        reporter.log_info(note)
    return source


def _resolve_text_rules(rules: TextRules, recipe: Recipe, corpus: Corpus) -> TextRules:
    """Learn the orthography of `corpus`. An initial model's marks are kept, but not its casing or rules version."""
    if rules.learn and not recipe.has_override("text", "turkic_case"):
        rules = replace(rules, turkic_case=None)
    if not recipe.has_override("text", "version"):
        rules = replace(rules, version=TextRules.version)
    return learn_text_rules((utterance.text for utterance in corpus.utterances if utterance.text), rules)


def _read_recipe(
    config: PathLike | Mapping[str, Any] | None, train_only: Iterable[str], frontend: PathLike | None
) -> Recipe:
    recipe = Recipe(config)
    if parts := tuple([train_only] if isinstance(train_only, str) else train_only):
        recipe.set_overrides("schedule", train_only=parts)
    if frontend:
        recipe.set_overrides("frontend", model=os.fspath(frontend))
    return recipe


def _to_path_list(paths: Paths | None) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths or ()]
