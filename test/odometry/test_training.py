"""`train` on simulated drives: what it fits, that it repeats and resumes, and what it refuses."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.config import load_config, preset_config
from formerreckoning_ros.core.ekf import GYRO_BIAS
from formerreckoning_ros.core.network.architecture import Architecture
from formerreckoning_ros.core.network.transformer import FormerReckoning
from formerreckoning_ros.recordings.recording import Recording, Truth
from formerreckoning_ros.recordings.simulator import simulate
from formerreckoning_ros.recordings.simulator_scenario import Ground, Imu, Scenario
from formerreckoning_ros.training import fitting
from formerreckoning_ros.training.calibration import calibrate, find_mount
from formerreckoning_ros.training.examples import collect
from formerreckoning_ros.training.taught_run import Teaching, run
from formerreckoning_ros.training.teacher import read_lessons
from formerreckoning_ros.training.train import (
    OWN_NETWORK,
    TrainOptions,
    open_checkpoints,
    set_aside,
    train,
)
from formerreckoning_ros.training.tuning import sweep
from reckoning_common.errors import ReckoningError

CAR = preset_config("car")
UNBIASED = Imu(gyro_bias_radps=(0, 0, 0))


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
    fitted = calibrate(read_lessons(drives), CAR, set())[1]
    found, true = Rotation.from_euler("xyz", [fitted.imu_mount_rpy, turn])
    assert (found * true.inv()).magnitude() < 0.06
    assert fitted.imu_latency == pytest.approx(0.2, abs=within_s)


@pytest.mark.parametrize("yaw", [0.0, 0.8, np.pi])
def test_slopes_are_not_taken_for_a_turned_mounting(yaw):
    hills = Scenario(ground=Ground(undulation_grade=0.04), imu=Imu(mount_rpy=(0, 0, yaw)))
    found = find_mount(read_lessons([simulate("differential", 120.0, 2, scenario=hills)]))
    assert (found * Rotation.from_euler("z", -yaw)).magnitude() < 0.2


def test_a_teachers_speed_does_not_bend_a_slow_robots_heading():
    drive = simulate("differential", 60.0, 1, rest_s=0.0, scenario=Scenario(imu=UNBIASED))
    (lesson,) = read_lessons([drive])
    wrong = replace(lesson, speed=lesson.speed * (1 + 0.2 * np.sin(lesson.t)))
    config = preset_config("robot").changed(**OWN_NETWORK)
    assert abs(run(wrong, config, Teaching(wrong)).state.ekf.x[GYRO_BIAS + 2]) < 1e-4


def test_settings_that_the_user_chose_are_not_fitted():
    lessons = read_lessons([car_drive(1, late_s=0.2)])
    assert calibrate(lessons, CAR, {"imu_latency"})[1].imu_latency == CAR.imu_latency


@pytest.mark.parametrize("teacher", ["positions", "wheels"])
def test_training_on_one_drive_writes_a_model_that_carries_its_preset(tmp_path, teacher):
    out, options = tmp_path / "model.safetensors", TrainOptions(minutes=0.5, terms="mine")
    report = train(
        [car_drive(3, teacher, 150.0, (np.pi, 0, np.pi / 2))], {"preset": "car"}, out, options
    )
    config, model = load_config({"model": str(out)})
    assert report.after_m < 0.5 * report.before_m
    assert report.set_aside == ["the end of car_3"]
    assert (config.preset, config.imu_mount_rpy) == ("car", tuple(report.settings["imu_mount_rpy"]))
    assert "car_3" in model.card.recordings
    assert model.card.terms.startswith("mine; Non-commercial")
    assert list(tmp_path.iterdir()) == [out]


def test_an_interrupted_fit_resumes_to_the_same_weights(tmp_path, monkeypatch):
    sizes = Architecture(lowest_speed=0.7)
    examples = collect(read_lessons([car_drive(1, duration_s=30.0)]), CAR, sizes, 0)
    monkeypatch.setattr(fitting, "CHECKPOINT_STEPS", 2)

    def fitted(checkpoint, stop_after=np.inf):
        torch.manual_seed(0)
        network, steps = FormerReckoning(sizes), []

        def advance(count):
            steps.append(count)
            if sum(steps) > stop_after:
                raise KeyboardInterrupt

        fitting.fit(network, examples, np.arange(len(examples.lesson)), 6, 0, checkpoint, advance)
        return torch.cat([weights.flatten() for weights in network.parameters()]), steps

    with pytest.raises(KeyboardInterrupt):
        fitted(tmp_path / "all.pt", stop_after=2)
    resumed, steps = fitted(tmp_path / "all.pt")
    assert steps == [2, 1, 1, 1, 1]
    assert torch.equal(resumed, fitted(None)[0])


def test_checkpoints_are_neither_lost_nor_mixed_up(tmp_path):
    out, lessons = tmp_path / "model", read_lessons([car_drive(1, duration_s=20.0)])
    open_checkpoints(out, "job", lessons, resume=False).mkdir(parents=True)
    assert open_checkpoints(out, "job", lessons, resume=True).is_dir()
    with pytest.raises(ReckoningError, match="pass --resume"):
        open_checkpoints(out, "job", lessons, resume=False)
    with pytest.raises(ReckoningError, match="nothing to resume"):
        open_checkpoints(out, "another job", lessons, resume=True)


def test_what_is_set_aside_is_not_trained_on():
    lesson = read_lessons([car_drive(1, duration_s=40.0)])[0]
    taught, aside = set_aside([replace(lesson, name=name) for name in "abcde"], 0)
    assert sorted(each.name for each in taught + aside) == list("abcde")
    assert len(aside) == 1
    (first,), (whole,) = set_aside([lesson], 0)
    assert first.imu[-1, 0] <= whole.imu[0, 0] + whole.scored_from_s < whole.imu[-1, 0]


def test_a_sweep_moves_only_settings_that_matter():
    def error_of(config):
        return 1 + np.log(config.side_noise / (4 * CAR.side_noise)) ** 2

    tuned = sweep(CAR, ["rise_noise", "side_noise"], 2.0, error_of)
    assert tuned == CAR.changed(side_noise=4 * CAR.side_noise)


def test_recordings_that_cannot_teach_are_named():
    with pytest.raises(ReckoningError, match="car_1 has nothing to learn from"):
        read_lessons([car_drive(1, None, 20.0)])
    with pytest.raises(ReckoningError, match="same clock"):
        read_lessons([car_drive(1, duration_s=20.0, late_s=1000.0)])
