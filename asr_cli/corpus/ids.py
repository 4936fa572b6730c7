"""Recording and utterance IDs. Every command derives them here, so that references and hypotheses pair up."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from asr_cli.corpus.utterance import Utterance
from asr_cli.files import PathLike
from asr_cli.formats.fields import strip_compression_suffix


def derive_recording_ids(paths: Iterable[PathLike], root: PathLike | None = None) -> list[str]:
    """Return each path relative to `root`, with forward slashes and without its suffix: ``day1/talk``.

    Paths outside `root`, or all paths if it is None, are relative to their common directory. Paths whose IDs would
    collide, ignoring case, keep their suffixes. `paths` must be distinct. Symbolic links are not resolved.
    """
    # String operations: pathlib would take most of the time of reading a manifest.
    working_directory = os.getcwd()  # noqa: PTH109
    absolute = [os.path.normpath(os.path.join(working_directory, path)) for path in paths]  # noqa: PTH118
    prefix = "\0" if root is None else os.path.join(os.path.abspath(root), "")  # noqa: PTH100, PTH118
    outside = [path for path in absolute if not path.startswith(prefix)]
    common_length = os.path.commonprefix(outside).rfind(os.sep) + 1  # noqa: RUF071 (commonpath raises across drives)
    names = [
        path[len(prefix) if path.startswith(prefix) else common_length :].replace(os.sep, "/") for path in absolute
    ]
    stems = [os.path.splitext(name)[0] for name in names]  # noqa: PTH122
    counts = Counter(form.casefold() for forms in zip(names, stems, strict=True) for form in set(forms))
    return [stem if counts[stem.casefold()] == 1 else name for stem, name in zip(stems, names, strict=True)]


def assign_utterance_ids[Other](items: Iterable[Utterance | Other], root: Path) -> list[Utterance | Other]:
    """Give each utterance without an ID its recording's ID, numbered by time if the recording has several."""
    result = list(items)
    unnamed: dict[str, list[tuple[int, Utterance]]] = defaultdict(list)
    for index, item in enumerate(result):
        if isinstance(item, Utterance) and not item.id:
            unnamed[str(item.audio or item.source_file)].append((index, item))
    for name, segments in zip(derive_recording_ids(unnamed, root), unnamed.values(), strict=True):
        segments.sort(key=lambda pair: pair[1].offset)
        for number, (index, utterance) in enumerate(segments, 1):
            result[index] = replace(utterance, id=name if len(segments) == 1 else f"{name}-{number:04d}")
    return result


def derive_corpus_names(paths: Sequence[Path]) -> list[str]:
    """The shortest path suffixes that distinguish several corpora, or their positions if none do."""
    parts = [
        strip_compression_suffix(path.resolve()).with_suffix("").parts[1:] if path.name else ("corpus",)
        for path in paths
    ]
    for depth in range(1, max(map(len, parts)) + 1):
        names = [PurePath(*path_parts[-depth:]).as_posix() for path_parts in parts]
        if len(set(names)) == len(names):
            return names
    return [str(number) for number in range(1, len(paths) + 1)]
