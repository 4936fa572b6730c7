"""Viterbi search for a query graph in the frames of an index, with free start and end frames."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asr_cli.jit import kernel
from asr_cli.keywords.posteriors import COST_UNITS_PER_NAT
from asr_cli.keywords.query_graph import QueryGraph

PATH_DTYPE = np.dtype([("cost", np.int32), ("first_frame", np.int32), ("last_frame", np.int32)], align=True)
"""The frames are those of the path's first and last letter, so they exclude the word boundaries."""

_INFINITE_COST = 1 << 20
_BASE_BEAM, _BEAM_PER_SYMBOL = 10 * COST_UNITS_PER_NAT, COST_UNITS_PER_NAT  # a path that costs more is pruned


class _Buffers(NamedTuple):
    """Arrays of `PATH_DTYPE`."""

    state_paths: Any
    arc_paths: Any
    matches: Any


def find_matches(graph: QueryGraph, costs: NDArray[np.uint8], entry_counts: NDArray[np.uint8]) -> NDArray[np.void]:
    """Return the best of each run of overlapping complete paths, in time order.

    `costs` is (graph.labels, frames). A frame whose entry count is 0 is a barrier.
    """
    sizes = graph.state_count, len(graph.arcs), len(entry_counts) + 1
    buffers = _Buffers(*(np.zeros(size, PATH_DTYPE) for size in sizes))
    buffers.state_paths["cost"] = buffers.arc_paths["cost"] = _INFINITE_COST
    return buffers.matches[: _search_frames(graph.arcs, costs, entry_counts, buffers)]


def get_max_cost(graph: QueryGraph) -> int:
    return _BASE_BEAM + _BEAM_PER_SYMBOL * (graph.state_count - 1)


@kernel
def _search_frames(arcs: Any, costs: Any, entry_counts: Any, buffers: _Buffers) -> int:
    states, match_count, last_active = buffers.state_paths, 0, 0
    for frame in range(len(entry_counts)):
        states[0].cost, states[0].first_frame = 0, -1
        barrier_cost = 0 if entry_counts[frame] else _INFINITE_COST
        last_active = _advance_frame(arcs, costs, frame, barrier_cost, last_active, buffers)
        if last_active == len(states) - 1:
            match_count = _record_match(states[last_active], buffers.matches, match_count)
            states[last_active].cost = _INFINITE_COST
    return match_count


@kernel
def _advance_frame(arcs: Any, costs: Any, frame: int, barrier_cost: int, last_active: int, buffers: _Buffers) -> int:
    """Each path repeats its label, enters the next one, or emits a blank. Return the highest active state."""
    states, arc_paths, active_arc_count = buffers.state_paths, buffers.arc_paths, 0
    while active_arc_count < len(arcs) and arcs[active_arc_count].source <= last_active:
        arc, path = arcs[active_arc_count], arc_paths[active_arc_count]
        if states[arc.source].cost < path.cost:
            _copy_path(states[arc.source], path)
        path.cost += costs[arc.label_row, frame] + barrier_cost
        if arc.is_letter:
            path.first_frame, path.last_frame = frame if path.first_frame < 0 else path.first_frame, frame
        active_arc_count += 1
    highest_state = 0
    for state in range(1, last_active + 1):
        states[state].cost += costs[0, frame] + barrier_cost
        if states[state].cost > _BASE_BEAM + _BEAM_PER_SYMBOL * state:
            states[state].cost = _INFINITE_COST
        else:
            highest_state = state
    for index in range(active_arc_count):
        path, target = arc_paths[index], arcs[index].target
        if path.cost > _BASE_BEAM + _BEAM_PER_SYMBOL * target:
            path.cost = _INFINITE_COST
        elif path.cost < states[target].cost:
            _copy_path(path, states[target])
            highest_state = max(highest_state, target)
    return highest_state


@kernel
def _record_match(path: Any, matches: Any, match_count: int) -> int:
    """Append `path`, or keep the cheaper of it and the last match if they overlap. Return the new count."""
    if match_count and path.first_frame <= matches[match_count - 1].last_frame:
        if path.cost < matches[match_count - 1].cost:
            _copy_path(path, matches[match_count - 1])
        return match_count
    _copy_path(path, matches[match_count])
    return match_count + 1


@kernel
def _copy_path(source: Any, target: Any) -> None:
    target.cost, target.first_frame, target.last_frame = source.cost, source.first_frame, source.last_frame
