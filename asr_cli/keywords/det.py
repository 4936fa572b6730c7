"""The detection error trade-off (DET) plot, with both axes on the normal deviate scale."""

from pathlib import Path
from statistics import NormalDist

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from asr_cli.errors import UsageError
from asr_cli.files import atomic_write
from asr_cli.keywords.calibration import BETA
from asr_cli.keywords.twv import DetCurve, TwvResult

_FALSE_ALARM_TICKS = np.array([1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1])
_MISS_TICKS = np.array([0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.98])


def plot_det(curve: DetCurve, result: TwvResult, path: Path) -> None:
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise UsageError(f"the plot's file name must end in .svg, .png or .pdf, got {path.suffix!r}")
    probit = np.vectorize(NormalDist().inv_cdf, [float])
    x = probit(curve.false_alarm_rates.clip(_FALSE_ALARM_TICKS[0], 0.999))
    y = probit(curve.miss_rates.clip(_MISS_TICKS[0], 0.999))
    figure = Figure((5.5, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(x, y)
    if result.mtwv_threshold is not None:
        best = (curve.miss_rates + BETA * curve.false_alarm_rates).argmin()
        axes.plot(x[best], y[best], "o", label=f"MTWV {result.mtwv:.3f}, at threshold {result.mtwv_threshold:.3g}")
        axes.legend()
    axes.set_xticks(probit(_FALSE_ALARM_TICKS), [f"{100 * tick:g}" for tick in _FALSE_ALARM_TICKS])
    axes.set_yticks(probit(_MISS_TICKS), [f"{100 * tick:g}" for tick in _MISS_TICKS])
    axes.set(title=f"ATWV {result.atwv:.3f}", xlabel="False alarms (% of seconds)", ylabel="Misses (%)")
    axes.grid(alpha=0.3)
    with atomic_write(path) as temporary_path:
        figure.savefig(temporary_path)
