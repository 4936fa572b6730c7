"""The dev set's N-best lists, stored so that a rescoring LM's weight can be tuned without the audio."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.errors import InputError
from asr_cli.files import PathLike, read_lines, write_text
from asr_cli.model_io.directory import DEV_NBEST_FILE
from asr_cli.parallel import ordered_map
from asr_cli.serialization import from_dict, to_dict
from asr_cli.transcript import Hypothesis

NBEST_SIZE = 16
_MAX_UTTERANCES = 1000


@dataclass(frozen=True)
class NbestList:
    reference: str
    hypotheses: tuple[Hypothesis, ...]


def decode_nbest(decoder: BeamDecoder, log_probs: NDArray[np.float32], size: int = NBEST_SIZE) -> list[Hypothesis]:
    """Return the decoder's own best hypothesis, followed by the alternatives from an N-best search."""
    best = decoder.decode(log_probs)[0]
    alternatives = decoder.nbest_decoder.decode(log_probs, size)
    return [best, *(hypothesis for hypothesis in alternatives if hypothesis.text != best.text)]


def write_dev_nbest(
    directory: Path, decoder: BeamDecoder, log_probs: Sequence[NDArray[np.float32]], references: Sequence[str]
) -> None:
    """Decode and store at most 1,000 evenly spaced utterances, without their label sequences."""

    def format_line(index: int) -> str:
        hypotheses = tuple(
            Hypothesis(hypothesis.text, hypothesis.score, hypothesis.acoustic_score, hypothesis.lm_score)
            for hypothesis in decode_nbest(decoder, log_probs[index])
        )
        return json.dumps(to_dict(NbestList(references[index], hypotheses)), ensure_ascii=False) + "\n"

    indices = range(0, len(log_probs), -(-len(log_probs) // _MAX_UTTERANCES))
    write_text(directory / DEV_NBEST_FILE, "".join(ordered_map(format_line, indices)))


def read_dev_nbest(directory: PathLike) -> list[NbestList]:
    """Return no lists if the file is absent: users may delete it before sharing a model."""
    path = Path(directory, DEV_NBEST_FILE)
    try:
        return [from_dict(NbestList, json.loads(line)) for line in (read_lines(path) if path.exists() else ())]
    except (ValueError, RecursionError) as error:
        raise InputError(path, f"is damaged ({error}); copy the model again, or delete this file") from error
