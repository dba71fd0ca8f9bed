"""Scenes to train on: the recordings as they are, and their walks before random cameras."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from vifit_ros.core.attitude import FORWARD, NORTH, level_all
from vifit_ros.recordings.filming import Stroll, film, place_in_view, random_camera
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.variations import withhold
from vifit_ros.recordings.walks import Walks

Pools = Sequence[tuple[float, Sequence[Stroll]]]  # Strolls, with each pool's share of the draws.
FILM_S, STROLL_S, PEOPLE = 30.0, 16.0, 3
PROTOCOL_GAP_S = 2.9


class Take(NamedTuple):
    """One run of the Reconstructor over one scene."""

    walks: Walks  # The truth.
    masks: dict[str, np.ndarray]  # The frames of each subject that may be learned from.
    recording: Recording  # What the Reconstructor is shown.
    keep_every: int
    settings: dict[str, Any]


def takes(
    scenes: Sequence[tuple[Walks, dict[str, np.ndarray]]],
    pools: Pools,
    films: int,
    access_point_xyz: tuple[float, float, float],
    rng: np.random.Generator,
) -> Iterator[Take]:
    """Yield every scene, then new films, each under conditions drawn at random."""
    for walks, masks in scenes:
        if masks:
            take = _take(walks, masks, rng)
            yield take._replace(settings=take.settings | {"access_point_xyz": access_point_xyz})
    for _ in range(films):
        walks = refilm(pools, rng)
        yield _take(
            walks, {name: np.ones(len(walks.frame_t), bool) for name in walks.subjects}, rng
        )


def _take(walks: Walks, masks: dict[str, np.ndarray], rng: np.random.Generator) -> Take:
    pose, depth, intrinsics, imu, compass, ftm, smooth = (
        rng.random(7) < (0.3, 0.3, 0.08, 0.05, 0.1, 0.12, 0.15)
    ).tolist()
    recording = withhold(walks.recording(), pose, depth, intrinsics)
    gap_s = rng.uniform(0.2, 6) if rng.random() < 0.35 else rng.normal(PROTOCOL_GAP_S, 0.2)
    settings = {
        "use_imu": not imu,
        "use_compass": not compass,
        "use_ftm": not ftm,
        "associate": False,
    }
    settings["smoothing_delay"] = 6.0 * smooth
    return Take(walks, masks, recording, max(2, round(gap_s * recording.frame_rate_hz)), settings)


def refilm(pools: Pools, rng: np.random.Generator) -> Walks:
    """Film a few strolls with a random camera, their phones held in random ways."""
    pools = [(share, pool) for share, pool in pools if pool]
    shares = np.array([share for share, _ in pools])
    camera, bearing_rad, cast = random_camera(rng), rng.uniform(0, 7), []
    compass_sigma = 3.0 if rng.random() < 0.15 else 0.15
    for _ in range(PEOPLE):
        pool = pools[rng.choice(len(pools), p=shares / shares.sum())][1]
        stroll = pool[int(rng.integers(len(pool)))]
        start_s = rng.uniform(stroll.t[0], max(stroll.t[0], stroll.t[-1] - STROLL_S))
        stroll = stroll.cut(
            start_s, start_s + STROLL_S, rng.uniform(0, FILM_S - STROLL_S) - start_s
        )
        stroll = stroll.regripped(
            Rotation.from_rotvec(rng.normal(0, 1.5 if rng.random() < 0.1 else 0.08, 3))
        )
        turn_rad = bearing_rad + compass_sigma * rng.standard_t(4)
        cast.append(place_in_view(_towards_north(stroll), camera, turn_rad, rng))
    return film(
        cast, camera, FILM_S, rng, rng.choice([3, 5, 10, 10, 10, 10, 15, 30]), rng.uniform(13, 22)
    )


def _towards_north(stroll: Stroll) -> Stroll:
    """Turn the path so that the phone's own compass finds north along the real axis."""
    rows = level_all(stroll.imu_t, stroll.imu)
    facing = np.interp(stroll.t, stroll.imu_t, rows[:, FORWARD] + 1j * rows[:, FORWARD + 1])
    carry = (np.diff(stroll.place) * np.diff(facing).conj()).sum()
    north = carry * complex(*rows[-1, NORTH : NORTH + 2])
    return replace(stroll, place=stroll.place * np.exp(-1j * np.angle(north)))
