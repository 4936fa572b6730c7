"""Filling the empty annotations of an ELAN file with drafts."""

import os
from collections.abc import Mapping
from pathlib import Path

from asr_cli.corpus.audio_resolver import AudioResolver
from asr_cli.corpus.readers.elan import group_annotations, resolve_media
from asr_cli.errors import UsageError
from asr_cli.files import PathLike, atomic_write_bytes
from asr_cli.formats.draft_marks import mark_text
from asr_cli.formats.eaf import EafDocument, insert_drafts, parse_eaf
from asr_cli.formats.eaf_media import format_relative_url, list_linked_paths
from asr_cli.formats.views import to_single_line


def fill_annotations(source_path: PathLike, texts: Mapping[str, str], target_path: PathLike) -> int:
    """Write a copy of `source_path` with `texts` inserted and marked as drafts, and return how many were inserted.

    The keys of `texts` are `Utterance.annotation_id` values. An annotation that already has text is never changed.
    """
    source, target = Path(source_path), Path(target_path)
    if target.exists() and target.samefile(source):
        raise UsageError(f"the filled copy needs a name other than {source}")
    document = parse_eaf(source)
    if unknown := texts.keys() - document.annotations.keys():
        raise UsageError(f"{source} has no annotation with the ID {min(unknown)!r}")
    values, marks = {}, []
    for tier in document.tiers.values():
        for annotations, span_ms in group_annotations(document, tier):
            text = to_single_line(texts.get(annotations[0].id, ""))
            if text and span_ms and not any(annotation.text for annotation in annotations):
                values[annotations[0].id] = text
                marks.append(mark_text(text, span_ms[0] / 1000, span_ms[1] / 1000))
    data = insert_drafts(document, values, marks, _relink_files(document, target.resolve().parent))
    with atomic_write_bytes(target) as file:
        file.write(data)
    return len(values)


def _relink_files(document: EafDocument, output_directory: Path) -> dict[int, str]:
    """The relative URL from `output_directory` of each linked file that needs a new one, by its descriptor's offset."""
    directory = document.path.parent
    candidates, found = {}, {}
    for offset, descriptor in document.link_descriptors.items():
        links = list_linked_paths(descriptor)
        candidates[offset] = [directory / link for link in (*links, *(link.rpartition("/")[2] for link in links))]
        if path := next(filter(os.path.isfile, candidates[offset]), None):
            found[offset] = path
    audio, origin_ms = resolve_media(document.path, document.media, AudioResolver())
    if os.path.isfile(audio) and audio not in found.values():  # noqa: PTH113 (Path.is_file raises on a long name)
        # The recording was renamed or converted, so it replaces the missing media whose time origin it took.
        for offset, descriptor in document.link_descriptors.items():
            if offset not in found and "MEDIA_URL" in descriptor and int(descriptor["TIME_ORIGIN"]) == origin_ms:
                found[offset] = audio
                break
    is_moved, urls = output_directory != directory.resolve(), {}
    for offset, descriptor in document.link_descriptors.items():
        has_relative_url = descriptor.get("RELATIVE_MEDIA_URL") or descriptor.get("RELATIVE_LINK_URL")
        stated = candidates[offset][0] if candidates[offset] else None
        path = found.get(offset, stated if has_relative_url else None)
        if path and (is_moved or path != stated) and (url := format_relative_url(path, output_directory)):
            urls[offset] = url
    return urls
