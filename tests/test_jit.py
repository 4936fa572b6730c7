import numpy as np

from asr_cli.jit import kernel


def double_values(values):
    for index in range(len(values)):
        values[index] *= 2


def test_kernel_runs_without_writable_cache(monkeypatch):
    def raise_permission_error(**_):
        raise PermissionError

    monkeypatch.setattr("tempfile.TemporaryFile", raise_permission_error)
    uncached = kernel(double_values)
    uncached(values := np.ones(3))
    assert (values.tolist(), uncached.stats.cache_path) == ([2, 2, 2], None)
