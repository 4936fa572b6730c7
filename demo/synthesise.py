"""Make the synthetic demo corpus, and its LM text and word list.

Needs espeak-ng on the PATH and ``pip install piper-tts``, and downloads three public-domain Piper voices:

    python demo/synthesise.py
"""

import io
import json
import random
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

from asr_cli.audio.decode import read_audio
from asr_cli.audio.resampling import resample_blocks
from asr_cli.audio.samples import SAMPLE_RATE, Samples

DEMO_DIRECTORY = Path(__file__).parent
GRAMMAR = {
    "sentence": "turn {state} the {thing} in the {room}|set a timer for {number} {unit}|play {music} in the {room}"
    "|call {person} at {digit} {time}|remind me to {chore} on {day}|what is the weather on {day}"
    "|is the {room} {opening} {position}|set the {room} to {number} degrees|tell {person} to {chore}",
    "state": "on|off|up|down",
    "thing": "lights|fan|heater|radio",
    "room": "kitchen|bedroom|garage|office|hall|attic",
    "number": "{digit}|ten|twelve|fifteen|twenty {digit}|thirty {digit}|forty {digit}",
    "digit": "one|two|three|four|five|six|seven|eight|nine",
    "unit": "seconds|minutes|hours",
    "music": "some jazz|the news|quiet music|my favourite song",
    "person": "the doctor|my sister|my brother|the school",
    "time": "tonight|tomorrow|on {day}",
    "chore": "buy milk|water the plants|feed the cat|pay the bills|walk the dog",
    "day": "monday|tuesday|wednesday|thursday|friday|saturday|sunday",
    "opening": "door|window",
    "position": "open|closed|locked",
}
PIPER_VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
ESPEAK_VOICES = ("en-us+m3", "en-us+f3", "en-gb+m1")
TRAIN_COUNT, TEST_COUNT, LM_LINE_COUNT = 420, 60, 500
BIT_RATE = 14_000

generator = random.Random(1)


def expand_rule(rule: str) -> str:
    return re.sub(r"{(\w+)}", lambda match: expand_rule(match[1]), generator.choice(GRAMMAR[rule].split("|")))


def create_piper_voice(name: str) -> Callable[[str], Samples]:
    locale, speaker, quality = name.split("-")
    stem = f"en/{locale}/{speaker}/{quality}/{name}.onnx"
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", file) for file in (stem, f"{stem}.json")))

    def synthesize(text: str) -> Samples:
        chunks = voice.synthesize(f"{text}.", SynthesisConfig(length_scale=generator.uniform(0.9, 1.15)))
        blocks = (chunk.audio_float_array for chunk in chunks)
        return np.concatenate(list(resample_blocks(blocks, voice.config.sample_rate, SAMPLE_RATE)))

    return synthesize


def create_espeak_voice(name: str) -> Callable[[str], Samples]:
    def synthesize(text: str) -> Samples:
        style = ["-v", name, "-s", str(generator.randint(150, 190)), "-p", str(generator.randint(35, 65))]
        wave = subprocess.run(["espeak-ng", *style, "--stdout", text], capture_output=True, check=True).stdout
        return read_audio(io.BytesIO(wave))

    return synthesize


def write_opus(path: Path, samples: Samples) -> None:
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libopus", rate=SAMPLE_RATE, layout="mono")
        stream.bit_rate = BIT_RATE
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])


def write_split(name: str, sentences: list[str], voices: dict[str, Callable[[str], Samples]]) -> None:
    """Write one recording per voice, and a manifest of the utterances' offsets."""
    rows = []
    for index, (voice, synthesize) in enumerate(voices.items()):
        audio, clips, position = f"audio/{name}-{voice}.opus", [], 0
        for text in sentences[index :: len(voices)]:
            clips.append(np.pad(0.6 * synthesize(text), SAMPLE_RATE // 5))
            times = {"offset": round(position / SAMPLE_RATE, 3), "duration": round(len(clips[-1]) / SAMPLE_RATE, 3)}
            rows.append({"id": f"{name}-{voice}-{len(clips):02}", "audio_filepath": audio, **times, "text": text})
            position += len(clips[-1])
        write_opus(DEMO_DIRECTORY / audio, np.concatenate(clips))
    (DEMO_DIRECTORY / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def main() -> None:
    test = list(dict.fromkeys(expand_rule("sentence") for _ in range(4 * TEST_COUNT)))[:TEST_COUNT]
    non_test = [text for _ in range(4 * (TRAIN_COUNT + LM_LINE_COUNT)) if (text := expand_rule("sentence")) not in test]
    voices = {f"piper-{name.split('-')[1]}": create_piper_voice(name) for name in PIPER_VOICES}
    voices |= {f"espeak-{name.split('+')[1]}": create_espeak_voice(name) for name in ESPEAK_VOICES}
    (DEMO_DIRECTORY / "audio").mkdir(exist_ok=True)
    write_split("train", non_test[:TRAIN_COUNT], voices)
    write_split("test", test, voices)
    lines = non_test[TRAIN_COUNT : TRAIN_COUNT + LM_LINE_COUNT]
    words = sorted({word for line in lines for word in line.split()})
    for file, items in (("demo.txt", lines), ("demo-words.txt", words)):
        (DEMO_DIRECTORY.parent / "lm" / file).write_text("".join(f"{item}\n" for item in items), encoding="utf-8")


if __name__ == "__main__":
    main()
