"""A train-clean-5 model before and after MWER training, with five decoders on dev-clean-2.

Each decoder's weights are tuned per model on the dev set that training split off. Its sentences are kept out of the
LMs, which are estimated from both shared texts. The control spends the same time on more CTC training.
"""

import argparse
import shutil
import tomllib
from pathlib import Path

from asr_cli import train
from asr_cli.corpus.reading import read_corpus
from asr_cli.decoding.settings import SearchSettings
from asr_cli.decoding.tuning import tune
from asr_cli.lm.estimation import estimate
from asr_cli.lm.tokens import read_sentences
from asr_cli.model_io.dev_nbest import read_dev_nbest
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.recognition.evaluation import compute_corpus_log_probs, evaluate_decoder
from asr_cli.runtime.model import load_model
from benchmarks.accuracy import CORPORA, DATA
from benchmarks.harness import OUTPUT_DIRECTORY, ROOT

TUNING_SECONDS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--minutes", type=float, default=2.5)
    options = parser.parse_args()
    (corpus, *_), test_corpus = CORPORA["librispeech"]
    recipe = tomllib.loads((ROOT / "models/expected-errors.toml").read_text())
    models, initial = {"Before": options.model}, ModelDirectory.open(options.model)
    for name, fraction in (("After", 1.0), ("Control", 0.0)):
        models[name], recipe["schedule"]["expected_errors"] = (
            OUTPUT_DIRECTORY / f"expected-errors-{name.lower()}",
            fraction,
        )
        trained = train(
            corpus, models[name], init=options.model, config=recipe, max_minutes=options.minutes, overwrite=True
        )
        shutil.copyfile(initial.lm_path, trained.lm_path)  # the table does not use it, but `benchmarks.keywords` does
        trained.save(search=initial.spec.search)

    held_out, normalizer = (
        {entry.reference for entry in read_dev_nbest(options.model)},
        load_model(options.model).normalizer,
    )
    dev = [utterance for utterance in read_corpus(corpus).utterances if normalizer(utterance.text) in held_out]
    test = read_corpus(test_corpus).utterances
    text = [line.split() for path in DATA.glob("text/*.xz") for line in read_sentences(path) if line not in held_out]
    lms = {name: estimate(text, order) for order, name in enumerate(["Unigram", "Bigram", "Trigram"], 1)}
    decoder_options = {"Greedy": {"greedy": True}, "Dictionary": {"lexicon": lms["Unigram"].words[3:]}}
    decoder_options |= {name: {"lm": lm} for name, lm in lms.items()}
    print(f"| | {' | '.join(decoder_options)} |\n|---|{'--:|' * len(decoder_options)}")
    for name, path in models.items():
        model, error_rates = load_model(path), []
        dev_log_probs, test_log_probs = compute_corpus_log_probs(model, dev), compute_corpus_log_probs(model, test)
        for keywords in decoder_options.values():
            decoder = model.create_decoder(**{"lm": None, "settings": SearchSettings()} | keywords)
            if "greedy" not in keywords:
                tuned = tune(
                    decoder, dev_log_probs, [normalizer(utterance.text) for utterance in dev], "word", TUNING_SECONDS
                )
                decoder = decoder.with_settings(tuned.settings)
            error_rates.append(
                evaluate_decoder(model, decoder, test_log_probs, [utterance.text for utterance in test]).wer
            )
        print(f"| {name} | {' | '.join(f'{100 * rate:.1f}' for rate in error_rates)} |", flush=True)


if __name__ == "__main__":
    main()
