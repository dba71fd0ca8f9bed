"""The Estimator and the `formerreckoning` command, on simulated drives at 100 Hz."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from shutil import rmtree

import numpy as np
from measure import Row, call_cpu_s, command_cost

from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.recordings.convert import write_recording
from formerreckoning_ros.recordings.recording import CHUNK_SAMPLES, Recording
from formerreckoning_ros.recordings.simulator import random_scenario, simulate
from formerreckoning_ros.recordings.simulator_scenario import Imu, Scenario
from reckoning_common.inference import cuda_present

SHORT_S, LONG_S, RATE_HZ = 600, 6000, 100
ROAD_CAR = random_scenario("car", 0)


def drive(preset: str, duration_s: float) -> Recording:
    """A drive that keeps a preset's network busy."""
    if preset == "robot":
        return simulate(duration_s=duration_s, scenario=Scenario())
    if preset == "car":
        return simulate("car", duration_s, scenario=ROAD_CAR)
    # KITTI's preset expects a survey-grade IMU.
    imu = Imu(gyro_bias_radps=(0, 0, 0), accel_bias_mps2=(0, 0, 0), gyro_bias_walk=1e-6)
    scenario = Scenario(chassis=ROAD_CAR.chassis, vibration=ROAD_CAR.vibration, imu=imu)
    return simulate("car", duration_s, scenario=scenario)


def in_blocks(estimator: Estimator, imu: np.ndarray) -> None:
    for first in range(0, len(imu), CHUNK_SAMPLES):
        estimator.update(imu[first : first + CHUNK_SAMPLES])


def one_by_one(estimator: Estimator, imu: np.ndarray) -> None:
    for row in imu.tolist():
        estimator.step(row, lambda _: None)


def library_us(
    imu: np.ndarray, feed: Callable[[Estimator, np.ndarray], None], **settings: object
) -> str:
    estimator = Estimator(*load_config(settings))

    def run() -> None:
        estimator.reset()
        feed(estimator, imu)

    return f"{1e6 * call_cpu_s(run) / len(imu):.1f} us"


def measure(scratch: Path) -> Iterator[Row]:
    for preset in ("kitti", "robot", "car"):
        cost = partial(library_us, drive(preset, SHORT_S).load().imu, preset=preset)
        for label, feed in (("in blocks", in_blocks), ("one a call", one_by_one)):
            yield Row(
                f"`Estimator`, {preset}, CPU a sample, {label}",
                cost(feed),
                f"no network: {cost(feed, use_network=False)}",
            )
        if cuda_present():
            yield Row("the same in blocks, on CUDA", cost(in_blocks, device="cuda"))

    bags, out = [scratch / "short", scratch / "long"], scratch / "out"
    for bag, duration_s in zip(bags, (SHORT_S, LONG_S), strict=True):
        write_recording(drive("kitti", duration_s), bag)
    clear = partial(rmtree, out, ignore_errors=True)
    for command, options in (("run", ["--preset", "kitti"]), ("convert", [])):
        short, long = (
            command_cost("formerreckoning", command, bag, "--out", out, *options, before=clear)
            for bag in bags
        )
        extra_us = 1e6 * (long.cpu_s - short.cpu_s) / ((LONG_S - SHORT_S) * RATE_HZ)
        yield Row(f"`{command}` on a bag, CPU a sample after start-up", f"{extra_us:.1f} us")
        yield Row(f"`{command}` on a bag of {SHORT_S // 60} minutes", str(short))

    imu = drive("kitti", LONG_S).load().imu
    costs = []
    for part in (imu[: SHORT_S * RATE_HZ], imu):
        np.savez(scratch / "drive.npz", t=part[:, 0], gyro=part[:, 1:4], accel=part[:, 4:])
        run = ["run", scratch / "drive.npz", "--out", out, "--preset", "kitti"]
        costs.append(command_cost("formerreckoning", *run, before=clear).cpu_s)
    extra_us = 1e6 * (costs[1] - costs[0]) / ((LONG_S - SHORT_S) * RATE_HZ)
    yield Row("`run` on npz arrays, CPU a sample after start-up", f"{extra_us:.1f} us")
    yield Row("`--help`, wall time", f"{command_cost('formerreckoning', '--help').wall_s:.2f} s")
