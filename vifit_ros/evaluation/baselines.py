"""Other ways to fill frames, each a metrics.Method."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import find_peaks

from vifit_ros.core.attitude import FORWARD, NORTH, level_all
from vifit_ros.core.body import AT_ORIGIN, MEAN_STATURE_M, back_project, project
from vifit_ros.core.calibration import Calibration
from vifit_ros.core.config import Config
from vifit_ros.evaluation.fill import blank_tables
from vifit_ros.evaluation.metrics import Method, Schedule, Tables
from vifit_ros.recordings.walks import Subject, Walks

# Given a subject, the frames at which they have been shown in a row, and the first frame and the
# end of a window, returns the window's boxes.
Extrapolation = Callable[[Subject, list[int], int, int], np.ndarray]
STEP_LENGTH_M = 0.6  # The paper's.
# A speed per second in units of a detection's noise, and the time over which it fades. Not tuned.
KALMAN_SPEED, KALMAN_TIME_S = 30.0, 6.0


def window_by_window(prepare: Callable[[Walks], Extrapolation]) -> Method:
    """Make a method of a rule that extrapolates one subject over one window."""

    def method(walks: Walks, stride: int, schedule: Schedule) -> Tables:
        extrapolate, tables, count = prepare(walks), blank_tables(walks), len(walks.frame_t)
        sightings: dict[str, list[int]] = {name: [] for name in walks.subjects}
        for first in range(0, count, stride):
            shown, end = schedule(first, tables), min(first + stride, count)
            for name, seen in sightings.items():
                subject = walks.subjects[name]
                if shown:
                    seen[:] = [*seen[-7:], first] if np.isfinite(subject.boxes[first, 0]) else []
                if seen:
                    tables[name][first:end, :5] = extrapolate(subject, seen, first, end)
        return tables

    return method


def _hold(walks: Walks) -> Extrapolation:
    return lambda subject, seen, first, end: subject.boxes[seen[-1]]


def _line(walks: Walks, subject: Subject, start: int, other: int, frames: slice) -> np.ndarray:
    t, boxes = walks.frame_t, subject.boxes
    slope = (boxes[other] - boxes[start]) / (t[other] - t[start]) if other != start else np.zeros(5)
    return boxes[start] + np.outer(t[frames] - t[start], np.nan_to_num(slope))


def _constant_velocity(walks: Walks) -> Extrapolation:
    return lambda subject, seen, first, end: _line(
        walks, subject, seen[-1], seen[-2:][0], slice(first, end)
    )


def _interpolation(walks: Walks) -> Extrapolation:
    def extrapolate(subject: Subject, seen: list[int], first: int, end: int) -> np.ndarray:
        ahead = end < len(walks.frame_t) and np.isfinite(subject.boxes[end, 0])
        return _line(walks, subject, seen[-1], end if ahead else seen[-1], slice(first, end))

    return extrapolate


def _kalman(walks: Walks) -> Extrapolation:
    """Each of a box's five numbers has a velocity that fades. They share one covariance."""

    def travel(span_s: np.ndarray) -> np.ndarray:
        return KALMAN_TIME_S * (1 - np.exp(-span_s / KALMAN_TIME_S))

    def extrapolate(subject: Subject, seen: list[int], first: int, end: int) -> np.ndarray:
        t, state = walks.frame_t, np.stack([subject.boxes[seen[0]], np.zeros(5)])
        spread = np.diag([1.0, KALMAN_SPEED**2])
        for span_s, index in zip(np.diff(t[seen]), seen[1:], strict=True):
            keep = np.exp(-span_s / KALMAN_TIME_S)
            move = np.array([[1, travel(span_s)], [0, keep]])
            jolt = np.array([[span_s**2 / 3, span_s / 2], [span_s / 2, 1]])
            state, spread = (
                move @ state,
                move @ spread @ move.T + jolt * KALMAN_SPEED**2 * (1 - keep**2),
            )
            gain = spread[0] / (spread[0, 0] + 1)
            state += np.outer(gain, np.nan_to_num(subject.boxes[index] - state[0]))
            spread -= np.outer(gain, spread[0])
        return state[0] + np.outer(travel(t[first:end] - t[seen[-1]]), state[1])

    return extrapolate


def _compass_path(subject: Subject, frame_t: np.ndarray) -> np.ndarray:
    """Return the sum of counted steps along the compass heading, with north as the real axis."""
    if len(subject.imu_t) < 3:
        return np.zeros(len(frame_t), complex)
    t, rows = subject.imu_t, level_all(subject.imu_t, subject.imu)
    rate_hz = 1 / np.median(np.diff(t))
    jolt = uniform_filter1d(
        np.linalg.norm(subject.imu[:, :3], axis=1), max(1, round(0.2 * rate_hz))
    )
    steps = find_peaks(jolt, prominence=0.6, distance=max(1, 0.33 * rate_hz))[0]
    if not len(steps):
        return np.zeros(len(frame_t), complex)
    forward, north = (
        np.diff(rows[steps, c] + 1j * rows[steps, c + 1], prepend=0) for c in (FORWARD, NORTH)
    )
    headings = np.exp(1j * np.angle(forward * north.conj()))
    return np.interp(frame_t, t[steps], np.cumsum(STEP_LENGTH_M * headings))


def _dead_reckoning(walks: Walks) -> Extrapolation:
    """The paper surveys each camera; here its bearing is fitted to the recording's true boxes."""
    scene = Calibration(walks.camera, Config(), (1280, 720))
    pose = np.array([0, 0, MEAN_STATURE_M, 0, *scene.mount([])[0]])
    paths, agreement = {}, 0j
    for subject in walks.subjects.values():
        path = paths[id(subject)] = _compass_path(subject, walks.frame_t)
        seen = np.flatnonzero(subject.boxes[:, 4] > 0)[::10]
        places = np.array(
            [back_project(subject.boxes[index], pose, AT_ORIGIN, scene.lens) for index in seen]
        )
        agreement += (np.diff(places) * np.diff(path[seen]).conj()).sum()
    bearing = np.exp(1j * np.angle(agreement))

    def box_at(place: complex) -> tuple[float, ...]:
        pose[:2] = place.real, place.imag
        left, right, top, bottom, depth_m = project(pose, 1 + 0j, 0.0, AT_ORIGIN, scene.lens)
        return (left + right) / 2, (top + bottom) / 2, depth_m, right - left, bottom - top

    def extrapolate(subject: Subject, seen: list[int], first: int, end: int) -> np.ndarray:
        given, path = subject.boxes[seen[-1]], paths[id(subject)]
        start = back_project(given, pose, AT_ORIGIN, scene.lens)
        boxes = [box_at(start + bearing * way) for way in path[first:end] - path[seen[-1]]]
        return given + np.array(boxes) - box_at(start)

    return extrapolate


BASELINES: dict[str, Method] = {
    "Broadcast": window_by_window(_hold),
    "Constant velocity": window_by_window(_constant_velocity),
    "Kalman filter": window_by_window(_kalman),
    "Dead reckoning": window_by_window(_dead_reckoning),
}
INTERPOLATION = window_by_window(_interpolation)  # Not causal: it uses the next shown frame.
