"""The FormerReckoning network, its windows, and the estimator with the shipped model."""

import numpy as np
import pytest
import torch
from scipy.signal import butter, sosfiltfilt

from formerreckoning_ros.core import estimate
from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimate import Start
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.network.architecture import SPEEDS, Architecture
from formerreckoning_ros.core.network.transformer import TEMPLATE, FormerReckoning, MatchedFilter
from formerreckoning_ros.core.network.window import BINS, LOG_STEP, LOWEST_HZ, TOKENS, blank_windows
from formerreckoning_ros.core.network.window_source import WindowReader
from formerreckoning_ros.evaluation.methods import FILTER, WHOLE, evaluate_drive
from formerreckoning_ros.recordings import open_recording
from formerreckoning_ros.recordings.simulator import simulate
from formerreckoning_ros.recordings.start import start_from_truth
from formerreckoning_ros.training.fitting import loss_of
from reckoning_common.export import load_weights
from reckoning_common.inference import Runner

CONFIG, MODEL = load_config({"preset": "kitti"})
SIZES = Architecture.build(MODEL.card.architecture)
CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)


def random_window():
    random = np.random.default_rng(0)
    return [random.normal(0, 0.3, part.shape).astype("f4") for part in blank_windows(1)]


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_the_shipped_graph_equals_the_torch_module(device):
    network = FormerReckoning(SIZES).eval()
    load_weights(network, MODEL)
    runner = Runner(MODEL, device, lambda: FormerReckoning(SIZES))
    expected = network(*map(torch.from_numpy, random_window()))
    for got, wanted in zip(runner(*random_window()), expected, strict=True):
        np.testing.assert_allclose(got, wanted.detach(), rtol=1e-2, atol=1e-2)
    assert runner.device == device


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine whose GPU calls fail")
def test_a_failing_gpu_hands_over_to_the_cpu():
    on_cpu, on_gpu = (Runner(MODEL, d, lambda: FormerReckoning(SIZES)) for d in ("cpu", "cuda"))
    np.testing.assert_array_equal(on_gpu(*random_window())[0], on_cpu(*random_window())[0])
    assert on_gpu.device == "cpu"
    assert on_gpu.fault


def test_no_tensor_of_network_or_loss_is_tied_to_the_cpu():
    network = FormerReckoning(SIZES).to("meta")
    shapes = [part.shape for part in blank_windows(4)] + [(4, TOKENS, 3), (4, 3)]
    batch = [torch.empty(shape, device="meta") for shape in shapes]
    assert loss_of(network, batch).device.type == "meta"
    assert network.eval()(*batch[:3]).match.shape == (4, SPEEDS)


@pytest.mark.parametrize("training", [True, False])
def test_both_routes_of_the_correlation_equal_its_definition(training):
    torch.manual_seed(0)
    level, templates = torch.randn(2, BINS, 6), torch.randn(6, TEMPLATE)
    expected = torch.nn.functional.conv1d(templates[None], level.mT)[0, :, :SPEEDS]
    got = MatchedFilter(SIZES).train(training).correlate(level, templates)
    np.testing.assert_allclose(got, expected, atol=2e-3)


def test_a_wheels_line_stays_sharp_while_the_speed_changes():
    t = np.arange(700) / 100
    imu = np.tile([0, 0, 0, 0, 1.0, 0, CONFIG.gravity], (len(t), 1))
    imu[:, 0], imu[:, 1] = t, 0.01 * np.sin(2 * np.pi * 1.5 * (5 * t + t**2 / 2))

    class Reader(WindowReader):
        def step(self):
            self.speed = self.read()

    peaks = {}
    for by_distance in (True, False):
        reader = Reader(SIZES.changed(distance_prompt=by_distance), 1.0)
        start = Start(np.zeros(3), np.array([0, 0, 0, 1.0]), np.array([5.0, 0, 0]))
        Estimator(CONFIG.changed(use_constraints=False), reader, start=start).update(imu)
        power = reader.window.spectrum[0, :, 0] ** 2 + reader.window.spectrum[0, :, 6] ** 2
        line = round(np.log(1.5 * reader.speed / LOWEST_HZ) / LOG_STEP)
        peaks[by_distance] = power[line - 1 : line + 2].max()
    assert peaks[True] > 5 * peaks[False]


def test_the_estimate_is_causal_whatever_the_chunks_and_after_a_loop():
    imu = simulate("car", 30.0, seed=1).load().imu.copy()
    imu[:, 0] -= imu[0, 0]
    config, model = load_config({"preset": "car"})
    whole = Estimator(config, model).update(imu)
    assert not np.array_equal(whole, Estimator(config).update(imu))
    other_future = np.r_[imu[:2000], imu[2000:] * [1, 2, 2, 2, -1, -1, 1]]
    np.testing.assert_array_equal(
        Estimator(config, model).update(other_future)[:2000], whole[:2000]
    )
    estimator = Estimator(config, model)
    chunked = [estimator.update(rows) for rows in np.array_split(imu, 431)]
    np.testing.assert_array_equal(np.concatenate(chunked), whole)
    np.testing.assert_array_equal(estimator.update(imu), whole)


def test_the_network_is_distrusted_on_a_vehicle_that_it_does_not_know(shared_data):
    """Vibration from another part of the drive tells of speeds that are not there."""
    drive = open_recording(shared_data / "kitti/train/05.npz")
    imu, start = drive.load().imu[:9000], start_from_truth(drive)
    shake = sosfiltfilt(butter(4, 1.5, "high", fs=100, output="sos"), imu[:, 1:], axis=0)
    foreign = imu.copy()
    foreign[:, 1:] += np.roll(shake, 4000, axis=0) - shake
    known, unknown, alone = (Estimator(CONFIG, m, start=start) for m in (MODEL, MODEL, None))
    known.update(imu)
    speeds = [e.update(foreign)[:, estimate.LINEAR_VELOCITY.start] for e in (unknown, alone)]
    assert known.status().values["network trust"] > 0.95
    assert unknown.status().values["network trust"] < 0.05
    assert any("does not know this vehicle" in text for text in unknown.status().warnings)
    assert abs(speeds[0] - speeds[1]).mean() < 0.15


def test_the_shipped_model_holds_its_kitti_figures(shared_data):
    scores = {FILTER: [], WHOLE: []}
    for path in sorted((shared_data / "kitti/test").glob("*.npz")):
        drive = open_recording(path)
        from_s = 114.0 if drive.name == "08" else 0.0  # its truth jumps before that
        result = evaluate_drive(drive, CONFIG, MODEL, start_from_truth(drive), from_s)
        for method, figures in scores.items():
            figures.append(result.methods[method].scores.translation_percent)
    assert np.mean(scores[FILTER]) <= 1.10
    assert np.mean(scores[WHOLE]) <= min(0.68, 0.85 * np.mean(scores[FILTER]))
