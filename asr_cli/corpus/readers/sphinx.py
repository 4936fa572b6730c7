"""CMU Sphinx: ``etc/NAME.transcription`` and ``etc/NAME.fileids``, with the audio under ``wav``."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError
from asr_cli.formats.fields import read_numbered_lines, strip_compression_suffix

_LINE = re.compile(r"(.*)\(([^()]+)\)")
_SENTENCE_MARKERS = re.compile(r"</?s>", re.IGNORECASE)


def read_sphinx(path: Path, context: ReaderContext) -> Iterator[ReaderItem]:
    fileids_path = strip_compression_suffix(path).with_suffix(".fileids")
    file_ids: dict[str, deque[tuple[int, PurePosixPath]]] = defaultdict(deque)
    for line_number, line in read_numbered_lines(fileids_path) if fileids_path.is_file() else []:
        file_id = PurePosixPath(line.replace("\\", "/"))
        file_ids[file_id.name.casefold()].append((line_number, file_id))
    root = path.parent.parent if path.parent.name not in ("", "..") else path.resolve().parent.parent
    directories = [root / "wav", path.parent / "wav", path.parent]
    repeated_names = {name for name, entries in file_ids.items() if len(entries) > 1}
    for line_number, line in read_numbered_lines(path):
        if not (match := _LINE.fullmatch(line)):
            yield InputError(path, "does not end with an utterance ID in parentheses", line_number)
            continue
        file_id = PurePosixPath(utterance_id := match[2].strip())
        if entries := file_ids.get(file_id.name.casefold()):
            file_id = entries.popleft()[1]
        if file_id.name.casefold() in repeated_names:  # each speaker's directory restarts the numbering
            utterance_id = str(file_id)
        candidates = (context.resolver.find_in_directory(base / file_id.parent, file_id.name) for base in directories)
        audio = next(filter(None, candidates), None) or directories[0] / f"{file_id}.wav"
        text = _SENTENCE_MARKERS.sub("", match[1]).strip()
        yield Utterance(
            utterance_id, audio, text, speaker=file_id.parent.name or None, source_file=path, line_number=line_number
        )
    for line_number, file_id in sorted(entry for entries in file_ids.values() for entry in entries):
        yield InputError(fileids_path, f"{file_id} has no line in {path.name}", line_number)
