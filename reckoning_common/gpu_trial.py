"""Try a model on the GPU against the CPU: first its answers, then its time."""

from collections.abc import Callable, Sequence
from statistics import median
from time import perf_counter

import numpy as np

# A batch takes the GPU longer only where it needs the next graph, and each such count is here.
TRIAL_ROWS = (1, 5, 9, 17, 33, 65, 129, 257)
TOLERANCE = 2e-3  # relative and absolute; float32 kernels that sum in another order stay within it
TIMED_CALLS = 7
MOST_TIME_SHARE = 0.8  # of the CPU's: a near tie is not worth sharing the GPU with a detector

Forward = Callable[..., list[np.ndarray]]
Inputs = list[np.ndarray]


def trial_inputs(shapes: Sequence[tuple[int, ...]], batched: bool) -> list[Inputs]:
    """Batches of rising size. They are positive, as a network may take a root or a logarithm."""
    random = np.random.default_rng(0)
    sized = [[(rows, *shape[1:]) for shape in shapes] for rows in TRIAL_ROWS]
    return [
        [random.uniform(0.5, 1.5, shape).astype(np.float32) for shape in each]
        for each in (sized if batched else [shapes])
    ]


def agrees(gpu: Forward, cpu: Forward, trials: Sequence[Inputs]) -> bool:
    """Whether every output is the same on both."""
    return all(
        ours.shape == theirs.shape and np.allclose(ours, theirs, TOLERANCE, TOLERANCE)
        for inputs in trials
        for ours, theirs in zip(gpu(*inputs), cpu(*inputs), strict=True)
    )


def least_winning_rows(gpu: Forward, cpu: Forward, trials: Sequence[Inputs]) -> int | None:
    """The batch size from which on the GPU is the quicker; None if it loses at the largest."""
    least = None
    for inputs in reversed(trials):
        if call_s(gpu, inputs) > MOST_TIME_SHARE * call_s(cpu, inputs):
            break
        least = len(inputs[0])
    return least


def call_s(forward: Forward, inputs: Inputs, calls: int = TIMED_CALLS) -> float:
    """The median time that a caller waits."""
    times = []
    for _ in range(calls):
        began = perf_counter()
        forward(*inputs)
        times.append(perf_counter() - began)
    return median(times)
