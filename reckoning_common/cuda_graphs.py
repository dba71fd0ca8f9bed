"""Replay a module's forward pass as a CUDA graph, which spares a launch for each small kernel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

BATCH_SIZES = (4, 16, 64, 256)  # A batch is padded to the next of these, or split at the last.
WARM_UP_CALLS = 3  # cuDNN and the allocator must have settled before capture.

Shape = tuple[int, ...]


class GraphedModule:
    """A module on the GPU, called with float32 arrays. It captures all its graphs at once."""

    def __init__(self, module: torch.nn.Module, shapes: Sequence[Shape], batched: bool) -> None:
        """If `batched`, axis 0 of every input and output may have any size."""
        self._module, self._batched = module.eval().cuda(), batched
        variants = [[(size, *shape[1:]) for shape in shapes] for size in BATCH_SIZES]
        with torch.no_grad(), _full_precision():
            self._graphs = [
                Graph(self._module, each) for each in (variants if batched else [shapes])
            ]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """Return the outputs of `forward`."""
        rows, most = len(inputs[0]), BATCH_SIZES[-1]
        if self._batched and rows > most:
            parts = [self(*(a[k : k + most] for a in inputs)) for k in range(0, rows, most)]
            return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]
        graph = next(each for each in self._graphs if len(each.inputs[0]) >= rows)
        for slot, array in zip(graph.inputs, inputs, strict=True):
            slot[: len(array)] = array
        graph.replay()
        return [output[: rows if self._batched else None].copy() for output in graph.outputs]


class Graph:
    """One forward pass at fixed shapes, with its copies from `inputs` and to `outputs`."""

    def __init__(self, module: torch.nn.Module, shapes: Sequence[Shape]) -> None:
        inputs = [torch.ones(shape).pin_memory() for shape in shapes]

        def forward() -> Sequence[torch.Tensor]:
            answer = module(*(each.cuda(non_blocking=True) for each in inputs))
            return [answer] if isinstance(answer, torch.Tensor) else answer

        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            for _ in range(WARM_UP_CALLS):
                outputs = [torch.empty(each.shape).pin_memory() for each in forward()]
        # Other threads of the process may use the GPU meanwhile.
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            for output, answer in zip(outputs, forward(), strict=True):
                output.copy_(answer, non_blocking=True)
        self.inputs = [each.numpy() for each in inputs]
        self.outputs = [each.numpy() for each in outputs]

    def replay(self) -> None:
        """Run it, and wait for the outputs."""
        with torch.cuda.stream(self._stream):
            self._graph.replay()
        self._stream.synchronize()


@contextmanager
def _full_precision() -> Iterator[None]:
    """Without TF32, which keeps 10 bits of a float32. A graph keeps the kernels that it met."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    before = matmul.allow_tf32, cudnn.allow_tf32
    matmul.allow_tf32 = cudnn.allow_tf32 = False
    try:
        yield
    finally:
        matmul.allow_tf32, cudnn.allow_tf32 = before
