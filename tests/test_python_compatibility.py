"""The source must run on Python 3.12, which evaluates annotations when it imports a module."""

import subprocess
import sys

from tests.recipes import ROOT

# A subprocess, because importing the Triton kernels here would bypass the interpreter that their tests select.
EVALUATE_ANNOTATIONS = """
import importlib, importlib.util, pkgutil, asr_cli

def evaluate_annotations(owner, module_name):
    getattr(owner, "__annotations__", None)
    for member in list(vars(owner).values()):
        for wrapped in ("fget", "func", "__func__", "py_func"):
            member = getattr(member, wrapped, member)
        if getattr(member, "__module__", None) == module_name and callable(member):
            evaluate_annotations(member, module_name)

for module in pkgutil.walk_packages(asr_cli.__path__, "asr_cli."):
    needs_triton = module.name.endswith(("ctc_kernel", "persistent_lstm"))
    if not module.name.endswith("__main__") and (importlib.util.find_spec("triton") or not needs_triton):
        evaluate_annotations(importlib.import_module(module.name), module.name)
"""


def test_annotations_can_be_evaluated_eagerly():
    result = subprocess.run([sys.executable, "-c", EVALUATE_ANNOTATIONS], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
