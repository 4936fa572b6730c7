"""Pairs each reference with its hypothesis: by ID, by time, by recording or by position."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from asr_cli.errors import AsrError, InputError, UsageError
from asr_cli.scoring.items import ScoringItem, TranscriptSet, normalize_id
from asr_cli.scoring.time_pairing import (
    assign_words_to_segments,
    get_recording_ids,
    have_different_spans,
    merge_by_recording,
    merge_items,
    select_spans,
)

_MIN_DISTINCT_FIRST_WORDS = 50  # this many sentences would not all start with different words


@dataclass
class Pairing:
    pairs: list[tuple[ScoringItem, ScoringItem]]
    """(reference, hypothesis)."""
    paired_by: str
    missing: list[str] = field(default_factory=list)
    """The IDs of references without a hypothesis."""
    unmatched: list[str] = field(default_factory=list)
    """The IDs of hypotheses without a reference, which are not scored."""
    warnings: list[str] = field(default_factory=list)


def pair_transcripts(references: TranscriptSet, hypotheses: TranscriptSet, skip_missing: bool = False) -> Pairing:
    """A reference without a hypothesis is paired with an empty one, or dropped if `skip_missing`."""
    references, hypotheses = _resolve_layouts(references, hypotheses)
    for transcripts in (references, hypotheses):
        _validate_unique_ids(transcripts.items)
    if not references.items:
        raise _make_error(references, "contains no transcripts")
    if hypotheses.items and not (references.has_ids and hypotheses.has_ids):
        pairing = _pair_by_position(references, hypotheses)
    else:
        pairing = _pair_by_id_or_recording(references.items, hypotheses.items)
        if len(pairing.unmatched) == len(hypotheses.items) > 0 and len(pairing.missing) == len(pairing.pairs):
            first_ids = f"{hypotheses.items[0].id!r} and {references.items[0].id!r}"
            raise _make_error(hypotheses, f"shares no ID with {references.name}: their first IDs are {first_ids}")
    if skip_missing:
        missing = set(pairing.missing)
        pairing.pairs = [pair for pair in pairing.pairs if pair[0].id not in missing]
    if not pairing.pairs:
        raise _make_error(hypotheses, "leaves no utterance to score")
    pairing.warnings = references.warnings + hypotheses.warnings
    return pairing


def _make_error(transcripts: TranscriptSet, reason: str) -> AsrError:
    is_in_memory = transcripts.name in ("references", "hypotheses")
    return UsageError(f"{transcripts.name}: {reason}") if is_in_memory else InputError(transcripts.name, reason)


def _resolve_layouts(references: TranscriptSet, hypotheses: TranscriptSet) -> tuple[TranscriptSet, TranscriptSet]:
    """Distinguish Kaldi's ``id text`` from plain text, by the form of the first words and by those of the other set."""
    if not (references.is_layout_ambiguous and hypotheses.is_layout_ambiguous):
        return _resolve_layout_against(references, hypotheses), _resolve_layout_against(hypotheses, references)
    if references.starts_with_ids() and (hypotheses.starts_with_ids() or not hypotheses.items):
        return references.split_ids(), hypotheses.split_ids()
    if references.starts_with_ids() or hypotheses.starts_with_ids() or _may_start_with_ids(references, hypotheses):
        hint = "give `reference_layout` and `hypothesis_layout`, each kaldi or lines"
        raise _make_error(references, f"the first words here and in {hypotheses.name} may be IDs or speech; {hint}")
    return references, hypotheses


def _may_start_with_ids(references: TranscriptSet, hypotheses: TranscriptSet) -> bool:
    reference_words, hypothesis_words = references.get_first_words(), hypotheses.get_first_words()
    are_unique = all(len(set(words)) == len(words) for words in (reference_words, hypothesis_words))
    if not (are_unique and hypothesis_words and set(hypothesis_words) <= set(reference_words)):
        return False
    has_second_words = any(len(item.text.split()) > 1 for item in references.items)
    is_permutation = reference_words != hypothesis_words and len(reference_words) == len(hypothesis_words)
    return has_second_words and (
        is_permutation or len(reference_words) >= _MIN_DISTINCT_FIRST_WORDS or all(map(str.isdigit, reference_words))
    )


def _resolve_layout_against(transcripts: TranscriptSet, other: TranscriptSet) -> TranscriptSet:
    if not transcripts.is_layout_ambiguous:
        return transcripts
    first_words = transcripts.get_first_words()
    other_ids = {normalize_id(item.id) for item in other.items} if other.has_ids else set()
    shared_count = len(other_ids.intersection(map(normalize_id, first_words)))
    has_ids = transcripts.starts_with_ids() or 2 * shared_count > min(len(first_words), len(other_ids))
    return transcripts.split_ids() if has_ids else transcripts


def _validate_unique_ids(items: Sequence[ScoringItem]) -> None:
    items_by_id: dict[str, ScoringItem] = {}
    for item in items:
        if (first := items_by_id.setdefault(item.id, item)) is not item:
            location = ":".join(str(part) for part in (first.path, first.line_number) if part)
            hint = "" if first.path == item.path else ", and a second system is tested with `compare`"
            raise item.make_error(
                f"repeats the ID {item.id!r}{location and ' of '}{location}; IDs must be unique{hint}"
            )


def _pair_by_position(references: TranscriptSet, hypotheses: TranscriptSet) -> Pairing:
    reference_items, hypothesis_items = [item for item in references.items if not item.is_ignored], hypotheses.items
    surplus = reference_items[len(hypothesis_items) :] + hypothesis_items[len(reference_items) :]
    if not any(item.text.strip() for item in surplus):
        pairs = list(zip(reference_items, hypothesis_items, strict=False))
        if hypotheses.has_ids:
            pairs = [(replace(reference, id=hypothesis.id), hypothesis) for reference, hypothesis in pairs]
        return Pairing(pairs, "position")
    # `asr transcribe` prints one line for one recording, however many lines its reference has.
    if references.has_ids:
        recordings = merge_by_recording(reference_items)
    elif reference_items[0].path:
        recordings = [merge_items(hypothesis_items[0].id, reference_items)]
    else:
        recordings = reference_items
    if len(recordings) == len(hypothesis_items) == 1:
        return Pairing([(recordings[0], hypothesis_items[0])], "recording")
    counts = f"has {len(hypothesis_items):,} transcripts and {references.name} has {len(reference_items):,}"
    raise _make_error(hypotheses, f"{counts}; without IDs in both they are paired by position, so these must be equal")


def _pair_by_id_or_recording(references: Sequence[ScoringItem], hypotheses: Sequence[ScoringItem]) -> Pairing:
    """The hypotheses may have the IDs of the reference segments, or of the recordings that contain them."""
    references = select_spans(references, hypotheses)
    pairing = _pair_by_id(references, hypotheses, "ID")
    recording_ids = get_recording_ids(references)
    if not recording_ids:
        return pairing
    recording_matches = sum(normalize_id(item.id) in recording_ids for item in hypotheses)
    id_matches = len(hypotheses) - len(pairing.unmatched)
    is_tied_stm = recording_matches == id_matches > 0 and references[0].has_nist_markup
    if (recording_matches > id_matches or is_tied_stm) and all(item.is_timed for item in hypotheses):
        return _pair_by_id(references, assign_words_to_segments(references, hypotheses), "time")
    if recording_matches > id_matches or any(have_different_spans(*pair) for pair in pairing.pairs):
        return _pair_by_id(merge_by_recording(references), merge_by_recording(hypotheses), "recording")
    return pairing


def _pair_by_id(references: Sequence[ScoringItem], hypotheses: Sequence[ScoringItem], paired_by: str) -> Pairing:
    """Match exact IDs first, and then normalised IDs among the rest."""
    unmatched = {item.id: item for item in hypotheses}
    matched = {item.id: unmatched.pop(item.id) for item in references if item.id in unmatched}
    original_ids = {normalize_id(name): name for name in unmatched}
    for item in references if unmatched else ():
        if item.id not in matched and normalize_id(item.id) in original_ids:
            matched[item.id] = unmatched.pop(original_ids.pop(normalize_id(item.id)))
    scored = [item for item in references if not item.is_ignored and (item.id in matched or not item.is_gap)]
    pairs = [(item, matched.get(item.id) or ScoringItem(item.id, "")) for item in scored]
    return Pairing(pairs, paired_by, [item.id for item in scored if item.id not in matched], list(unmatched))
