"""``asr tune``"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from asr_cli.cli.corpus_options import add_corpus_options
from asr_cli.cli.display import log_info
from asr_cli.cli.paths import EXISTING_FILE, PATH, PATH_STRING
from asr_cli.cli.recognizer_options import confirm_download, device_option
from asr_cli.corpus.utterance import CorpusOptions
from asr_cli.errors import AsrError

if TYPE_CHECKING:
    from asr_cli.recognition.tuning import TuningResult


@click.command("tune")
@click.argument("model", type=PATH_STRING)
@click.argument("corpus", nargs=-1, type=PATH)
@click.option("--lm", type=EXISTING_FILE, help="Switch to this LM.")
@click.option("--dry-run", is_flag=True, help="Show the result without storing it.")
@click.option("--force", is_flag=True, help="Store the result even if it is no better, or CORPUS is unfit.")
@click.option("--restore", is_flag=True, help="Undo the last stored tuning. Takes no CORPUS.")
@device_option
@add_corpus_options
def command(
    model: str,
    corpus: tuple[Path, ...],
    lm: Path | None,
    dry_run: bool,
    force: bool,
    restore: bool,
    device: str,
    corpus_options: CorpusOptions,
) -> None:
    """Tune MODEL's decoder on CORPUS, and store the settings if they beat the current ones.

    Use at least 200 words of speech that neither the network nor the LM has seen, and that you will not report
    results on.
    """
    if restore and (corpus or lm or dry_run or force):
        raise click.UsageError("--restore takes only MODEL")
    if not (restore or corpus):
        raise click.UsageError("name a CORPUS to tune on, or pass --restore")
    from asr_cli.corpus.reading import read_corpus
    from asr_cli.model_io.directory import ModelDirectory
    from asr_cli.recognition.tuning import restore_tuning, tune_model
    from asr_cli.runtime.model import load_model

    if restore:
        restore_tuning(ModelDirectory.open(model))
        return log_info(f"Restored the settings from before the last tuning of {model}")
    utterances = read_corpus(corpus, corpus_options, "dev")
    for message in utterances.notes:
        log_info(message)
    loaded = load_model(model, device, confirm_download)
    result = tune_model(loaded, utterances, lm, save=not dry_run, force=force)
    _print_result(result)
    if loaded.directory is None or dry_run or result.is_saved:
        if result.corpus_error:
            log_info(f"These figures are unreliable, because the corpus is unfit for tuning: {result.corpus_error}.")
        if loaded.directory is None:
            log_info("A pretrained model cannot store these; pass them to `asr transcribe`.")
        elif result.is_saved:
            log_info(f"Stored in {model}. To undo: asr tune {model} --restore")
    elif result.corpus_error:
        raise AsrError(
            f"{model} is unchanged, because the corpus is unfit for tuning: {result.corpus_error} (see --force)"
        )
    elif lm:
        raise AsrError(f"{model} is unchanged, because {lm} is not clearly better than its LM; --force switches anyway")
    else:
        log_info(f"{model} is unchanged: the tuned settings are not clearly better than its current ones.")


def _print_result(result: "TuningResult") -> None:
    after, settings = result.after, result.settings
    if result.excluded_count:
        log_info(f"Excluded {result.excluded_count:,} utterances that the network was trained on")
    click.echo(f"{'':8}{'WER':>8}{'CER':>8}")
    for name, wer, cer in (
        ("greedy", after.greedy_wer, after.greedy_cer),
        ("before", result.before.wer, result.before.cer),
        ("tuned", after.wer, after.cer),
    ):
        click.echo(f"{name:8}{wer:8.2%}{cer:8.2%}")
    weights = f"--lm-weight {settings.lm_weight:.3g} --word-bonus {settings.word_bonus:.3g} " if settings.use_lm else ""
    click.echo("Best: " + ("--greedy" if settings.greedy else f"{weights or 'no LM, '}--beam {settings.beam}"))
