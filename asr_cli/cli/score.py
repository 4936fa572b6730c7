"""``asr score``: the error rates of a hypothesis file, or of a model, against references."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asr_cli.cli.corpus_options import add_corpus_options
from asr_cli.cli.display import log_info, print_json, show_flags
from asr_cli.cli.memory import disable_garbage_collection
from asr_cli.cli.output_files import OutputFile, overwrite_option
from asr_cli.cli.paths import OUTPUT_FILE, PATH_OR_DASH
from asr_cli.cli.progress import transcribe_with_progress
from asr_cli.cli.recognizer_options import RecognizerOptions, add_recognizer_options
from asr_cli.corpus.utterance import CorpusOptions
from asr_cli.errors import AsrError, InputError, UsageError
from asr_cli.files import read_text
from asr_cli.scoring.config import COST_DESCRIPTIONS, Normalizer, ScliteNormalizer, get_default_normalizer
from asr_cli.scoring.items import ScoringItem, TranscriptSet
from asr_cli.scoring.loading import LAYOUTS, load_hypotheses, load_references, validate_tiers
from asr_cli.scoring.pronunciation import LexiconSource
from asr_cli.scoring.result import Score
from asr_cli.scoring.score import score
from asr_cli.scoring.tokenization import RATE_NAMES
from asr_cli.text.rules import VERBATIM, TextRules
from asr_cli.text.tokenizer import PhoneTokenizer

if TYPE_CHECKING:
    from asr_cli.recognition.recognizer import Recognizer

_FORWARDED_OPTIONS = ("costs", "unit", "optional_words", "fragments", "delete_hyphens", "skip_missing")


@click.command()
@click.argument("paths", metavar="REF... HYP  |  REF... --model MODEL", nargs=-1, required=True, type=PATH_OR_DASH)
@click.option(
    "--costs", type=click.Choice(list(COST_DESCRIPTIONS)), default="unit", help="Edit costs. unit (default) is jiwer's."
)
@click.option("--unit", type=click.Choice(list(RATE_NAMES)), help="The token to count errors in.  [default: word]")
@click.option("--phones", type=PATH_OR_DASH, help="A phone list, for splitting words by longest match.")
@click.option("--rules/--no-rules", "use_rules", default=None, help="Apply the standard text normalisation, or none.")
@click.option(
    "--learn-rules/--no-learn-rules",
    default=None,
    help="Learn from REF which marks are letters.  [default: unless --model supplies the rules]",
)
@click.option(
    "--turkic-case/--no-turkic-case", default=None, help="Fold I to ı, as in Turkish.  [default: learned from REF]"
)
@click.option("--keep-case", is_flag=True, help="Count a difference in case as an error.")
@click.option("--keep", default="", metavar="MARKS", help="Punctuation marks that are letters in this language.")
@click.option("-D", "--optional-words", is_flag=True, help="Count a deleted (word) in parentheses as correct.")
@click.option("-F", "--fragments", is_flag=True, help="Let a fragment such as fi- match fish.")
@click.option("--delete-hyphens", is_flag=True, help="Remove hyphens from words, like sclite's -c DH.")
@click.option("--skip-missing", is_flag=True, help="Skip references that have no hypothesis.")
@click.option("--ref-layout", "reference_layout", type=click.Choice(LAYOUTS), help="Only needed if REF is ambiguous.")
@click.option("--hyp-layout", "hypothesis_layout", type=click.Choice(LAYOUTS), help="Only needed if HYP is ambiguous.")
@click.option("--ref-column", "reference_column", metavar="NAME", help="The column or JSON key of REF's text.")
@click.option("--hyp-column", "hypothesis_column", metavar="NAME", help="The column or JSON key of HYP's text.")
@click.option(
    "--compare",
    type=PATH_OR_DASH,
    multiple=True,
    metavar="HYP2",
    help="Test whether another system differs significantly. Can be repeated.",
)
@click.option(
    "--top", type=click.IntRange(0), default=5, show_default=True, help="How many worst utterances and errors to list."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@click.option("--html", type=OUTPUT_FILE, help="Also write a report, with links to the audio files.")
@click.option(
    "--html-minutes", type=click.FloatRange(0), metavar="N", help="Embed up to N minutes of audio instead of linking."
)
@overwrite_option
@add_recognizer_options
@add_corpus_options
def command(
    paths: tuple[Path, ...], recognizer_options: RecognizerOptions, corpus_options: CorpusOptions, **options: Any
) -> None:
    """Compute the error rates (WER, CER) of HYP, or of a model, against the references in REF.

    REF and HYP are corpora or transcript files: id<TAB>text, Kaldi text, trn, STM, CTM, JSON or plain lines.
    HYP may be - for standard input. With --unit phone, words are converted to phones by --lexicon, or by the lexicon
    of a phone model.
    """
    has_model = recognizer_options.model is not None
    if not has_model:
        _validate_file_usage(paths, recognizer_options, options["unit"])
        disable_garbage_collection()
    reference_paths = paths if has_model else paths[:-1]
    references = load_references(
        reference_paths, options["reference_layout"], corpus_options, options["reference_column"]
    )
    systems = [
        load_hypotheses([path], options["hypothesis_layout"], corpus_options, options["hypothesis_column"])
        for path in (*paths[len(reference_paths) :], *options["compare"])
    ]
    validate_tiers([references, *systems], corpus_options)
    report_file = None
    if options["html"]:
        report_file = OutputFile(options["html"], "HTML report", _list_input_files([references, *systems]))
    score_options = {name: options[name] for name in _FORWARDED_OPTIONS}
    score_options["phones"] = read_text(options["phones"]).split() if options["phones"] else ()
    recognizer, failure_count = None, 0
    if has_model:
        hypotheses, recognizer, failure_count = _transcribe_references(references, recognizer_options)
        systems.insert(0, hypotheses)
    needs_lexicon = options["unit"] == "phone" and not options["phones"]
    lexicon = _select_lexicon(recognizer_options.lexicon, recognizer) if needs_lexicon else None
    score_options |= {
        "lexicon": lexicon,
        "rules": _select_normalizer(options, recognizer.normalizer if recognizer else None, lexicon is not None),
        "learn_rules": not has_model if options["learn_rules"] is None else options["learn_rules"],
    }
    scores = [score(references, systems[0], **score_options)]
    score_options["unit"] = scores[0].config.unit  # the default depends on the hypotheses too
    scores += [score(references, system, **score_options) for system in systems[1:]]
    names = [system.name for system in systems]
    _print_scores(names, scores, options["as_json"], options["top"])
    if report_file:
        _write_html(report_file, reference_paths, names, scores, options["html_minutes"])
    if failure_count:
        raise AsrError(f"{failure_count:,} of the utterances could not be transcribed, and count as missing")


def _validate_file_usage(paths: Sequence[Path], options: RecognizerOptions, unit: str | None) -> None:
    if len(paths) < 2:
        raise UsageError("give a hypothesis file after the references, or --model to transcribe them")
    if options.lexicon and unit != "phone":
        raise UsageError("--lexicon needs --unit phone to convert words to phones, or --model to decode with it")
    if any(value for name, value in asdict(options).items() if name not in ("device", "lexicon", "vad")):
        raise UsageError("--lm, --beam and the other decoding options need --model; they cannot change a HYP file")


def _list_input_files(transcript_sets: Sequence[TranscriptSet]) -> set[Path]:
    """Return the files that the transcripts were read from, which may lie in a directory given as an argument."""
    paths = {item.path for transcripts in transcript_sets for item in transcripts.items}
    return {Path(path) for path in paths if path}


def _transcribe_references(
    references: TranscriptSet, options: RecognizerOptions
) -> tuple[TranscriptSet, "Recognizer", int]:
    """Return the hypotheses, the recogniser and the number of utterances that failed."""
    utterances = [item.utterance for item in references.items if item.utterance]
    if not any(utterance.audio or utterance.pipeline for utterance in utterances):
        raise InputError(references.name, "names no audio, so --model has nothing to transcribe; give a corpus")
    if text_only := next((item for item in references.items if not item.utterance and not item.span), None):
        raise InputError(text_only.path, "has no audio; with --model, give references only, and a HYP after --compare")
    recognizer = options.load_recognizer()
    results = transcribe_with_progress(recognizer, utterances)
    items = [
        ScoringItem(utterance.id, result.text) for utterance, result in results if not isinstance(result, AsrError)
    ]
    return TranscriptSet(str(options.model), items), recognizer, len(utterances) - len(items)


def _select_lexicon(path: Path | None, recognizer: "Recognizer | None") -> LexiconSource | None:
    """Return a phone model's lexicon, overridden by the pronunciations in `path`, or else `path` alone."""
    from asr_cli.text.lexicon import read_lexicon

    if not (recognizer and isinstance(tokenizer := recognizer.model.tokenizer, PhoneTokenizer)):
        return path
    entries = read_lexicon(path).items() if path else ()
    return tokenizer.lexicon | {recognizer.normalizer(word): variants for word, variants in entries if variants}


def _select_normalizer(options: dict[str, Any], model_normalizer: TextRules | None, has_lexicon: bool) -> Normalizer:
    is_sclite = options["costs"] == "sclite"
    normalizer = get_default_normalizer(
        options["costs"], "phone" if options["phones"] else options["unit"], has_lexicon
    )
    if options["use_rules"] is False:
        normalizer = ScliteNormalizer(lowercase=False) if is_sclite else VERBATIM
    elif options["use_rules"] or (model_normalizer and not is_sclite):
        normalizer = model_normalizer or TextRules()
    if options["keep"] and isinstance(normalizer, TextRules):
        normalizer = replace(normalizer, keep=normalizer.keep + options["keep"])
    if options["turkic_case"] is not None and isinstance(normalizer, TextRules):
        normalizer = replace(normalizer, turkic_case=options["turkic_case"])
    return replace(normalizer, lowercase=False) if options["keep_case"] else normalizer


def _print_scores(names: list[str], scores: list[Score], as_json: bool, top_count: int) -> None:
    first, *others = scores
    if as_json:
        output = first.to_dict()
        if comparisons := [
            {"name": name, "result": other.to_dict(), "comparison": first.compare(other).to_dict()}
            for name, other in zip(names[1:], others, strict=True)
        ]:
            output |= {"comparison": comparisons[0]["comparison"], "second": comparisons[0]["result"]}
            output["comparisons"] = comparisons
        print_json(output)
    else:
        from asr_cli.cli.score_display import print_comparisons, print_score

        print_score(first, top_count)
        if others:
            print_comparisons(names, scores)
    for name, result in zip(names, scores, strict=True):
        for warning in result.get_warnings():
            log_info(f"note: {name}: {warning}" if others else f"note: {warning}")


def _write_html(
    report_file: OutputFile, references: Sequence[Path], names: list[str], scores: list[Score], minutes: float | None
) -> None:
    from asr_cli.scoring.report import write_report

    names = [Path(name).name for name in names]  # reports get shared, so they omit the user's directories
    names = [name if names.count(name) == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]
    title = f"{names[0]} against {', '.join(reference.absolute().name for reference in references)}"
    other_systems = dict(zip(names[1:], scores[1:], strict=True))
    with report_file.write_file() as temporary_path:
        write_report(temporary_path, scores[0], title, other_systems, minutes, show_flags)
    log_info(f"wrote {report_file.path}" + (f", with up to {minutes:g} minutes of audio embedded" if minutes else ""))
