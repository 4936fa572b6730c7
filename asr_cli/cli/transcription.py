"""One run of ``asr transcribe``: selects its shard of the input, transcribes it, and counts the failures."""

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

from asr_cli.cli.destination import Destination
from asr_cli.cli.display import log_info
from asr_cli.cli.progress import AudioProgress, transcribe_with_progress
from asr_cli.cli.recognizer_options import RecognizerOptions
from asr_cli.cli.transcription_outputs import FILLED_ELAN_KIND, TRANSCRIPT_KIND, TranscriptionOutputs, TranscriptionTask
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import AsrError, InputError, UsageError
from asr_cli.provenance import Provenance
from asr_cli.recognition.recordings import (
    Recording,
    find_recordings,
    group_by_recording,
    group_by_recording_id,
    join_transcripts,
    label_channel,
    map_recordings,
)
from asr_cli.transcript import Transcript

if TYPE_CHECKING:
    from asr_cli.audio.decode import Track
    from asr_cli.recognition.recognizer import Channel


class TranscriptionJob:
    def __init__(
        self,
        options: RecognizerOptions,
        destination: Destination,
        nbest: int,
        channel: "Channel",
        track: "Track",
        shard: slice,
    ) -> None:
        self._get_recognizer = cache(options.load_recognizer)  # not called if every output is already complete
        self._destination, self._nbest, self._channel, self._shard = destination, nbest, channel, shard
        self._track = track
        self._word_times = destination.format.needs_word_times
        self._outputs = TranscriptionOutputs(destination, channel, track, shard)
        self._input_failure_count = 0

    @property
    def failure_count(self) -> int:
        return self._input_failure_count + self._outputs.failure_count

    def transcribe_files(self, paths: Sequence[Path]) -> None:
        if len(paths) == 1 and not paths[0].exists():
            raise InputError(paths[0], "no such file or directory")
        tasks = [
            TranscriptionTask(recording.id, [Utterance(recording.id, recording.path, None)])
            for recording in find_recordings(paths)[self._shard]
        ]
        if not (tasks := self._outputs.select_pending(tasks, TRANSCRIPT_KIND)):
            return
        recordings = [Recording(task.id, Path(task.utterances[0].recording_key)) for task in tasks]
        worker_count = self._get_recognizer().model.runtime.concurrency
        with AudioProgress(len(recordings)) as progress:
            results = map_recordings(
                lambda recording: self._transcribe_audio(recording.path, recording.id, progress),
                recordings,
                worker_count,
            )
            self._outputs.write_transcripts(tasks, self._group_results(tasks, map(progress.record_result, results)))

    def transcribe_stdin(self) -> None:
        with tempfile.TemporaryFile() as seekable_copy:  # MP4 may store its index at the end
            shutil.copyfileobj(sys.stdin.buffer, seekable_copy)
            seekable_copy.seek(0)
            is_directory = self._destination.is_directory
            source = hashlib.file_digest(seekable_copy, "sha256").hexdigest() if is_directory else None
            self._destination.check_writable(["stdin"], provenance := Provenance(TRANSCRIPT_KIND, source))
            seekable_copy.seek(0)
            self._get_recognizer()  # loading does not count towards the reported speed
            with AudioProgress(1) as progress:
                transcript = self._transcribe_audio(seekable_copy, "stdin", progress)
        self._destination.write_transcripts([transcript], provenance, as_draft=True)

    def transcribe_corpus(self, utterances: list[Utterance]) -> None:
        # IDs are assigned before sharding, so that they do not depend on the shard. Shards never split a recording.
        if per_recording := self._destination.follows_timeline:
            is_nist_format = self._destination.format_name in ("ctm", "rttm")
            groups = (group_by_recording_id if is_nist_format else group_by_recording)(utterances)
        else:
            groups = [(utterance.id, [utterance]) for utterance in utterances]
        shard_keys = set(list(dict.fromkeys(utterance.recording_key for utterance in utterances))[self._shard])
        tasks = [
            TranscriptionTask(task_id, self._override_channel(group))
            for task_id, group in groups
            if group[0].recording_key in shard_keys
        ]
        if tasks := self._outputs.select_pending(tasks, TRANSCRIPT_KIND):
            pending = [utterance for task in tasks for utterance in task.utterances]
            pairs = transcribe_with_progress(self._get_recognizer(), pending, self._nbest, self._word_times)
            results = (
                label_channel(result, each) if isinstance(result, Transcript) else result for each, result in pairs
            )
            self._outputs.write_transcripts(tasks, self._group_results(tasks, results, per_recording))

    def fill_elan_files(self, utterances: list[Utterance]) -> None:
        from asr_cli.corpus.elan_fill import fill_annotations

        empty_by_file: dict[Path, list[Utterance]] = {}
        for utterance in utterances:
            is_empty = utterance.text is None and utterance.draft is None
            if is_empty and utterance.source_file and utterance.source_file.suffix.lower() == ".eaf":
                empty_by_file.setdefault(utterance.source_file, []).append(utterance)
        if not empty_by_file:
            raise AsrError("the corpus has no empty ELAN annotations to fill; --tier selects another tier")
        paths = {file.id: file.path for file in find_recordings(list(empty_by_file))[self._shard]}
        if len(paths) > 1 and not self._destination.is_directory:
            raise UsageError("several ELAN files need a directory as --output; end its name with /")
        tasks = [TranscriptionTask(file_id, empty_by_file[path]) for file_id, path in paths.items()]
        for task in self._outputs.select_pending(tasks, FILLED_ELAN_KIND):
            results = transcribe_with_progress(self._get_recognizer(), self._override_channel(task.utterances))
            texts = {
                str(utterance.annotation_id): result.text
                for utterance, result in results
                if isinstance(result, Transcript)
            }
            self._input_failure_count += len(task.utterances) - len(texts)
            if texts:
                output_path = self._destination.get_output_path(task.id)
                provenance = self._outputs.get_provenance([task], FILLED_ELAN_KIND)
                with self._outputs.report_failure():
                    with self._destination.policy.write_file(output_path, provenance) as temporary_path:
                        filled_count = fill_annotations(paths[task.id], texts, temporary_path)
                    log_info(f"Filled {filled_count:,} annotations in {output_path}")

    def _transcribe_audio(self, audio: Path | IO[bytes], transcript_id: str, progress: AudioProgress) -> Transcript:
        from asr_cli.audio.sources import TrackSelection

        transcript = self._get_recognizer().transcribe(
            TrackSelection(audio, self._track),
            channel=self._channel,
            nbest=self._nbest,
            word_times=self._word_times,
            on_progress=progress.add_audio,
            cancel_event=progress.cancel_event,
        )
        return replace(transcript, id=transcript_id, audio=str(audio) if isinstance(audio, Path) else "")

    def _override_channel(self, utterances: Sequence[Utterance]) -> Sequence[Utterance]:
        if isinstance(self._channel, int):
            return [replace(utterance, channel=self._channel) for utterance in utterances]
        return utterances

    def _group_results(
        self, tasks: Iterable[TranscriptionTask], results: Iterator[Transcript | AsrError], join: bool = False
    ) -> Iterator[tuple[TranscriptionTask, Transcript]]:
        """Yield each task's transcript from `results`, which has one item per utterance, and count the failures."""
        for task in tasks:
            parts = [result for result in islice(results, len(task.utterances)) if isinstance(result, Transcript)]
            self._input_failure_count += len(task.utterances) - len(parts)
            if parts:
                yield task, join_transcripts(parts, task.id) if join else parts[0]
        next(results, None)  # exhausts the generator, which closes its thread pool and progress display
