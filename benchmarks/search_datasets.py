"""The cached log-probabilities and the LM that the search benchmarks share."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.lm.estimation import estimate
from asr_cli.lm.tokens import read_sentences
from asr_cli.scoring.edit_distance import count_errors
from benchmarks.harness import DATA_DIRECTORY, OUTPUT_DIRECTORY, sample_evenly
from benchmarks.search_peers import DecodeFunction

CACHE_DIRECTORY = OUTPUT_DIRECTORY / "scores"
LM_PATH, ARPA_PATH = CACHE_DIRECTORY / "4gram.lm", CACHE_DIRECTORY / "4gram.arpa"


@dataclass(frozen=True)
class EvaluationSet:
    """Read from NAME.json and NAME.SPLIT.npz, which maps dev-other's IDs to (frames, labels) log-probabilities."""

    labels: list[str]
    blank: int
    word_delimiter: str
    frame_seconds: float
    log_probs: list[np.ndarray]
    references: list[str]

    @classmethod
    def load(cls, name: str, split: str, limit: int | None = None) -> "EvaluationSet":
        """Load at most `limit` utterances, sampled evenly."""
        files = (DATA_DIRECTORY / "data" / "librispeech" / "dev-other").rglob("*.trans.txt")
        texts = dict(line.lower().split(" ", 1) for file in files for line in file.read_text().splitlines())
        model = json.loads((CACHE_DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))
        with np.load(CACHE_DIRECTORY / f"{name}.{split}.npz") as arrays:
            ids = sample_evenly(sorted(arrays.files), limit)
            log_probs = [np.ascontiguousarray(arrays[utterance_id], np.float32) for utterance_id in ids]
        labels = [label.lower() for label in model["labels"]]
        delimiter = model.get("word_delimiter", " ")
        return cls(
            labels,
            model["blank"],
            delimiter,
            model["frame_seconds"],
            log_probs,
            [texts[utterance_id] for utterance_id in ids],
        )

    @property
    def seconds(self) -> float:
        return sum(map(len, self.log_probs)) * self.frame_seconds

    def create_decoder(self, lm: Path | None = LM_PATH, **options: object) -> BeamDecoder:
        return BeamDecoder(self.labels, lm, blank=self.blank, word_delimiter=self.word_delimiter, **options)

    def measure_decoder(self, decode: DecodeFunction, timeout_seconds: float = np.inf) -> tuple[float, float] | None:
        """Return the WER in percent and the multiple of real time in thread CPU time, or None on timeout."""
        decode(self.log_probs[0][:20])
        texts, start = [], time.thread_time()
        for utterance in self.log_probs:
            texts.append(decode(utterance))
            elapsed = time.thread_time() - start
            if elapsed > timeout_seconds / 10 and elapsed / len(texts) * len(self.log_probs) > timeout_seconds:
                return None
        references = [reference.split() for reference in self.references]
        error_count = sum(map(count_errors, references, map(str.split, texts)))
        return 100 * error_count / sum(map(len, references)), self.seconds / elapsed


def build_lm() -> None:
    """Build a 4-gram of both LM texts, without the 3-grams and 4-grams that occur once."""
    if not (LM_PATH.exists() and ARPA_PATH.exists()):
        paths = sorted((DATA_DIRECTORY / "data" / "text").glob("*.txt.xz"))
        model = estimate((line.lower().split() for path in paths for line in read_sentences(path)), 4, prune=(0, 0, 1))
        model.save(LM_PATH)
        model.save(ARPA_PATH)
