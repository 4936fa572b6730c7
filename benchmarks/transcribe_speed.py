"""Speed on an hour of FLAC files against a baseline, start-up time, and peak memory on a three-hour MP3.

The baseline is the same network in float32 torch, one utterance at a time on all cores, with pyctcdecode at its
default beam on the same LM and weights. The model is first widened to 10 M parameters by hidden units with zero output
weights, so that it has the cost of a large model and the log-probabilities of the trained one.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from itertools import count, cycle
from pathlib import Path

import numpy as np

from benchmarks.harness import ASR, TimedRun, run_timed
from tests.synthetic_audio import write_audio


def run_baseline(model: Path, audio: Path) -> None:
    import torch
    from pyctcdecode import build_ctcdecoder

    from asr_cli.audio.decode import read_audio
    from asr_cli.model_io.directory import ModelDirectory
    from asr_cli.model_io.network import load_network

    directory = ModelDirectory.open(model)
    network, search = load_network(directory), directory.spec.search
    arpa = str(audio.with_name("lm.arpa"))
    start = time.perf_counter()
    decoder = build_ctcdecoder(list(directory.spec.labels), arpa, alpha=search.lm_weight, beta=search.word_bonus)
    print(f"pyctcdecode took {time.perf_counter() - start:.1f} s to load the LM", file=sys.stderr)
    with torch.inference_mode():
        for path in sorted(audio.iterdir()):
            print(path.stem, decoder.decode(network(torch.from_numpy(read_audio(path))).numpy()), sep="\t")


def widen_model(model: Path, output_directory: Path) -> None:
    import safetensors.torch

    from asr_cli.model_io.directory import ONNX_FILE, WEIGHTS_FILE, ModelDirectory
    from asr_cli.model_io.network import load_network
    from asr_cli.nn.acoustic_model import AcousticModel
    from asr_cli.nn.weights import get_stored_weights
    from asr_cli.runtime.onnx_export import export_onnx

    directory = ModelDirectory.open(
        shutil.copytree(model, output_directory, ignore=shutil.ignore_patterns("SHA256SUMS"))
    )
    spec, original_weights = directory.spec, get_stored_weights(load_network(directory))
    (layer,) = spec.network.layers
    for hidden_size in count(layer.hidden_size, 16):
        config = replace(spec.network, layers=(replace(layer, hidden_size=hidden_size),))
        if (network := AcousticModel(spec.features, config, len(spec.labels))).parameter_count >= 10e6:
            break
    for name, widened in (weights := get_stored_weights(network)).items():
        original = original_weights[name]
        if ".cells." in name:  # four gates, concatenated
            widened, original = widened.unflatten(0, (4, -1))[:, : layer.hidden_size], original.unflatten(0, (4, -1))
        elif name.startswith("layers") and name.endswith("projection.weight"):  # two directions
            widened, original = widened.unflatten(1, (2, -1)), original.unflatten(1, (2, -1))
        widened.zero_()[..., : original.shape[-1]] = original
    safetensors.torch.save_file(weights, output_directory / WEIGHTS_FILE)
    export_onnx(directory.save(network=config), output_directory / ONNX_FILE, int8=True)


def make_inputs(corpus: Path, work_directory: Path) -> float:
    """Write an hour of `corpus` as FLAC, and five minutes of it looped to 3 h of MP3. Return its duration."""
    from asr_cli.audio.resampling import resample_blocks
    from asr_cli.corpus.audio_loader import map_audio_segments
    from asr_cli.corpus.reading import read_corpus

    (work_directory / "hour").mkdir()
    lines, waveforms, seconds = [], [], 0.0
    for utterance, samples in cycle(map_audio_segments(lambda _, audio: audio.samples, read_corpus(corpus).utterances)):
        write_audio(work_directory / "hour" / f"{len(lines):05}.flac", samples)
        lines.append(f"{len(lines):05}\t{utterance.text}\n")
        waveforms.append(samples)
        if (seconds := seconds + len(samples) / 16_000) >= 3600:
            break
    (work_directory / "hour.tsv").write_text("".join(lines), encoding="utf-8")
    part = np.concatenate([*resample_blocks(iter(waveforms), 16_000, 48_000)])[: 300 * 48_000]
    write_audio(work_directory / "part.mp3", [part, part], 48_000, write_xing="0", id3v2_version="0")
    (work_directory / "long.mp3").write_bytes((work_directory / "part.mp3").read_bytes() * 36)
    return seconds


def _format_run(run: TimedRun, audio_seconds: float) -> str:
    return f"{run.seconds:5.1f} s {audio_seconds / run.seconds:6.0f}× {run.peak_megabytes:5.0f} MB"


def compare_systems(model: Path, work_directory: Path, seconds: float) -> None:
    float32_model = Path(shutil.copytree(model, work_directory / "float32"))
    run_timed(*ASR, "export", model, "--out", float32_model / "network.onnx")
    run_timed(
        *ASR, "lm", "convert", model / json.loads((model / "model.json").read_bytes())["lm"], work_directory / "lm.arpa"
    )
    for name, command in {
        "asr": [*ASR, "transcribe", work_directory / "hour", "--model", model],
        "asr, float32 graph": [*ASR, "transcribe", work_directory / "hour", "--model", float32_model],
        "torch and pyctcdecode": [
            sys.executable,
            "-m",
            "benchmarks.transcribe_speed",
            model,
            work_directory / "hour",
            "--baseline",
        ],
    }.items():
        run = run_timed(*command)
        (work_directory / "hypotheses.tsv").write_text(run.output, encoding="utf-8")
        wer = json.loads(
            run_timed(*ASR, "score", work_directory / "hour.tsv", work_directory / "hypotheses.tsv", "--json").output
        )["wer"]
        print(f"{name:22} {_format_run(run, seconds)}  WER {wer:.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--baseline", action="store_true", help="run the baseline on a directory of audio")
    parser.add_argument("--prepare", type=Path, help="only write the inputs, into this directory")
    options = parser.parse_args()
    if options.baseline:
        return run_baseline(options.model, options.corpus)
    if options.prepare:
        widen_model(options.model, options.prepare / "wide")
        return print(make_inputs(options.corpus, options.prepare))
    with tempfile.TemporaryDirectory() as directory:
        # Prepare in a subprocess, because a child's peak memory starts from its parent's.
        work_directory = Path(directory)
        benchmark_command = [sys.executable, "-m", "benchmarks.transcribe_speed", options.model, options.corpus]
        seconds = float(run_timed(*benchmark_command, "--prepare", work_directory).output)
        options.model = work_directory / "wide"
        for name, command in {
            "asr --help": [*ASR, "--help"],
            "one short clip": [*ASR, "transcribe", work_directory / "hour/00000.flac", "--model", options.model],
            "import torch": [sys.executable, "-c", "import torch"],
        }.items():
            print(f"{name:22} {sorted(run_timed(*command).seconds for _ in range(5))[2]:5.2f} s")
        compare_systems(options.model, work_directory, seconds)
        for name, minutes in (("part.mp3", 5), ("long.mp3", 180)):
            run = run_timed(*ASR, "transcribe", work_directory / name, "--model", options.model, "--format", "srt")
            print(f"{minutes:3} min of stereo MP3  {_format_run(run, 60 * minutes)}")


if __name__ == "__main__":
    main()
