"""``asr transcribe``"""

import math
import re
import sys
from pathlib import Path
from typing import Any

import click

from asr_cli.cli.corpus_options import add_corpus_options
from asr_cli.cli.destination import Destination, output_options
from asr_cli.cli.display import log_info
from asr_cli.cli.output_files import list_corpus_files
from asr_cli.cli.paths import PATH, PATH_OR_DASH
from asr_cli.cli.recognizer_options import RecognizerOptions, add_recognizer_options, channel_option
from asr_cli.cli.transcription import TranscriptionJob
from asr_cli.corpus.utterance import Corpus, CorpusOptions
from asr_cli.text.rules import UNSPACED_SCRIPT

_NEWLINE_PAUSE_SECONDS = 1.0


def _parse_shard(_: click.Context, __: click.Parameter, value: str) -> slice:
    match = re.fullmatch(r"(\d+)/(\d+)", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("expected I/N with I from 1 to N, such as 1/4")
    return slice(int(match[1]) - 1, None, int(match[2]))


def _parse_track(_: click.Context, __: click.Parameter, value: str | None) -> str | int | None:
    if value is not None and not re.fullmatch(r"split|[1-9]\d*", value):
        raise click.BadParameter("expected split, or a 1-based track number")
    return int(value) if value and value.isdecimal() else value


@click.command("transcribe")
@click.argument("audio", nargs=-1, type=PATH_OR_DASH)
@click.option(
    "--corpus", "corpora", multiple=True, type=PATH, metavar="CORPUS", help="Transcribe a corpus's utterances."
)
@add_recognizer_options
@output_options
@click.option("--nbest", type=click.IntRange(1), default=1, metavar="N", help="Output the N best hypotheses.")
@channel_option
@click.option(
    "--track",
    callback=_parse_track,
    metavar="split|N",
    help="Split the audio tracks, or select one.  [default: the file's]",
)
@click.option(
    "--shard", default="1/1", callback=_parse_shard, metavar="I/N", help="Process only the Ith of N equal shards."
)
@click.option("--stream", is_flag=True, help="Print words as the audio arrives.")
@click.option(
    "--fill", is_flag=True, help="Copy the ELAN files of --corpus to --output, with empty annotations filled."
)
@add_corpus_options
def command(
    audio: tuple[Path, ...],
    corpora: tuple[Path, ...],
    recognizer_options: RecognizerOptions,
    format_name: str | None,
    output: str | None,
    nbest: int,
    channel: Any,
    track: Any,
    shard: slice,
    stream: bool,
    fill: bool,
    corpus_options: CorpusOptions,
) -> None:
    """Transcribe audio.

    AUDIO is any number of files and directories, or - for standard input. One file gives plain text; several give
    id<TAB>text lines.
    """
    if bool(audio) == bool(corpora):
        raise click.UsageError("pass either audio files and directories, or --corpus")
    if Path("-") in audio and len(audio) > 1:
        raise click.UsageError("standard input cannot be mixed with other audio")
    if track and corpora:
        raise click.UsageError("--track takes audio files; with --corpus, --channel selects another track")
    if track == "split":
        if channel not in ("mix", "split"):
            raise click.UsageError("--track split downmixes each track, so it cannot be combined with --channel N")
        channel = "split"
    if stream:
        if len(audio) != 1 or output or format_name not in (None, "txt") or nbest > 1 or channel == "split":
            raise click.UsageError("--stream prints plain text from one file or from standard input")
        return _print_stream(audio[0], recognizer_options, channel, track)
    if nbest > 1 and recognizer_options.greedy:
        raise click.UsageError("--greedy returns one hypothesis, so it cannot be combined with --nbest")
    if fill and not (corpora and output):
        raise click.UsageError("--fill needs ELAN files as --corpus, and --output for the copies")
    if corpora and channel == "split":
        raise click.UsageError("--channel split takes audio files; a corpus has one transcript for each utterance")
    corpus = _load_corpus(corpora, corpus_options) if corpora else Corpus()
    has_multiple_inputs = bool(corpora) or len(audio) > 1 or audio[0].is_dir()
    input_files = list_corpus_files(corpus) if output else ()
    destination = Destination.from_options(
        "eaf" if fill else format_name,
        output,
        has_multiple_inputs,
        "tsv" if has_multiple_inputs else "txt",
        input_files,
    )
    if has_multiple_inputs and not fill:
        destination.validate_recording_count(
            len({utterance.recording_key for utterance in corpus.utterances}) if corpora else math.inf
        )
    job = TranscriptionJob(recognizer_options, destination, nbest, channel, track, shard)
    if fill:
        job.fill_elan_files(corpus.utterances)
    elif corpora:
        job.transcribe_corpus(corpus.utterances)
    elif audio[0] == Path("-"):
        job.transcribe_stdin()
    else:
        job.transcribe_files(audio)
    if job.failure_count or corpus.errors:
        sys.exit(1)


def _load_corpus(paths: tuple[Path, ...], options: CorpusOptions) -> Corpus:
    from asr_cli.corpus.reading import read_corpus

    corpus = read_corpus(paths, options)
    for line in (*corpus.notes, *(f"error: {error}" for error in corpus.errors)):
        log_info(line)
    return corpus


def _print_stream(audio: Path, options: RecognizerOptions, channel: Any, track: Any) -> None:
    from asr_cli.audio.sources import TrackSelection

    source = TrackSelection(sys.stdin.buffer if audio == Path("-") else audio, track)
    previous_word = None
    for word in options.load_recognizer().stream(source, channel=None if channel == "mix" else channel):
        if previous_word is None:
            separator = ""
        elif word.start - previous_word.end > _NEWLINE_PAUSE_SECONDS:
            separator = "\n"
        else:
            separator = "" if UNSPACED_SCRIPT.match(word.text) else " "
        print(separator + word.text, end="", flush=True)
        previous_word = word
    print()
