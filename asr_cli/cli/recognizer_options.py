"""The options of every command that recognises speech."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asr_cli.cli.display import log_info
from asr_cli.cli.paths import EXISTING_FILE, PATH_STRING
from asr_cli.huggingface.download import DEFAULT_MODEL, DEFAULT_MODEL_SIZE

if TYPE_CHECKING:
    from asr_cli.audio.vad import VadKind
    from asr_cli.recognition.recognizer import Recognizer


def _parse_channel(_: click.Context, __: click.Parameter, value: str) -> str | int:
    if not re.fullmatch(r"mix|split|[1-9]\d*", value):
        raise click.BadParameter("expected mix, split, or a 1-based channel number")
    return int(value) if value.isdecimal() else value


channel_option = click.option(
    "--channel",
    default="mix",
    callback=_parse_channel,
    metavar="mix|split|N",
    help="Downmix, split, or select one.  [default: mix]",
)
model_option = click.option(
    "--model",
    "-m",
    type=PATH_STRING,
    metavar="MODEL",
    help="A model directory, or a Hugging Face CTC model: ID[@REVISION][:LANGUAGE].",
)
device_option = click.option("--device", default="auto", metavar="D", help="auto, cpu, cuda or cuda:N.")
vad_option = click.option(
    "--vad",
    type=click.Choice(["auto", "silero", "energy", "off"]),
    default="auto",
    help="The voice activity detector.  [default: as suits the model]",
)
_OPTIONS = [
    model_option,
    click.option("--lm", type=EXISTING_FILE, help="An n-gram LM to use instead of the model's."),
    click.option(
        "--lexicon", type=EXISTING_FILE, help="Close the vocabulary to this word list or pronunciation lexicon."
    ),
    click.option(
        "--hotword", "hotwords", multiple=True, metavar="PHRASE", help="Bias the search towards a phrase. Repeatable."
    ),
    click.option("--hotwords", "hotword_file", type=EXISTING_FILE, help="A file of hotwords, one per line."),
    click.option("--beam", type=click.IntRange(1), metavar="N", help="Beam size.  [default: as tuned]"),
    click.option("--lm-weight", type=float, metavar="X", help="Shallow fusion weight.  [default: as tuned]"),
    click.option("--word-bonus", type=float, metavar="X", help="Word insertion bonus.  [default: as tuned]"),
    click.option("--greedy", is_flag=True, help="Use greedy decoding, with no beam search and no LM."),
    click.option("--rescore", type=EXISTING_FILE, help="Rescore the N-best lists with this neural LM."),
    click.option(
        "--rescore-weight",
        type=float,
        metavar="X",
        help="The neural LM's interpolation weight, from 0 to 1.  [default: tuned on dev]",
    ),
    vad_option,
    device_option,
]


@dataclass(frozen=True)
class RecognizerOptions:
    model: str | None
    lm: Path | None
    lexicon: Path | None
    hotwords: tuple[str, ...]
    hotword_file: Path | None
    beam: int | None
    lm_weight: float | None
    word_bonus: float | None
    greedy: bool
    rescore: Path | None
    rescore_weight: float | None
    vad: "VadKind"
    device: str

    def load_recognizer(self) -> "Recognizer":
        from asr_cli.recognition.recognizer import Recognizer
        from asr_cli.text.phrases import read_phrases

        options = asdict(self)
        if hotword_file := options.pop("hotword_file"):
            options["hotwords"] += tuple(read_phrases(hotword_file))
        return Recognizer.load(resolve_model_name(options.pop("model")), **options, may_download=confirm_download)


def add_recognizer_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add ``--model`` and the decoder options, and pass them on as `recognizer_options`."""

    @wraps(command)
    def invoke_command(*arguments: Any, **options: Any) -> Any:
        collected = RecognizerOptions(**{field.name: options.pop(field.name) for field in fields(RecognizerOptions)})
        return command(*arguments, recognizer_options=collected, **options)

    for option in reversed(_OPTIONS):
        invoke_command = option(invoke_command)
    return invoke_command


def resolve_model_name(name: str | None) -> str:
    if resolved_name := name or os.environ.get("ASR_MODEL"):
        return resolved_name
    log_info(f"Using {DEFAULT_MODEL}, which knows only English; --model or ASR_MODEL selects another.")
    return DEFAULT_MODEL


def confirm_download(name: str) -> bool:
    size = f" ({DEFAULT_MODEL_SIZE})" if name == DEFAULT_MODEL else ""
    if sys.stdin.isatty() and sys.stderr.isatty():
        return click.confirm(f"Download {name}{size} from huggingface.co?", default=True, err=True)
    log_info(f"Downloading {name}{size} from huggingface.co")
    return True
