"""``asr lm``: build, evaluate and convert language models."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asr_cli.cli.corpus_options import add_corpus_options
from asr_cli.cli.display import log_info, print_json
from asr_cli.cli.output_files import OutputFile, list_corpus_files, overwrite_option
from asr_cli.cli.paths import FILE, OUTPUT_FILE, PATH
from asr_cli.corpus.utterance import CorpusOptions
from asr_cli.errors import InputError, UsageError
from asr_cli.serialization import to_dict

if TYPE_CHECKING:
    from asr_cli.lm.model import NgramModel
    from asr_cli.lm.tokens import LmTokenizer, Normalizer, TextSource

_NGRAM_KIND = "n-gram LM"
_UNIT_CHOICE = click.Choice(["word", "character", "piece"])

model_option = click.option(
    "--model", type=PATH, metavar="MODEL", help="Use this model's text normalization and subword tokenizer."
)


@click.group(name="lm")
def command() -> None:
    """Build and evaluate language models."""


def _parse_counts(_context: click.Context, _option: click.Parameter, value: str) -> list[int]:
    try:
        return [int(count) for count in value.replace(",", " ").split()]
    except ValueError:
        raise click.BadParameter("expected one count for each order, as in 0,1,1") from None


@command.command(name="build")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=PATH)
@click.option(
    "--out", required=True, type=OUTPUT_FILE, help="ARPA if the suffix is .arpa or .arpa.gz, else the compiled format."
)
@click.option("--order", type=int, help="N-gram order.  [default: 4 for words, 5 for pieces, 6 for characters]")
@click.option("--unit", type=_UNIT_CHOICE, default="word", show_default=True, help="Token unit.")
@model_option
@click.option("--prune", default="", callback=_parse_counts, metavar="0,1,1", help="Count cutoff for each order.")
@click.option(
    "--max-ngrams", type=click.IntRange(1), metavar="N", help="Keep the N most frequent n-grams above order 1."
)
@click.option("--max-words", type=click.IntRange(1), metavar="N", help="Keep the N most frequent words.")
@click.option(
    "--dev", type=FILE, help="Interpolate the texts with weights fitted on this text, instead of concatenating them."
)
@click.option("--like", type=FILE, help="In-domain text for Moore-Lewis selection from the other texts.")
@click.option(
    "--keep", type=click.FloatRange(0, 1, min_open=True), help="Fraction of tokens that --like keeps.  [default: 0.25]"
)
@click.option("--neural", is_flag=True, help="Train an LSTM for `asr transcribe --rescore` instead.")
@click.option("--feed-forward", is_flag=True, help="Make the neural LM a feed-forward network.")
@click.option(
    "--max-minutes", type=click.FloatRange(0, min_open=True), help="Neural LM training time limit.  [default: 10]"
)
@click.option("--device", metavar="D", help="Neural LM training device: auto, cpu, cuda or cuda:N.")
@overwrite_option
@add_corpus_options
def build_command(
    texts: tuple[Path, ...],
    out: Path,
    unit: str,
    model: Path | None,
    neural: bool,
    corpus_options: CorpusOptions,
    **options: Any,
) -> None:
    """Estimate a Kneser-Ney model, or train a neural one.

    TEXT has one sentence per line, plain or compressed, or is a corpus.
    """
    from asr_cli.lm.building import BuildOptions, build_lm
    from asr_cli.training.lm_text import load_lm_text

    sources, corpora = zip(*(load_lm_text(path, corpus_options) for path in texts), strict=True)
    for note in (note for corpus in corpora for note in corpus.notes):
        log_info(note)
    kind = "neural LM" if neural or options["feed_forward"] else _NGRAM_KIND
    output_file = _prepare_output(out, kind, [file for corpus in corpora for file in list_corpus_files(corpus)])
    neural_options = {name: value for name in ("feed_forward", "max_minutes", "device") if (value := options.pop(name))}
    if neural or "feed_forward" in neural_options:
        if unused := [name for name, value in (options | {"unit": unit != "word"}).items() if value and name != "dev"]:
            raise UsageError(f"--{unused[0].replace('_', '-')} applies only to n-gram LMs, not to a neural LM")
        return _build_neural(sources, output_file, model, options["dev"], **neural_options)
    if neural_options:
        raise UsageError(f"--{next(iter(neural_options)).replace('_', '-')} needs --neural")
    if options["keep"] and not options["like"]:
        raise UsageError("--keep needs --like, the in-domain text")
    if unit == "piece" and not model:
        raise UsageError("--unit piece needs --model, the model whose subword tokenizer to use")
    given_options = {name: value for name, value in options.items() if value is not None}
    tokenizer = _create_tokenizer(unit, model)
    built = build_lm(sources, BuildOptions(**given_options), tokenizer)
    _log_removals(tokenizer.normalize)
    for index, (text, token_count) in enumerate(zip(texts, built.token_counts, strict=True)):
        log_info(f"{text}: {token_count:,} {unit}s" + (f", weight {built.weights[index]:.3f}" if built.weights else ""))
    _save_ngram_lm(built.model, output_file)


def _log_removals(normalize: "Normalizer") -> None:
    from asr_cli.text.removals import CountingNormalizer, format_removals

    if isinstance(normalize, CountingNormalizer) and normalize.removed:
        log_info(f"removed by the model's text rules: {format_removals(normalize.removed)}")


def _build_neural(
    texts: Sequence["TextSource"],
    output_file: OutputFile,
    model: Path | None,
    dev: Path | None,
    feed_forward: bool = False,
    **options: Any,
) -> None:
    """Train a neural LM, holding out the dev sentences of `model` so that they can tune the rescoring weight."""
    from asr_cli.lm.saving import is_arpa_path
    from asr_cli.lm.tokens import read_normalized_sentences

    if is_arpa_path(out := output_file.path):
        raise UsageError("a neural LM cannot be written as ARPA; use the suffix .safetensors")
    normalize = _create_tokenizer("word", model).normalize
    from asr_cli.model_io.dev_nbest import read_dev_nbest
    from asr_cli.training.neural_lm import train_neural_lm

    held_out = [nbest.reference for nbest in read_dev_nbest(model)] if model else []
    held_out += read_normalized_sentences(dev, normalize) if dev else []
    kind: Any = "feed-forward" if feed_forward else "lstm"
    with output_file.write_file() as temporary_path:
        train_neural_lm(texts, temporary_path, kind=kind, held_out=held_out, normalize=normalize, **options)
    _log_removals(normalize)
    log_info(f"wrote {out}. Next: asr transcribe --rescore {out} --model {model or 'MODEL'} AUDIO")


@command.command(name="eval")
@click.argument("lm", type=FILE)
@click.argument("text", type=FILE)
@model_option
@click.option("--json", "as_json", is_flag=True, help="Print the metrics as JSON.")
def evaluate_command(lm: Path, text: Path, model: Path | None, as_json: bool) -> None:
    """Measure perplexity and OOV rate on text with one sentence per line."""
    from asr_cli.lm.evaluation import evaluate_lm
    from asr_cli.lm.loading import is_neural_lm, load_lm
    from asr_cli.lm.tokens import validate_text_file

    if is_neural_lm(lm):
        return _evaluate_neural(lm, text, model, as_json)
    language_model = load_lm(lm)
    validate_text_file(text)
    tokenizer = _create_tokenizer(language_model.unit, model)
    result = evaluate_lm(language_model, tokenizer.read(text), tokenizer.normalize if model else None)
    if result is None:
        raise InputError(text, "has no words")
    units = f"{language_model.unit}s"
    if result.oov_rate > 0.5 and not model:
        log_info(f"warning: most {units} are OOV; if case, punctuation or pieces differ from the LM's, pass --model")
    if as_json:
        print_json(to_dict(result))
        return
    click.echo(f"perplexity  {result.perplexity:,.2f} ({result.perplexity_without_oov:,.2f} without OOV {units})")
    click.echo(f"text        {result.word_count:,} {units} in {result.sentence_count:,} sentences")
    click.echo(f"OOV         {result.oov_count:,} ({result.oov_rate:.2%})")
    if result.top_oov_counts:
        click.echo("top OOV     " + ", ".join(f"{word!r} {count}" for word, count in result.top_oov_counts.items()))


def _evaluate_neural(lm: Path, text: Path, model: Path | None, as_json: bool) -> None:
    from asr_cli.lm.tokens import read_normalized_sentences
    from asr_cli.neural_lm.storage import NeuralLm

    sentences = read_normalized_sentences(text, _create_tokenizer("word", model).normalize)
    perplexity = NeuralLm.load(lm).compute_perplexity(sentences)
    word_count = sum(len(sentence.split()) for sentence in sentences)
    if as_json:
        return print_json({"perplexity": perplexity, "sentences": len(sentences), "words": word_count})
    click.echo(f"perplexity  {perplexity:,.2f}\ntext        {word_count:,} words in {len(sentences):,} sentences")


@command.command(name="convert")
@click.argument("lm", type=FILE)
@click.argument("out", type=OUTPUT_FILE)
@overwrite_option
def convert_command(lm: Path, out: Path) -> None:
    """Write LM as ARPA if OUT ends in .arpa or .arpa.gz, else in the compiled, memory-mapped format."""
    from asr_cli.lm.loading import load_lm
    from asr_cli.lm.model import NgramModel

    output_file = _prepare_output(out, _NGRAM_KIND)
    language_model = load_lm(lm)
    if not isinstance(language_model, NgramModel):
        raise InputError(
            lm, "is a KenLM binary file, whose n-grams cannot be enumerated; convert its ARPA file instead"
        )
    _save_ngram_lm(language_model, output_file)


def _create_tokenizer(unit: str, model: Path | None) -> "LmTokenizer":
    from asr_cli.lm.tokens import LmTokenizer

    if model is None:
        return LmTokenizer(unit)
    from asr_cli.model_io.directory import ModelDirectory
    from asr_cli.text.removals import CountingNormalizer

    model_directory = ModelDirectory.open(model)
    normalize = CountingNormalizer(model_directory.normalizer)
    if unit != "piece":
        return LmTokenizer(unit, normalize)
    if model_directory.spec.unit_kind != "subwords":
        raise UsageError(
            f"an LM of pieces needs a model with subword units, but {model} has {model_directory.spec.unit_kind}"
        )
    return LmTokenizer(unit, normalize, model_directory.tokenizer.tokenize)


def _prepare_output(out: Path, kind: str, input_files: Sequence[Path] = ()) -> OutputFile:
    from asr_cli.lm.saving import validate_output_path

    validate_output_path(out)
    return OutputFile(out, kind, input_files)


def _save_ngram_lm(model: "NgramModel", output_file: OutputFile) -> None:
    with output_file.write_file() as temporary_path:
        model.save(temporary_path)
    counts = " / ".join(f"{count:,}" for count in model.counts)
    log_info(f"wrote {output_file.path}: a {model.unit} {model.order}-gram with {counts} n-grams")
