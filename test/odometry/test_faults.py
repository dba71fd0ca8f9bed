"""The Estimator converts units, names faults of the sensors, and says when each held."""

import numpy as np
import pytest
from made_drives import legs, made

from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimate import POSITION, STANDARD_GRAVITY
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation.offline import stream_estimates
from formerreckoning_ros.recordings import Recording, open_recording
from reckoning_common.errors import ReckoningError

# Its turns are so gentle that they look plausible in deg/s too.
DRIVE = made(legs((4, 0, 0), (10, 0.3, 0.1), (6, 0.3, 0), (10, 0.3, -0.1), (4, 0, 0)), bias=0.001)
IN_G = [1, 1, 1, 1, *[1 / STANDARD_GRAVITY] * 3]
IN_DEGREES = [1, *[180 / np.pi] * 3, 1, 1, 1]
INVERTED = [1, 1, 1, -1, 1, 1, 1]


def run(imu, wheel=None, command=None, **settings):
    estimator = Estimator(*load_config({"use_network": False} | settings))
    recording = Recording.from_arrays("drive", imu, wheel, command=command)
    rows = np.concatenate(list(stream_estimates(estimator, recording)))
    return rows[:, POSITION], [str(fault) for fault in estimator.faults()]


def test_a_sound_drive_has_no_faults():
    assert run(DRIVE.imu, DRIVE.wheel, DRIVE.wheel)[1] == []


@pytest.mark.parametrize(
    ("scales", "settings", "said"),
    [
        (IN_G, {}, ["the accelerometer is in g and is converted; set accel_unit to g to say so"]),
        (IN_G, {"accel_unit": "g"}, []),
        (IN_DEGREES, {"gyro_unit": "deg/s"}, []),
    ],
)
def test_other_units_give_the_same_path(scales, settings, said):
    path, faults = run(DRIVE.imu * scales, DRIVE.wheel, **settings)
    np.testing.assert_allclose(path, run(DRIVE.imu, DRIVE.wheel)[0], atol=1e-6)
    assert faults == said


def test_a_stated_unit_is_not_overruled():
    with pytest.raises(ReckoningError, match=r"reads 1\.00, not 9\.8 m/s\^2: if it is in g"):
        run(DRIVE.imu * IN_G, accel_unit="m/s^2")


def test_an_accelerometer_without_gravity_is_not_taken_to_be_in_g():
    imu = made(legs((3, 0, 0), (20, 2, 0, 2)), shake=0.4).imu - np.eye(7)[6] * STANDARD_GRAVITY
    with pytest.raises(ReckoningError, match=r"reads 0\.\d\d, .* gravity must be left in"):
        run(imu)


@pytest.mark.parametrize("witness", ["wheel", "command"])
def test_a_slow_gyro_in_degrees_is_caught(witness):
    with pytest.raises(ReckoningError, match=r"57 times .* set gyro_unit to deg/s"):
        run(DRIVE.imu * IN_DEGREES, **{witness: DRIVE.wheel})


def test_an_inverted_gyro_is_caught():
    with pytest.raises(ReckoningError, match="drive: the gyro turns opposite to the wheels"):
        run(DRIVE.imu * INVERTED, DRIVE.wheel)
    said = run(DRIVE.imu * INVERTED, command=DRIVE.wheel)[1]
    assert said[0].startswith("the gyro turns opposite to the commands")


@pytest.mark.parametrize("platform", ["husky_boreal", "husky_slip", "warthog", "f1tenth", "maebot"])
def test_no_real_robot_is_told_that_its_units_or_signs_are_wrong(shared_data, platform):
    for path in sorted((shared_data / "fleet/train" / platform).glob("*.npz"))[::3]:
        said = run(*open_recording(path, stored_twists=True).load())[1]
        assert not [text for text in said if "_unit" in text or "opposite" in text]


def test_faults_that_have_passed_are_told_with_their_times():
    imu, t = DRIVE.imu.copy(), DRIVE.wheel[:, 0]
    imu[1600:1800, 1:], imu[2500, 4] = imu[1600, 1:], 120.0
    imu[:, 0] += 1000
    wheel = DRIVE.wheel[(t < 6) | (t > 9)] + [1000, 0, 0, 0]
    assert run(imu, wheel)[1] == [
        "at 16.0-17.9 s: the IMU is frozen; carrying on from the wheels",
        "at 6.4-9.0 s: wheel odometry is silent; carrying on from the IMU",
        "at 25.1 s: spikes are left out (1)",
    ]


def test_many_spells_take_one_line():
    imu = DRIVE.imu.copy()
    imu[505::300, 4] = 120.0
    said = run(imu, DRIVE.wheel)[1]
    assert said == ["10 times, at 5.1, 8.1, 11.1, ..., 32.1 s: spikes are left out (10)"]


def test_a_clock_step_is_told_once():
    imu, wheel = DRIVE.imu.copy(), DRIVE.wheel.copy()
    for rows in (imu, wheel):
        rows[rows[:, 0] > 12.005, 0] += 100
    (said,) = run(imu, wheel)[1]
    assert said.startswith("at 112.") and "the clock steps" in said
