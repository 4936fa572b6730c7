import pytest

from asr_cli.errors import UsageError, replace_parameters


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`max_minutes` must be > 0, got 0", "--max-minutes must be > 0, got 0"),
        ("pass `overwrite=True` or `device='cpu'`", "pass --overwrite or --device cpu"),
        ("`beam`, max_minutes and `asr train`", "`beam`, max_minutes and `asr train`"),
    ],
)
def test_parameter_references_become_flags(message, expected):
    flags = {"max_minutes": "--max-minutes", "overwrite": "--overwrite", "device": "--device"}
    assert replace_parameters(message, flags) == expected


def test_library_error_shows_flags_of_running_subcommand(asr, monkeypatch, tmp_path):
    def raise_error(*_, **__):
        raise UsageError("`max_ngrams` conflicts with `order=1`, not with `nbest`")

    monkeypatch.setattr("asr_cli.lm.building.build_lm", raise_error)
    (tmp_path / "text.txt").write_text("a b\n")
    result = asr("lm", "build", tmp_path / "text.txt", "--out", tmp_path / "a.lm")
    assert result.stderr == "error: --max-ngrams conflicts with --order 1, not with `nbest`\n"
