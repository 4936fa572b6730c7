"""The output files of ``asr transcribe``: their provenance, which of them are already complete, and writing them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from asr_cli.cli.destination import Destination
from asr_cli.cli.display import log_info
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import AsrError, InputError, UsageError
from asr_cli.overwrite import ProtectedFileError
from asr_cli.provenance import Provenance, hash_recording, hash_text, read_provenance
from asr_cli.transcript import Transcript

if TYPE_CHECKING:
    from asr_cli.audio.decode import Track
    from asr_cli.recognition.recognizer import Channel

TRANSCRIPT_KIND = "transcript"
FILLED_ELAN_KIND = "filled ELAN file"


@dataclass(frozen=True)
class TranscriptionTask:
    """The audio of one transcript, which is one file in an output directory."""

    id: str
    utterances: Sequence[Utterance]


class TranscriptionOutputs:
    def __init__(self, destination: Destination, channel: "Channel", track: "Track", shard: slice) -> None:
        self._destination, self._shard = destination, shard
        self._selection = channel if track is None else (track, channel)
        self._hash_recording = cache(hash_recording)
        self.failure_count = 0
        """The output files that could not be written."""

    def get_provenance(self, tasks: Sequence[TranscriptionTask], kind: str) -> Provenance:
        """Return the provenance of the file for `tasks`: one task in a directory, all of the run's otherwise."""
        utterances = tasks[0].utterances
        audio = utterances[0].audio
        if self._destination.is_directory:
            source = self._hash_recording(audio) if audio else hash_text(utterances[0].recording_key)
            spans = [(utterance.offset, utterance.duration, utterance.channel) for utterance in utterances]
            is_whole_recording = spans == [(0, None, None)] and self._selection == "mix"
            return Provenance(kind, source, "" if is_whole_recording else hash_text(repr((self._selection, spans))))
        shard = f"{self._shard.start + 1}/{self._shard.step}" if self._shard.step > 1 else None
        if len(tasks) == 1 and audio and audio.exists() and self._destination.is_named_after(audio):
            return Provenance(kind, self._hash_recording(audio), shard)
        return Provenance(kind, None, shard)

    def select_pending(self, tasks: list[TranscriptionTask], kind: str) -> list[TranscriptionTask]:
        """Check the outputs before the model loads, and drop the tasks whose output is complete or protected."""
        destination = self._destination
        if not destination.is_directory:
            if tasks:
                destination.check_writable([], self.get_provenance(tasks, kind))
            return tasks
        pending, complete_count, manual_files = [], 0, []
        for task in tasks:
            path = destination.get_output_path(task.id)
            with self.report_failure(InputError):  # includes unreadable audio
                match self._classify_output(path, task, kind):
                    case "pending":
                        pending.append(task)
                    case "complete":
                        complete_count += 1
                    case "manual":
                        manual_files.append(path)
        message = f"Skipping {complete_count + len(manual_files):,} already in {destination.path}"
        if manual_files:
            log_info(f"{message}; {len(manual_files):,} may hold manual work, such as {manual_files[0]}.")
        elif complete_count:
            pending_paths = (destination.get_output_path(task.id) for task in pending)
            has_other_files = self.failure_count or any(path.exists() for path in pending_paths)
            log_info(f"{message}." if has_other_files else f"{message}; --overwrite redoes them.")
        return pending

    def write_transcripts(
        self, tasks: Sequence[TranscriptionTask], transcripts: Iterable[tuple[TranscriptionTask, Transcript]]
    ) -> None:
        """Write the `transcripts` of those `tasks` that succeeded, as drafts."""
        if self._destination.is_directory:
            for task, transcript in transcripts:
                with self.report_failure():
                    provenance = self.get_provenance([task], TRANSCRIPT_KIND)
                    self._destination.write_transcripts([transcript], provenance, as_draft=True)
        else:
            provenance = self.get_provenance(tasks, TRANSCRIPT_KIND)
            all_transcripts = (transcript for _, transcript in transcripts)
            self._destination.write_transcripts(all_transcripts, provenance, as_draft=True)

    @contextmanager
    def report_failure(self, error_type: type[AsrError] = ProtectedFileError) -> Iterator[None]:
        """Report and count a file that may not be written, and suppress the error so that the run continues."""
        try:
            yield
        except (error_type, UsageError) as error:
            log_info(f"error: {error}")
            self.failure_count += 1

    def _classify_output(
        self, path: Path, task: TranscriptionTask, kind: str
    ) -> Literal["pending", "complete", "manual"]:
        """Classify a file in the output directory, or raise if it collides with the output of `task`."""
        if not path.exists():
            return "pending"
        policy, provenance = self._destination.policy, self.get_provenance([task], kind)
        if not policy.overwrite and path.is_file():
            record = read_provenance(path)
            if record and provenance.is_compatible(record.provenance):
                return "manual" if record.is_edited else "complete"
            is_other_transcript = record and not record.is_edited and record.provenance.kind == kind
            is_sidecar = kind == TRANSCRIPT_KIND and _is_sidecar(path, task.utterances[0].audio)
            if is_sidecar and not is_other_transcript and path.stat().st_size:
                return "manual"
            if not record:  # it may be a copied output; the policy accepts it if the new text is identical
                return "pending"
        policy.check_writable(path, provenance)
        return "pending"


def _is_sidecar(path: Path, audio: Path | None) -> bool:
    """Whether `path` has the directory and stem of `audio`, which makes it that recording's transcript."""
    return audio is not None and path.stem in (audio.stem, audio.name) and path.parent.samefile(audio.parent)
