"""A corrupt file gives a result or an `AsrError`: never another exception, a crash or a hang."""

import io
import json
import math
import random
import shutil
from contextlib import suppress

import numpy as np
import pytest

from asr_cli import AsrError, BeamDecoder, KeywordIndex, Recognizer, score
from asr_cli.lm.estimation import estimate
from asr_cli.lm.loading import load_lm
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.model_io.network import load_network
from asr_cli.neural_lm.storage import NeuralLm
from tests.recipes import STORED
from tests.synthetic_audio import generate_sentences, synthesize_speech

LABELS = ["", " ", *"akmotŋ"]
LOG_PROBS = np.log(np.random.default_rng(0).dirichlet([0.3] * len(LABELS), 40)).astype(np.float32)
SPEECH = synthesize_speech("tama tok")
EDGE_CASE_TOKENS = [
    *b"{ } / @ ( ) ;; - nan inf -1e999 1e999 99999999999 \\ \0 \xff <ALT> <ALT_BEGIN> <s>".split(),
    b"\n",
    b"\t",
]
EDGE_CASE_VALUES = [0, -1, 1, 255, 1e-300, 1e300, 10**30, float("nan"), "", "x", None, [], {}, True]
TRANSCRIPTS = {
    "a.trn": "the { cat / hat / @ } sat (ann-1)\n(uh) hel- hello (bob-2)\n",
    "a.stm": ";; a\nx 1 ann 0.0 2.5 <o,f0> the { cat / hat } sat\nx 1 bob 2.5 4 IGNORE_TIME_SEGMENT_IN_SCORING\n",
    "a.ctm": "x 1 0.10 0.20 the 0.9\nx 1 * * <ALT_BEGIN>\nx 1 0.40 0.30 cat\nx 1 * * <ALT>\nx 1 * * <ALT_END>\n",
}


@pytest.fixture
def make_generators(rounds):
    """Return a function that makes a seeded generator for each trial."""
    return lambda count: map(random.Random, range(count * rounds))


def corrupt_bytes(data, generator):
    for _ in range(generator.randint(1, 3)):
        offset, size = generator.randint(0, len(data)), generator.choice([1, 1, 4, 8, 64])
        before, span, after = data[:offset], data[offset : offset + size], data[offset + size :]
        same_size = [generator.randbytes(len(span)), bytes(len(span)), b"\xff" * len(span), bytes(b ^ 1 for b in span)]
        other_size = [b"", span * 2, generator.choice(EDGE_CASE_TOKENS), b" %s " % generator.choice(EDGE_CASE_TOKENS)]
        data = before if generator.random() < 0.05 else before + generator.choice(2 * same_size + other_size) + after
    return data


def replace_random_value(value, generator):
    if not isinstance(value, dict | list) or not value or generator.random() < 0.1:
        return generator.choice(EDGE_CASE_VALUES)
    changed, key = value.copy(), generator.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed[key] = replace_random_value(value[key], generator)
    if generator.random() < 0.1:
        del changed[key]
    return changed


def corrupt_json(data, generator):
    if generator.random() < 0.2:
        return corrupt_bytes(data, generator)
    return json.dumps(replace_random_value(json.loads(data), generator)).encode()


def assert_corruption_is_handled(path, corrupt, load_and_check, generators, must_reject):
    """Call `load_and_check` on corrupt copies of `path`. It checks its own result, or raises `AsrError`.

    It must raise wherever `must_reject(original, copy)`, an independent but partial oracle, holds.
    """
    original, required_count = path.read_bytes(), 0
    load_and_check()
    for trial, generator in enumerate(generators):
        path.unlink()  # it may still be mapped
        path.write_bytes(copy := corrupt(original, generator))
        is_invalid = must_reject(original, copy)
        required_count += is_invalid
        try:
            load_and_check()
        except AsrError:
            continue
        assert not is_invalid, f"trial {trial} was accepted: {copy[:2000]!r}"
    assert required_count >= 5


def is_invalid_utf8(_, copy):
    return copy.decode(errors="replace").encode() != copy


def is_invalid_arpa(original, copy):
    """Whether it is not UTF-8, or keeps its header but has lost entries."""

    def count_entries(data):
        return sum(len(line.split()) > 1 for line in data.partition(b"\\1-grams:")[2].splitlines())

    header = original.partition(b"\\1-grams:")[0]
    is_miscounted = count_entries(copy) < count_entries(original)
    return copy.startswith(header) and (is_invalid_utf8(original, copy.partition(b"\\end\\")[0]) or is_miscounted)


def is_invalid_json(original, copy):
    """Whether it does not parse, or a number, string or list has become a value of another type, other than null."""

    def has_other_type(expected, actual):
        if isinstance(expected, dict) and isinstance(actual, dict):
            return any(has_other_type(expected[key], actual[key]) for key in expected.keys() & actual.keys())
        if isinstance(expected, list) and isinstance(actual, list):
            return len(expected) == len(actual) and any(map(has_other_type, expected, actual))
        if (expected, actual) in (([], ""), ([], {})):  # equally empty
            return False
        types = {type(expected), type(actual)}
        return len(types) > 1 and types != {int, float} and type(None) not in types

    try:
        return has_other_type(json.loads(original), json.loads(copy))
    except ValueError:
        return True


def is_truncated(original, copy):
    return len(copy) < len(original)


def decode_with_lm(path):
    lm = load_lm(path)
    decoder = BeamDecoder(LABELS, lm)
    hypotheses = decoder.decode(LOG_PROBS, 3)
    assert not any(math.isnan(hypothesis.score) for hypothesis in hypotheses)
    return decoder.words(LOG_PROBS, hypotheses[0], 0.04), lm


@pytest.fixture
def lm():
    return estimate([text.split() for text in generate_sentences(12)], 3)


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(STORED / "model", tmp_path / "model")


def test_arpa(lm, tmp_path, make_generators):
    lm.save(path := tmp_path / "a.arpa")
    assert_corruption_is_handled(
        path, corrupt_bytes, lambda: decode_with_lm(path), make_generators(300), is_invalid_arpa
    )


def test_binary_lm_without_checksum(model, make_generators):
    def load_and_check():
        decode_with_lm(model / "lm.bin")[1].save(model / "a.arpa")

    assert_corruption_is_handled(model / "lm.bin", corrupt_bytes, load_and_check, make_generators(300), is_truncated)


@pytest.mark.parametrize("name", TRANSCRIPTS)
@pytest.mark.parametrize("costs", ["unit", "sclite"])
def test_nist_transcripts(name, costs, tmp_path, make_generators):
    for file_name, text in TRANSCRIPTS.items():
        (tmp_path / file_name).write_text(text)
    paths = [tmp_path / file_name for file_name in (("a.trn", "a.trn") if name == "a.trn" else ("a.stm", "a.ctm"))]

    def load_and_check():
        result = score(*paths, costs=costs, optional_words=True, fragments=True)
        json.dumps(result.to_dict(), allow_nan=False)
        assert result.counts.errors == sum(utterance.counts.errors for utterance in result.utterances)

    assert_corruption_is_handled(tmp_path / name, corrupt_bytes, load_and_check, make_generators(200), is_invalid_utf8)


def corrupt_arrays(data, generator):
    """Return an archive with valid checksums in which one array is corrupt."""
    arrays, buffer = dict(np.load(io.BytesIO(data))), io.BytesIO()
    array = arrays[name := generator.choice(list(arrays))]
    content = (corrupt_json if name == "about" else corrupt_bytes)(array.tobytes(), generator)
    arrays[name] = np.frombuffer(content[: len(content) // array.itemsize * array.itemsize], array.dtype)
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def has_invalid_metadata(original, copy):
    return is_invalid_json(*(np.load(io.BytesIO(data))["about"].tobytes() for data in (original, copy)))


@pytest.mark.parametrize(
    ("name", "corrupt", "must_reject"),
    [
        ("index.json", corrupt_json, is_invalid_json),
        ("part-000001.npz", corrupt_bytes, is_truncated),
        ("part-000001.npz", corrupt_arrays, has_invalid_metadata),
    ],
)
def test_keyword_index(name, corrupt, must_reject, tmp_path, make_generators):
    index = shutil.copytree(STORED / "index", tmp_path / "index")
    expected = KeywordIndex(index).search("tama tok", rejected=True)

    def load_and_check():
        hits = KeywordIndex(index).search("tama tok", rejected=True)
        assert all(0 <= hit.score <= 1 and hit.start <= hit.end for hit in hits)
        assert corrupt is not corrupt_bytes or hits == expected  # the archive has checksums

    assert_corruption_is_handled(index / name, corrupt, load_and_check, make_generators(200), must_reject)


def test_model_spec(model, make_generators):
    def load_and_check():
        with suppress(AsrError):
            load_network(ModelDirectory.open(model))
        Recognizer.load(model).transcribe(SPEECH, 16_000)

    assert_corruption_is_handled(
        model / "model.json", corrupt_json, load_and_check, make_generators(120), is_invalid_json
    )


@pytest.mark.parametrize("name", ["network.onnx", "weights.safetensors", "lm.bin", "neural.safetensors"])
def test_corruption_never_changes_result_silently(name, toy_model, tmp_path, make_generators):
    model = shutil.copytree(toy_model, tmp_path / "model")
    NeuralLm.load(STORED / "neural.safetensors").save(model / "neural.safetensors")
    compute_result = {
        "network.onnx": lambda: Recognizer.load(model).transcribe(SPEECH, 16_000),
        "weights.safetensors": lambda: [
            weight.tolist() for weight in load_network(ModelDirectory.open(model)).parameters()
        ],
        "lm.bin": lambda: decode_with_lm(model / "lm.bin")[0],
        "neural.safetensors": lambda: NeuralLm.load(model / "neural.safetensors").score(["ka mo"]).tolist(),
    }[name]
    expected = compute_result()

    def load_and_check():
        assert compute_result() == expected

    assert_corruption_is_handled(model / name, corrupt_bytes, load_and_check, make_generators(40), is_truncated)
