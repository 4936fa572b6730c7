"""Runs NIST's sclite as an oracle, and generates random transcripts."""

import re
import shutil
import subprocess

import pytest

needs_sclite = pytest.mark.skipif(not shutil.which("sctk"), reason="NIST's sctk is not installed")


def run_sclite(reference, hypothesis, *flags):
    """Return each utterance's edit codes, in the order that sclite aligned them."""
    formats = (["stm"], ["ctm"]) if reference.suffix == ".stm" else (["trn"], ["trn", "-i", "spu_id"])
    command = ["sctk", "sclite", "-r", reference, *formats[0], "-h", hypothesis, *formats[1], *flags]
    output = subprocess.run([*command, "-f", "0", "-o", "sgml", "stdout"], capture_output=True, check=True).stdout
    paths = re.findall(r'<PATH [^\n]*sequence="(\d+)"[^\n]*\n(.*?)</PATH>', output.decode(errors="replace"), re.DOTALL)
    return ["".join(re.findall(r"(?:^|:)([CSDI]),", steps)) for _, steps in sorted(paths, key=lambda p: int(p[0]))]


def get_edits(result):
    return [re.sub("[di]", "C", alignment.edits) for alignment in result.alignments]


def make_random_text(rng, words, max_words, alternatives=0.0, depth=0):
    """Use few distinct words, so that most alignments have ties."""
    parts = []
    for _ in range(rng.randint(min(depth, 1), max_words)):
        if depth < 2 and rng.random() < alternatives / (1 + depth):
            choices = [make_random_text(rng, words, 2, alternatives, depth + 1) for _ in range(rng.randint(2, 3))]
            if rng.random() < 0.4:
                choices[rng.randrange(len(choices))] = "@"
            choice = f"{{ {' / '.join(choices)} }}"
            parts.append(choice if len(choice) < 95 else rng.choice(words))  # sclite's buffer holds 100 bytes
        else:
            parts.append(rng.choice(words))
    return " ".join(parts)


def write_trn(path, texts):
    path.write_text("".join(f"{text} (s-{index})\n" for index, text in enumerate(texts)), encoding="utf-8")
    return path
