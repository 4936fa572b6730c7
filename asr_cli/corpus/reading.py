"""Reading one corpus or several, in any layout. No audio is opened, and none need exist."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from asr_cli.corpus.ids import assign_utterance_ids, derive_corpus_names
from asr_cli.corpus.named_splits import SplitRole, list_dev_utterances, select_split
from asr_cli.corpus.readers.context import ReaderContext
from asr_cli.corpus.readers.detection import detect_file_reader, read_path
from asr_cli.corpus.readers.tiers import MissingTierError, matches_pattern
from asr_cli.corpus.utterance import Corpus as Corpus
from asr_cli.corpus.utterance import CorpusOptions as CorpusOptions
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError, UsageError, format_list
from asr_cli.files import PathLike

_DEFAULT_OPTIONS = CorpusOptions()


def is_corpus(path: PathLike) -> bool:
    """Whether `path` is a corpus, as opposed to a file of transcripts without audio."""
    return Path(path).is_dir() or detect_file_reader(Path(path)) is not None


def read_corpus(
    paths: PathLike | Iterable[PathLike], options: CorpusOptions = _DEFAULT_OPTIONS, role: SplitRole | None = None
) -> Corpus:
    """Invalid rows are collected in the result. A path that cannot be read at all raises InputError.

    Of a corpus with a ``split`` column, the rows for `role` are read, unless `options` names the splits.
    """
    return join_corpora(read_corpora(paths, options, role))


def read_training_corpora(
    paths: Sequence[Path], dev_paths: Sequence[Path], options: CorpusOptions
) -> tuple[Corpus, Corpus | None]:
    """The training rows of `paths`, and the dev set: `dev_paths`, else the dev rows of `paths`, else None."""
    corpora = _read_all_splits(paths, options)
    train = join_corpora([select_split(corpus, path, "train", options.splits) for path, corpus in corpora])
    if dev_paths:
        return train, read_corpus(dev_paths, replace(options, splits=()), "dev")
    train_splits = {utterance.split for utterance in train.utterances}
    dev = [each for _, corpus in corpora for each in list_dev_utterances(corpus) if each.split not in train_splits]
    return train, Corpus(dev) if dev else None


def join_corpora(corpora: Sequence[Corpus]) -> Corpus:
    return Corpus(
        [utterance for corpus in corpora for utterance in corpus.utterances],
        [error for corpus in corpora for error in corpus.errors],
        [note for corpus in corpora for note in corpus.notes],
        {path: segments for corpus in corpora for path, segments in corpus.stm_segments.items()},
        {name for corpus in corpora for name in corpus.tier_names},
    )


def read_corpora(
    paths: PathLike | Iterable[PathLike], options: CorpusOptions = _DEFAULT_OPTIONS, role: SplitRole | None = None
) -> list[Corpus]:
    """One corpus per path. An ID that occurs in several is prefixed with the name of its corpus."""
    return [select_split(corpus, path, role, options.splits) for path, corpus in _read_all_splits(paths, options)]


def _read_all_splits(paths: PathLike | Iterable[PathLike], options: CorpusOptions) -> list[tuple[Path, Corpus]]:
    path_list = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    if not path_list:
        raise UsageError("`paths` must name at least one corpus")
    contexts = [ReaderContext(options) for _ in path_list]
    corpora = [_read_single_corpus(path, context) for path, context in zip(path_list, contexts, strict=True)]
    tier_names = {name for context in contexts for name in context.tier_names}
    unmatched = [pattern for pattern in options.tiers if not any(matches_pattern(n, pattern) for n in tier_names)]
    if tier_names and unmatched and options.require_all_tiers:
        errors = (error for corpus in corpora for error in corpus.errors if isinstance(error, MissingTierError))
        names = ", ".join(map(repr, sorted(tier_names)[:30]))
        raise next(errors, None) or InputError(path_list[0], f"has no tier {unmatched[0]!r}, only {names}")
    if len(corpora) > 1:
        id_counts = Counter(utterance.id for corpus in corpora for utterance in corpus.utterances)
        for name, corpus in zip(derive_corpus_names(path_list), corpora, strict=True):
            corpus.utterances[:] = (
                replace(utterance, id=f"{name}/{utterance.id}") if id_counts[utterance.id] > 1 else utterance
                for utterance in corpus.utterances
            )
    return list(zip(path_list, corpora, strict=True))


def _read_single_corpus(path: Path, context: ReaderContext) -> Corpus:
    corpus = Corpus(stm_segments=context.stm_segments, tier_names=context.tier_names)
    by_id: dict[str, Utterance] = {}
    for item in assign_utterance_ids(read_path(path, context), path if path.is_dir() else path.parent):
        if isinstance(item, str):
            corpus.notes.append(item)
        elif isinstance(item, InputError):
            corpus.errors.append(item)
        elif (first := by_id.setdefault(item.id, item)) is not item:
            corpus.errors.append(item.make_error(f"repeats the ID {item.id!r} of {first.location}"))
        elif "\t" in item.id or "\n" in item.id or "\r" in item.id:
            corpus.errors.append(item.make_error(f"the ID {item.id!r} contains a tab or a line break"))
        elif item.draft is not None and context.options.include_drafts:
            corpus.utterances.append(replace(item, text=item.draft))
        else:
            corpus.utterances.append(item)
    if not corpus.utterances and not corpus.errors:
        raise InputError(path, "holds no utterances")
    if draft_files := [each.source_file for each in corpus.utterances if each.text is None and each.draft is not None]:
        corpus.notes.append(
            f"unedited drafts count as untranscribed ({len(draft_files):,} of {len(corpus.utterances):,} utterances), "
            f"until corrected or accepted with `asr data accept`: {format_list(list(dict.fromkeys(draft_files)), 3)}"
        )
    return corpus
