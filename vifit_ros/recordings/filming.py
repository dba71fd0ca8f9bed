"""Film walks with a simulated camera, depth sensor and access point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from vifit_ros.core.attitude import IMU_FEATURES, TOKEN_S, cut_tokens, level_all, stance_of
from vifit_ros.core.body import PHONE_HEIGHT_M, project
from vifit_ros.core.calibration import Calibration
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.recordings.walks import PHONE_PREFIX, Subject, Walks

FTM_PERIOD_S = 0.33
USUAL_CAMERA = Camera((1280, 720), (528.0, 528.0, 640.0, 360.0), 2.6, 0.25)  # Vi-Fi's, rounded.


@dataclass(frozen=True)
class Stroll:
    """A walked path, with the phone that went along if there was one."""

    t: np.ndarray
    place: np.ndarray  # Complex metres; the real axis points to magnetic north.
    imu_t: np.ndarray
    imu: np.ndarray
    source: str = ""

    def place_at(self, t: np.ndarray) -> np.ndarray:
        """Return the path at other times; NaN outside its own."""
        return np.interp(t, self.t, self.place, left=np.nan, right=np.nan)

    def cut(self, start_s: float, end_s: float, shift_s: float = 0.0) -> "Stroll":
        """Return a part of the stroll, moved in time."""
        path, phone = ((t >= start_s) & (t <= end_s) for t in (self.t, self.imu_t))
        parts = (self.t[path] + shift_s, self.place[path], self.imu_t[phone] + shift_s)
        return Stroll(*parts, self.imu[phone], self.source)

    def regripped(self, turn: Rotation) -> "Stroll":
        """Return the stroll with the phone held another way."""
        return replace(self, imu=(self.imu.reshape(-1, 3, 3) @ turn.as_matrix()).reshape(-1, 9))


def random_camera(rng: np.random.Generator) -> Camera:
    """Return a camera from a desk's height to a lamp post's, with a lens of 55 to 105 degrees."""
    width, height = [(1280, 720), (640, 480), (1920, 1080)][rng.integers(3)]
    focal, height_m = width * rng.uniform(0.38, 0.95), float(np.exp(rng.uniform(0.3, 1.7)))
    pitch_rad = np.arctan2(height_m - 0.9, rng.uniform(4, 9)) + rng.normal(0, 0.04)
    return Camera(
        (width, height), (focal, focal, width / 2, height / 2), height_m, float(pitch_rad)
    )


def film(
    strolls: Sequence[Stroll],
    camera: Camera,
    duration_s: float,
    rng: np.random.Generator,
    rate_hz: float = 10.0,
    sight_m: float = 15.5,
) -> Walks:
    """Return what a camera at the origin, facing along the real axis, records of the strolls."""
    frame_t = np.arange(round(duration_s * rate_hz)) / rate_hz
    subjects = {}
    for number, stroll in enumerate(strolls):
        subject = Subject(film_boxes(stroll, camera, frame_t, rng, sight_m))
        if len(stroll.imu_t):
            subject.imu_t, subject.imu = stroll.imu_t, stroll.imu
            subject.ftm_t, subject.ftm = _ranges(stroll, camera, rng)
        subjects[f"{PHONE_PREFIX}{number}"] = subject
    return Walks("filmed", camera, frame_t, subjects, "simulated")


def place_in_view(
    stroll: Stroll, camera: Camera, turn_rad: float, rng: np.random.Generator
) -> Stroll:
    """Turn a stroll, and move it so that its middle passes through the camera's view."""
    assert camera.intrinsics and camera.height_m
    fx, _, cx, _ = camera.intrinsics
    ahead_m = rng.uniform(4, 10) + 0.5 * camera.height_m
    target = ahead_m * complex(1, rng.uniform(-0.5, 0.5) * cx / fx)
    middle = (stroll.place.mean() + stroll.place[len(stroll.place) // 2]) / 2
    return replace(stroll, place=(stroll.place - middle) * np.exp(1j * turn_rad) + target)


def film_boxes(
    stroll: Stroll, camera: Camera, frame_t: np.ndarray, rng: np.random.Generator, sight_m: float
) -> np.ndarray:
    """Return a detector's boxes of one walker. Their noise is matched to walks/train."""
    assert camera.image_size
    lens, size = Calibration(camera, Config(), camera.image_size).lens, np.array(camera.image_size)
    places = stroll.place_at(frame_t)
    velocities = np.interp(frame_t, stroll.t, np.gradient(stroll.place, stroll.t))
    build = (rng.uniform(1.52, 1.95), rng.normal(0, 0.08), camera.pitch_rad, camera.height_m, 0.0)
    rows, tokens = level_all(stroll.imu_t, stroll.imu), np.zeros((3, IMU_FEATURES), np.float32)
    edges = np.full((len(frame_t), 5), np.nan)
    for index in np.flatnonzero((np.abs(places) < sight_m) & (places.real > 1)):
        pose = np.array([places[index].real, places[index].imag, *build])
        if len(rows):
            cut_tokens(
                rows[: stroll.imu_t.searchsorted(frame_t[index]) + 1],
                tokens,
                TOKEN_S,
                frame_t[index],
            )
        edges[index] = project(pose, velocities[index], stance_of(tokens), lens)
    centre, extent = (edges[:, [0, 2]] + edges[:, [1, 3]]) / 2, edges[:, [1, 3]] - edges[:, [0, 2]]
    centre += rng.normal(size=centre.shape) * 0.0065 * extent[:, 1:]
    extent *= 1 + rng.normal(size=extent.shape) * (0.055, 0.01)
    low, high = (centre - extent / 2).clip(0, size), (centre + extent / 2).clip(0, size)
    depth = edges[:, 4] * (1 + rng.normal(size=len(edges)) * (0.008 + 0.0008 * edges[:, 4]))
    depth += (rng.random(len(depth)) < 0.015) * rng.uniform(1, 5, len(depth))  # The background.
    boxes = np.column_stack([(low + high) / 2, depth, high - low])
    boxes[~((high - low).prod(1) > 0.5 * extent.prod(1))] = np.nan
    return boxes


def _ranges(
    stroll: Stroll, camera: Camera, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    assert camera.height_m
    t = np.arange(stroll.t[0] + rng.uniform(0, FTM_PERIOD_S), stroll.t[-1], FTM_PERIOD_S)
    ranges = np.hypot(np.abs(stroll.place_at(t)), camera.height_m - PHONE_HEIGHT_M)
    ranges += range_errors(len(t), rng)
    return t, np.column_stack([ranges, rng.lognormal(-1, 0.4, len(t))])


def range_errors(count: int, rng: np.random.Generator) -> np.ndarray:
    """Short by about a metre, slowly wandering, and now and then metres long, as in Vi-Fi."""
    errors = rng.normal(-1.0, 0.45) + rng.normal(0, 0.35, count)
    errors += lfilter([0.35], [1, -0.8], rng.normal(size=count))
    errors += lfilter([1], [1, -0.4], (rng.random(count) < 0.05) * rng.exponential(3, count))
    errors[rng.random(count) < 0.03] = np.nan
    return errors
