"""The `robot` preset's figures, as Markdown tables.

python -m formerreckoning_ros.evaluation.robot_figures [DATA_FOLDER]
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation.fleet_figures import (
    IMU_HEADER,
    INPUTS_HEADER,
    imu_row,
    inputs_row,
)
from formerreckoning_ros.evaluation.metrics import Scores, compare
from formerreckoning_ros.evaluation.offline import stream_estimates
from formerreckoning_ros.evaluation.trajectory import Trajectory
from formerreckoning_ros.recordings import open_recording
from formerreckoning_ros.recordings.recording import Recording
from formerreckoning_ros.recordings.simulator import Vehicle, follow, random_scenario, simulate
from formerreckoning_ros.recordings.simulator_scenario import Ground, Imu, Scenario
from reckoning_common.cli import markdown_table, new_app, run_app

# Seeds that neither training nor the choice of any constant has used.
SEEDS = range(7000, 7060)
ROBOTS: tuple[Vehicle, ...] = ("differential", "skid_steer")
DRIVE_S, PARKED_S, SETTLING_S = 120.0, 600.0, 5.0
HUSKY_MOUNT_RPY = (1.5708, 0.0, -1.5708)
METHODS = {
    "Parked on a slope": """Ten simulated minutes on a 10 % slope, with 1 deg/s of gyro bias on each
axis. The worst of three runs, counted from the fifth second.""",
    "Simulated robots": """60 random robots of each kind, for two minutes each. The end error is a
share of the distance driven.""",
    "Slip, stuck wheels and drop-outs": """The same robots, with two slips, a stuck wheel and a
drop-out a minute. Mean RMS position error; the wheels' yaw rate is given its true scale.""",
    "Real vehicles, IMU only": """RMS error in metres of pieces of 10 m (cars: 50 m),
each turned and shifted onto the truth but never scaled.
mbot_2021 and tb3_polito have no truth, so plain wheels stand for it.
*Distance* is ours over the true one. The speed's interval is the published one,
judged while the vehicle moves. A *rolling start* cuts each drive to begin at speed. The networks
trained on car_rtk, and on other drives of f1tenth, husky_mocap and warthog; nothing was fitted to
the rest.""",
    "Real vehicles with wheels or commands": """The same error. *Plain* is that input's speed
along the gyro's heading, with the bias taken at the first rest. These drives were scored while the
test for slip was made, so the figures are not blind.""",
    "A real robot with wheels": """A Husky's drive of 380 m that starts on the move, against its GPS
track, whose own noise is most of the error per 50 m.""",
}

app = new_app("Print the robot preset's figures.")


def estimated(drive: Recording, wheels: bool, **settings: Any) -> Trajectory:
    """Run the preset over a drive, with its wheel odometry or without."""
    imu, wheel = drive.load()
    heard = Recording.from_arrays(drive.name, imu, wheel if wheels else None)
    estimator = Estimator(*load_config(settings), mount=drive.mount)
    return Trajectory.from_estimates(stream_estimates(estimator, heard))


def scored(estimate: Trajectory, drive: Recording) -> Scores:
    """Score an estimate against the drive's truth."""
    truth = drive.truth()
    assert truth is not None
    return compare(estimate, Trajectory.from_truth(truth)).scores


def dead_reckoned(t: np.ndarray, speed: np.ndarray, yaw_rate: np.ndarray) -> Trajectory:
    """Integrate speed and yaw rate in the plane, each held until the next reading."""
    dt = np.diff(t)
    yaw = np.r_[0.0, (yaw_rate[:-1] * dt).cumsum()]
    path = np.r_[0.0, (speed[:-1] * dt * np.exp(0.5j * (yaw[:-1] + yaw[1:]))).cumsum()]
    position = np.column_stack([path.real, path.imag, np.zeros(len(t))])
    return Trajectory(t, position, Rotation.from_rotvec(np.outer(yaw, [0, 0, 1])).as_quat())


def parked_drift(rate_hz: float, seed: int = 0) -> tuple[float, float]:
    """The furthest, in metres and degrees, that the pose strays in ten minutes on a 10 % slope."""
    imu = Imu(rate_hz, gyro_bias_radps=(math.radians(1), -math.radians(1), math.radians(1)))
    commands = np.zeros((round(PARKED_S * rate_hz), 2))
    path = estimated(follow(Scenario(ground=Ground(0.08, 0.06), imu=imu), commands, seed), False)
    settled = path.at(np.arange(SETTLING_S, PARKED_S, 0.5))
    attitude = Rotation.from_quat(settled.quaternion)
    moved = np.linalg.norm(settled.position - settled.position[0], axis=1)
    return float(moved.max()), math.degrees((attitude * attitude[0].inv()).magnitude().max())


def wheel_fault_errors(vehicle: Vehicle, seed: int) -> tuple[float, float, float]:
    """RMS errors under slip, stuck wheels, drop-outs: ours, wheels', wheels' with true turns."""
    scenario = random_scenario(vehicle, seed)
    wheels = scenario.wheels._replace(slips_per_minute=2, stuck_per_minute=1, dropouts_per_minute=1)
    drive = simulate(vehicle, DRIVE_S, seed, scenario=replace(scenario, wheels=wheels))
    (t, speed, yaw_rate), truth = drive.load().wheel[:, :3].T, drive.truth()
    assert truth is not None
    yaw = np.unwrap(Rotation.from_quat(truth.quaternion).as_euler("xyz")[:, 2])
    true_rate = np.r_[np.diff(np.interp(t, truth.t, yaw)) / np.diff(t), 0.0]
    alone = dead_reckoned(t, speed, yaw_rate / wheels.yaw_scale)  # as if its track were calibrated
    paths = estimated(drive, True), alone, dead_reckoned(t, speed, true_rate)
    ours, theirs, guided = (scored(path, drive).rmse_m for path in paths)
    return ours, theirs, guided


def _table(title: str, header: Sequence[str], rows: Iterator[Sequence[str]]) -> str:
    return f"### {title}\n\n{METHODS[title]}\n\n{markdown_table(header, rows)}\n"


def _parked_rows() -> Iterator[Sequence[str]]:
    for rate_hz in (20, 100, 1000):
        metres, degrees = np.max([parked_drift(rate_hz, seed) for seed in SEEDS[:3]], axis=0)
        yield f"{rate_hz} Hz", f"{1000 * metres:.1f} mm", f"{degrees:.3f} deg"


def _simulated_rows() -> Iterator[Sequence[str]]:
    methods = {"IMU, filter alone": (False, False), "IMU": (False, True), "wheels": (True, True)}
    for vehicle in ROBOTS:
        scores: dict[str, list[Scores]] = {label: [] for label in methods}
        for seed in SEEDS:
            drive = simulate(vehicle, DRIVE_S, seed)
            for label, (wheels, network) in methods.items():
                scores[label].append(scored(estimated(drive, wheels, use_network=network), drive))
        for label, each in scores.items():
            moved = [s for s in each if s.true_distance_m > 1.0]
            ends = [100 * s.end_error_m / s.true_distance_m for s in moved]
            near = [abs(s.distance_m / s.true_distance_m - 1) < 0.3 for s in moved]
            yield (
                vehicle.replace("_", "-"),
                label,
                "{:.1f} % / {:.1f} %".format(*np.percentile(ends, [50, 90])),
                f"{100 * np.mean(near):.0f} %",
                f"{np.mean([s.position_inside_95_percent for s in each]):.0f} %",
                f"{np.mean([s.velocity_inside_95_percent for s in each]):.0f} %",
            )


def _wheel_fault_rows() -> Iterator[Sequence[str]]:
    for vehicle in ROBOTS:
        errors = np.array([wheel_fault_errors(vehicle, seed) for seed in SEEDS])
        halved = 100 * np.mean(errors[:, 0] <= 0.5 * errors[:, 1])
        yield vehicle.replace("_", "-"), *(f"{m:.2f} m" for m in errors.mean(0)), f"{halved:.0f} %"


def husky_scores(data: Path) -> Scores:
    """The Husky bag with its wheels, against the GPS track."""
    bags = data / "bags"
    drive = open_recording(
        bags / "husky_ros1.bag",
        wheel_topic="/husky_velocity_controller/odom",
        truth=str(bags / "husky_truth"),
    )
    return scored(estimated(drive, True, imu_mount_rpy=HUSKY_MOUNT_RPY), drive)


def robot_tables(data: Path | None) -> Iterator[str]:
    """Yield each table; those of real robots only if there is a folder of recordings."""
    yield _table("Parked on a slope", ["IMU", "Position drift", "Attitude drift"], _parked_rows())
    header = ["Robots", "Input", "End error, median / 90th percentile", "Distance within 30 %"]
    header += ["Position inside 95 %", "Velocity inside 95 %"]
    yield _table("Simulated robots", header, _simulated_rows())
    header = ["Robots", "Ours", "Wheels alone", "Wheels with true heading", "Error at least halved"]
    yield _table("Slip, stuck wheels and drop-outs", header, _wheel_fault_rows())
    if data is not None:
        platforms = [
            p for part in ("test", "cars") for p in sorted((data / "fleet" / part).iterdir())
        ]
        yield _table("Real vehicles, IMU only", IMU_HEADER, map(imu_row, platforms))
        rows = filter(lambda row: any(row[1:]), map(inputs_row, platforms))
        yield _table("Real vehicles with wheels or commands", INPUTS_HEADER, rows)
        s = husky_scores(data)
        bag = iter([("husky_ros1.bag", f"{s.piece_error_m:.2f} m", f"{s.rmse_m:.2f} m")])
        yield _table("A real robot with wheels", ["Drive", "Per 50 m", "Whole drive, RMS"], bag)


@app.command()
def show(
    data: Annotated[Path | None, typer.Argument(help="Folder with fleet/ and bags/.")] = None,
) -> None:
    """Print the tables."""
    for table in robot_tables(data):
        print(table, flush=True)


if __name__ == "__main__":
    run_app(app)
