"""What the network's parts, and training on one's own vehicle, are worth on real drives."""

from collections.abc import Iterator, Sequence

import numpy as np

from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
from reckoning_common.model_file import ModelFile
from studies.odometry.experiments import Studies, drives_in, scored
from studies.odometry.fleet import imu_error

CONSUMER_IMUS = (("rc_car", "robot", 1.47), ("city_car", "car", 2.99))  # the last is AI-IMU's error
TAUGHT_ROBOTS = ("husky_mocap", "warthog")


def parts_table(studies: Studies) -> Iterator[Sequence[str]]:
    """The geometric mean of the test robots' errors, with one part left out of the network."""
    platforms, (robot, shipped) = sorted((studies.data / "fleet/test").iterdir()), load_config({})
    models = {
        "shipped": shipped,
        "brief": studies.short_model(),
        "brief, again": studies.short_model(1),
        "brief, no attention": studies.short_model(without="attention"),
        "brief, no LSTM memory": studies.short_model(without="memory"),
        "no network": None,
    }
    logs = [np.log([imu_error(p, robot, model) for p in platforms]) for model in models.values()]
    yield list(models)
    yield [f"{np.exp(each.mean()):.2f}" for each in logs]


def spins_table(studies: Studies) -> Iterator[Sequence[str]]:
    """Where drives that only turn on the spot end."""
    config, shipped = load_config({})
    variants: dict[str, Sequence[ModelFile | None]] = {
        "brief, cross-validated": [studies.short_model(fold) for fold in range(2)],
        "shipped, trained on them": [shipped] * 2,
        "none": [None] * 2,
    }
    yield "Network", "Within 1 m", "Median, m", "Farthest, m"
    for name, models in variants.items():
        ends = [
            np.hypot(*Estimator(config, model).update(drive.load().imu)[-1, 1:3])
            for fold, model in enumerate(models)
            for drive in studies.spins(fold)
        ]
        yield name, str(sum(end <= 1 for end in ends)), f"{np.median(ends):.2f}", f"{max(ends):.2f}"


def trained_table(studies: Studies) -> Iterator[Sequence[str]]:
    """Each vehicle's test drives, before and after `train` on its other drives."""
    yield "Vehicle", "Piece, m", "Shipped", "After `train`", "AI-IMU"
    for vehicle, preset, peer_m in CONSUMER_IMUS:
        drives = drives_in(studies.data / vehicle / "test")
        set_ups = load_config({"preset": preset}), studies.trained_on(f"{vehicle}/train", preset)
        errors = [np.mean([scored(d, *each).piece_error_m for d in drives]) for each in set_ups]
        yield vehicle, "50", *(f"{error:.2f}" for error in (*errors, peer_m))
    for name in TAUGHT_ROBOTS:
        set_ups = load_config({}), studies.trained_on(f"fleet/train/{name}", "robot")
        folder = studies.data / "fleet/test" / name
        yield name, "10", *(f"{imu_error(folder, *each):.2f}" for each in set_ups), ""
