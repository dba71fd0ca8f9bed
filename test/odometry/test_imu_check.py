"""`check` finds what is wrong with an IMU, and the settings that it prints put it right."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Mount
from formerreckoning_ros.evaluation.imu_check import check_imu
from formerreckoning_ros.recordings import Recording, open_recording
from formerreckoning_ros.recordings.simulator import follow
from formerreckoning_ros.recordings.simulator_scenario import Scenario
from reckoning_common.errors import ReckoningError


def weaving_drive(gyro_deviation=1e-3):
    """Ten seconds parked, then curves at 1 m/s, at 100 Hz."""
    rng, t = np.random.default_rng(0), np.arange(6000) / 100
    rows = np.column_stack([t, rng.normal(0, [gyro_deviation] * 3 + [0.02] * 3, (len(t), 6))])
    yaw_rate = 0.5 * np.sin(t) * (t >= 10)
    rows[:, [3, 5]] += yaw_rate[:, None]
    rows[:, 6] += 9.81
    return rows


def check(rows, mount, config, wheel=None):
    return check_imu(Recording.from_arrays("drive", rows, wheel, mount=mount), config)


def faults(findings):
    return {subject: text for level, subject, text in findings.lines if level != "ok"}


def test_a_sound_imu_needs_nothing():
    findings = check(weaving_drive(), Mount(), Config())
    assert not faults(findings)
    assert not findings.settings
    assert findings.lines[0][2].startswith("100.0 Hz")


def test_a_noisy_gyro_gets_its_measured_density():
    findings = check(weaving_drive(0.008), None, Config(gyro_noise=1e-4))
    assert findings.settings["gyro_noise"] == pytest.approx(0.008 / 10, rel=0.05)


@pytest.mark.parametrize(
    ("scales", "subject", "text"),
    [
        ([1, 1, 1, 1, *[3.28] * 3], "accel units", "reads 32."),
        ([1, *[57.3] * 3, 1, 1, 1], "gyro units", "deg/s"),
        ([0, 1, 1, 1, 1, 1, 1], "stamps", "1 distinct stamps"),
        ([10, 1, 1, 1, 1, 1, 1], "rate", "10.0 Hz"),
        ([np.nan] * 7, "values", "6000 samples are NaN"),
    ],
)
def test_faults_are_named(scales, subject, text):
    assert text in faults(check(weaving_drive() * scales, None, Config()))[subject]


def test_gaps_and_repeats_are_counted():
    rows = weaving_drive()[np.r_[0:2000, 1999, 1990, 2100:6000]]
    found = faults(check(rows, None, Config()))
    assert "1 repeat and 1 step back" in found["stamps"]
    assert "the longest 1.010 s" in found["gaps"]


@pytest.mark.parametrize("rpy", [(np.pi, 0, 0), (np.pi / 2, 0, -np.pi / 2), (0, np.pi / 2, np.pi)])
def test_the_mounting_is_recovered(rpy):
    rows, mount = weaving_drive(), Rotation.from_euler("xyz", rpy)
    rows[:, 1:] = mount.apply(rows[:, 1:].reshape(-1, 3), inverse=True).reshape(-1, 6)
    findings = check(rows, Mount(), Config())
    assert "TF is" in faults(findings)["mounting"]
    found = Rotation.from_euler("xyz", findings.settings["imu_mount_rpy"])
    assert (found * mount.inv()).magnitude() < 1e-3
    assert not faults(check(rows, None, Config(**findings.settings)))


def test_fast_curves_call_for_the_car_preset():
    rows = weaving_drive()
    rows[:, 5] += 7 * rows[:, 3]
    findings = check(rows, None, Config())
    assert "about 8 m/s" in faults(findings)["speed"]
    assert findings.settings["preset"] == "car"


def said(findings, subject):
    return next(text for _, each, text in findings.lines if each == subject)


def wheels_of(rows, speed=1.0):
    return np.column_stack(
        [rows[:, 0], speed * (rows[:, 0] >= 10), rows[:, 3] * (rows[:, 0] >= 10)]
    )


def test_other_units_get_their_settings_which_then_pass():
    rows = weaving_drive() * [1, *[57.3] * 3, *[1 / 9.81] * 3]
    findings = check(rows, None, Config())
    assert findings.settings == {"accel_unit": "g", "gyro_unit": "deg/s"}
    assert list(faults(findings)) == ["gyro units"]
    assert not faults(check(rows, None, Config(**findings.settings)))


def test_the_wheels_show_a_gyro_that_is_inverted_or_in_degrees():
    rows = weaving_drive()
    inverted = check(rows * [1, 1, 1, -1, 1, 1, 1], None, Config(), wheels_of(rows))
    assert "opposite to the wheels" in faults(inverted)["gyro sign"]
    assert not inverted.settings
    rows[:, 3] *= 0.25
    slow = check(rows * [1, *[57.3] * 3, 1, 1, 1], None, Config(), wheels_of(rows))
    assert "57 times" in faults(slow)["gyro units"]
    assert slow.settings == {"gyro_unit": "deg/s"}


@pytest.mark.parametrize("with_wheels", [False, True])
def test_a_frozen_imu_fails_and_is_not_taken_for_rest(with_wheels):
    rows = weaving_drive()
    rows[2000:, 1:] = rows[2000, 1:]
    findings = check(rows, None, Config(), wheels_of(rows) if with_wheels else None)
    assert ("FAIL", "values") in [line[:2] for line in findings.lines]
    assert faults(findings)["values"].startswith("at 20.")
    assert "from 10 s at rest" in said(findings, "noise")


def test_a_turned_imu_gets_its_mounting_and_reversing_is_not_taken_for_one():
    rows = weaving_drive()
    turned = check(rows[:, [0, 2, 1, 3, 5, 4, 6]] * [1, 1, -1, 1, 1, -1, 1], None, Config())
    assert turned.settings == {"imu_mount_rpy": [0.0, 0.0, 1.5708]}
    assert "1.571]" in said(turned, "found")
    reversing = check(rows * [1, 1, 1, 1, 1, -1, 1], None, Config(), wheels_of(rows, -1.0))
    assert not reversing.settings
    told = check(rows * [1, 1, 1, 1, 1, -1, 1], Mount(), Config(), wheels_of(rows))
    assert "3.1416]" in faults(told)["mounting"]
    assert not told.settings, "TF is not overruled"


ENGINE = np.outer(np.sin(2 * np.pi * 27.3 * np.arange(6000) / 100), [0, 0.2, 0.1, 0.02, 1, 1, 3])


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows + ENGINE,
        lambda rows: rows + np.eye(7)[3] * 0.15,
        lambda rows: np.column_stack([rows[:, 0], rows[:, 1:].round(2)]),
        lambda rows: rows[::5],
        lambda rows: np.where(
            rows[:, :1] < 10, rows.round(2) * [1, 0, 0, 0, 0, 0, 0] + np.eye(7)[6] * 9.81, rows
        ),
    ],
    ids=["engine", "large bias", "coarse", "20 Hz", "no noise"],
)
def test_rest_is_found_on_any_vehicle_that_stood(change):
    findings = check(change(weaving_drive()), None, Config())
    assert 8 <= int(said(findings, "noise").split()[-4]) <= 10
    assert "accel_noise" not in findings.settings or findings.settings["accel_noise"] < 0.01
    assert "start" not in faults(findings)


def test_real_vehicles_that_stood_are_seen_at_rest(shared_data):
    for name in ("fleet/cars/car_rtk", "fleet/train/warthog", "fleet/train/maebot", "skid_steer"):
        for path in (shared_data / name).glob("*.npz"):
            findings = check(open_recording(path).load().imu, None, Config())
            assert "noise" not in faults(findings), path


def test_a_tumble_is_not_taken_for_curves():
    rows = weaving_drive()
    rows[3000:3800, 3:] = (
        np.repeat([[3, -9, 0, 2], [-3, 9, 0, 2]] * 4, 100, axis=0) + rows[:800, 3:] / 9
    )
    findings = check(rows, None, Config())
    assert not findings.settings
    assert "with the motion" in said(findings, "mounting")


def test_deg_s_is_found_without_wheels_on_a_robot_that_turns_slowly(tmp_path):
    t = np.arange(3000) / 100
    rows = follow(Scenario(), np.outer(t > 3, [0.4, 0.08]), seed=1).load().imu
    assert "gyro_unit" not in check(rows, None, Config()).settings
    rows[:, 1:4] = np.degrees(rows[:, 1:4])
    assert abs(rows[:, 1:4]).max() < 10
    assert check(rows, None, Config()).settings["gyro_unit"] == "deg/s"
    np.savetxt(tmp_path / "imu.csv", rows, header="t gx gy gz ax ay az")
    with pytest.raises(ReckoningError, match="would tip the vehicle over"):
        open_recording(tmp_path / "imu.csv")
    assert abs(open_recording(tmp_path / "imu.csv", units="deg/s").load().imu[:, 3]).max() < 0.2
