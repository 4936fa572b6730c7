"""Compare pretrained front ends, self-training, a teacher and neural rescoring with a baseline of equal time."""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

from asr_cli.corpus.reading import read_corpus
from benchmarks.accuracy import CORPORA, DATA
from benchmarks.harness import ASR, OUTPUT_DIRECTORY, run_timed

WORK_DIRECTORY = OUTPUT_DIRECTORY / "little-data"
KICHWA_DEV = CORPORA["kichwa"][1]
FIRST_HOUR, OTHER_CHAPTERS = (
    [DATA / f"kichwa/train/Chapter{n}" for n in numbers] for numbers in (range(1, 6), range(6, 17))
)
ENCODERS = ["openai/whisper-base", "openai/whisper-small", "facebook/wav2vec2-base-960h", "nvidia/parakeet-ctc-0.6b"]


def report_score(name: str, reporting: Path, *options: object) -> None:
    run = run_timed(*ASR, "score", reporting, "--json", *options)
    result = json.loads(run.output)
    print(f"{name}: WER {result['wer']:.2%}, CER {result['cer']:.2%}, scored in {run.seconds:.0f} s", flush=True)


def train_and_report(name: str, minutes: float | None, *options: object, reporting: Path | None = KICHWA_DEV) -> None:
    model, limit = WORK_DIRECTORY / name.replace("/", "-"), ["--max-minutes", minutes] if minutes else []
    run = run_timed(*ASR, "train", *options, "--out", model, *limit, "--overwrite")
    spec = json.loads((model / "model.json").read_bytes())
    print(
        f"{name}: {run.seconds / 60:.1f} min, {spec['training']['minutes']:.1f} of them training; "
        f"its dev set has WER {spec['dev']['wer']:.2%}, CER {spec['dev']['cer']:.2%}",
        flush=True,
    )
    if reporting:
        report_score(name, reporting, "--model", model)


def compare_encoders(options: argparse.Namespace) -> None:
    """Train equal steps on each, and score a held-out training chapter, since the result selects an encoder."""
    (recipe := WORK_DIRECTORY / "encoders.toml").write_text("schedule = { steps = 500, batch_seconds = 40 }")
    for name in options.models or ["log-mel", *ENCODERS]:
        frontend = [] if name == "log-mel" else ["--frontend", name]
        train_and_report(
            name, None, *FIRST_HOUR[:2], "--dev", OTHER_CHAPTERS[-1], "--config", recipe, *frontend, reporting=None
        )


def train_from_scratch(options: argparse.Namespace) -> None:
    train_and_report("scratch", options.minutes, *FIRST_HOUR)


def train_with_frontend(options: argparse.Namespace) -> None:
    train_and_report("frontend", options.minutes, *FIRST_HOUR, "--frontend", *options.models)


def train_with_frontend_on_all(options: argparse.Namespace) -> None:
    train_and_report("frontend-on-all", options.minutes, *FIRST_HOUR, *OTHER_CHAPTERS, "--frontend", *options.models)


def run_self_training(options: argparse.Namespace) -> None:
    train_and_report(
        "self-training",
        options.minutes,
        *FIRST_HOUR,
        *(part for path in OTHER_CHAPTERS for part in ("--unlabelled", path)),
    )


def train_with_teacher(options: argparse.Namespace) -> None:
    """The time for pseudo-labelling, extrapolated from 5 % of the unlabelled set, is added to the limit."""
    from asr_cli import Recognizer

    (training, reporting), unlabelled = CORPORA["librispeech"], DATA / "librispeech/dev-other"
    recognizer, start = Recognizer.load(*options.models), time.perf_counter()
    list(recognizer.transcribe_corpus(read_corpus(unlabelled).utterances[::20]))
    minutes = options.minutes + 20 * (time.perf_counter() - start) / 60
    train_and_report(
        "teacher", minutes, *training, "--unlabelled", unlabelled, "--teacher", *options.models, reporting=reporting
    )


def compare_models(options: argparse.Namespace) -> None:
    """Two LibriSpeech models with their own weights, but the same search: tuning may have given one a wider beam."""
    from asr_cli import score
    from asr_cli.decoding.tuning import BEAM_WIDTHS
    from asr_cli.parallel import ordered_map
    from asr_cli.recognition.evaluation import compute_corpus_log_probs
    from asr_cli.runtime.model import load_model

    utterances, results = read_corpus(CORPORA["librispeech"][1]).utterances, []
    widest = dict(zip(("beam", "beam_margin", "label_margin"), BEAM_WIDTHS[-1], strict=True))
    for model in map(load_model, options.models):
        log_probs = compute_corpus_log_probs(model, utterances)
        for decoder in (
            model.create_decoder(greedy=True),
            model.create_decoder(settings=replace(model.search_settings, **widest)),
        ):
            result = score(
                [utterance.text for utterance in utterances],
                [best.text for best, *_ in ordered_map(decoder.decode, log_probs)],
            )
            print(
                f"{model.directory.path}, greedy {decoder.settings.greedy}: WER {result.wer:.2%}, CER {result.cer:.2%}"
            )
        results.append(result)
    print(results[0].compare(results[1]).describe())


def evaluate_rescoring(options: argparse.Namespace) -> None:
    """For a model of all the Kichwa training data, with no text but its transcripts."""
    (model,), (text,) = options.models, CORPORA["kichwa"][0]
    report_score("n-gram", KICHWA_DEV, "--model", model)
    for kind in ("--neural", "--feed-forward"):
        lm = WORK_DIRECTORY / f"{kind[2:]}.safetensors"
        built = run_timed(
            *ASR, "lm", "build", text, kind, "--model", model, "--out", lm, "--max-minutes", options.minutes
        )
        report_score(f"{kind}, built in {built.seconds:.0f} s", KICHWA_DEV, "--model", model, "--rescore", lm)


def main() -> None:
    parts = {
        "encoders": compare_encoders,
        "scratch": train_from_scratch,
        "frontend": train_with_frontend,
        "frontend-on-all": train_with_frontend_on_all,
        "self-training": run_self_training,
        "teacher": train_with_teacher,
        "compare": compare_models,
        "rescoring": evaluate_rescoring,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("models", nargs="*", help="the encoders, the teacher, or the models to compare or rescore")
    parser.add_argument("--minutes", type=float, default=20)
    options = parser.parse_args()
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    parts[options.part](options)


if __name__ == "__main__":
    main()
