"""Loads a language model, detecting the format from the file's content."""

from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.files import PathLike, open_bytes
from asr_cli.lm import binary, kenlm_binary
from asr_cli.lm.kenlm_binary import KenlmModel
from asr_cli.lm.model import NgramModel
from asr_cli.lm.saving import is_arpa_path
from asr_cli.lm.tokens import read_sentences
from asr_cli.text.rules import normalize_nfc

LanguageModel = NgramModel | KenlmModel

NEURAL_METADATA_KEY = "asr neural language model"
"""The safetensors metadata key that identifies a neural LM."""

_HEADER_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"


def load_lm(path: PathLike) -> LanguageModel:
    """Load a compiled LM, an ARPA file, a KenLM binary file, or a word list as a uniform unigram model."""
    if Path(path).is_fifo():
        raise InputError(path, "is a pipe, but a language model must be a file; it may be compressed")
    header = _read_header(path)
    if not header.strip():
        raise InputError(path, "is empty")
    if header.startswith(binary.MAGIC):
        return NgramModel(*binary.read_binary(path))
    if header.startswith(kenlm_binary.MAGIC):
        return KenlmModel(path)
    if is_neural_lm(path):
        raise InputError(path, "is a neural LM, which beam search cannot use; pass it as `rescore`")
    if header.startswith(_GZIP_MAGIC):
        raise InputError(path, "is compressed with gzip; rename it with the suffix .gz")
    if b"\\data\\" in header or is_arpa_path(path):
        from asr_cli.lm.arpa_reader import read_arpa

        return read_arpa(path)
    return _read_word_list(path, header)


def is_neural_lm(path: PathLike) -> bool:
    return Path(path).is_file() and _read_header(path)[8:].startswith(
        f'{{"__metadata__":{{"{NEURAL_METADATA_KEY}"'.encode()
    )


def _read_header(path: PathLike) -> bytes:
    with open_bytes(path) as file:
        return file.read(_HEADER_BYTES)


def _read_word_list(path: PathLike, header: bytes) -> NgramModel:
    from asr_cli.lm.estimation import build_uniform_lm

    if b"\0" in header:
        raise InputError(path, "is not a language model: expected UTF-8 ARPA, a compiled LM or a KenLM binary file")
    words: list[str] = []
    for line_number, line in enumerate(read_sentences(path), 1):
        fields = normalize_nfc(line).split()
        if len(fields) > 1:
            raise InputError(
                path, "is neither a language model nor a word list; for text, run asr lm build", line_number
            )
        words += fields
    return build_uniform_lm(words)
