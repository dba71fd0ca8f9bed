"""The `formerreckoning` command, as a user meets it."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from command_line import run_command

import formerreckoning_ros.cli
from formerreckoning_ros.cli import app
from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.recordings import Recording, open_recording
from formerreckoning_ros.recordings.convert import write_recording

SOURCE_ROOT = str(Path(formerreckoning_ros.cli.__file__).parents[1])
ENVIRONMENT = {**os.environ, "PYTHONPATH": SOURCE_ROOT}


command = partial(run_command, app)


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "drive"
    assert command("simulate", "--out", path, "--duration", 30) == 0
    return path


@pytest.fixture(autouse=True)
def inside_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_npz(name, imu):
    np.savez(name, t=imu[:, 0], gyro=imu[:, 1:4], accel=imu[:, 4:])


def test_run_writes_what_the_estimator_gives(bag):
    options = ["--wheel-topic", "/wheel/odom", "--set", "two_d_mode=true"]
    assert command("run", bag, "--out", "out", *options) == 0
    recording = open_recording(bag, wheel_topic="/wheel/odom")
    estimator = Estimator(*load_config({"two_d_mode": True}), recording.mount)
    estimator.add_wheel(recording.load().wheel)
    expected = estimator.update(recording.load().imu)[:, :8]
    np.testing.assert_allclose(np.loadtxt("out/drive.tum"), expected, atol=1e-6)

    saved = ["--params-file", "out/drive.params.yaml", *options[:2]]
    assert command("run", bag, "--out", "again", *saved) == 0
    assert Path("again/drive.tum").read_bytes() == Path("out/drive.tum").read_bytes()


def test_only_a_repeated_run_replaces_results_unasked(bag, capsys):
    run = ["run", bag, "--out", "out", "--no-network"]
    assert command(*run) == command(*run) == 0
    first = Path("out/drive.tum").read_bytes()
    assert command(*run, "--set", "two_d_mode=true") == 1
    assert "give --overwrite" in capsys.readouterr().err
    assert Path("out/drive.tum").read_bytes() == first
    assert command(*run, "--set", "two_d_mode=true", "--overwrite") == 0
    assert Path("out/drive.tum").read_bytes() != first


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("run --truth out/drive.tum", "drive.tum"),
        ("run --truth out", "drive.tum"),
        ("run --truth link.tum", "drive.tum"),
        ("run --params-file out/drive.params.yaml", "drive.params.yaml"),
        ("eval --params-file out/config.yaml", "config.yaml"),
    ],
)
def test_no_command_writes_over_its_own_input(bag, capsys, arguments, name):
    kept = Path("out", name)
    kept.parent.mkdir()
    text = "0 0 0 0 0 0 0 1\n9 1 0 0 0 0 0 1\n" if name.endswith("tum") else "two_d_mode: true\n"
    kept.write_text(text)
    Path("link.tum").symlink_to(kept)
    assert command(*arguments.split(), bag, "--out", "out", "--overwrite") == 1
    assert "is an input of this command" in capsys.readouterr().err
    assert kept.read_text() == text


def test_a_run_leaves_no_telemetry_behind(bag, tmp_path):
    (home := tmp_path / "home").mkdir()
    # Nothing is inherited: ONNX Runtime also keeps quiet by itself where CI is set.
    bare = {"HOME": str(home), "PYTHONPATH": SOURCE_ROOT, "TMPDIR": str(home)}
    arguments = [sys.executable, "-m", "formerreckoning_ros.cli", "run", bag, "--out", "out"]
    subprocess.run(arguments, env=bare, check=True)
    assert not [path for path in home.rglob("*") if path.is_file()]


def test_one_bad_input_in_a_folder_spoils_only_itself(bag, capsys):
    imu = open_recording(bag).load().imu
    save_npz("a_in_feet.npz", imu * [1, 1, 1, 1, 3.28, 3.28, 3.28])
    save_npz("b.npz", imu)
    assert command("run", ".", "--out", "out", "--no-network") == 1
    assert "a_in_feet: the accelerometer reads 32." in capsys.readouterr().err
    assert sorted(path.name for path in Path("out").iterdir()) == ["b.params.yaml", "b.tum"]


@pytest.mark.parametrize("header", ["t,gx,gy,gz,ax,ay,az", "t,gx (deg/s),gy,gz,ax (g),ay,az"])
def test_other_units_are_converted_exactly_once(bag, header):
    imu = open_recording(bag).load().imu
    rows = imu * [1, *[180 / np.pi] * 3, *[1 / 9.80665] * 3]
    np.savetxt("log.csv", rows, delimiter=",", header=header)
    save_npz("si.npz", imu)
    assert command("run", "si.npz", "--out", "si", "--no-network") == 0
    for unit in ("auto", "g"):
        options = ["--set", "gyro_unit=deg/s", "--set", f"accel_unit={unit}"]
        assert command("convert", "log.csv", "--out", f"bag_{unit}", *options) == 0
        np.testing.assert_allclose(open_recording(f"bag_{unit}").load().imu, imu, atol=1e-6)
        assert command("run", "log.csv", "--out", unit, "--no-network", *options) == 0
        np.testing.assert_allclose(
            np.loadtxt(f"{unit}/log.tum"), np.loadtxt("si/si.tum"), atol=0.01
        )


def test_run_tells_of_a_fault_that_has_passed(bag, caplog):
    imu = open_recording(bag).load().imu
    imu[1000:1200, 1:] = imu[1000, 1:]
    save_npz("frozen.npz", imu)
    assert command("run", "frozen.npz", "--out", "out", "--no-network") == 0
    assert re.search(r"frozen: at 10\.\d-1[12]\.\d s: the IMU is frozen", caplog.text)


def test_eval_reports_three_methods_and_scores_saved_poses_alike(bag, capsys):
    options = ["--wheel-topic", "/wheel/odom", "--init", "truth"]
    assert command("eval", bag, "--out", "report", *options) == 0
    assert "RMSE m" in capsys.readouterr().out
    scores = json.loads(Path("report/metrics.json").read_text())["drives"]["drive"]
    assert list(scores) == ["plain integration", "filter alone", "whole system"]
    assert scores["whole system"]["rmse_m"] < 0.3 < scores["plain integration"]["rmse_m"]
    assert Path("report/report.html").read_text().count("data:image/png") == 2
    assert Path("report/drive.png").read_bytes().startswith(b"\x89PNG")

    assert command("run", bag, "--out", "out", "--format", "bag", *options) == 0
    assert command("eval", bag, "--out", "saved", "--estimate", "out/drive_odom") == 0
    saved = json.loads(Path("saved/metrics.json").read_text())["mean"]["estimate"]
    assert saved["rmse_m"] == pytest.approx(scores["whole system"]["rmse_m"])


def test_check_compares_a_bags_wheels_unasked_and_outlives_their_clock(bag, capsys):
    imu, wheel = open_recording(bag, wheel_topic="/wheel/odom").load()
    inverted = Recording.from_arrays("", imu * [1, 1, 1, -1, 1, 1, 1], wheel)
    write_recording(inverted, Path("inverted"))
    assert command("check", "inverted") == 1
    assert "the gyro turns opposite to the wheels" in capsys.readouterr().out
    write_recording(Recording.from_arrays("", imu + 999 * np.eye(7)[0], wheel), Path("apart"))
    assert command("check", "apart") == 0
    assert "stamped on different clocks" in capsys.readouterr().out


def test_check_prints_settings_that_convert_accepts(bag, capsys):
    save_npz("flipped.npz", open_recording(bag).load().imu * [1, 1, -1, -1, 1, -1, -1])
    assert command("check", "flipped.npz") == 0
    printed = capsys.readouterr().out
    assert "the IMU's -z points up" in printed
    Path("robot.yaml").write_text(printed[printed.index("/**") :])
    assert command("convert", "flipped.npz", "--out", "bag", "--params-file", "robot.yaml") == 0
    assert command("check", "bag") == 0
    assert "TF agrees with gravity" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run absent.npz", "absent.npz: no such file"),
        ("run .", "no recording in this folder"),
        ("run BAG --model absent", "model absent: no such file"),
        ("run BAG --preset boat", "'robot', 'car' or 'kitti'"),
        ("run BAG --set imu_latancy=1", "did you mean 'imu_latency'"),
        ("run BAG --params-file absent.yaml", "absent.yaml: No such file"),
        ("run BAG --no-network --imu-topic /gyro", "it has /ground_truth"),
        ("eval BAG --no-network --truth absent.tum", "absent.tum: no such file"),
        ("eval BAG --no-network --score-from 99", "nothing to score"),
        ("simulate --duration 0", "duration"),
        ("train BAG --minutes 0", "--minutes"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(bag, capsys, arguments, message):
    words = [bag if word == "BAG" else word for word in arguments.split()]
    assert command(*words, "--out", "out") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert message in line
    assert not list(Path().iterdir())


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "formerreckoning_ros.cli", "run", "-h"]
    done = subprocess.run(arguments, capture_output=True, text=True, env=ENVIRONMENT, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--wheel-topic" in done.stdout
    assert not imported & {"numpy", "numba", "scipy", "torch", "rosbags"}


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_nothing(interruption):
    save_npz("long.npz", np.c_[np.arange(500_000) / 100, np.tile(np.eye(6)[5] * 9.8, (500_000, 1))])
    arguments = [sys.executable, "-m", "formerreckoning_ros.cli", "convert", "long.npz"]
    with subprocess.Popen(
        [*arguments, "--out", "out/bag"],
        env=ENVIRONMENT,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not list(Path().glob("out/*/*/*.mcap")):
            time.sleep(0.01)
        process.send_signal(interruption)
    assert process.returncode != 0
    assert not list(Path("out").iterdir())
