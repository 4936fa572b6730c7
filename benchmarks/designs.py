"""Every design in models/ at one size, trained on AN4 for the same time: one Markdown table.

Each run gets one core, and as many run at once as there are cores.
"""

import argparse
import json
import os
import queue
from pathlib import Path

from asr_cli.parallel import ordered_map
from benchmarks.accuracy import CORPORA
from benchmarks.harness import ASR, OUTPUT_DIRECTORY, ROOT, run_timed

EXCLUDED_RECIPES = {"large", "streaming", "subwords", "expected-errors"}


def measure_design(name: str, options: argparse.Namespace, cores: queue.SimpleQueue[int]) -> str:
    (training, *_), reporting = CORPORA["an4"]
    text = "[network]\n" if name == "default" else (ROOT / f"models/{name}.toml").read_text()
    recipe, model = OUTPUT_DIRECTORY / f"designs/{name}.toml", OUTPUT_DIRECTORY / "designs" / name
    recipe.write_text(text.replace("[network]\n", f"[network]\nparameters = {options.parameters}\n"))
    os.sched_setaffinity(0, [core := cores.get()])  # this thread's, which its child processes inherit
    run_timed(
        *ASR, "train", training, "--out", model, "--config", recipe, "--max-minutes", options.minutes, "--overwrite"
    )
    tuned, greedy = (
        json.loads(run_timed(*ASR, "score", reporting, "--model", model, "--json", *search_options).output)
        for search_options in ([], ["--greedy"])
    )
    cores.put(core)
    record, last = json.loads((model / "model.json").read_bytes())["training"], read_last_metrics(model)
    epochs = last["speed"] * last["seconds"] / 3600 / record["hours"]
    rates = " | ".join(f"{100 * rate:.1f}" for rate in (greedy["cer"], greedy["wer"], tuned["wer"]))
    return f"| `{name}` | {record['parameters'] / 1e6:.2f} M | {epochs:.0f} | {rates} |"


def read_last_metrics(model: Path) -> dict[str, float]:
    return json.loads((model / "metrics.jsonl").read_text().splitlines()[-1])


def main() -> None:
    designs = sorted({path.stem for path in ROOT.glob("models/*.toml")} - EXCLUDED_RECIPES)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=["default", *designs])
    parser.add_argument("--parameters", type=int, default=600_000)
    parser.add_argument("--minutes", type=float, default=3)
    options, cores = parser.parse_args(), queue.SimpleQueue[int]()
    for core in os.sched_getaffinity(0):
        cores.put(core)
    (OUTPUT_DIRECTORY / "designs").mkdir(parents=True, exist_ok=True)
    print("| Recipe | Parameters | Epochs | Greedy CER | Greedy WER | WER with LM |\n|---|--:|--:|--:|--:|--:|")
    for row in ordered_map(lambda name: measure_design(name, options, cores), options.designs):
        print(row, flush=True)


if __name__ == "__main__":
    main()
