"""A neural LM as one safetensors file: the weights, the tokenizer and hashes of the training sentences."""

import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import safetensors
import safetensors.torch
import torch
from numpy.typing import NDArray

from asr_cli.errors import InputError
from asr_cli.files import PathLike, atomic_write
from asr_cli.integrity import check_format_version
from asr_cli.lm.evaluation import compute_perplexity
from asr_cli.lm.loading import NEURAL_METADATA_KEY, is_neural_lm
from asr_cli.neural_lm.model import NeuralLmConfig, NeuralLmNetwork
from asr_cli.nn.weights import get_stored_weights, load_stored_weights
from asr_cli.serialization import from_dict, to_dict
from asr_cli.text.tokenizer import SubwordTokenizer

FORMAT_VERSION = 1


def hash_sentences(sentences: Iterable[str]) -> NDArray[np.int32]:
    return np.fromiter((zlib.crc32(sentence.encode()) for sentence in sentences), np.uint32).view(np.int32)


def _compute_checksum(tensors: dict[str, torch.Tensor]) -> int:
    return zlib.crc32(safetensors.torch.save(tensors))


@dataclass(frozen=True)
class NeuralLm:
    network: NeuralLmNetwork
    tokenizer: SubwordTokenizer
    training_hashes: NDArray[np.int32]
    """The `hash_sentences` of the training text."""

    def score(self, sentences: Sequence[str]) -> NDArray[np.float64]:
        """Return each sentence's natural-log probability, including its end."""
        return self.network.score_sentences([self.tokenizer.encode_with_unk(sentence) for sentence in sentences])

    def compute_perplexity(self, sentences: Sequence[str]) -> float:
        """Return the perplexity per word, counting sentence ends as a word n-gram LM does. No word is OOV."""
        token_count = sum(len(sentence.split()) + 1 for sentence in sentences)
        return compute_perplexity(self.score(sentences), token_count)

    def has_seen(self, sentences: Iterable[str]) -> NDArray[np.bool_]:
        """Return, for each sentence, whether it was in the training text."""
        return np.isin(hash_sentences(sentences), self.training_hashes)

    def save(self, path: PathLike) -> None:
        tensors = get_stored_weights(self.network)
        tensors["subwords"] = torch.frombuffer(bytearray(self.tokenizer.model), dtype=torch.uint8)
        tensors["seen"] = torch.tensor(self.training_hashes)
        metadata = {
            "version": FORMAT_VERSION,
            "network": to_dict(self.network.config),
            "checksum": _compute_checksum(tensors),
        }
        with atomic_write(path) as temporary_path:
            temporary_path.write_bytes(safetensors.torch.save(tensors, {NEURAL_METADATA_KEY: json.dumps(metadata)}))

    @classmethod
    def load(cls, path: PathLike) -> "NeuralLm":
        if not is_neural_lm(path):
            raise InputError(path, "is not a neural LM from `asr lm build --neural`; pass an n-gram LM as `lm`")
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = json.loads(file.metadata()[NEURAL_METADATA_KEY])
            check_format_version(path, metadata["version"], FORMAT_VERSION)
            tensors = safetensors.torch.load_file(path)
            if metadata.keys() != {"version", "network"} and metadata["checksum"] != _compute_checksum(tensors):
                raise ValueError("checksum mismatch")
            tokenizer, training_hashes = (
                SubwordTokenizer(tensors.pop("subwords").numpy().tobytes()),
                tensors.pop("seen").numpy(),
            )
            network = NeuralLmNetwork(from_dict(NeuralLmConfig, metadata["network"]))
            load_stored_weights(network, tensors)
            if len(tokenizer.labels) != network.config.vocabulary_size:
                raise ValueError("the tokenizer and the network differ in vocabulary size")
        except (safetensors.SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
            raise InputError(path, "is damaged or truncated; copy or build it again") from error
        return cls(network.eval(), tokenizer, training_hashes)
