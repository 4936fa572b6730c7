"""``asr train``"""

import os
import time
from pathlib import Path
from typing import Any

import click

from asr_cli.cli.corpus_options import add_corpus_options
from asr_cli.cli.display import log_info
from asr_cli.cli.paths import EXISTING_FILE, PATH, PATH_STRING
from asr_cli.cli.recognizer_options import confirm_download, device_option

_START_AND_EXIT_SECONDS = 1.0


@click.command("train")
@click.argument("corpus", nargs=-1, type=PATH)
@click.option("--out", "-o", required=True, type=PATH, metavar="MODEL", help="The output directory for the model.")
@click.option("--dev", multiple=True, type=PATH, metavar="CORPUS", help="Speech to tune on.  [default: split off]")
@click.option("--text", multiple=True, type=EXISTING_FILE, help="More text for the language model. Repeatable.")
@click.option("--config", type=EXISTING_FILE, metavar="FILE.toml", help="A recipe that overrides the defaults.")
@click.option("--lexicon", type=EXISTING_FILE, help="Train phone units from this pronunciation dictionary.")
@click.option("--init", type=PATH, metavar="MODEL", help="Fine-tune this model and extend its LM.")
@click.option("--train-only", multiple=True, metavar="PART", help="With --init, freeze all but PART. Repeatable.")
@click.option(
    "--frontend",
    type=PATH_STRING,
    metavar="MODEL",
    help="Take features from this frozen encoder, such as openai/whisper-small.",
)
@click.option("--unlabelled", multiple=True, type=PATH, help="Untranscribed audio to self-train on. Repeatable.")
@click.option(
    "--teacher", type=PATH_STRING, metavar="MODEL", help="Pseudo-label the untranscribed audio with this model."
)
@click.option("--max-minutes", type=click.FloatRange(0, min_open=True), metavar="N", help="Time limit for the command.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="[default: 0]")
@device_option
@click.option("--skip-bad", is_flag=True, help="Skip invalid utterances instead of stopping.")
@click.option("--overwrite", is_flag=True, help="Replace the model or the unfinished run in --out.")
@add_corpus_options
def command(corpus: tuple[Path, ...], out: Path, max_minutes: float | None, **options: Any) -> None:
    """Train a recogniser on one or more corpora.

    The result is one directory with the network, its language model and tuned decoder weights. After an interruption,
    the same command resumes.
    """
    if not corpus and not (options["teacher"] and options["unlabelled"]):
        raise click.UsageError("name a corpus to train on, or both --unlabelled and --teacher")
    start_time = time.monotonic()
    from asr_cli.cli.training_display import TrainingDisplay
    from asr_cli.training.pipeline import train

    if max_minutes is not None:
        max_minutes = max(
            max_minutes - (time.monotonic() - start_time + _START_AND_EXIT_SECONDS) / 60, max_minutes / 10
        )
    with TrainingDisplay() as display:
        model = train(corpus, out, max_minutes=max_minutes, reporter=display, may_download=confirm_download, **options)
    if os.environ.get("RANK", "0") != "0":  # under torchrun, only rank 0 prints
        return
    if dev := model.spec.dev:
        log_info(f"Dev WER {dev.wer:.1%}, CER {dev.cer:.1%} (greedy: {dev.greedy_wer:.1%}, {dev.greedy_cer:.1%})")
    log_info(f"Finished in {(time.monotonic() - start_time) / 60:.1f} min. Next: asr transcribe --model {out} AUDIO")
