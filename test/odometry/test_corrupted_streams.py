"""Whatever the sensors send, the estimate stays finite and continuous."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core import estimate
from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.recordings.simulator import follow, simulate
from formerreckoning_ros.recordings.simulator_scenario import Scenario

RATE_HZ, SAMPLES = 100, 2000


@cache
def sound_drive(preset):
    if preset == "robot":
        return simulate("differential", SAMPLES / RATE_HZ, 4, scenario=Scenario()).load()
    return simulate("car", SAMPLES / RATE_HZ, 4).load()


@cache
def estimator_for(preset):
    return Estimator(*load_config({"preset": preset, "use_network": preset == "robot"}))


def run(preset, imu, wheel=None):
    estimator = estimator_for(preset)
    estimator.reset()
    if wheel is not None:
        estimator.add_wheel(wheel)
    return estimator.update(imu)


def in_bursts(t, size):
    index = np.arange(len(t))
    return t[index // size * size] + 1e-5 * (index % size)


def corrupt(rows, kind, where, length, value):
    first = int(where * (len(rows) - 1))
    part = rows[first : first + length]
    column = 1 + first % (rows.shape[1] - 1)
    match kind:
        case "value":
            part[:, column] = value
        case "everything":
            part[:, 1:] = value
        case "noise":
            part[:, 1:] += np.random.default_rng(first).normal(0, 50, part[:, 1:].shape)
        case "frozen":
            part[:, 1:] = part[0, 1:]
        case "degrees":
            part[:, 1:4] *= 57.3
        case "g":
            part[:, -3:] /= 9.81
        case "repeated stamps":
            part[:, 0] = part[0, 0]
        case "zero stamps":
            part[:, 0] = 0.0
        case "NaN stamps":
            part[:, 0] = np.nan
        case "late":
            part[:, 0] -= 0.04
        case "bursts":
            part[:, 0] = in_bursts(part[:, 0], 5)
        case "silence":
            rows[first:, 0] += length / 10


KINDS = ["value", "everything", "noise", "frozen", "degrees", "g", "repeated stamps"]
KINDS += ["zero stamps", "NaN stamps", "late", "bursts", "silence"]
VALUES = [np.nan, np.inf, -np.inf, 0.0, 1e-300, 4.36, -19.6, 156.9, -1000.0, 1e30]
faults = st.lists(
    st.tuples(
        st.sampled_from(KINDS),
        st.floats(0, 1),
        st.sampled_from([1, 3, 30, 600]),
        st.sampled_from(VALUES),
    ),
    max_size=5,
)


@pytest.mark.parametrize("preset", ["robot", "car", "kitti"])
@settings(max_examples=120)
@given(imu_faults=faults, wheel_faults=st.none() | faults)
def test_corrupted_streams_give_a_finite_continuous_estimate(preset, imu_faults, wheel_faults):
    imu, wheel = (rows.copy() for rows in sound_drive(preset))
    wheel = wheel[:, :4].copy()
    with np.errstate(all="ignore"):
        for rows, chosen in ((imu, imu_faults), (wheel, wheel_faults or [])):
            for fault in chosen:
                corrupt(rows, *fault)
    rows = run(preset, imu, None if wheel_faults is None else wheel)

    assert np.isfinite(rows).all()
    np.testing.assert_allclose(np.linalg.norm(rows[:, estimate.QUATERNION], axis=1), 1, atol=1e-9)
    for block in (estimate.POSE_COVARIANCE, estimate.TWIST_COVARIANCE):
        assert (rows[:, block][:, ::7] > 0).all()
    told = np.hypot(*wheel[:, 1::2].T) if wheel_faults else np.zeros(1)
    top_speed = max(estimator_for(preset).config.max_speed, 1.2 * told[told < 100].max(initial=0))
    assert (abs(rows[:, estimate.LINEAR_VELOCITY][:, 0]) <= top_speed).all()
    dt = np.diff(rows[:, 0])
    moved = np.linalg.norm(np.diff(rows[:, estimate.POSITION], axis=0), axis=1)
    assert (moved <= 1.5 * top_speed * np.maximum(dt, 5 / RATE_HZ)).all()


@pytest.mark.parametrize(
    "fault",
    [
        ("value", 0.1, 1, 1000.0),
        ("everything", 0.1, 30, 156.9),
        ("everything", 0.1, 300, 0.0),
        ("everything", 0.1, 300, np.nan),
        ("frozen", 0.1, 600, 0.0),
        ("silence", 0.1, 600, 0.0),
    ],
    ids=str,
)
def test_a_parked_robot_comes_to_rest_again_after_a_fault(fault):
    imu = follow(Scenario(), np.zeros((40 * RATE_HZ, 2))).load().imu.copy()
    corrupt(imu, *fault)
    last = run("robot", imu)[-10 * RATE_HZ :]
    assert np.ptp(last[:, estimate.POSITION], axis=0).max() < 0.001
    assert np.ptp(Rotation.from_quat(last[:, estimate.QUATERNION]).as_euler("xyz")[:, 2]) < 0.001


@pytest.mark.parametrize("late", range(10))
def test_a_restart_of_the_filter_leaves_the_networks_input_finite(late):
    imu = sound_drive("robot").imu[:700].copy()
    imu[500 + late : 506 + late, 4] = 1900.0
    run("robot", imu[:500])
    estimator = estimator_for("robot")
    for sample in imu[500:]:
        estimator.update(sample[None])
        assert np.isfinite(estimator.state.features.rows).all()
    assert estimator.status().values["filter restarts"]


@pytest.mark.parametrize("size", [2, 5, 10])
def test_stamps_in_bursts_give_almost_the_same_path(size):
    imu = sound_drive("robot").imu.copy()
    even = run("robot", imu)[:, estimate.POSITION]
    imu[:, 0] = in_bursts(imu[:, 0], size)
    bursty = run("robot", imu)[:, estimate.POSITION]
    driven = np.linalg.norm(np.diff(even, axis=0), axis=1).sum()
    assert driven > 3.0
    assert np.linalg.norm(bursty - even, axis=1).max() < 0.15 * driven
