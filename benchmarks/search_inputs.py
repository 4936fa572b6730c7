"""Save a model's log-probabilities on dev-other for the search benchmarks. Speakers below 4000 are the tuning set."""

import argparse
import json

import numpy as np

from asr_cli.corpus.reading import read_corpus
from asr_cli.recognition.evaluation import compute_corpus_log_probs
from asr_cli.runtime.model import load_model
from benchmarks.harness import DATA_DIRECTORY, sample_evenly
from benchmarks.search_datasets import CACHE_DIRECTORY


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("model")
    parser.add_argument("--tune", type=int, default=280, help="utterances to tune on")
    parser.add_argument("--report", type=int, help="utterances to report on (default: all)")
    options = parser.parse_args()
    model, utterances = load_model(options.model), read_corpus(DATA_DIRECTORY / "data/librispeech/dev-other").utterances
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for split, limit in (("tune", options.tune), ("report", options.report)):
        selected = sample_evenly(
            [utterance for utterance in utterances if (int(utterance.id.split("-")[0]) < 4000) == (split == "tune")],
            limit,
        )
        log_probs = dict(
            zip((utterance.id for utterance in selected), compute_corpus_log_probs(model, selected), strict=True)
        )
        np.savez(CACHE_DIRECTORY / f"{options.name}.{split}.npz", **log_probs)
    metadata = {"labels": model.tokenizer.labels, "blank": 0, "frame_seconds": model.frame_seconds}
    (CACHE_DIRECTORY / f"{options.name}.json").write_text(json.dumps(metadata))


if __name__ == "__main__":
    main()
