"""``asr align``"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from asr_cli.cli.corpus_options import add_corpus_options
from asr_cli.cli.destination import Destination, output_options
from asr_cli.cli.display import log_info
from asr_cli.cli.output_files import OutputFile, require_distinct_outputs
from asr_cli.cli.paths import EXISTING_FILE, OUTPUT_FILE
from asr_cli.cli.recognizer_options import confirm_download, device_option, model_option, resolve_model_name, vad_option
from asr_cli.corpus.utterance import CorpusOptions
from asr_cli.errors import InputError
from asr_cli.provenance import Provenance, hash_recording

if TYPE_CHECKING:
    from asr_cli.audio.vad import VadKind


@click.command("align")
@click.argument("audio", type=EXISTING_FILE)
@click.argument("text", type=EXISTING_FILE)
@model_option
@output_options
@click.option("--manifest", type=OUTPUT_FILE, metavar="FILE.jsonl", help="Write the segments as a training corpus.")
@click.option("--channel", type=click.IntRange(1), metavar="N", help="Use one channel instead of the downmix.")
@vad_option
@device_option
@add_corpus_options
def command(
    audio: Path,
    text: Path,
    model: str | None,
    format_name: str | None,
    output: str | None,
    manifest: Path | None,
    channel: int | None,
    vad: "VadKind",
    device: str,
    corpus_options: CorpusOptions,
) -> None:
    """Force-align the words of the file TEXT with AUDIO.

    Each line of TEXT becomes a segment, and one that lasts over 15 s is split at its pauses. Prints JSON by default.
    """
    from asr_cli.alignment.forced import align_transcript, extract_utterances, is_aligned
    from asr_cli.alignment.transcript_lines import read_transcript_lines
    from asr_cli.corpus.drafts import is_draft_file
    from asr_cli.corpus.manifest import write_manifest
    from asr_cli.recognition.model_vad import override_vad
    from asr_cli.runtime.model import load_model

    destination = Destination.from_options(format_name, output, has_multiple_inputs=False, default_format="json")
    source = hash_recording(audio) if destination.is_named_after(audio) else None
    provenance = Provenance("alignment", source, str(channel or "") if destination.is_directory else None)
    destination.check_writable([audio.stem], provenance)
    require_distinct_outputs(manifest, destination.get_output_path(audio.stem) if destination.path else None)
    manifest_file = OutputFile(manifest, "alignment manifest", source=hash_recording(audio)) if manifest else None
    if (is_draft := is_draft_file(text)) and manifest:
        raise InputError(text, "is an unedited draft; correct it, or run `asr data accept`")
    lines = read_transcript_lines(text, audio, corpus_options)
    acoustic_model = override_vad(load_model(resolve_model_name(model), device, confirm_download), vad)
    transcript = align_transcript(acoustic_model, audio, lines, channel)
    if manifest and not any(map(is_aligned, transcript.segments)):
        raise InputError(text, f"matches no part of {audio}; check that it is this recording's transcript")
    if unaligned := [segment for segment in transcript.segments if not is_aligned(segment)]:
        log_info(f'Could not align {len(unaligned):,} of the segments, first "{unaligned[0].text[:60]}"')
    if manifest_file:
        with manifest_file.write_file() as temporary_path:
            write_manifest(temporary_path, utterances := extract_utterances(transcript, channel))
        log_info(f"Wrote {len(utterances):,} utterances to {manifest}")
    if output or format_name or not manifest:
        destination.write_transcripts([transcript], provenance, as_draft=is_draft)
