"""The choice of device, with a stand-in for one CUDA graph and for the clock."""

import numpy as np
import pytest
import torch

from reckoning_common import cuda_graphs, gpu_trial, inference
from reckoning_common.export import pack_model
from reckoning_common.inference import Runner, open_runner
from reckoning_common.model_file import ModelCard


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, 2)

    def forward(self, rows, gains):
        return self.layer(rows) * gains, rows.sum(1)


def batch(rows):
    random = np.random.default_rng(rows)
    return [random.normal(size=(rows, width)).astype("f4") for width in (3, 1)]


def packed(batched):
    card = ModelCard(product="test", architecture={}, sample_rate_hz=1, recordings=[], terms="")
    return pack_model(Network(), card, [*map(torch.from_numpy, batch(2))], batched)


@pytest.fixture(scope="module")
def model():
    return packed(batched=True)


class Gpu:
    """A call takes the CPU one tick, and a replay `ticks(rows of its graph)`."""

    def __init__(self):
        self.ticks, self.error, self.broken = lambda _: 0.1, 0.0, False
        self.captures, self.replays, self.moves, self.tf32, self.now = [], [], 0, set(), 0.0


@pytest.fixture
def gpu(monkeypatch):
    gpu, on_cpu = Gpu(), Runner._on_cpu

    class Graph:
        def __init__(self, module, shapes):
            gpu.captures.append(shapes[0][0])
            gpu.tf32 |= {torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32}
            self.module, self.inputs = module, [np.ones(shape, "f4") for shape in shapes]

        def replay(self):
            if gpu.broken:
                raise RuntimeError("CUDA error: the device fell off the bus\nand so on")
            rows = len(self.inputs[0])
            gpu.replays.append(rows)
            gpu.now += gpu.ticks(rows)
            answers = self.module(*map(torch.from_numpy, self.inputs))
            self.outputs = [each.detach().numpy() + gpu.error for each in answers]

    def timed_on_cpu(*arguments):
        gpu.now += 1.0
        return on_cpu(*arguments)

    def move(module):
        gpu.moves += 1
        return module

    monkeypatch.setattr(cuda_graphs, "Graph", Graph)
    monkeypatch.setattr(Network, "cuda", move)
    monkeypatch.setattr(inference, "cuda_present", lambda: True)
    monkeypatch.setattr(gpu_trial, "perf_counter", lambda: gpu.now)
    monkeypatch.setattr(Runner, "_on_cpu", timed_on_cpu)
    return gpu


def assert_answers_as_the_cpu(runner, model, rows):
    for ours, theirs in zip(runner(*batch(rows)), Runner(model)(*batch(rows)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_nothing_is_captured_or_moved_after_it_is_ready_whatever_the_batch(model, gpu):
    runner = open_runner(model, "auto", Network)
    assert (runner.device, runner.fault, gpu.tf32) == ("cuda", "", {False})
    assert torch.backends.cudnn.allow_tf32  # as it was
    assert set(gpu.replays) == set(cuda_graphs.BATCH_SIZES)
    gpu.replays.clear()
    for rows in (1, 3, 4, 5, 64, 200, 600):
        assert_answers_as_the_cpu(runner, model, rows)
    assert gpu.replays == [4, 4, 4, 16, 64, 256, 256, 256, 256]
    assert (gpu.captures, gpu.moves) == (list(cuda_graphs.BATCH_SIZES), 1)


def test_a_model_of_fixed_shapes_has_one_graph(gpu):
    model = packed(batched=False)
    runner = open_runner(model, "auto", Network)
    assert_answers_as_the_cpu(runner, model, 2)
    assert (runner.device, gpu.captures) == ("cuda", [2])


@pytest.mark.parametrize("error", [0.016, np.nan])
@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_wrong_answer_leaves_it_on_the_cpu_and_is_reported(model, gpu, device, error):
    gpu.error = error
    runner = open_runner(model, device, Network)
    assert (runner.device, runner.fault) == ("cpu", "its answers differ from the CPU's")
    assert_answers_as_the_cpu(runner, model, 300)


def test_a_slow_gpu_is_taken_only_if_it_is_asked_for(model, gpu):
    gpu.ticks = lambda _: 2.0
    assert open_runner(model, "cuda", Network).device == "cuda"
    runner = open_runner(model, "auto", Network)
    gpu.replays.clear()
    assert_answers_as_the_cpu(runner, model, 300)
    assert (runner.device, runner.fault, gpu.replays) == ("cpu", "", [])


def test_small_batches_stay_on_the_cpu_where_only_large_ones_gain(model, gpu):
    gpu.ticks = lambda rows: 2.0 if rows == 16 else 0.1
    runner = open_runner(model, "auto", Network)
    gpu.replays.clear()
    for rows in (1, 16, 17):
        assert_answers_as_the_cpu(runner, model, rows)
    assert gpu.replays == [64]


@pytest.mark.parametrize("at_start", [True, False])
def test_a_failing_gpu_hands_over_to_the_cpu(model, gpu, at_start):
    gpu.broken = at_start
    runner = open_runner(model, "auto", Network)
    gpu.broken = True
    assert_answers_as_the_cpu(runner, model, 3)
    assert (runner.device, runner.fault) == ("cpu", "CUDA error: the device fell off the bus")


def test_each_step_in_the_gpu_s_time_is_tried():
    assert {size + 1 for size in cuda_graphs.BATCH_SIZES} <= set(gpu_trial.TRIAL_ROWS)
