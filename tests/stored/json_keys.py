"""The keys of every JSON output, collected through the command line alone so that any release can produce them."""

import json
from pathlib import Path

import numpy as np

from tests.synthetic_audio import synthesize_speech, write_audio, write_jsonl

MODEL = Path(__file__).parent / "format-1/model"
COMMANDS = {
    "align": "align a.wav a.txt --model MODEL --format json",
    "data check": "data check corpus.jsonl dev.jsonl --model MODEL --json",
    "info": "info MODEL --json",
    "kws score": "kws score reference.rttm hits.json --keywords keywords.csv --index index --json",
    "kws search": "kws search index tok --json",
    "lm eval": "lm eval LM a.txt --json",
    "score": "score reference.trn first.trn --compare second.trn --json",
    "transcribe": "transcribe stereo.wav --model MODEL --format json --nbest 2 --channel split",
}
_PREPARATION = (
    "align a.wav a.txt --model MODEL -o reference.rttm",
    "kws index a.wav --model MODEL --out index",
    "kws search index --keywords keywords.csv -o hits.json",
)


def list_key_paths(value, prefix=""):
    """Return the sorted dotted paths of all keys in a JSON value. List indices are omitted."""
    if isinstance(value, dict):
        nested = (path for key, item in value.items() for path in list_key_paths(item, f"{prefix}{key}."))
        return sorted({*(prefix + key for key in value), *nested})
    if isinstance(value, list):
        return sorted({path for item in value for path in list_key_paths(item, prefix)})
    return []


def collect_json_keys(asr):
    """Write inputs to the working directory, and return the key paths of each command and of the keyword index."""

    def run_command(command):
        result = asr(*({"MODEL": MODEL, "LM": MODEL / "lm.bin"}.get(word, word) for word in command.split()))
        assert result.stdout or result.exit_code == 0, result.stderr
        return result.stdout

    _write_inputs()
    for command in _PREPARATION:
        run_command(command)
    outputs = {name: json.loads(run_command(command)) for name, command in COMMANDS.items()}
    outputs["hits.json"] = json.loads(Path("hits.json").read_bytes())
    outputs["index.json"] = json.loads(Path("index/index.json").read_bytes())
    with np.load("index/part-000001.npz") as arrays:
        outputs["index part"] = dict.fromkeys(arrays) | {"about": json.loads(arrays["about"].tobytes())}
    return {name: list_key_paths(output) for name, output in outputs.items()}


def _write_inputs():
    write_audio(Path("a.wav"), synthesize_speech("tama tok oka"))
    write_audio(Path("stereo.wav"), [synthesize_speech("tama"), synthesize_speech("moka")])
    row = {"audio_filepath": "a.wav", "text": "tama tok oka", "speaker": "s1"}
    write_jsonl(Path("corpus.jsonl"), [row, {"audio_filepath": "missing.wav", "text": "ka"}])
    write_jsonl(Path("dev.jsonl"), [row | {"id": "dev"}])
    texts = {
        "a.txt": "tama tok oka\n",
        "keywords.csv": "id,keyword,kind\nk1,tok,short\n",
        "reference.trn": "tama tok (s1-1)\nka mo (s1-2)\noka (s2-1)\n",
        "first.trn": "tama oka (s1-1)\nka mo (s1-2)\noka (s2-1)\n",
        "second.trn": "tama tok (s1-1)\nka (s1-2)\noka (s2-1)\n",
    }
    for name, text in texts.items():
        Path(name).write_text(text, encoding="utf-8")
