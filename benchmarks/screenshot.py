"""Render the README's screenshot: its three commands on AN4, with their non-interactive output."""

import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.text import Text

from benchmarks.accuracy import DATA
from benchmarks.harness import ROOT

COLUMNS = 112
COMMANDS = [
    "asr train an4/etc/an4_train.transcription --out models/an4",
    "asr transcribe --model models/an4 --corpus an4/etc/an4_test.transcription > hyp.tsv",
    "asr score an4/etc/an4_test.transcription hyp.tsv --top 0",
]
_WITHOUT_WEB_FONTS = re.sub(r"@font-face \{\{.*?\}\}", "", CONSOLE_SVG_FORMAT, flags=re.DOTALL)


def main() -> None:
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "an4").symlink_to(DATA / "an4")
        for command in COMMANDS:
            output = subprocess.check_output(
                command, shell=True, cwd=directory, env=environment, stderr=subprocess.STDOUT
            )
            console.print(Text(f"$ {command}", "bold green"))
            console.print(Text(output.decode()), no_wrap=True, overflow="ellipsis")
    print(console.export_text(clear=False))
    console.save_svg(str(ROOT / "docs/run.svg"), title="asr", code_format=_WITHOUT_WEB_FONTS)


if __name__ == "__main__":
    main()
