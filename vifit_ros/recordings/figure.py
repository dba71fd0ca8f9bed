"""A jointed figure of spheres, and the box round it in an image.

It shares nothing with the filter's model of a body, so that films do not flatter the filter.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import hilbert

from vifit_ros.core.camera import Camera
from vifit_ros.recordings.stroll import Stroll

# For each sphere, in statures: ahead, left, up, radius, and how far it swings ahead with the left
# foot. Rounded from the usual proportions of an adult. Those with a left part are mirrored.
SPHERES = np.array(
    [
        [0.0, 0.0, 0.55, 0.085, 0.0],  # Hips.
        [0.01, 0.0, 0.935, 0.065, 0.0],  # Head.
        [0.0, 0.1, 0.79, 0.04, -0.05],  # Shoulder.
        [0.02, 0.125, 0.47, 0.03, -0.45],  # Hand.
        [0.02, 0.055, 0.28, 0.04, 0.55],  # Knee.
        [0.0, 0.06, 0.04, 0.04, 1.0],  # Heel.
        [0.07, 0.075, 0.025, 0.025, 1.0],  # Toe.
    ]
)
SPHERES = np.vstack([SPHERES, SPHERES[2:] * (1, -1, 1, 1, -1)])
THIGH = 0.24
RATE_HZ = 25


def pose_figure(
    stroll: Stroll, frame_t: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each frame's spheres: their places on the ground, their heights, and their radii."""
    t = np.arange(stroll.t[0], stroll.t[-1] + 2 / RATE_HZ, 1 / RATE_HZ)
    velocity = np.gradient(gaussian_filter1d(np.interp(t, stroll.t, stroll.place), 4), t)
    speed = np.abs(velocity)
    walking = np.flatnonzero(speed > 0.25)
    facing = np.full(len(t), rng.uniform(0, 7))
    if len(walking):
        facing = np.interp(t, t[walking], np.unwrap(np.angle(velocity[walking])))
    restless = rng.uniform(0, 1) ** 2
    facing += 3 * restless * np.exp(-3 * speed) * gaussian_filter1d(rng.normal(size=len(t)), 40)
    # Labellers who draw every few frames and interpolate leave most of the stride out.
    stride = rng.choice([0.3, 0.7, 1.0]) * 0.19 * np.sqrt(np.minimum(speed, 2.5) / 1.3)
    swing = stride * np.clip(speed / 0.3 - 0.3, 0, 1) * np.cos(_step_phase(stroll, t, speed) / 2)
    gesture = (0.8 * restless * gaussian_filter1d(rng.normal(size=len(t)), 15)).clip(0)
    facing, swing, gesture = (np.interp(frame_t, t, x)[:, None] for x in (facing, swing, gesture))

    stature_m, girth = rng.normal(1.72, 0.1), rng.lognormal(0.05, 0.12)
    ahead, left, up, radii, swings = SPHERES.T
    if stroll.seated:
        ahead, up = ahead + THIGH * (up < 0.3), up - THIGH * (up > 0.3)
    flat = ahead + swings * swing + 1j * left * girth + (swings == -0.45) * gesture * (1 + 0.5j)
    flat = stroll.place_at(frame_t)[:, None] + stature_m * flat * np.exp(1j * facing)
    bob = 1 - 0.5 * swing**2  # The body is lowest when the feet are apart.
    return flat, stature_m * up * bob, stature_m * radii * np.where(up > 0.1, girth, 1)


def _step_phase(stroll: Stroll, t: np.ndarray, speed: np.ndarray) -> np.ndarray:
    """Return an angle that is a whole number of turns at each heel strike."""
    if len(stroll.imu_t) < 20:
        return 2 * np.pi * np.cumsum(1.65 * np.maximum(speed, 0.3) ** 0.42) / RATE_HZ
    jolt = np.interp(t, stroll.imu_t, np.linalg.norm(stroll.imu[:, :3], axis=1))
    return np.unwrap(np.angle(hilbert(gaussian_filter1d(jolt, 2) - gaussian_filter1d(jolt, 6))))


def outline(
    flat: np.ndarray, up: np.ndarray, radii: np.ndarray, camera: Camera
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each frame's box round spheres given in the camera's ground axes: its centre, its
    size, and the depth of the first sphere."""
    assert camera.intrinsics and camera.height_m and camera.pitch_rad is not None
    fx, fy, cx, cy = camera.intrinsics
    tilted = (flat.real + 1j * (camera.height_m - up)) * np.exp(-1j * camera.pitch_rad)
    depth = np.maximum(tilted.real, 0.1)
    rays = np.stack([-flat.imag, tilted.imag], 2) / depth[..., None]
    reach = (radii / depth)[..., None] * np.hypot(1, rays)
    low, high = (rays - reach).min(1), (rays + reach).max(1)
    return (low + high) / 2 * (fx, fy) + (cx, cy), (high - low) * (fx, fy), depth[:, 0]
