"""Replay a drive through the live odometry node, print its error and plot it: scripts/demo."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
from matplotlib.figure import Figure
from nav_msgs.msg import Odometry
from typer import Argument, Option

from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimate import POSITION
from formerreckoning_ros.evaluation.methods import DriveResult
from formerreckoning_ros.evaluation.metrics import compare
from formerreckoning_ros.evaluation.plots import trajectory_figure
from formerreckoning_ros.evaluation.summary import figures_of, score_table
from formerreckoning_ros.evaluation.trajectory import Trajectory
from formerreckoning_ros.live.messages import read_odometry
from formerreckoning_ros.recordings import Recording, open_recording
from formerreckoning_ros.recordings.convert import IMU_TOPIC, write_recording
from formerreckoning_ros.recordings.kitti import oxts_folder
from formerreckoning_ros.recordings.simulator import simulate
from formerreckoning_ros.recordings.simulator_scenario import Scenario
from reckoning_common.cli import SetOption, format_table, new_app, parse_overrides, run_app
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output
from reckoning_common.report import png_bytes
from reckoning_common.ros.probe import open_probe, wait_until
from reckoning_common.ros.processes import node_process
from reckoning_common.ros.replay import play

SIMULATED_S = 60.0
FAST_ROBOT_MPS = 2.5
app = new_app("Replay a drive through the live odometry node.")


@app.command()
def demo(
    path: Annotated[
        Path | None, Argument(help="A KITTI drive, bag, CSV or npz; by default a simulated drive.")
    ] = None,
    out: Annotated[Path, Option(help="Folder for the plot.")] = Path("demo_output"),
    preset: Annotated[
        str, Option(help="robot, car or kitti; by default told from the drive.")
    ] = "",
    imu_topic: Annotated[str | None, Option(help="For a bag with several.")] = None,
    wheel_topic: Annotated[str | None, Option(help="Also use these wheels.")] = None,
    truth: Annotated[str | None, Option(help="Topic or file of the true poses.")] = None,
    rate: Annotated[float, Option(help="Multiple of real time.")] = 20.0,
    assignments: SetOption = None,
) -> None:
    """Replay a drive through the live odometry node, print its error and plot it."""
    if path is None:
        recording = simulate(duration_s=SIMULATED_S, scenario=Scenario())
        imu, wheel = recording.load()
        wheels = wheel if wheel_topic else None
        recording = Recording.from_arrays("simulated_robot", imu, wheels, recording.truth())
    else:
        recording = open_recording(path, imu_topic=imu_topic, wheel_topic=wheel_topic, truth=truth)
    known = recording.truth()
    true_path = Trajectory.from_truth(known) if known and len(known.t) > 1 else None
    chosen = {"preset": preset or _likely_preset(path, true_path)} | parse_overrides(assignments)
    config, _ = load_config(chosen)
    from_truth = config.preset != "robot" and bool(true_path and true_path.quaternion is not None)
    start = "its first true pose and velocity" if from_truth else "rest"
    print(f"{recording.name}: preset {config.preset}, from {start}, at {rate:g} times real time")
    # Spelled as the config has them, because ROS refuses a list that mixes 0 and 1.5.
    settings = config.model_dump(mode="json", include=set(chosen), exclude_none=True)
    rows = _through_the_node(recording, settings, from_truth, rate)
    if true_path is None:
        print("The drive has no truth to score against; --truth names one.")
        figure = _path_figure(recording.name, rows)
    else:
        comparison = compare(Trajectory.from_estimates([rows]), true_path)
        result = DriveResult(recording.name, {"live node": comparison})
        print(format_table(*score_table({result.name: figures_of(result)}), labels=2))
        figure = trajectory_figure(result)
    picture = out / f"{recording.name}.png"
    with atomic_output(picture, overwrite=True) as draft:
        draft.write_bytes(png_bytes(figure))
    print(f"plot: {picture}")


def _likely_preset(path: Path | None, truth: Trajectory | None) -> str:
    if path and (oxts_folder(path) or "kitti" in str(path.resolve()).lower()):
        return "kitti"
    if truth is None:
        return "robot"
    speed = np.diff(truth.travelled_m()) / np.diff(truth.t)
    return "car" if np.quantile(speed, 0.75) > FAST_ROBOT_MPS else "robot"


def _through_the_node(
    recording: Recording, settings: dict[str, Any], from_truth: bool, rate: float
) -> np.ndarray:
    with TemporaryDirectory() as folder:
        bag = Path(folder, "drive")
        sent = write_recording(recording, bag, settings.get("base_link_frame", "base_link"))
        settings["reliable_input"] = True
        settings["initial_state_from"] = str(bag) if from_truth else ""
        with node_process("odom_node", settings) as node, open_probe() as probe:
            heard = probe.collect(Odometry, "odom", raw=True)

            def running(condition: object) -> bool:
                if node.poll() is not None:
                    raise ReckoningError("the node stopped; its log is above")
                return bool(condition)

            wait_until(lambda: running(probe.count_publishers("/odom")), "the node")
            play(bag, rate=rate, exclude=["/ground_truth"], wait_for=[IMU_TOPIC])
            wait_until(lambda: running(len(heard) >= sent), f"all {sent} odometry messages")
    print(f"{sent} IMU messages in, {len(heard)} odometry messages out, over DDS")
    return np.array([read_odometry(data) for data in heard])


def _path_figure(name: str, rows: np.ndarray) -> Figure:
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    axes.plot(*rows[:, POSITION][:, :2].T, label="live node")
    axes.plot(*rows[0, POSITION][:2], "ko", label="start")
    axes.set(xlabel="x (m)", ylabel="y (m)", title=name)
    axes.axis("equal")
    axes.legend()
    return figure


if __name__ == "__main__":
    run_app(app)
