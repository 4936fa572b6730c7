"""The destination of transcripts: standard output, one file, or a directory with one file per recording."""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import click

from asr_cli.cli.output_files import create_overwrite_policy, overwrite_option
from asr_cli.cli.paths import OUTPUT_PATH_STRING
from asr_cli.errors import UsageError
from asr_cli.formats.registry import FORMATS, OutputFormat
from asr_cli.overwrite import OverwritePolicy
from asr_cli.provenance import Provenance
from asr_cli.transcript import Transcript

_TIMELINE_FORMATS = ("ctm", "rttm", "eaf", "textgrid", "srt", "vtt")
_WINDOWS_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in '<>:"|?*'}


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        overwrite_option,
        click.option(
            "--output",
            "-o",
            type=OUTPUT_PATH_STRING,
            metavar="PATH",
            help="Output file, or directory for one file per recording.",
        ),
        click.option(
            "--format",
            "-f",
            "format_name",
            type=click.Choice(list(FORMATS), case_sensitive=False),
            help="Output format.  [default: from the suffix of --output]",
        ),
    ):
        command = option(command)
    return command


@dataclass(frozen=True)
class Destination:
    format_name: str
    path: Path | None
    is_directory: bool
    policy: OverwritePolicy

    @classmethod
    def from_options(
        cls,
        format_name: str | None,
        output: str | None,
        has_multiple_inputs: bool,
        default_format: str,
        input_files: Iterable[Path] = (),
    ) -> "Destination":
        """`default_format` applies if no suffix decides. `input_files` are inputs beyond the command's parameters."""
        path = Path(output) if output and output != "-" else None
        formats_by_suffix = {output_format.suffix.lower(): name for name, output_format in FORMATS.items()} | {
            ".jsonl": "json"
        }
        is_directory = bool(output and path) and (
            Path(str(output)).is_dir()
            or str(output).endswith(("/", os.sep))
            or (has_multiple_inputs and not Path(str(output)).suffix)
        )
        name = format_name or (
            "txt" if is_directory else formats_by_suffix.get(path.suffix.lower() if path else "", default_format)
        )
        if has_multiple_inputs and not is_directory and name == "txt":
            name = "tsv"
        return cls(name, path, is_directory, create_overwrite_policy(input_files))

    @property
    def format(self) -> OutputFormat:
        return FORMATS[self.format_name]

    @property
    def follows_timeline(self) -> bool:
        """Whether the format describes a whole recording, so that a corpus's utterances must be merged."""
        return self.format_name in _TIMELINE_FORMATS

    def validate_recording_count(self, recording_count: float) -> None:
        if recording_count > 1 and not self.is_directory and not self.format.is_concatenable:
            raise UsageError(f"{self.format_name} holds one recording per file; --output must be a directory")

    def get_output_path(self, transcript_id: str) -> Path:
        """Return the output file. IDs come from users' files, so they are escaped to prevent path traversal."""
        assert self.path
        if not self.is_directory:
            return self.path
        parts = transcript_id.replace("%", "%25").replace("\\", "%5C").replace("\0", "%00").split("/")
        escaped_parts = [part if part.strip(".") else f"%{part}" for part in parts]
        if sys.platform == "win32":
            escaped_parts = [part.translate(_WINDOWS_ESCAPES) for part in escaped_parts]
        return self.path.joinpath(*escaped_parts[:-1], escaped_parts[-1] + self.format.suffix)

    def is_named_after(self, audio: Path) -> bool:
        """Whether the output's name derives from that of `audio`, so that another recording could collide with it."""
        return self.is_directory or (self.path is not None and self.path.stem in (audio.stem, audio.name))

    def check_writable(self, transcript_ids: Iterable[str], provenance: Provenance) -> None:
        if self.path:
            for path in map(self.get_output_path, transcript_ids) if self.is_directory else [self.path]:
                self.policy.check_writable(path, provenance)

    def write_transcripts(
        self, transcripts: Iterable[Transcript], provenance: Provenance, as_draft: bool = False
    ) -> None:
        def render_transcript(transcript: Transcript) -> tuple[str, str]:
            output_directory = self.get_output_path(transcript.id).parent if self.path else None
            return transcript.id, self.format.render_transcript(transcript, as_draft, output_directory)

        rendered = map(render_transcript, transcripts)
        if self.path is None:
            for _, text in rendered:
                sys.stdout.write(text)
        elif self.is_directory:
            for transcript_id, text in rendered:
                self._write_texts(self.get_output_path(transcript_id), [text], provenance, as_draft)
        elif first_rendered := next(rendered, None):  # if every input fails, an existing file is not replaced
            self._write_texts(self.path, (text for _, text in chain([first_rendered], rendered)), provenance, as_draft)

    def _write_texts(self, path: Path, texts: Iterable[str], provenance: Provenance, as_draft: bool) -> None:
        from asr_cli.corpus.drafts import clear_draft_record, record_drafts

        def update_draft_record(temporary_path: Path) -> None:
            if as_draft:
                record_drafts(path, self.format_name, temporary_path.read_text("utf-8"))
            else:
                clear_draft_record(path)

        with (
            self.policy.write_file(path, provenance, update_draft_record) as temporary_path,
            temporary_path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file,
        ):
            file.writelines(texts)
