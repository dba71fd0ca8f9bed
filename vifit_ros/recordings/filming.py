"""Film walks with a simulated camera, depth sensor and access point."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.signal import lfilter

from vifit_ros.core.body import PHONE_HEIGHT_M
from vifit_ros.core.camera import Camera
from vifit_ros.recordings.figure import outline, pose_figure
from vifit_ros.recordings.stroll import Stroll
from vifit_ros.recordings.walks import PHONE_PREFIX, Subject, Walks

FTM_PERIOD_S = 0.33
USUAL_CAMERA = Camera((1280, 720), (528.0, 528.0, 640.0, 360.0), 2.6, 0.25)  # Vi-Fi's, rounded.


def range_errors(count: int, rng: np.random.Generator) -> np.ndarray:
    """Short by about a metre, slowly wandering, and now and then metres long, as in Vi-Fi."""
    errors = rng.normal(-1.0, 0.45) + rng.normal(0, 0.35, count)
    errors += lfilter([0.35], [1, -0.8], rng.normal(size=count))
    errors += lfilter([1], [1, -0.4], (rng.random(count) < 0.05) * rng.exponential(3, count))
    errors[rng.random(count) < 0.03] = np.nan
    return errors


def film(
    strolls: Sequence[Stroll],
    camera: Camera,
    duration_s: float,
    rng: np.random.Generator,
    rate_hz: float = 10.0,
    sight_m: float = 15.5,
    poses: np.ndarray | None = None,
    errors: Callable[[int, np.random.Generator], np.ndarray] = range_errors,
) -> Walks:
    """Return what a camera records of the strolls.

    It stands at the origin and faces along the real axis, unless `poses` give x, y and yaw for
    each frame. The access point goes with it.
    """
    assert camera.height_m
    frame_t = np.arange(round(duration_s * rate_hz)) / rate_hz
    x, y, yaw = np.zeros((3, len(frame_t))) if poses is None else poses.T
    subjects = {}
    for number, stroll in enumerate(strolls):
        subject = Subject(_boxes(stroll, camera, frame_t, x + 1j * y, yaw, rng, sight_m))
        if len(stroll.imu_t):
            t = np.arange(stroll.t[0] + rng.uniform(0, FTM_PERIOD_S), stroll.t[-1], FTM_PERIOD_S)
            apart_m = np.abs(stroll.place_at(t) - np.interp(t, frame_t, x + 1j * y))
            ranges = np.hypot(apart_m, camera.height_m - PHONE_HEIGHT_M) + errors(len(t), rng)
            subject.imu_t, subject.imu = stroll.imu_t, stroll.imu
            subject.ftm_t, subject.ftm = t, np.c_[ranges, rng.lognormal(-1, 0.4, len(t))]
        subjects[f"{PHONE_PREFIX}{number}"] = subject
    return Walks("filmed", camera, frame_t, subjects, "simulated", poses)


def _boxes(
    stroll: Stroll,
    camera: Camera,
    frame_t: np.ndarray,
    base: np.ndarray,
    yaw: np.ndarray,
    rng: np.random.Generator,
    sight_m: float,
) -> np.ndarray:
    """Return a careful labeller's boxes of one walker, cut at the image's border."""
    assert camera.image_size
    flat, up, radii = pose_figure(stroll, frame_t, rng)
    flat = (flat - base[:, None]) * np.exp(-1j * yaw)[:, None]
    centre, extent, depth = outline(flat, up, radii, camera)
    care = rng.uniform(0.3, 1.2)
    centre += rng.normal(size=centre.shape) * care * 0.0065 * extent[:, 1:]
    extent *= 1 + rng.normal(size=extent.shape) * care * np.array([0.04, 0.01])
    low, high = ((centre + side * extent).clip(0, camera.image_size) for side in (-0.5, 0.5))
    near = (depth > 0.8) & (np.abs(flat[:, 0]) < sight_m)
    depth *= 1 + rng.normal(size=len(depth)) * (0.008 + 0.0008 * depth)
    depth += (rng.random(len(depth)) < 0.015) * rng.uniform(1, 5, len(depth))  # The background.
    boxes = np.column_stack([(low + high) / 2, depth, high - low])
    boxes[~(near & ((high - low).prod(1) > 0.5 * extent.prod(1)))] = np.nan
    return boxes
