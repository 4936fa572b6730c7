"""The manual's commands and programs run, and the options and pages that it names exist."""

import contextlib
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pytest

from asr_cli.cli.main import asr as asr_command
from asr_cli.training import auto_config
from asr_cli.training.config import Recipe
from tests.manual.project import SPOKEN_TEXT, write_project
from tests.recipes import ROOT
from tests.synthetic_audio import synthesize_speech

PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
COMMAND = re.compile(r"^(?:.* \| )?(?:asr|torchrun .* asr_cli) (.*)", re.MULTILINE)
BLOCKS = [
    pytest.param(language, text, id=f"{path.stem}-{number}")
    for path, page in PAGES.items()
    for number, (language, text) in enumerate(re.findall(r"^```(\w*)\n(.*?)^```", page, re.MULTILINE | re.DOTALL), 1)
    if language in ("python", "toml") or COMMAND.search(text)
]
OTHER_PROGRAMS_OPTIONS = {"--index-url", "--nproc-per-node", "--check", "--rounds"}


@pytest.fixture(scope="module")
def project(asr, tmp_path_factory):
    with contextlib.chdir(directory := tmp_path_factory.mktemp("manual")):
        write_project(directory, asr)
    return directory


@pytest.fixture
def project_copy(project, tmp_path, monkeypatch):
    """Training takes one step of a small network."""

    def resolve_tiny_config(base, recipe, epoch, ranks, minutes, fine_tuning):
        recipe.set_overrides("schedule", step_count=1, batch_seconds=4)
        settings = auto_config.resolve_config(base, recipe, epoch, ranks, minutes, fine_tuning)
        return settings if fine_tuning else replace(settings, network=settings.network.scale_dimensions(0.1))

    monkeypatch.chdir(shutil.copytree(project, tmp_path / "copy"))
    monkeypatch.setattr("asr_cli.training.run.resolve_config", resolve_tiny_config)
    monkeypatch.setattr("asr_cli.training.neural_lm._MIN_TRAINING_TOKENS", 1)


@pytest.mark.parametrize(("language", "text"), BLOCKS)
def test_example_runs(language, text, asr, project_copy):
    if language == "toml":
        Path("recipe.toml").write_text(text, "utf-8")
        assert Recipe("recipe.toml").overrides
    elif language == "python":
        _remove_model(text.partition('train("corpus.jsonl", "')[2].partition('"')[0])
        log_probs, samples = (
            np.log(np.eye(4, dtype=np.float32)[[3, 0, 2, 1, 3, 2]] * 0.96 + 0.01),
            synthesize_speech(SPOKEN_TEXT),
        )
        variables = {
            "labels": ["", " ", "a", "k"],
            "log_probs": log_probs,
            "pieces": [log_probs],
            "batch": log_probs[None],
        }
        exec(text, variables | {"seq_lens": [6], "samples": samples, "blocks": [samples]})
    for line in COMMAND.findall(text):
        line, _, redirected = re.sub(r"\.\.\.|[][]|  #.*", "", line).partition(" > ")
        _remove_model(
            line.partition("--out ")[2].partition(" ")[0] if line.startswith(("train", "lm build", "export")) else ""
        )
        result = asr(*shlex.split(line), input=Path("talk.wav").read_bytes())
        assert result.exit_code == 0, f"asr {line}\n{result.stderr}"
        if redirected:
            Path(redirected.strip()).write_text(result.stdout, "utf-8")


def _remove_model(model):
    """The project has the models that other pages use, and the commands would not replace them."""
    if Path(model).is_file():
        Path(model).unlink()
    elif model:
        shutil.rmtree(model, ignore_errors=True)


def collect_options(command):
    options = {
        name
        for parameter in command.params
        for name in (*parameter.opts, *parameter.secondary_opts)
        if name.startswith("--")
    }
    names = command.list_commands(None) if isinstance(command, click.Group) else ()
    return options.union(*(collect_options(command.get_command(None, name)) for name in names))


def test_manual_documents_exactly_the_existing_options():
    pages = (page for path, page in PAGES.items() if path.stem != "results")  # which names the benchmarks' options
    documented = set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", "".join(pages)))
    assert documented - OTHER_PROGRAMS_OPTIONS - {"--help"} == collect_options(asr_command)


def test_links_resolve():
    for path, page in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page):
            target = (path.parent / name).resolve() if name else path
            assert target.exists(), f"{path.name}: {name}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, f"{path.name}: {name}#{anchor}"


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("asr tra", "plain,train plain,transcribe"),
        ("asr kws sea", "plain,search"),
        ("asr transcribe --format sr", "plain,srt"),
        ("asr train reco", "file,reco"),
        ("asr transcribe --model mod", "file,mod"),
    ],
)
def test_shell_completion(command_line, expected, monkeypatch):
    monkeypatch.setenv("_ASR_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", command_line)
    monkeypatch.setenv("COMP_CWORD", str(command_line.count(" ")))
    assert subprocess.check_output([sys.executable, "-m", "asr_cli"], text=True).split() == expected.split()
