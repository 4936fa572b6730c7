import json

import pytest

from asr_cli import score
from asr_cli.errors import InputError
from asr_cli.scoring.alignment import ErrorCounts

REFERENCES = {"a1": "red green blue", "a2": "up down", "a3": "left"}
HYPOTHESES = {"a1": "red queen blue", "a2": "up down", "a3": ""}
EXPECTED = ErrorCounts(correct=4, substitutions=1, deletions=1, insertions=0)


def write_output(path, id_column, reference_column, hypothesis_column):
    suffix = "" if id_column in ("id", "utt") else ".wav"
    rows = [
        {id_column: key + suffix, reference_column: text, "pred_lang": "en", hypothesis_column: HYPOTHESES[key]}
        for key, text in REFERENCES.items()
    ]
    if path.suffix == ".json":
        path.write_text(json.dumps(rows, indent=1))
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        delimiter = "," if path.suffix == ".csv" else "\t"
        path.write_text("".join(delimiter.join(row) + "\n" for row in [rows[0], *(row.values() for row in rows)]))
    return path


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".csv", ".tsv"])
@pytest.mark.parametrize(
    "columns",
    [
        ("audio_filepath", "text", "pred_text"),
        ("id", "text", "prediction"),
        ("id", "sentence", "predictedText"),
        ("id", "ref", "hyp"),
        ("id", "reference", "text"),
        ("audio_filepath", "ground_truth", "asr_output"),
    ],
    ids="-".join,
)
def test_each_side_reads_its_own_column(tmp_path, suffix, columns):
    path = write_output(tmp_path / f"output{suffix}", *columns)
    assert score(REFERENCES, path).counts == score(path, HYPOTHESES).counts == score(path, path).counts == EXPECTED


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
@pytest.mark.parametrize("columns", [("text", "whisper_large"), ("sentence", "transcription"), ("hyp_a", "hyp_b")])
def test_ambiguous_columns_must_be_named(asr, tmp_path, suffix, columns):
    path = write_output(tmp_path / f"output{suffix}", "id", *columns)
    with pytest.raises(InputError, match=f"{columns[1]}; name one with `hypothesis_column`"):
        score(REFERENCES, path)
    with pytest.raises(InputError, match="has no column 'absent'"):
        score(REFERENCES, path, hypothesis_column="absent")
    result = asr("score", path, path, "--ref-column", columns[0], "--hyp-column", columns[1], "--json")
    assert json.loads(result.stdout)["errors"] == EXPECTED.errors


def test_row_without_a_prediction_does_not_use_the_reference(tmp_path):
    path = write_output(tmp_path / "output.jsonl", "audio_filepath", "text", "pred_text")
    path.write_text(path.read_text().replace('"pred_text": ""', '"pred_text": null'))
    assert score(REFERENCES, path).counts == EXPECTED
    path.write_text(path.read_text().replace(', "pred_text": null', ""))
    with pytest.raises(InputError, match=":3: lacks the key 'pred_text'"):
        score(REFERENCES, path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("confidence.tsv", "a1\tred queen blue\t0.7\na2\tup down\t1\na3\t\t\n"),
        ("stripped.tsv", "a1\tred queen blue\t0,7\na2\tup down\na3\n"),
        ("percent.tsv", "a1\tred queen blue\t70\na2\tup down\t95\na3\t\t\n"),
        ("times.tsv", "a1\t0.0\t1.5\tred queen blue\na2\t1.5\t3\tup down\na3\t3\t4\t\n"),
        ("confidence.csv", 'a1,"red queen, blue",-1e-3\na2,up down,nan\na3,,\n'),
        ("title.tsv", "Dev set\tthird run\n\nutt\thyp\na1\tred queen blue\na2\tup down\na3\t\n"),
        ("title.csv", "Dev set;third run;\nkey;score;hyp\na1;1;red queen blue\na2;1;up down\nkey;score;hyp\na3;;\n"),
        ("headerless.csv", "Dev set,\n,\na1,red queen blue\na2,up down\na3,\n"),
        ("quoted.tsv", '"a1"\t"red queen blue"\n"a2"\t"up down"\n"a3"\t""\n'),
    ],
)
def test_numbers_and_titles_are_not_scored(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    result = score(REFERENCES, tmp_path / name)
    assert (result.counts, result.get_warnings()) == (EXPECTED, [])


def test_digits_are_text_beside_a_confidence(tmp_path):
    (tmp_path / "hyp.tsv").write_text("a1\t42\t0.5\na2\t7\t0.25\n")
    assert score({"a1": "42", "a2": "8"}, tmp_path / "hyp.tsv").counts == ErrorCounts(1, 1, 0, 0)
