"""CUDA graphs, which replace the thousands of kernel launches of a training step by one."""

from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

_SHAPES_PER_OCTAVE = 4


def round_up_shape(size: int) -> int:
    """Round `size` up to 4, 5, 6 or 7 times a power of two, so that batches have few shapes."""
    multiple = max(1, (1 << size.bit_length() >> 1) // _SHAPES_PER_OCTAVE)
    return -(-size // multiple) * multiple


class GraphCache:
    """Runs functions that write their results to long-lived tensors, with one graph per key and input shapes.

    The first call runs eagerly, which compiles kernels and creates library handles. The second captures the graph.
    All graphs share one memory pool: none keeps a tensor alive after it has run.
    """

    def __init__(self, device: torch.device, generator: torch.Generator) -> None:
        self._device, self._generator, self._stream = device, generator, torch.cuda.Stream(device)
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor]] | None] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def clear(self) -> None:
        """Release the graphs and their memory."""
        self._graphs, self._pool = {}, torch.cuda.graph_pool_handle()

    def run(self, key: Hashable, function: Callable[..., None], inputs: Sequence[Tensor] = ()) -> None:
        """Call `function` on device copies of `inputs`. `key` identifies everything else that its kernels depend on."""
        key = key, *(tensor.shape for tensor in inputs)
        if (entry := self._graphs.get(key)) is None:
            static_inputs = [tensor.to(self._device, non_blocking=True) for tensor in inputs]
            graph = torch.cuda.CUDAGraph() if key in self._graphs else None
            self._run_on_capture_stream(function, static_inputs, graph)
            self._graphs[key] = (graph, static_inputs) if graph else None
        else:
            graph, static_inputs = entry
            for static_input, tensor in zip(static_inputs, inputs, strict=True):
                static_input.copy_(tensor, non_blocking=True)
        if graph:
            graph.replay()

    def _run_on_capture_stream(
        self, function: Callable[..., None], inputs: Sequence[Tensor], graph: torch.cuda.CUDAGraph | None
    ) -> None:
        # `torch.cuda.graph` would synchronise and empty the allocator's cache for every shape.
        self._stream.wait_stream(current_stream := torch.cuda.current_stream(self._device))
        with torch.cuda.stream(self._stream):
            if graph:
                graph.register_generator_state(self._generator)
                graph.capture_begin(self._pool, capture_error_mode="thread_local")  # the data loader pins memory
            try:
                function(*inputs)
            finally:
                if graph:
                    graph.capture_end()
                current_stream.wait_stream(self._stream)
