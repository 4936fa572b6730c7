"""A directory with a toy version of every file that the manual names."""

import shutil

from asr_cli import Recognizer, index_audio, train
from asr_cli.files import atomic_write_bytes
from asr_cli.formats.registry import FORMATS
from asr_cli.lm.estimation import estimate
from tests.pretrained import write_whisper
from tests.recipes import ROOT, STORED
from tests.synthetic_audio import generate_sentences, synthesize_speech, write_audio, write_corpus, write_jsonl

SPOKEN_TEXT = "tama tok oka"
TEXT_NAMES = "articles manuals web books sample support-calls notes"
MODEL_NAMES = "MODEL models/mine nvidia/parakeet-ctc-0.6b facebook/wav2vec2-base-960h"


def write_project(directory, asr):
    """Run inside `directory`. A Hub ID is also a relative path, so no model is downloaded."""
    shutil.copytree(ROOT / "models", "models", ignore=lambda _, names: [n for n in names if not n.endswith(".toml")])
    _write_models(directory)
    _write_speech(directory)
    _write_texts(directory)
    index_audio(["talk.wav"], Recognizer.load("MODEL"), "archive.index")
    for name in ("best", "second", "third", "a", "b"):
        assert not asr("transcribe", "talk.wav", "--model", "MODEL", "-o", f"{name}.ctm").exit_code
    for number in "123":
        assert not asr("kws", "search", "archive.index", "tama", "-o", f"hits-{number}.json").exit_code
    assert not asr("export", "MODEL", "--out", "model.onnx").exit_code


def _write_models(directory):
    """Write copies of the stored toy model, with the English alphabet added."""
    corpus = write_corpus(directory / "CORPUS", generate_sentences(8))
    rows = [{"audio_filepath": "u0.wav", "text": SPOKEN_TEXT}, {"audio_filepath": "u1.wav", "text": "ka"}]
    recipe = {"schedule": {"steps": 1, "learning_rate": 0}, "units": {"symbols": list("bcdefghijlnpqrsuvwxyz")}}
    dev = write_jsonl(directory / "CORPUS/dev.jsonl", rows)
    model = train(corpus, "toy", dev=dev, init=STORED / "model", config=recipe, device="cpu")
    dev.unlink()
    for name in MODEL_NAMES.split():
        shutil.copytree(model, name)
    write_whisper(directory / "openai/whisper-small")


def _write_speech(directory):
    recognizer = Recognizer.load("MODEL")
    for name in ("talk.wav", "talk.mp3", "to-do/a.wav", "new/interview.wav"):
        write_audio(directory / name, synthesize_speech(SPOKEN_TEXT))
    write_audio(
        directory / "calls/a.wav", [synthesize_speech(SPOKEN_TEXT, 8000), synthesize_speech("oka tok tama", 8000)], 8000
    )
    for number, text in enumerate(generate_sentences(4, seed=2)):
        _write_elan(recognizer, write_audio(directory / f"recordings/r{number}.wav", synthesize_speech(text)))
    write_audio(directory / "recordings/untranscribed.wav", synthesize_speech(SPOKEN_TEXT))
    _write_elan(recognizer, directory / "talk.wav", removed_text=SPOKEN_TEXT)
    shutil.copytree("CORPUS", "NEW_SPEAKER")
    rows = [(f"CORPUS/u{number}.wav", text) for number, text in enumerate(generate_sentences(8))]
    for name in ("corpus", "test"):
        write_jsonl(directory / f"{name}.jsonl", [{"audio_filepath": path, "text": text} for path, text in rows])
    for name, part in (("train", rows[:6]), ("dev", rows[6:])):
        (directory / f"{name}.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in [("path", "text"), *part]), "utf-8")
    shutil.copytree("CORPUS", "an4/wav")
    (directory / "an4/etc").mkdir()
    for name in ("train", "test"):
        lines = (f"<s> {text} </s> (u{number})\n" for number, (_, text) in enumerate(rows))
        (directory / f"an4/etc/an4_{name}.transcription").write_text("".join(lines), "utf-8")
    shutil.copyfile("test.jsonl", "REF")
    for name in ("HYP", "HYP2", "a.tsv", "b.tsv"):
        (directory / name).write_text("".join(f"{path[:-4]}\t{text} ka\n" for path, text in rows), "utf-8")
    (directory / "ref.stm").write_text(f"talk 1 ann 0 2 {SPOKEN_TEXT}\n")


def _write_elan(recognizer, audio, removed_text="\0"):
    text = FORMATS["eaf"].render_transcript(recognizer.transcribe(audio)).replace('"utterances"', '"tx@ann"')
    audio.with_suffix(".eaf").write_text(text.replace(removed_text, ""), "utf-8")


def _write_texts(directory):
    for seed, name in enumerate(TEXT_NAMES.split()):
        for suffix in ("", ".gz", ".xz"):
            with atomic_write_bytes(f"{name}.txt{suffix}") as file:
                file.write("\n".join(generate_sentences(40, seed=seed)).encode())
    for name in ("news.arpa", "lm.arpa", "lm/news.lm"):
        estimate([text.split() for text in generate_sentences(20)], 2).save(name)
    for name, text in {"talk.txt": SPOKEN_TEXT, "words.txt": "tama\noka", "products.txt": "Acme Turbo\nKamoka"}.items():
        (directory / name).write_text(text)
