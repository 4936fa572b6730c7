"""Selecting the tiers of an ELAN file or a TextGrid that hold the transcript."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from asr_cli.corpus.audio_resolver import fold_name
from asr_cli.corpus.readers.context import ReaderContext
from asr_cli.errors import InputError
from asr_cli.formats.draft_marks import WORD_SCOPE, DraftMarks
from asr_cli.formats.views import get_tier_level


class AmbiguousTiersError(InputError):
    """No option says which tier is the transcript. Fatal, since the other files of a directory would repeat it."""


class MissingTierError(InputError):
    """No tier of the file matches the requested patterns."""


def matches_pattern(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(fold_name(name), fold_name(pattern))


def select_tiers(path: Path, texts: Mapping[str, Sequence[str]], context: ReaderContext, has_drafts: bool) -> list[str]:
    """The tiers that the options name; otherwise the only non-empty one, or the utterance tiers of our own output.

    `texts` has each tier's annotations. A draft that lacks the requested tiers contributes none, and is not an error.
    """
    context.tier_names.update(texts)
    non_empty = [name for name in texts if texts[name]]
    is_own_output = all(map(get_tier_level, non_empty))
    if patterns := context.options.tiers:
        # A pattern that equals a tier's name selects that tier alone, and not those that differ from it in case.
        selected = [n for n in texts if any(n == p if p in texts else matches_pattern(n, p) for p in patterns)]
        if non_empty and not selected and not (has_drafts and is_own_output):
            requested = " or ".join(map(repr, patterns))
            raise MissingTierError(path, f"has no tier {requested}, only {_describe_tiers(texts)}")
        return selected
    if len(non_empty) <= 1:
        return non_empty
    if is_own_output:
        return [name for name in non_empty if get_tier_level(name) == "utterances"]
    raise AmbiguousTiersError(path, f"has several tiers; name the transcript's with `tiers`: {_describe_tiers(texts)}")


def infer_speaker(name: str, selected: Sequence[str]) -> str | None:
    """``tx@Ana`` is Ana's by ELAN's convention. If several tiers are selected, each is one speaker's."""
    return name.partition("@")[2] or (name if len(selected) > 1 else None)


def is_draft_annotation(marks: DraftMarks, tier_name: str, text: str, start: float, end: float) -> bool:
    if not marks:
        return False
    is_word = get_tier_level(tier_name) == "words" and marks.is_draft(text, start, end, WORD_SCOPE)
    return is_word or marks.is_draft(text, start, end)


def _describe_tiers(texts: Mapping[str, Sequence[str]]) -> str:
    def format_sample(annotations: Sequence[str]) -> str:
        first = " ".join(next(filter(None, annotations), "").split())
        return f'"{first[:30]}{"…" * (len(first) > 30)}"' if first else "empty"

    return ", ".join(f"{name!r} ({len(tier)}, {format_sample(tier)})" for name, tier in texts.items() if tier)
