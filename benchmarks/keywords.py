"""Keyword search on dev-clean-2, compared with searching the 1-best transcript, and system combination.

`reference` force-aligns the transcripts that contain a keyword with a pretrained model: its times are model-labelled.
`fit` estimates the weights of `asr_cli.keywords.calibration` on the tuning half of dev-other, with random keywords.
`report` prints the table.
"""

import argparse
import json
import random
import shutil
import subprocess
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from asr_cli import KeywordIndex, Recognizer, index_audio
from asr_cli.alignment.forced import align_transcript
from asr_cli.corpus.reading import read_corpus
from asr_cli.decoding.confidence import fit_logistic_regression
from asr_cli.formats import rttm
from asr_cli.formats.kws.hit_list import render_hits
from asr_cli.formats.kws.keyword_list import read_keywords
from asr_cli.formats.kws.records import Keyword
from asr_cli.keywords import calibration
from asr_cli.keywords.matching import match_hits
from asr_cli.keywords.reference import KeywordReference
from asr_cli.keywords.storage import append_shard, read_tracks
from asr_cli.keywords.twv import compute_twv
from asr_cli.parallel import ordered_map
from asr_cli.runtime.model import load_model
from asr_cli.scoring.edit_distance import count_errors
from benchmarks.harness import ASR, DATA_DIRECTORY, OUTPUT_DIRECTORY, run_timed

SPEECH, KEYWORDS = (DATA_DIRECTORY / "data/librispeech" / name for name in ("dev-clean-2", "dev-clean-2.keywords.tsv"))
DIRECTORY = OUTPUT_DIRECTORY / "keywords"
REFERENCE = DIRECTORY / "dev-clean-2.rttm"


def write_reference(models: list[str]) -> None:
    model, keywords = load_model(models[0]), read_keywords(KEYWORDS)
    utterances = [
        utterance
        for utterance in read_corpus(SPEECH).utterances
        if any(f" {keyword.text} " in f" {utterance.text.lower()} " for keyword in keywords)
    ]
    transcripts = ordered_map(lambda utterance: align_transcript(model, utterance.audio, [utterance.text]), utterances)
    REFERENCE.write_text("".join(map(rttm.render_transcript, transcripts)))


def fit_calibration(models: list[str]) -> None:
    recognizer, rng = Recognizer.load(models[0]), random.Random(0)
    corpus = read_corpus(SPEECH.with_name("dev-other"))
    utterances = [utterance for utterance in corpus.utterances if int(utterance.id.split("-")[0]) < 4000]
    index_directory = DIRECTORY / f"{Path(models[0]).name}-tuning"
    index_audio([utterance.audio for utterance in utterances], recognizer, index_directory)
    reference = KeywordReference(
        ordered_map(lambda utterance: align_transcript(recognizer.model, utterance.audio, [utterance.text]), utterances)
    )
    sentences = [utterance.text.lower().split() for utterance in utterances]
    words = sorted({word for sentence in sentences for word in sentence if len(word) > 2})
    bigrams = sorted({" ".join(pair) for sentence in sentences for pair in pairwise(sentence)})
    keywords = [Keyword(text, text) for text in (*rng.sample(words, 1200), *rng.sample(bigrams, 300))]
    index, all_features, targets = KeywordIndex(index_directory), [], []
    for keyword in keywords:
        spans, features = index.find_candidates(keyword.text)
        probabilities = calibration.predict_probabilities(features)
        order = np.argsort(-probabilities, kind="stable")[:200]
        hits = index.build_hits(keyword.text, spans[order], probabilities[order])
        (matched,) = match_hits([keyword], {keyword.id: hits}, reference, [])
        if matched.occurrence_count <= 10:  # rare keywords dominate the term-weighted value
            all_features.append(features[order])
            targets += matched.is_correct
    features, no_prior = np.concatenate(all_features), np.zeros(len(calibration.WEIGHTS))
    calibration.WEIGHTS[:] = fit_logistic_regression(features, np.array(targets, float), no_prior, no_prior).round(2)
    hits_by_keyword = {keyword.id: index.search(keyword.text, rejected=True) for keyword in keywords}
    print(
        calibration.WEIGHTS.tolist(), compute_twv(match_hits(keywords, hits_by_keyword, reference, []), index.seconds)
    )


def print_report(models: list[str]) -> None:
    print("| | WER | ATWV | MTWV | Words | Phrases | OOV words |\n|---|--:|--:|--:|--:|--:|--:|")
    indexes = [DIRECTORY / Path(model).name for model in models]
    for model, index in zip(models, indexes, strict=True):
        shutil.rmtree(index, ignore_errors=True)
        indexing = run_timed(*ASR, "kws", "index", SPEECH, "--model", model, "--out", index)
        run_timed(*ASR, "kws", "search", index, "--keywords", KEYWORDS, "--all", "-o", f"{index}.json")
        run_timed(*ASR, "transcribe", "--corpus", SPEECH, "--model", model, "-o", f"{index}.ctm")
        _print_row(index.name, index, index)
        if index == indexes[0]:
            _write_one_best_hits(KeywordIndex(index), DIRECTORY / "transcript.json")
            _print_row("its 1-best transcript", DIRECTORY / "transcript", index)
            summary = f"indexed in {indexing.seconds:.0f} s; {_measure_size_and_speed(index)}"
    if len(models) > 1:
        for suffix in ("json", "ctm"):
            inputs = [f"{index}.{suffix}" for index in indexes]
            run_timed(*ASR, "combine", *inputs, "-o", DIRECTORY / f"combined.{suffix}")
        _print_row("combined", DIRECTORY / "combined", indexes[0])
        summary += f"; {_compare_with_nist_rover([Path(f'{index}.ctm') for index in indexes])}"
    print(summary)


def _print_row(name: str, stem: Path, index: Path) -> None:
    options = ["--keywords", KEYWORDS, "--index", index, "--json"]
    twv = json.loads(run_timed(*ASR, "kws", "score", REFERENCE, f"{stem}.json", *options).output)
    wer = ""
    if (ctm := Path(f"{stem}.ctm")).exists():
        wer = f"{100 * json.loads(run_timed(*ASR, 'score', SPEECH, ctm, '--json').output)['wer']:.1f}"
    values = [twv["atwv"], twv["mtwv"], *(twv["groups"][kind]["atwv"] for kind in ("word", "phrase", "unknown"))]
    print(f"| {name} | {wer} | {' | '.join(f'{value:.3f}' for value in values)} |", flush=True)


def _write_one_best_hits(index: KeywordIndex, path: Path) -> None:
    hits = []
    for keyword in read_keywords(KEYWORDS):
        spans = index.search_one_best(keyword.text)
        hits += index.build_hits(keyword.text, spans, np.ones(len(spans)))
    path.write_text(render_hits(hits, "json"))


def _measure_size_and_speed(directory: Path) -> str:
    """Queries are timed on an index that holds five copies of each recording."""
    index_megabytes, audio_megabytes = (
        sum(path.stat().st_size for path in files) / 1e6 for files in (directory.iterdir(), SPEECH.rglob("*.opus"))
    )
    shutil.rmtree(large := DIRECTORY / "ten-hours", ignore_errors=True)
    tracks = read_tracks(shutil.copytree(directory, large), len(KeywordIndex(directory).spec.labels))
    for copy in range(4):
        renamed = [track._replace(source=replace(track.source, path=f"/{copy}{track.source.path}")) for track in tracks]
        append_shard(large, renamed)
    start, index, query_ms = time.perf_counter(), KeywordIndex(large), []
    load_seconds = time.perf_counter() - start
    index.search("first")
    for text in [*(keyword.text for keyword in read_keywords(KEYWORDS)), "the"]:
        start = time.perf_counter()
        index.search(text)
        query_ms.append(1000 * (time.perf_counter() - start))
    return (
        f"{index_megabytes:.1f} MB for {audio_megabytes:.1f} MB of Opus; "
        f"{index.seconds / 3600:.1f} h load in {load_seconds:.2f} s; a query takes {np.median(query_ms):.0f} ms, "
        f"at most {max(query_ms[:-1]):.0f}, and {query_ms[-1]:.0f} for 'the'"
    )


def _compare_with_nist_rover(ctms: list[Path]) -> str:
    inputs = [argument for path in ctms for argument in ("-h", path, "ctm")]
    options = ["-m", "maxconf", "-a", "0.7", "-c", "0.6", "-f", "0"]
    subprocess.run(["sctk", "rover", *inputs, *options, "-o", DIRECTORY / "nist.ctm"], check=True)
    expected, actual = ((DIRECTORY / f"{name}.ctm").read_text().split()[4::6] for name in ("nist", "combined"))
    return f"{count_errors(expected, actual)} of {len(expected):,} words differ from sctk rover's"


def main() -> None:
    steps = {"reference": write_reference, "fit": fit_calibration, "report": print_report}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=steps)
    parser.add_argument("models", nargs="+")
    options = parser.parse_args()
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    steps[options.step](options.models)


if __name__ == "__main__":
    main()
