"""Walks from Microsoft's Indoor Location Competition 2.0: a phone, and waypoints 5 s apart.

Each npz holds `<trace>_imu` (t, accelerometer, gyroscope, magnetometer, rotation vector) and
`<trace>_wp` (t, east, north).
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from reckoning_common.errors import ReckoningError
from vifit_ros.core.attitude import FORWARD, level_all
from vifit_ros.recordings.stroll import Stroll

BEND_LIMITS = (0.6, 1.6, 0.5)  # Least and most stretch, and most turn in rad, to meet a waypoint.


def read_phone_walks(folder: Path) -> list[Stroll]:
    """Return the folder's walks, with dead reckoning bent through the waypoints as their paths."""
    strolls = []
    for path in sorted(folder.glob("*.npz")):
        with np.load(path, allow_pickle=False) as file:
            for trace in (name.removesuffix("_imu") for name in file if name.endswith("_imu")):
                imu, waypoints = file[f"{trace}_imu"].astype(float), file[f"{trace}_wp"]
                strolls += _bend(imu[:, 0], imu[:, 1:10], waypoints, f"{folder.name}/{path.stem}")
    if not strolls:
        raise ReckoningError(f"{folder} holds no npz with <trace>_imu and <trace>_wp arrays")
    return strolls


def _bend(imu_t: np.ndarray, imu: np.ndarray, waypoints: np.ndarray, source: str) -> list[Stroll]:
    """Legs that would have to be bent too far have a wrong waypoint, and are left out."""
    rows, t = level_all(imu_t, imu), np.arange(imu_t[0], imu_t[-1], 0.1)
    facing = np.gradient(np.interp(t, imu_t, rows[:, FORWARD] + 1j * rows[:, FORWARD + 1]), t)
    jolt = np.linalg.norm(imu[:, :3], axis=1)
    bounce = np.sqrt(gaussian_filter1d((jolt - gaussian_filter1d(jolt, 25)) ** 2, 20))
    pace = np.sqrt((np.interp(t, imu_t, bounce) - 0.35).clip(0))
    moves = gaussian_filter1d(facing, 2) * pace * 0.1
    marks = np.searchsorted(t, waypoints[:, 0])
    legs = [slice(first, last) for first, last in pairwise(marks)]
    true = np.diff(waypoints[:, 2] - 1j * waypoints[:, 1])
    reckoned = np.array([moves[leg].sum() + 1e-9 for leg in legs])
    overall = (true * reckoned.conj()).sum() / (np.abs(reckoned) ** 2).sum()
    bends = true / (reckoned * overall)
    least, most, turn = BEND_LIMITS
    sound, factors = np.zeros(len(t) + 2, bool), np.ones(len(t), complex)
    for leg, bend in zip(legs, bends, strict=True):
        if least < abs(bend) < most and abs(np.angle(bend)) < turn:
            # Half of a leg's bend is taken for the surveyor's error in marking its ends.
            sound[1:][leg], factors[leg] = True, np.sqrt(bend)
    whole = Stroll(
        t, np.cumsum(moves * overall * gaussian_filter1d(factors, 10)), imu_t, imu, source
    )
    runs = np.flatnonzero(np.diff(sound)).reshape(-1, 2)
    return [whole.cut(t[first], t[last - 1]) for first, last in runs if last - first > 100]
