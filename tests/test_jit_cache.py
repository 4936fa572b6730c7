import subprocess
import sys

TYPES_SOURCE = "import collections\nPair = collections.namedtuple('Pair', 'first second')\n"
KERNEL_SOURCE = """
from asr_cli.jit import kernel
from {module} import Pair

@kernel
def add_pair(pair):
    return pair.first + pair.second

print(add_pair(Pair(1, 2)), len(add_pair.stats.cache_hits))
"""


def test_cache_is_reused_and_survives_an_upgrade_that_moves_an_argument_type(tmp_path):
    script = tmp_path / "script.py"

    def run_script():
        return subprocess.check_output([sys.executable, script], text=True).split()

    (tmp_path / "old_types.py").write_text(TYPES_SOURCE)
    script.write_text(KERNEL_SOURCE.format(module="old_types"))
    assert [run_script(), run_script()] == [["3", "0"], ["3", "1"]]
    (tmp_path / "old_types.py").rename(tmp_path / "new_types.py")
    script.write_text(KERNEL_SOURCE.format(module="new_types"))
    assert run_script() == ["3", "0"]
