"""ELAN files as corpora: the annotations, times, speaker and recording of each utterance."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from asr_cli.corpus.audio_resolver import AudioResolver, fold_name
from asr_cli.corpus.draft_records import to_draft
from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.readers.tiers import infer_speaker, is_draft_annotation, select_tiers
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError
from asr_cli.formats.draft_marks import DraftMarks
from asr_cli.formats.eaf import MAX_DEPTH, Annotation, EafDocument, Tier, parse_eaf
from asr_cli.formats.eaf_media import list_linked_paths
from asr_cli.formats.fields import compute_duration, strip_compression_suffix


def read_elan(path: Path, context: ReaderContext) -> Iterator[ReaderItem]:
    """An empty annotation is an utterance without text."""
    document = parse_eaf(path)
    marks = DraftMarks(document.draft_marks)
    texts = {name: [annotation.text for annotation in tier.annotations] for name, tier in document.tiers.items()}
    selected = select_tiers(path, texts, context, bool(marks))
    audio, origin_ms = resolve_media(path, document.media, context.resolver)
    for name in selected:
        speaker = _get_participant(document, name) or infer_speaker(name, selected)
        for annotations, span_ms in group_annotations(document, document.tiers[name]):
            first, text = annotations[0], " ".join(part.text for part in annotations if part.text) or None
            try:
                if span_ms is None:
                    raise ValueError(f"annotation {first.id} has no times; align it in ELAN")
                start, end = ((time_ms + origin_ms) / 1000 for time_ms in span_ms)
                if start < 0:
                    raise ValueError(f"starts {-start:g} s before its recording does")
                duration = compute_duration(start, end)
            except ValueError as error:
                yield InputError(path, str(error), first.line_number)
                continue
            utterance = Utterance(
                "",
                audio,
                text,
                start,
                duration,
                speaker,
                source_file=path,
                line_number=first.line_number,
                annotation_id=first.id,
            )
            is_draft = text and is_draft_annotation(marks, name, text, span_ms[0] / 1000, span_ms[1] / 1000)
            yield to_draft(utterance) if is_draft else utterance


def group_annotations(document: EafDocument, tier: Tier) -> Iterator[tuple[list[Annotation], tuple[int, int] | None]]:
    """Group a tier's annotations by the smallest spans whose times are known. A span is in milliseconds, or None.

    Words that subdivide a parent have no times of their own, and neither do those between unaligned time slots.
    """
    groups: dict[tuple[str, str], list[Annotation]] = defaultdict(list)
    for annotation in tier.annotations:
        if slots := _find_time_slots(document, annotation):
            groups[slots].append(annotation)
        else:
            yield [annotation], None
    get_time = document.slot_times_ms.get
    continuations = {slots[0]: slots for slots in groups if get_time(slots[0]) is None}
    for (first_slot, last_slot), members in groups.items():
        if (start_ms := get_time(first_slot)) is not None:
            annotations = _sort_siblings(members)
            while (end_ms := get_time(last_slot)) is None and (next_slots := continuations.pop(last_slot, None)):
                annotations += _sort_siblings(groups[next_slots])
                last_slot = next_slots[1]
            yield annotations, None if end_ms is None else (start_ms, end_ms)
    yield from ((groups[slots], None) for slots in continuations.values())


def _get_participant(document: EafDocument, tier_name: str) -> str:
    """A dependent tier inherits its parent's participant, unless it names its own."""
    tier = document.tiers[tier_name]
    for _ in range(MAX_DEPTH):
        if tier.participant or tier.parent not in document.tiers:
            break
        tier = document.tiers[tier.parent]
    return tier.participant


def _find_time_slots(document: EafDocument, annotation: Annotation) -> tuple[str, str] | None:
    """The time slots of `annotation` or of its root ancestor."""
    for _ in range(MAX_DEPTH):
        if annotation.parent not in document.annotations:
            break
        annotation = document.annotations[annotation.parent]
    return annotation.slots


def _sort_siblings(siblings: Sequence[Annotation]) -> list[Annotation]:
    """Order by the ``PREVIOUS_ANNOTATION`` links, which need not follow the file's order."""
    successors = {sibling.previous: sibling for sibling in siblings if sibling.previous}
    ordered = []
    for sibling in siblings:
        current: Annotation | None = None if sibling.previous else sibling
        while current:
            ordered.append(current)
            current = successors.pop(current.id, None)
    return ordered if len(ordered) == len(siblings) else list(siblings)


def resolve_media(path: Path, media: Sequence[dict[str, str]], resolver: AudioResolver) -> tuple[Path, int]:
    """The recording, and its ``TIME_ORIGIN``: the millisecond of it that is time zero for the annotations."""
    links, directory, own_stem = _list_media_links(media), path.parent, strip_compression_suffix(path).stem
    names = {link.rpartition("/")[2]: origin for link, origin in links.items()}
    for link, origin in (*links.items(), *names.items()):
        if os.path.isfile(os.path.join(directory, link)):  # noqa: PTH113, PTH118 (a Path per link doubles the time)
            return directory / link, origin
    stems = [(name.rpartition(".")[0], origin) for name, origin in names.items()]
    first_name, first_origin = next(iter(names.items()), (f"{own_stem}.wav", 0))
    audio = resolver.find_for_transcript(path, own_stem, *(stem for stem, _ in stems)) or directory / first_name
    return audio, next((origin for stem, origin in stems if fold_name(stem) == fold_name(audio.stem)), first_origin)


def _list_media_links(media: Sequence[dict[str, str]]) -> dict[str, int]:
    """The paths in the header, audio before video, each with its time origin."""
    links: dict[str, int] = {}
    for descriptor in sorted(media, key=lambda descriptor: not descriptor.get("MIME_TYPE", "").startswith("audio")):
        for link in list_linked_paths(descriptor):
            links.setdefault(link, int(descriptor["TIME_ORIGIN"]))
    return links
