"""After a kill or a full disk, each file is either unchanged or complete, and rerunning the command succeeds."""

import json
import random
import re
import shutil
from xml.etree import ElementTree

import pytest
import safetensors.numpy

from asr_cli import Recognizer
from tests.recipes import STORED, make_tiny_recipe, write_recipe
from tests.synthetic_audio import generate_sentences, synthesize_speech, write_corpus

pytest.importorskip("resource")
from tests.faults import fault_injection

COMMANDS = [
    "train corpus/corpus.jsonl --out new --config tiny.toml --device cpu",
    "train corpus/corpus.jsonl --out model --config tiny.toml --device cpu --overwrite",
    "transcribe corpus --model model --output out/ --format json",
    "transcribe corpus --model model --output old.tsv --overwrite",
    "align corpus/u0.wav u0.txt --model model --manifest cut.jsonl --output u0.TextGrid --overwrite",
    "score corpus/corpus.jsonl hyp.ctm --html report.html",
    "tune model corpus/corpus.jsonl --lm other.lm --force",
    "combine hyp.ctm hyp.ctm --output voted.ctm",
    "export model --out model.onnx --int8",
    "lm build text.txt --order 2 --out other.lm --overwrite",
    "lm build few.txt --feed-forward --out neural.safetensors --device cpu --max-minutes 0.01",
    "lm convert other.lm other.arpa.gz",
    "data convert corpus/corpus.jsonl --out train.jsonl --dev-out dev.jsonl",
    "kws index corpus --model model --out index",
    "kws search index tama --output hits.xml",
    "kws convert index ecf.xml",
    "kws score hyp.ctm hits.json --keywords words.txt --seconds 1000 --det det.png",
]
TIMINGS = re.compile(rb'search_time="[^"]*"|"(?:minutes|seconds|speed)": ?[\d.e-]+')


@pytest.fixture(scope="module")
def project(asr, tmp_path_factory):
    directory, texts = tmp_path_factory.mktemp("project"), ["tama tok oka", *generate_sentences(5)]
    write_corpus(directory / "corpus", texts)
    write_recipe(directory / "tiny.toml", make_tiny_recipe(2))
    for name in ("model", "index"):
        shutil.copytree(STORED / name, directory / name)
    text_files = {"u0.txt": texts[:1], "text.txt": generate_sentences(200), "few.txt": texts, "words.txt": ["tama"]}
    for name, lines in (text_files | {"old.tsv": ["u0\tka"]}).items():
        (directory / name).write_text("\n".join(lines), encoding="utf-8")
    hit = {"keyword": "tama", "file": "u0", "start": 0.1, "end": 0.5, "score": 0.9}
    (directory / "hits.json").write_text(json.dumps([hit]))
    assert not asr("lm", "build", directory / "text.txt", "--out", directory / "other.lm").exit_code
    assert not asr(
        "transcribe", directory / "corpus", "--model", STORED / "model", "-o", directory / "hyp.ctm"
    ).exit_code
    return directory


def read_visible_files(directory):
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return {
        path: (directory / path).read_bytes() for path in paths if not any(part.startswith(".") for part in path.parts)
    }


def is_finished(path, content, expected):
    """Whether `content` equals that of an uninterrupted run, apart from what depends on the clock."""
    if path.name == "neural.safetensors":  # trained for a fixed time, so only its shapes are reproducible
        return read_shapes(content) == read_shapes(expected)
    if path.name == "curves.svg":  # it has a date and random IDs
        return ElementTree.fromstring(content).tag.endswith("svg")
    if path.name == "tuning-history.jsonl":  # repeating a finished command appends an entry
        return all(map(json.loads, content.splitlines())) and content.startswith(expected)
    return mask_timings(path, content) == mask_timings(path, expected)


def read_shapes(content):
    return {name: array.shape for name, array in safetensors.numpy.load(content).items()}


def mask_timings(path, content):
    return TIMINGS.sub(b"", content) if path.suffix in (".json", ".jsonl", ".xml") else content


@pytest.mark.parametrize("command", COMMANDS)
def test_no_half_written_file_is_left(project, command, rounds, tmp_path):
    directory, generator = tmp_path / "run", random.Random(command)

    def run_in_copy(*fault):
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(project, directory)
        return fault_injection.run_command(directory, command.split(), *fault)

    before, clean_result = read_visible_files(project), run_in_copy()
    assert clean_result.exit_code == 0, clean_result.stderr
    expected = read_visible_files(directory)
    for fault in fault_injection.FAULTS * rounds:
        change_index, max_file_size = (
            generator.randint(1, clean_result.change_count),
            int(2 ** generator.uniform(0, 12 if rounds > 1 else 6)),
        )
        result, actual = run_in_copy(fault, change_index, max_file_size), read_visible_files(directory)
        description = f"{fault} at change {change_index}, with files limited to {max_file_size} bytes"
        assert result is None or result.exit_code == 0 or "error: " in result.stderr, description
        for path, content in actual.items():
            assert content == before.get(path) or is_finished(path, content, expected[path]), f"{path}, {description}"
        for path in before.keys() - actual.keys() if "--out model " not in command else ():
            assert actual[path.with_name(f"{path.name}.bak")] == before[path], f"{path}, {description}"
        for spec_path in directory.glob("*/model.json"):
            Recognizer.load(spec_path.parent).transcribe(synthesize_speech("ka"), 16_000)
        if result and result.exit_code == 0:
            assert actual.keys() == expected.keys(), description
    if not (directory / "new/model.json").exists():
        rerun_result = fault_injection.run_command(directory, command.split())
        assert rerun_result.exit_code == 0, rerun_result.stderr
    actual = read_visible_files(directory)
    assert [path for path, content in expected.items() if not is_finished(path, actual[path], content)] == []
