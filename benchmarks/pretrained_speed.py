"""The speed of a pretrained model in asr, against greedy float32 transformers on one utterance at a time.

Both read the audio and use all cores; neither time includes loading the model.
"""

import argparse
import time
from collections.abc import Callable

import torch
import transformers

from asr_cli import Recognizer, score
from asr_cli.audio.decode import read_audio
from asr_cli.corpus.reading import read_corpus
from asr_cli.corpus.utterance import Utterance
from asr_cli.huggingface.download import resolve_checkpoint
from benchmarks.harness import DATA_DIRECTORY, sample_evenly


def load_with_transformers(name: str) -> Callable[[list[Utterance]], list[str]]:
    network = transformers.AutoModelForCTC.from_pretrained(resolve_checkpoint(name).path, dtype=torch.float32)
    processor = transformers.AutoProcessor.from_pretrained(resolve_checkpoint(name).path)

    @torch.inference_mode()
    def transcribe_utterance(utterance: Utterance) -> str:
        inputs = processor(read_audio(utterance.audio), sampling_rate=16_000, return_tensors="pt")
        return processor.batch_decode(network(**inputs).logits.argmax(2))[0]

    return lambda utterances: [transcribe_utterance(utterance) for utterance in utterances]


def load_with_asr(name: str) -> Callable[[list[Utterance]], list[str]]:
    recognizer = Recognizer.load(name, device="cpu")
    return lambda utterances: [
        transcript.text for _, transcript in recognizer.transcribe_corpus(utterances, word_times=False)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--limit", type=int, default=100, help="utterances of dev-other")
    options = parser.parse_args()
    utterances = sample_evenly(read_corpus(DATA_DIRECTORY / "data/librispeech/dev-other").utterances, options.limit)
    seconds = sum(len(read_audio(utterance.audio)) for utterance in utterances) / 16_000
    for name, load in (("transformers", load_with_transformers), ("asr", load_with_asr)):
        transcribe = load(options.model)
        transcribe(utterances[:2])
        start = time.perf_counter()
        hypotheses = transcribe(utterances)
        speed = seconds / (time.perf_counter() - start)
        result = score([utterance.text for utterance in utterances], hypotheses)
        print(f"{name:12} {seconds / 60:.0f} min at {speed:.1f}× real time, WER {result.wer:.2%}", flush=True)


if __name__ == "__main__":
    main()
