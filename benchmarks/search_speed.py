"""WER against speed for asr, Flashlight and pyctcdecode, on one thread with the same log-probabilities and LM.

    python -m benchmarks.search_speed NAME [--limit UTTERANCES] [--plot FILE]

Each decoder's weights are fitted on the set's `tune` split and kept in NAME.tuned.json; all figures are from `report`.
The first run installs the peers into build/search-peers, a Python 3.12 environment in which all three decoders run.
"""

import argparse
import json
import time
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.decoding.settings import SearchSettings
from asr_cli.decoding.tuning import BEAM_WIDTHS, BeamWidth, tune
from asr_cli.lm.loading import load_lm
from asr_cli.lm.trie import SPECIAL_TOKENS
from benchmarks.search_datasets import ARPA_PATH, CACHE_DIRECTORY, LM_PATH, EvaluationSet, build_lm
from benchmarks.search_environment import enter_peer_environment
from benchmarks.search_peers import DecodeFunction, Flashlight, Pyctcdecode

ASR_NAME = "asr"
NARROW_WIDTHS = (BeamWidth(4, 6.0, 4.0), BeamWidth(8, 8.0, 6.0))


@dataclass(frozen=True)
class Point:
    decoder: str
    setting: str
    wer: float
    speed: float


def tune_peer(peer: Flashlight | Pyctcdecode, dev: EvaluationSet, seconds: float) -> dict[str, float]:
    """Run a compass search that halves its steps twice, on a subset sized for about 30 trials in `seconds`."""
    best = {name: parameter.initial for name, parameter in peer.hyperparameters.items()}
    _, speed = subsample_set(dev, len(dev.log_probs) // 8).measure_decoder(
        peer.create_decoder(**best, **peer.tuning_width)
    )
    dev = subsample_set(dev, round(30 * dev.seconds / speed / seconds))
    wer_by_weights: dict[tuple[float, ...], float] = {}

    def compute_wer(weights: dict[str, float]) -> float:
        key = tuple(weights.values())
        if key not in wer_by_weights:
            wer_by_weights[key] = dev.measure_decoder(peer.create_decoder(**weights, **peer.tuning_width))[0]
        return wer_by_weights[key]

    for scale in (1, 1, 0.5, 0.25):
        for name, parameter in peer.hyperparameters.items():
            for step in (scale * parameter.step, -scale * parameter.step):
                while compute_wer(candidate := {**best, name: round(best[name] + step, 3)}) < compute_wer(best):
                    best = candidate
    print(f"{peer.name}: {best}, from {len(wer_by_weights)} trials on {len(dev.log_probs)} utterances", flush=True)
    return best


def subsample_set(dev: EvaluationSet, stride: int) -> EvaluationSet:
    return replace(dev, log_probs=dev.log_probs[:: max(stride, 1)], references=dev.references[:: max(stride, 1)])


def create_asr_decoders(decoder: BeamDecoder, tuned: SearchSettings) -> dict[str, DecodeFunction]:
    settings = {"default": SearchSettings(), "tuned": tuned, "greedy": SearchSettings(greedy=True)}
    for width in (*NARROW_WIDTHS, *BEAM_WIDTHS):
        settings[f"beam {width.beam}"] = width.apply_to(tuned)
    decoders = {name: decoder.with_settings(variant) for name, variant in settings.items()}
    return {name: partial(decode_best_text, variant) for name, variant in decoders.items()}


def decode_best_text(decoder: BeamDecoder, log_probs: np.ndarray) -> str:
    return decoder.decode(log_probs)[0].text


def format_width(width: dict[str, int]) -> str:
    return " / ".join(map(str, width.values()))


def print_comparison(points: list[Point]) -> None:
    flashlight = [point for point in points if point.decoder == Flashlight.name]
    best_flashlight = max(
        (point for point in flashlight if point.wer <= min(other.wer for other in flashlight) + 0.2),
        key=lambda point: point.speed,
    )
    default_pyctcdecode = [
        point
        for point in points
        if point.decoder == Pyctcdecode.name and point.setting == format_width(Pyctcdecode.default_width)
    ]
    best = min(point.wer for point in points if point.decoder != ASR_NAME)
    for asr in (point for point in points if point.decoder == ASR_NAME and point.setting in ("default", "tuned")):
        speeds = ", ".join(
            f"{asr.speed / point.speed:.1f}x {point.decoder} {point.setting}"
            for point in (best_flashlight, *default_pyctcdecode)
        )
        print(f"{asr.setting}: WER {asr.wer - best:+.2f} against the peers' best; speed {speeds}")


def plot_points(points: list[Point], title: str, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, marker in ((ASR_NAME, "o"), (Flashlight.name, "s"), (Pyctcdecode.name, "^")):
        decoder_points = [
            point for point in points if point.decoder == name and point.setting not in ("default", "tuned", "greedy")
        ]
        pareto_front = sorted(
            (point.speed, point.wer)
            for point in decoder_points
            if not any(other.speed > point.speed and other.wer < point.wer for other in decoder_points)
        )
        (line,) = axes.plot(*zip(*pareto_front, strict=True), marker=marker, label=name)
        axes.plot(
            [point.speed for point in decoder_points],
            [point.wer for point in decoder_points],
            marker,
            color=line.get_color(),
            alpha=0.4,
        )
    by_setting = {point.setting: point for point in points if point.decoder == ASR_NAME}
    axes.plot(
        by_setting["default"].speed, by_setting["default"].wer, "k*", markersize=11, label="asr, untuned defaults"
    )
    axes.axhline(by_setting["greedy"].wer, color="grey", linestyle=":", label="greedy")
    axes.set(xscale="log", xlabel="times faster than real time, one thread", ylabel="WER (%)", title=title)
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.1 * by_setting["greedy"].wer))
    figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize="small")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "asr"}):
        figure.savefig(path, dpi=100, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", help=f"the name given to search_inputs, whose files are in {CACHE_DIRECTORY}")
    parser.add_argument("--limit", type=int, help="report on this many utterances")
    parser.add_argument("--tune-seconds", type=float, default=30, help="about how long each decoder is tuned")
    parser.add_argument("--point-seconds", type=float, default=60, help="skip settings that would take longer")
    parser.add_argument("--tune-only", action="store_true", help="only fit and save the weights")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    enter_peer_environment("benchmarks.search_speed")
    build_lm()
    dev, report = EvaluationSet.load(options.name, "tune"), EvaluationSet.load(options.name, "report", options.limit)
    asr, words = dev.create_decoder(), list(load_lm(LM_PATH).words[len(SPECIAL_TOKENS) :])
    peers = [peer_class(asr.labels, ARPA_PATH, words) for peer_class in (Flashlight, Pyctcdecode)]
    cache = CACHE_DIRECTORY / f"{options.name}.tuned.json"
    weights = json.loads(cache.read_text()) if cache.exists() else {}
    for peer in peers:
        weights[peer.name] = weights.get(peer.name) or tune_peer(peer, dev, options.tune_seconds)
    if ASR_NAME not in weights:
        start = time.perf_counter()
        weights[ASR_NAME] = asdict(tune(asr, dev.log_probs, dev.references, max_seconds=options.tune_seconds).settings)
        print(f"{ASR_NAME}: {weights[ASR_NAME]}, in {time.perf_counter() - start:.1f} s")
    cache.write_text(json.dumps(weights, indent=2))
    if options.tune_only:
        return
    print(f"{len(report.log_probs):,} utterances, {report.seconds / 60:.0f} minutes\n")
    print("| Decoder | Setting | WER | Times real time |\n|---|---|---|---|")
    points = []

    def add_point(decoder: str, setting: str, decode: DecodeFunction, seconds: float) -> None:
        if result := report.measure_decoder(decode, seconds):
            points.append(Point(decoder, setting, *result))
        figures = "{:.2f} | {:,.0f}".format(*result) if result else "too slow |"
        print(f"| {decoder} | {setting} | {figures} |", flush=True)

    for setting, decode in create_asr_decoders(asr, SearchSettings(**weights[ASR_NAME])).items():
        add_point(ASR_NAME, setting, decode, float("inf"))
    for peer in peers:
        for width in peer.widths:
            is_needed = width in (peer.widths[0], Pyctcdecode.default_width)
            decode = peer.create_decoder(**weights[peer.name], **width)
            add_point(peer.name, format_width(width), decode, float("inf") if is_needed else options.point_seconds)
    print_comparison(points)
    if options.plot:
        plot_points(points, options.name, options.plot)


if __name__ == "__main__":
    main()
