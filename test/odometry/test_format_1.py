"""What release 0.1.0 stored still opens and runs."""

from pathlib import Path

import numpy as np
from command_line import run_command

from formerreckoning_ros.cli import app
from formerreckoning_ros.core.config import PRODUCT, Config, load_config
from formerreckoning_ros.core.migrations import RETIRED
from formerreckoning_ros.core.network.architecture import Architecture
from formerreckoning_ros.recordings import open_recording
from formerreckoning_ros.training.fitting import Schedule
from formerreckoning_ros.training.teacher import read_drives
from formerreckoning_ros.training.trainer import Mixture, Trainer
from reckoning_common.model_file import ModelFile
from studies.odometry.fleet import imu_error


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


def test_a_network_that_a_user_trained_keeps_its_weights_and_its_accuracy(shared_data, tmp_path):
    path = shared_data / "format_1/odometry_trained_on_rc_car.safetensors"
    stored, (config, model) = ModelFile.load(path, PRODUCT), load_config({"model": str(path)})
    assert {w.tobytes() for w in stored.weights.values()} <= {
        w.tobytes() for w in model.weights.values()
    }
    error_m = imu_error(shared_data / "rc_car/test", config, model)
    assert error_m <= 0.15
    model.save(tmp_path / "saved again")
    again = load_config({"model": str(tmp_path / "saved again")})
    assert imu_error(shared_data / "rc_car/test", *again) == error_m


def test_such_a_network_can_be_trained_further(shared_data):
    path = shared_data / "format_1/odometry_trained_on_rc_car.safetensors"
    config, model = load_config({"model": str(path)})
    drives = read_drives([open_recording(shared_data / "rc_car/train/d_imu1.npz")], config)
    sizes = Architecture.build(model.card.architecture).changed(format_1_weight=None)
    trainer = Trainer([drives], config, Mixture(0, 2, 1.0, 0.3), 0, True)
    mixtures = trainer.train(sizes, Schedule(1, 1e-3, 1), model).weights["matched_filter.mixtures"]
    assert (
        np.corrcoef(mixtures.ravel(), model.weights["matched_filter.mixtures"].ravel())[0, 1] > 0.99
    )
