"""`train` on simulated drives: what it fits, that it repeats and resumes, and what it refuses."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.integrate import trapezoid
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from formerreckoning_ros.core.config import load_config, preset_config
from formerreckoning_ros.core.ekf import GYRO_BIAS
from formerreckoning_ros.core.estimate import LINEAR_VELOCITY
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.network.architecture import Architecture
from formerreckoning_ros.core.network.transformer import FormerReckoning
from formerreckoning_ros.recordings import open_recording
from formerreckoning_ros.recordings.recording import Recording, Truth
from formerreckoning_ros.recordings.simulator import follow, simulate
from formerreckoning_ros.recordings.simulator_scenario import Ground, Imu, Scenario
from formerreckoning_ros.training import fitting
from formerreckoning_ros.training.calibration import calibrate, find_mount
from formerreckoning_ros.training.taught_run import Teaching, run
from formerreckoning_ros.training.teacher import read_drives
from formerreckoning_ros.training.train import (
    NONE,
    OWN_NETWORK,
    TrainOptions,
    open_checkpoints,
    set_aside,
    train,
)
from formerreckoning_ros.training.trainer import Mixture, Trainer, fingerprints_of
from formerreckoning_ros.training.tuning import sweep
from reckoning_common.errors import ReckoningError
from studies.odometry import shipped

CAR = preset_config("car")
UNBIASED = Imu(gyro_bias_radps=(0, 0, 0))


def taught(recordings):
    return read_drives(recordings, CAR)


def car_drive(seed, teacher="positions", duration_s=120.0, turn=(0, 0, 0), late_s=0.0):
    drive = simulate("car", duration_s, seed)
    (imu, wheel), truth = drive.load(), drive.truth()
    into_imu = Rotation.from_euler("xyz", turn).inv()
    imu = np.column_stack(
        [imu[:, 0] + late_s, *(into_imu.apply(v) for v in np.hsplit(imu[:, 1:], 2))]
    )
    truths = {"positions": Truth(truth.t[::10], truth.position[::10]), "poses": truth}
    return Recording.from_arrays(
        drive.name, imu, wheel if teacher == "wheels" else None, truths.get(teacher)
    )


# A point ahead of the axle changes course before the car has turned, so positions tell less.
@pytest.mark.parametrize(("teacher", "within_s"), [("poses", 0.02), ("positions", 0.08)])
def test_mounting_and_latency_are_found(teacher, within_s):
    turn = (np.pi, 0.2, np.pi / 2)
    drives = [car_drive(seed, teacher, turn=turn, late_s=0.2) for seed in (1, 2)]
    fitted = calibrate(taught(drives), CAR, set())
    found, true = Rotation.from_euler("xyz", [fitted.imu_mount_rpy, turn])
    assert (found * true.inv()).magnitude() < 0.06
    assert fitted.imu_latency == pytest.approx(0.2, abs=within_s)


@pytest.mark.parametrize("yaw", [0.0, 0.8, np.pi])
def test_slopes_are_not_taken_for_a_turned_mounting(yaw):
    hills = Scenario(ground=Ground(undulation_grade=0.04), imu=Imu(mount_rpy=(0, 0, yaw)))
    found = find_mount(taught([simulate("differential", 120.0, 2, scenario=hills)]))
    assert (found * Rotation.from_euler("z", -yaw)).magnitude() < 0.2


def test_a_teachers_speed_does_not_bend_a_slow_robots_heading():
    drive = simulate("differential", 60.0, 1, rest_s=0.0, scenario=Scenario(imu=UNBIASED))
    (drive,) = taught([drive])
    wrong = replace(drive, speed=drive.speed * (1 + 0.2 * np.sin(drive.t)))
    config = preset_config("robot").changed(**OWN_NETWORK)
    assert abs(run(wrong, config, Teaching(wrong)).state.ekf.x[GYRO_BIAS + 2]) < 1e-4


def test_the_wheels_scale_and_delay_are_fitted_and_used():
    drive = car_drive(1, "poses")
    imu, wheel = simulate("car", 120.0, 1).load()
    true_speed = np.interp(
        wheel[:, 0], drive.truth().t, np.linalg.norm(drive.truth().velocity, axis=1)
    )
    wheel = np.column_stack([wheel[:, 0] + 0.3, 1.06 * true_speed, wheel[:, 2]])
    fitted = calibrate(
        taught([Recording.from_arrays("car", imu, wheel, drive.truth())]), CAR, set()
    )
    assert fitted.wheel_scale == pytest.approx(1 / 1.06, abs=0.005)
    assert fitted.wheel_delay == pytest.approx(0.3, abs=0.03)
    estimator = Estimator(fitted)
    estimator.add_wheel(wheel)
    estimator.update(imu[:100])
    assert estimator.status().values["wheel delay (s)"] == pytest.approx(0.3, abs=0.06)
    distance_m = trapezoid(estimator.update(imu[100:])[:, LINEAR_VELOCITY.start], imu[100:, 0])
    assert distance_m == pytest.approx(trapezoid(true_speed, wheel[:, 0]), rel=0.01)


def test_positions_alone_tell_reversing_from_driving_forward():
    commands = np.repeat(
        [[0, 0], [0.5, 0.2], [-0.4, 0.3], [0, 1], [0.5, 0]], [200, 1500, 600, 300, 900], 0
    )
    drive = follow(Scenario(), commands.astype(float))
    truth = Truth(drive.truth().t[::10], drive.truth().position[::10])
    (found,) = taught([Recording.from_arrays("robot", drive.load().imu, None, truth)])
    np.testing.assert_allclose(found.speed_at([10, 20, 25, 31]), [0.5, -0.4, 0, 0.5], atol=0.03)


def test_a_drive_in_other_units_teaches_the_same():
    drive = car_drive(1, duration_s=20.0)
    imu = drive.load().imu / np.repeat([1, np.pi / 180, 9.80665], [1, 3, 3])
    other = Recording.from_arrays("car", imu, None, drive.truth())
    np.testing.assert_allclose(
        read_drives([other], CAR.changed(gyro_unit="deg/s"))[0].imu, drive.load().imu
    )


def test_a_network_that_misleads_is_left_out(tmp_path):
    """One step from scratch teaches nothing, so that candidate must lose to the filter alone."""
    out, drives = (
        tmp_path / "model.safetensors",
        [car_drive(seed, duration_s=60.0) for seed in (1, 2)],
    )
    chosen = {"preset": "car", "network_speed_weight": 100.0}
    report = train(drives, chosen, out, TrainOptions(minutes=0.01, from_scratch=True))
    config, _ = load_config({"model": str(out)})
    assert report.chosen == NONE
    assert (config.network_speed_weight, config.network_match_weight) == (0, 0)
    assert report.after_m == report.alone_m


def test_the_command_for_shipped_models_writes_one_that_runs(tmp_path, monkeypatch):
    drive, out = simulate(duration_s=30.0, scenario=Scenario()), tmp_path / "robot.safetensors"
    imu, wheel = drive.load()
    np.savez(
        tmp_path / "drive.npz",
        t=imu[:, 0],
        gyro=imu[:, 1:4],
        accel=imu[:, 4:],
        wheel_t=wheel[:, 0],
        wheel_speed=wheel[:, 1],
    )
    brief = {"mixture": Mixture(3, 2, 0.5, 1.0), "schedule": fitting.Schedule(3, 1e-3)}
    monkeypatch.setitem(shipped.RECIPES, "robot", shipped.RECIPES["robot"]._replace(**brief))
    options = ["robot", str(tmp_path), "--out", str(out), "--device", "cpu"]
    assert CliRunner().invoke(shipped.app, options, catch_exceptions=False).exit_code == 0
    estimator = Estimator(*load_config({"model": str(out)}))
    assert np.isfinite(estimator.update(imu)).all()
    assert estimator.state.learned_speed.answer[1] > 0


def test_a_model_knows_its_drives_by_their_readings_and_not_by_their_names(shared_data):
    drive = open_recording(shared_data / "fleet/train/f1tenth/ds1.npz", stored_twists=True)
    renamed, namesake = taught([replace(drive, name="mine"), replace(car_drive(1), name="ds1")])
    seen = fingerprints_of(load_config({})[1])
    assert (renamed.fingerprint in seen, namesake.fingerprint in seen) == (True, False)


def test_settings_that_the_user_chose_are_not_fitted():
    drives = taught([car_drive(1, late_s=0.2)])
    assert calibrate(drives, CAR, {"imu_latency"}).imu_latency == CAR.imu_latency


@pytest.mark.parametrize("teacher", ["positions", "wheels"])
def test_training_on_one_drive_writes_a_model_that_carries_its_preset(tmp_path, teacher):
    out, options = tmp_path / "model.safetensors", TrainOptions(minutes=0.25, terms="mine")
    report = train(
        [car_drive(3, teacher, 150.0, (np.pi, 0, np.pi / 2))], {"preset": "car"}, out, options
    )
    config, model = load_config({"model": str(out)})
    assert report.after_m < 0.5 * report.before_m
    assert "filter alone" in "".join(report.lines())
    assert report.set_aside == ["the end of car_3"]
    assert (config.preset, config.imu_mount_rpy) == ("car", tuple(report.settings["imu_mount_rpy"]))
    assert "car_3" in model.card.recordings
    assert model.card.terms.startswith("mine; Apache-2.0")
    assert list(tmp_path.iterdir()) == [out]


def test_an_interrupted_fit_resumes_to_the_same_weights(tmp_path, monkeypatch):
    sizes = Architecture(width=32, lowest_speed=0.7)
    drives = taught([car_drive(1, duration_s=30.0)])
    examples = Trainer([drives], CAR, Mixture(2, 4, 0.5, 0.5), 0, True).examples()
    monkeypatch.setattr(fitting, "CHECKPOINT_STEPS", 2)

    def fitted(checkpoint, stop_after=np.inf):
        torch.manual_seed(0)
        network, steps = FormerReckoning(sizes), []

        def advance(count):
            steps.append(count)
            if sum(steps) > stop_after:
                raise KeyboardInterrupt

        fitting.fit(network, examples, fitting.Schedule(6, 1e-3, 5), 0, checkpoint, advance)
        return torch.cat([weights.flatten() for weights in network.parameters()]), steps

    with pytest.raises(KeyboardInterrupt):
        fitted(tmp_path / "all.pt", stop_after=2)
    resumed, steps = fitted(tmp_path / "all.pt")
    assert steps == [2, 1, 1, 1, 1]
    assert torch.equal(resumed, fitted(None)[0])


def test_checkpoints_are_neither_lost_nor_mixed_up(tmp_path):
    out, drives = tmp_path / "model", taught([car_drive(1, duration_s=20.0)])
    open_checkpoints(out, "job", drives, resume=False).mkdir(parents=True)
    assert open_checkpoints(out, "job", drives, resume=True).is_dir()
    with pytest.raises(ReckoningError, match="pass --resume"):
        open_checkpoints(out, "job", drives, resume=False)
    with pytest.raises(ReckoningError, match="nothing to resume"):
        open_checkpoints(out, "another job", drives, resume=True)


def test_what_is_set_aside_is_not_trained_on():
    drive = taught([car_drive(1, duration_s=40.0)])[0]
    kept, aside = set_aside([replace(drive, name=name) for name in "abcde"], 0)
    assert sorted(each.name for each in kept + aside) == list("abcde")
    assert len(aside) == 1
    (first,), (whole,) = set_aside([drive], 0)
    assert first.imu[-1, 0] <= whole.imu[0, 0] + whole.scored_from_s < whole.imu[-1, 0]


def test_a_sweep_moves_only_settings_that_matter():
    def error_of(config):
        return 1 + np.log(config.side_noise / (4 * CAR.side_noise)) ** 2

    tuned = sweep(CAR, ["rise_noise", "side_noise"], 2.0, error_of)
    assert tuned == CAR.changed(side_noise=4 * CAR.side_noise)


def test_recordings_that_cannot_teach_are_named():
    with pytest.raises(ReckoningError, match="car_1 has nothing to learn from"):
        taught([car_drive(1, None, 20.0)])
    with pytest.raises(ReckoningError, match="same clock"):
        taught([car_drive(1, duration_s=20.0, late_s=1000.0)])
