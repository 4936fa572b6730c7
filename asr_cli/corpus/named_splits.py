"""The training, dev and test sets that a corpus names in its ``split`` column."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from asr_cli.corpus.utterance import Corpus, Utterance
from asr_cli.errors import InputError

type SplitRole = Literal["train", "dev", "test"]

UNASSIGNED = "unassigned"
"""The name that selects the rows with an empty ``split`` cell."""

_ROLE_WORDS: dict[SplitRole, set[str]] = {
    "test": {"test", "testing", "testset", "tst", "eval", "evaluation", "heldout", "holdout"},
    "dev": {"dev", "devel", "development", "devset", "val", "valid", "validation"},
    "train": {"train", "training", "trainset", "trn"},
}


def get_split_role(name: str | None) -> SplitRole | None:
    """``train-clean-100`` is for training, and ``Validation`` is a dev set."""
    words = re.findall("[a-z]+", (name or "").lower())
    return next((role for role, role_words in _ROLE_WORDS.items() if role_words.intersection(words)), None)


def select_split_names[Name: str | None](names: Collection[Name], role: SplitRole) -> set[Name]:
    """The `names` that have `role`. If none has, those without a role; for a dev set, test sets as a last resort."""
    for candidate in (role, None, "test") if role == "dev" else (role, None):
        if selected := {name for name in names if get_split_role(name) == candidate}:
            return selected
    return set()


def select_split(corpus: Corpus, path: Path, role: SplitRole | None, requested: Sequence[str] = ()) -> Corpus:
    """The rows of the `requested` splits, else those for `role`, else all. A note counts the others."""
    counts = Counter(utterance.split or UNASSIGNED for utterance in corpus.utterances)
    if not counts.keys() - {UNASSIGNED}:
        return corpus
    if requested:
        by_folded_name = {name.casefold() for name in counts}
        if missing := [name for name in requested if name.casefold() not in by_folded_name]:
            raise InputError(path, f"has no split {missing[0]!r}, only {_format_counts(counts)}")
        selected = {name for name in counts if name.casefold() in map(str.casefold, requested)}
    else:
        selected = select_split_names(counts, role) if role else set(counts)
    if not selected:
        raise InputError(path, f"has no {role} split, only {_format_counts(counts)}; select rows with `splits`")
    if len(counts) == 1:
        return corpus
    note = f"{path} has the splits {_format_counts(counts)}"
    if len(selected) < len(counts):
        note += f"; reading {', '.join(sorted(selected))}"
    utterances = [utterance for utterance in corpus.utterances if (utterance.split or UNASSIGNED) in selected]
    return replace(corpus, utterances=utterances, notes=[*corpus.notes, note])


def list_dev_utterances(corpus: Corpus) -> list[Utterance]:
    names = {name for name in {utterance.split for utterance in corpus.utterances} if get_split_role(name) == "dev"}
    return [utterance for utterance in corpus.utterances if utterance.split in names]


def _format_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(12))
