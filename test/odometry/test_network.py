"""The FormerReckoning network, its windows, and the estimator with the shipped models."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.signal import butter, sosfiltfilt

from formerreckoning_ros.core import estimate
from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimate import Start
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.network.architecture import MATCHED_FILTER, SPAN, SPEEDS, Architecture
from formerreckoning_ros.core.network.matched_filter import TEMPLATE, MatchedFilter
from formerreckoning_ros.core.network.transformer import TOKENS, FormerReckoning
from formerreckoning_ros.core.network.window import AXES, BINS, LOG_STEP, LOWEST_HZ, Window
from formerreckoning_ros.evaluation.methods import FILTER, WHOLE, evaluate_drive
from formerreckoning_ros.recordings import open_recording
from formerreckoning_ros.recordings.simulator import simulate
from formerreckoning_ros.recordings.start import start_from_truth
from formerreckoning_ros.training.losses import match_loss, speed_loss
from formerreckoning_ros.training.simulated import simulated_sequence
from formerreckoning_ros.training.trainer import packed
from reckoning_common.errors import ReckoningError
from reckoning_common.export import load_weights, pack_model
from reckoning_common.inference import open_runner
from studies.odometry.fleet import imu_error

CONFIG, MODEL = load_config({"preset": "kitti"})
SIZES = Architecture.build(MODEL.card.architecture)
CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)


SPECTRUM = np.random.default_rng(0).normal(0, 0.7, (1, BINS, 2 * AXES)).astype("f4")


def loaded(model):
    network = FormerReckoning(Architecture.build(model.card.architecture)).eval()
    load_weights(network, model)
    return network


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("preset", ["robot", "car", "kitti"])
def test_stepping_a_shipped_graph_equals_the_torch_module_on_a_whole_drive(preset, device):
    config, model = load_config({"preset": preset})
    network = loaded(model)
    steps = simulated_sequence(np.random.default_rng(1), config.car).features.astype("f4")
    assert steps.shape[1] > 1.5 * TOKENS
    expected = network(torch.from_numpy(steps), *network.blank_memory(1))[0].detach()
    runner = open_runner(model, device, lambda: FormerReckoning(network.sizes))
    memory = runner.blank_inputs()[1:]
    for first in range(0, steps.shape[1], SPAN):
        answers, *memory = runner(steps[:, first : first + SPAN], *memory)
        np.testing.assert_allclose(answers, expected[:, first : first + SPAN], rtol=1e-2, atol=5e-3)
    assert runner.device == device


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_the_matched_filters_graph_equals_its_torch_module(device):
    runner = open_runner(MODEL.part(MATCHED_FILTER), device, lambda: MatchedFilter(SIZES))
    expected = loaded(MODEL).matched_filter(torch.from_numpy(SPECTRUM)).detach()
    np.testing.assert_allclose(runner(SPECTRUM)[0], expected, rtol=1e-2, atol=1e-2)
    assert runner.device == device


def test_no_tensor_of_network_or_loss_is_tied_to_the_cpu():
    network = FormerReckoning(SIZES).to("meta")
    example = simulated_sequence(np.random.default_rng(0), True)
    steps, speed, spectrum = (torch.tensor(a).float().to("meta") for a in (*example, SPECTRUM))
    memory = network.blank_memory(1)
    assert speed_loss(network(steps, *memory)[0], speed, 1.0).device.type == "meta"
    assert match_loss(network.matched_filter, spectrum, speed[:, 0], 1.0).device.type == "meta"
    assert network(steps[:, :1], *memory, *network.blank_tokens())[0].shape == (1, 1, 4)


@pytest.mark.parametrize("part", ["attention", "memory"])
def test_an_ablated_part_is_really_out(part):
    """Only the part itself could still carry the first step to the hundredth."""
    torch.manual_seed(0)
    steps = torch.randn(2, 100, 2, 40)
    steps[1, 1:] = steps[0, 1:]
    changes = []
    for present in (True, False):
        network = FormerReckoning(
            Architecture(**{"attention": False, "memory": False, part: present})
        )
        network.integrators.gates.bias.data[:3] = -30.0  # they keep nothing
        answers = network(steps, *network.blank_memory(2))[0][:, -1]
        changes.append((answers[0] - answers[1]).abs().max())
    assert changes[0] > 1e-5 > 10 * changes[1]


def test_a_model_that_answers_nan_is_reported_and_ignored():
    sizes = Architecture(width=8)
    network = FormerReckoning(sizes)
    network.head.bias.data.fill_(np.nan)
    model = packed(network, MODEL.card.model_copy(update={"architecture": sizes.model_dump()}))
    estimator = Estimator(load_config({})[0], model)
    assert np.isfinite(estimator.update(simulate(duration_s=5.0).load().imu)).all()
    assert any("not finite" in text for text in estimator.status().warnings)


def test_an_unknown_architecture_is_named(tmp_path):
    card = MODEL.card.model_copy(update={"architecture": {"kind": "of the future"}})
    replace(MODEL, card=card).save(tmp_path / "model")
    with pytest.raises(ReckoningError, match="'of the future' is unknown"):
        load_config({"model": str(tmp_path / "model")})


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

    start = Start(np.zeros(3), np.array([0, 0, 0, 1.0]), np.array([5.0, 0, 0]))
    estimator = Estimator(CONFIG.changed(use_constraints=False), start=start)
    window = Window(estimator._state)
    estimator.update(imu)
    line = round(np.log(1.5 * window.read() / LOWEST_HZ) / LOG_STEP)
    power = window.spectrum[0, :, 0] ** 2 + window.spectrum[0, :, AXES] ** 2
    # In time, the line has swept over half an octave.
    assert abs(power.argmax() - line) <= 1
    assert power[line] > 5 * np.r_[power[line - 50 : line - 10], power[line + 10 : line + 50]].max()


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


def test_sample_by_sample_equals_in_bulk_also_where_steps_are_foreseen_wrongly():
    """The wheels bridge the gap, which reading ahead in the IMU's rows cannot know."""
    imu, wheel = simulate(duration_s=20.0, seed=2).load()
    imu = imu[abs(imu[:, 0] - imu[0, 0] - 9) > 0.4]
    wheel = wheel[wheel[:, 0] < imu[0, 0] + 11]
    bulk, single, rows = Estimator(*load_config({})), Estimator(*load_config({})), []
    bulk.add_wheel(wheel)
    for row in estimate.twist_rows(wheel).tolist():
        single.add_wheel(tuple(row))
    for row in imu.tolist():
        single.step(row, rows.append)
    assert len(rows) > len(imu)
    assert b"".join(rows) == bulk.update(imu).tobytes()


def test_a_model_whose_graph_takes_one_step_gives_the_same_estimate():
    config, model = load_config({})
    network, imu = loaded(model), simulate(duration_s=40.0).load().imu
    example = torch.zeros(1, 1, 2, 40), *network.blank_memory(1), *network.blank_tokens()
    earlier = pack_model(network, model.card, example)
    rows = [Estimator(config, each).update(imu) for each in (model, earlier)]
    np.testing.assert_allclose(*rows, atol=1e-3)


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
    assert np.mean(scores[WHOLE]) <= min(0.58, 0.85 * np.mean(scores[FILTER]))


@pytest.mark.parametrize("folder", ["fleet/cars/car_kth", "city_car/test"])
def test_the_car_model_follows_cars_that_it_has_not_seen(shared_data, folder):
    assert imu_error(shared_data / folder, *load_config({"preset": "car"})) <= 1.0
