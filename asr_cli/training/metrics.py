"""A run's metrics as JSON Lines, and their plot."""

import json
from pathlib import Path
from typing import Any

from asr_cli.files import atomic_write, read_lines, write_text
from asr_cli.reporting import TrainingStatus

METRICS_FILE = "metrics.jsonl"
CURVES_FILE = "curves.svg"


class MetricsLog:
    """The file is replaced atomically for each row, so that it can be read during training and survives a kill."""

    def __init__(self, directory: Path, first_step: int) -> None:
        self._path = directory / METRICS_FILE
        saved_rows = map(json.loads, read_lines(self._path)) if first_step and self._path.exists() else ()
        self._rows: list[dict[str, Any]] = [row for row in saved_rows if row["step"] <= first_step]

    def add_row(self, status: TrainingStatus, seconds: float, dev_cer: float | None) -> None:
        metrics = {
            "seconds": seconds,
            "loss": status.loss,
            "learning_rate": status.learning_rate,
            "speed": status.speed,
        }
        metrics |= {} if dev_cer is None else {"dev_cer": dev_cer}
        self._rows.append({"step": status.step} | {name: float(f"{value:.5g}") for name, value in metrics.items()})
        write_text(self._path, "".join(json.dumps(row) + "\n" for row in self._rows))

    def plot_curves(self) -> None:
        from matplotlib.figure import Figure

        figure = Figure((9, 2.8), layout="constrained")
        titles = {
            "loss": "Training loss (nats per label)",
            "dev_cer": "Greedy dev CER",
            "learning_rate": "Learning rate",
        }
        for axes, (key, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
            rows = [row for row in self._rows if key in row]
            axes.plot([row["step"] for row in rows], [row[key] for row in rows], marker=".", markersize=3)
            axes.set(title=title, xlabel="Step", ylim=(0, None))
            axes.grid(alpha=0.3)
        with atomic_write(self._path.with_name(CURVES_FILE)) as partial:
            figure.savefig(partial)
