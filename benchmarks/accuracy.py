"""Train with defaults on a real corpus, and score its reporting set. Never tune on these figures."""

import argparse
import json
from statistics import fmean

from benchmarks.harness import ASR, DATA_DIRECTORY, OUTPUT_DIRECTORY, run_timed

DATA = DATA_DIRECTORY / "data"
TEXTS = [argument for text in sorted(DATA.glob("text/*.txt.xz")) for argument in ("--text", text)]
CORPORA = {
    "an4": ([DATA / "an4/etc/an4_train.transcription"], DATA / "an4/etc/an4_test.transcription"),
    "kichwa": ([DATA / "kichwa/train"], DATA / "kichwa/dev"),
    "librispeech": ([DATA / "librispeech/train-clean-5", *TEXTS], DATA / "librispeech/dev-clean-2"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `asr train`.")
    parser.add_argument("corpus", choices=CORPORA)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    options, train_arguments = parser.parse_known_args()
    training, reporting = CORPORA[options.corpus]
    word_error_rates = []
    for seed in options.seeds:
        model = OUTPUT_DIRECTORY / f"{options.corpus}-{seed}"
        run = run_timed(*ASR, "train", *training, "--out", model, "--seed", seed, "--overwrite", *train_arguments)
        tuned, greedy = (
            json.loads(run_timed(*ASR, "score", reporting, "--model", model, "--json", *search_options).output)
            for search_options in ([], ["--greedy"])
        )
        word_error_rates.append(tuned["wer"])
        print(
            f"{options.corpus}, seed {seed}: {run.seconds / 60:.1f} min, {run.peak_megabytes:,.0f} MB; "
            f"WER {tuned['wer']:.2%}, CER {tuned['cer']:.2%} (greedy: {greedy['wer']:.2%}, {greedy['cer']:.2%})",
            flush=True,
        )
    print(f"mean WER {fmean(word_error_rates):.2%}")


if __name__ == "__main__":
    main()
