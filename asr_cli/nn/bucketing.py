"""Bucketing by length, which minimises the padding in a batch."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray


def group_by_length(lengths: NDArray[np.int64], max_padded_size: float) -> list[NDArray[np.int64]]:
    """Group indices so that size × maximum length <= `max_padded_size`. A longer sequence forms its own group."""
    order = np.argsort(-lengths, kind="stable")
    bounds = [0]
    while bounds[-1] < len(order):
        bounds.append(bounds[-1] + max(1, int(max_padded_size // max(1, lengths[order[bounds[-1]]]))))
    return [order[start:end] for start, end in pairwise(bounds)]
