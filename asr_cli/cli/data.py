"""``asr data``: check and convert corpora, and accept drafts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import click

from asr_cli.cli.corpus_options import add_corpus_options
from asr_cli.cli.display import log_info, print_json
from asr_cli.cli.output_files import (
    OutputFile,
    create_overwrite_policy,
    list_corpus_files,
    overwrite_option,
    require_distinct_outputs,
)
from asr_cli.cli.paths import FILE, OUTPUT_FILE, PATH, PATH_STRING
from asr_cli.corpus.utterance import CorpusOptions, Utterance
from asr_cli.errors import AsrError, InputError
from asr_cli.reporting import format_corpus_size, format_count

if TYPE_CHECKING:
    from asr_cli.text.rules import TextRules


corpora_argument = click.argument("paths", metavar="CORPUS...", nargs=-1, required=True, type=PATH)


@click.group(name="data")
def command() -> None:
    """Check and convert corpora, and accept drafts."""


@command.command("check")
@corpora_argument
@click.option(
    "--model",
    type=PATH_STRING,
    metavar="MODEL",
    help="Also list the transcripts with the lowest likelihood under this model.",
)
@click.option(
    "--worst", type=click.IntRange(1), default=10, show_default=True, help="Number of such transcripts to list."
)
@click.option("--config", type=FILE, help="Apply the [text] rules of this training recipe.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@add_corpus_options
def check_corpora(
    paths: Sequence[Path],
    model: str | None,
    worst: int,
    config: Path | None,
    as_json: bool,
    corpus_options: CorpusOptions,
) -> None:
    """Report hours, speakers, durations, the alphabet and every problem.

    Given several corpora, also report their overlap. The exit code is 1 if there is a problem.
    """
    from asr_cli.cli.data_display import CheckReport, check_audio_with_progress, print_report, report_to_json
    from asr_cli.corpus.check import summarize_corpus
    from asr_cli.corpus.reading import join_corpora, read_corpora
    from asr_cli.corpus.splits import measure_overlap
    from asr_cli.text.orthography import learn_text_rules

    rules, corpora = _load_text_rules(config), read_corpora(paths, corpus_options)
    rules = learn_text_rules((utterance.text for utterance in corpora[0].utterances if utterance.text), rules)
    combined = join_corpora(corpora)
    check_result = check_audio_with_progress(combined)
    named = list(zip(map(str, paths), corpora, strict=True))
    report = CheckReport(
        summarize_corpus(combined, check_result, rules, held_out=combined.utterances[len(corpora[0].utterances) :]),
        rules.describe(),
        [
            (name, len(corpus.utterances) + len(corpus.errors), check_result.sum_seconds(corpus))
            for name, corpus in named
        ],
        [
            (first_name, second_name, measure_overlap(first.utterances, second.utterances, rules))
            for (first_name, first), (second_name, second) in combinations(named, 2)
        ],
    )
    if model:
        from asr_cli.alignment.transcript_check import find_transcript_mismatches

        report = replace(report, mismatches=find_transcript_mismatches(model, check_result.usable, worst))
    if as_json:
        print_json(report_to_json(report))
    else:
        print_report(report)
    if count := len(check_result.errors):
        raise AsrError(f"{count:,} {'problem' if count == 1 else 'problems'} found")


def _load_text_rules(config: Path | None) -> "TextRules":
    from asr_cli.text.rules import TextRules

    if config is None:
        return TextRules()
    from asr_cli.training.config import Recipe, TrainingConfig

    return Recipe(config).apply_to(TrainingConfig()).text


@command.command("convert")
@corpora_argument
@click.option("--out", required=True, type=OUTPUT_FILE, help="The manifest to write.")
@click.option("--dev-out", type=OUTPUT_FILE, help="Split off a dev set, by speaker where possible, into this manifest.")
@click.option(
    "--dev-share",
    type=click.FloatRange(0, 0.5, min_open=True),
    help="The dev set's fraction of the audio.  [default: 0.1]",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Random seed of the dev split.")
@overwrite_option
@add_corpus_options
def convert_corpora(
    paths: Sequence[Path],
    out: Path,
    dev_out: Path | None,
    dev_share: float | None,
    seed: int,
    corpus_options: CorpusOptions,
) -> None:
    """Write corpora as one native manifest (JSON Lines).

    Invalid rows are reported and skipped, and the exit code is then 1.
    """
    from asr_cli.cli.data_display import check_audio_with_progress
    from asr_cli.corpus.convert import save_pipeline_audio
    from asr_cli.corpus.reading import join_corpora, read_corpus, read_training_corpora
    from asr_cli.corpus.splits import DevSplit, measure_overlap, split_dev

    if dev_share and not dev_out:
        raise click.UsageError("--dev-share needs --dev-out, the manifest for the dev set")
    require_distinct_outputs(out, dev_out)
    corpus, named_dev = (
        read_training_corpora(paths, (), corpus_options) if dev_out else (read_corpus(paths, corpus_options), None)
    )
    if named_dev:
        if dev_share:
            raise click.UsageError("--dev-share does not apply, since the corpus's split column names the dev set")
        corpus = join_corpora([corpus, named_dev])
    input_files = list_corpus_files(corpus)
    train_file = OutputFile(out, "manifest", input_files)
    dev_file = OutputFile(dev_out, "manifest", input_files) if dev_out else None
    policy = create_overwrite_policy(input_files)
    check_result = check_audio_with_progress(save_pipeline_audio(corpus, out.with_name(f"{out.stem}-audio"), policy))
    for message in (*corpus.notes, *check_result.errors):
        log_info(str(message))
    if not check_result.usable:
        raise AsrError("no row is usable, so nothing was written")
    seconds = check_result.seconds_by_id
    utterances = [replace(utterance, duration=seconds[utterance.id]) for utterance in check_result.usable]
    if dev_file:
        if named_dev:
            dev_ids = {utterance.id for utterance in named_dev.utterances}
            train = [utterance for utterance in utterances if utterance.id not in dev_ids]
            split = DevSplit(train, [utterance for utterance in utterances if utterance.id in dev_ids], "split column")
        else:
            split = split_dev(utterances, seconds, (dev_share or 0.1) * sum(seconds.values()), seed)
        log_info(f"Split by {split.grouping}: {measure_overlap(split.train, split.dev, _load_text_rules(None))}")
        # The two files now define the sets, and an earlier split name would contradict them.
        _write_utterances(dev_file, [replace(utterance, split=None) for utterance in split.dev])
        utterances = [replace(utterance, split=None) for utterance in split.train]
    _write_utterances(train_file, utterances)
    if check_result.errors:
        raise AsrError(f"rows skipped for the errors above: {len(check_result.errors):,}")


def _write_utterances(output_file: OutputFile, utterances: Sequence[Utterance]) -> None:
    from asr_cli.corpus.manifest import write_manifest

    with output_file.write_file() as temporary_path:
        write_manifest(temporary_path, utterances)
    seconds = sum(utterance.duration or 0 for utterance in utterances)
    log_info(f"{output_file.path}: {format_corpus_size(len(utterances), seconds)}")


@command.command("accept")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
def accept_draft_files(paths: Sequence[Path]) -> None:
    """Accept proofread drafts as transcripts.

    The output of `asr transcribe` counts as untranscribed until its text is edited. This removes the draft marks from
    each file, and from every file under each directory.
    """
    from asr_cli.audio.discovery import walk_files
    from asr_cli.corpus.drafts import accept_drafts

    for path in paths:
        if not path.exists():
            raise InputError(path, "does not exist")
    for path in paths:
        file_count = sum(map(accept_drafts, list(walk_files(path)) if path.is_dir() else [path]))
        log_info(
            f"{path}: accepted the drafts in {format_count(file_count, 'file')}" if file_count else f"{path}: no drafts"
        )
