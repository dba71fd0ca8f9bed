"""What release 0.1.0 stored still opens and runs."""

from pathlib import Path

import numpy as np
from command_line import run_command

from formerreckoning_ros.cli import app
from formerreckoning_ros.core.config import Config, load_config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.migrations import RETIRED
from formerreckoning_ros.evaluation.metrics import PIECE_M, piece_errors
from formerreckoning_ros.evaluation.trajectory import planar
from formerreckoning_ros.training.studies import drives_in


def test_each_retired_setting_is_gone_and_in_the_changelog():
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
    assert not RETIRED & Config.model_fields.keys()
    assert not [name for name in RETIRED if f"`{name}`" not in changelog]


def test_a_bag_runs_with_its_saved_settings_and_one_warning(shared_data, tmp_path, caplog):
    folder = shared_data / "format_1"
    options = ["--params-file", folder / "drive_bag.params.yaml", "--wheel-topic", "/wheel/odom"]
    assert run_command(app, "run", folder / "drive_bag", "--out", tmp_path, *options) == 0
    (warning,) = caplog.messages
    assert "no longer exist" in warning
    assert "still_speed" in warning
    assert len(np.loadtxt(tmp_path / "drive_bag.tum")) > 1000


def test_a_copy_of_the_old_network_keeps_its_settings_and_takes_the_new_one(shared_data):
    path = shared_data / "format_1/odometry_settings_for_warthog.safetensors"
    config, model = load_config({"model": str(path)})
    assert config.side_model == (0.01464, -0.29194, -0.00153)
    assert config.gyro_bias == (0.0, -0.00032, 0.0)
    assert model.graph == load_config({})[1].graph


def test_a_network_that_a_user_trained_keeps_its_accuracy(shared_data):
    path = shared_data / "format_1/odometry_trained_on_rc_car.safetensors"
    errors, zoom = [], PIECE_M / 10
    for drive in drives_in(shared_data / "rc_car/test"):
        rows, truth = (
            Estimator(*load_config({"model": str(path)})).update(drive.load().imu),
            drive.truth(),
        )
        t = np.arange(max(rows[0, 0], truth.t[0]), min(rows[-1, 0], truth.t[-1]), 0.5)
        paths = (
            np.interp(t, rows[:, 0], planar(rows[:, 1:])),
            np.interp(t, truth.t, planar(truth.position)),
        )
        errors.append(np.mean(piece_errors(*(zoom * each for each in paths))) / zoom)
    assert np.mean(errors) <= 0.15
