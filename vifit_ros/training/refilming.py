"""New scenes to train on: walks filmed by random cameras, and real tracks shown in new ways."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from vifit_ros.core.attitude import FORWARD, NORTH, level_all
from vifit_ros.core.camera import Camera
from vifit_ros.recordings.degrading import edit_boxes, random_drive
from vifit_ros.recordings.filming import film
from vifit_ros.recordings.stroll import Stroll
from vifit_ros.recordings.walks import Subject, Walks
from vifit_ros.training.real_people import RealPeople

Pools = Sequence[tuple[float, Sequence[Stroll]]]  # Strolls, with each pool's share of the draws.
FILM_S, STROLL_S, PEOPLE = 30.0, 22.0, 3
TRACKS = 8  # Of a real scene's, shown at a time.
# For each kind of camera: its least and most height in m, and the distances in m that it watches.
CAMERAS = {
    "wall": (1.4, 5.0, 5, 11),
    "room": (2.0, 3.2, 3, 7),
    "mast": (4, 10, 14, 35),
    "robot": (0.3, 1.2, 3, 8),
}


def refilm(
    pools: Pools, people: RealPeople, kind: str, rate_hz: float, rng: np.random.Generator
) -> Walks:
    """Film a few strolls with a random camera of a kind, their phones held in random ways."""
    pools = [(share, pool) for share, pool in pools if pool]
    shares = np.array([share for share, _ in pools])
    lowest_m, highest_m, near_m, far_m = CAMERAS[kind]
    width, height = [(1280, 720), (640, 480), (1920, 1080)][rng.integers(3)]
    focal = width * (rng.uniform(0.8, 1.8) if kind == "mast" else rng.uniform(0.38, 0.85))
    height_m = rng.uniform(lowest_m, highest_m)
    pitch_rad = 0.0 if kind == "robot" else np.arctan2(height_m - 0.9, rng.uniform(near_m, far_m))
    intrinsics = (focal, focal, width / 2, height / 2)
    pitch_rad += rng.normal(0, 0.04)
    camera = Camera((width, height), intrinsics, height_m, float(pitch_rad))
    bearing_rad, compass_sigma, cast = rng.uniform(0, 7), 3.0 if rng.random() < 0.2 else 0.15, []
    looseness = rng.uniform(0.2, 1.0) * (rng.random() < (0.5 if kind == "room" else 0.12))
    for _ in range(PEOPLE):
        pool = pools[rng.choice(len(pools), p=shares / shares.sum())][1]
        stroll = pool[int(rng.integers(len(pool)))]
        start_s = rng.uniform(stroll.t[0], max(stroll.t[0], stroll.t[-1] - STROLL_S))
        stroll = stroll.cut(
            start_s, start_s + STROLL_S, rng.uniform(0, FILM_S - STROLL_S) - start_s
        )
        stroll = _towards_north(stroll)
        if rng.random() < (0.7 if kind == "room" else 0.2):
            stroll = stroll.hesitant(rng)
        stroll = stroll.loosely_carried(looseness, rng) if looseness else stroll
        grip = Rotation.from_rotvec(rng.normal(0, 1.5 if rng.random() < 0.1 else 0.08, 3))
        turn = np.exp(1j * (bearing_rad + compass_sigma * rng.standard_t(4)))
        target = rng.uniform(near_m, far_m) * complex(1, rng.uniform(-0.3, 0.3) * width / focal)
        middle = (stroll.place.mean() + stroll.place[len(stroll.place) // 2]) / 2
        cast.append(replace(stroll.regripped(grip), place=(stroll.place - middle) * turn + target))
    poses = None
    if kind == "robot" and rng.random() < 0.8:
        frame_t = np.arange(round(FILM_S * rate_hz)) / rate_hz
        poses = random_drive(frame_t, rng.uniform(-1, 1), rng.uniform(-0.7, 0.7), rng)
    sight_m = far_m * rng.uniform(1.3, 2.2)
    walks = film(cast, camera, FILM_S, rng, rate_hz, sight_m, poses, people.range_errors)
    if rng.random() < 0.4:  # Neither the ground nor a calibration is ever quite true.
        told = (height_m * rng.lognormal(0, 0.04), pitch_rad + rng.normal(0, 0.01))
        walks.camera = Camera((width, height), intrinsics, *told, rng.normal(0, 0.015))
    return walks


def _towards_north(stroll: Stroll) -> Stroll:
    """Turn the path so that the phone's own compass finds north along the real axis."""
    rows = level_all(stroll.imu_t, stroll.imu)
    facing = np.interp(stroll.t, stroll.imu_t, rows[:, FORWARD] + 1j * rows[:, FORWARD + 1])
    carry = (np.diff(stroll.place) * np.diff(facing).conj()).sum()
    north = carry * complex(*rows[-1, NORTH : NORTH + 2])
    return replace(stroll, place=stroll.place * np.exp(-1j * np.angle(north)))


def reshow(walks: Walks, rng: np.random.Generator) -> Walks:
    """Return a few of a scene's real tracks, perhaps mirrored, backwards, quicker or cropped."""
    assert walks.camera.image_size
    period_s, speed = np.median(np.diff(walks.frame_t)), rng.uniform(0.8, 2.0)
    every = max(1, round(speed / period_s / rng.choice([7, 10, 15]))) * rng.choice([-1, 1])
    names = rng.permutation(list(walks.subjects))[:TRACKS].tolist()
    subjects = {name: Subject(walks.subjects[name].boxes[::every]) for name in names}
    frame_t = np.arange(len(walks.frame_t[::every])) * abs(every) * period_s / speed
    whole, scale = np.array(walks.camera.image_size), rng.uniform(0.5, 1.2)
    mirrored, clipped, cropped = rng.random(3) < 0.5
    size = whole * (rng.uniform(0.6, 1, 2) if cropped else 1)
    corner = rng.uniform(0, whole - size)

    def edit(boxes: np.ndarray) -> None:
        boxes[:, 0] = whole[0] - boxes[:, 0] if mirrored else boxes[:, 0]
        low, high = (boxes[:, :2] - corner + side * boxes[:, 3:] for side in (-0.5, 0.5))
        inside = (high.clip(0, size) - low.clip(0, size)).prod(1) > 0.3 * boxes[:, 3:].prod(1)
        low, high = (low.clip(0, size), high.clip(0, size)) if clipped else (low, high)
        boxes[:, :2], boxes[:, 3:] = scale * (low + high) / 2, scale * (high - low)
        boxes[~inside] = np.nan

    width, height = np.round(size * scale).astype(int).tolist()
    return edit_boxes(
        Walks(walks.name, Camera((width, height)), frame_t, subjects, walks.scene), edit
    )
