"""The output formats by name. A writer is imported only when it is used."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from asr_cli.transcript import Transcript


@dataclass(frozen=True)
class OutputFormat:
    module: str
    """The module of `asr_cli.formats` whose `render_transcript` writes it."""
    suffix: str
    needs_word_times: bool
    """Whether word times must be computed."""
    is_concatenable: bool
    """Whether several transcripts can be concatenated in one stream or file."""
    embeds_draft_marks: bool = False
    links_media: bool = False
    """Whether the file has the path of the recording, relative to itself."""

    def render_transcript(
        self, transcript: Transcript, as_draft: bool = False, output_directory: Path | None = None
    ) -> str:
        """The whole text of the file. `as_draft` marks it as recogniser output, if the format can hold the marks."""
        render_transcript = import_module(f"asr_cli.formats.{self.module}").render_transcript
        if self.links_media:
            return render_transcript(transcript, as_draft, output_directory)
        return render_transcript(transcript, as_draft) if self.embeds_draft_marks else render_transcript(transcript)


FORMATS = {
    "txt": OutputFormat("txt", ".txt", needs_word_times=False, is_concatenable=False),
    "tsv": OutputFormat("tsv", ".tsv", needs_word_times=False, is_concatenable=True),
    "json": OutputFormat("json_lines", ".json", needs_word_times=True, is_concatenable=True),
    "srt": OutputFormat("srt", ".srt", needs_word_times=True, is_concatenable=False),
    "vtt": OutputFormat("vtt", ".vtt", needs_word_times=True, is_concatenable=False),
    "ctm": OutputFormat("ctm", ".ctm", needs_word_times=True, is_concatenable=True),
    "rttm": OutputFormat("rttm", ".rttm", needs_word_times=True, is_concatenable=True),
    "trn": OutputFormat("trn", ".trn", needs_word_times=False, is_concatenable=True),
    "textgrid": OutputFormat(
        "textgrid", ".TextGrid", needs_word_times=True, is_concatenable=False, embeds_draft_marks=True
    ),
    "eaf": OutputFormat(
        "eaf", ".eaf", needs_word_times=True, is_concatenable=False, embeds_draft_marks=True, links_media=True
    ),
}
