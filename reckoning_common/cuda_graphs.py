"""Replay a module's forward pass as a CUDA graph, which spares a launch for each small kernel."""

from functools import lru_cache

import numpy as np
import torch

MAX_GRAPHS = 64  # One graph for each input shape; this bounds GPU memory as batch sizes vary.
WARM_UP_CALLS = 3  # cuDNN and the allocator must have settled before capture.

Captured = tuple[torch.cuda.CUDAGraph, list[torch.Tensor], tuple[torch.Tensor, ...]]


class GraphedModule:
    """A module on the GPU, called with float32 arrays."""

    def __init__(self, module: torch.nn.Module) -> None:
        self._module = module.eval()
        self._captured = lru_cache(MAX_GRAPHS)(self._capture)

    @torch.no_grad()
    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """Return the outputs of `forward`."""
        graph, slots, outputs = self._captured(tuple(array.shape for array in inputs))
        for slot, array in zip(slots, inputs, strict=True):
            slot.copy_(torch.from_numpy(array))
        graph.replay()
        return [output.cpu().numpy() for output in outputs]

    def _capture(self, shapes: tuple[tuple[int, ...], ...]) -> Captured:
        module = self._module.cuda()
        slots = [torch.zeros(shape, device="cuda") for shape in shapes]
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_CALLS):
                module(*slots)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            outputs = module(*slots)
        return graph, slots, (outputs,) if isinstance(outputs, torch.Tensor) else tuple(outputs)
