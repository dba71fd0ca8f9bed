"""GNSS fixes as metres."""

import numpy as np

WGS84_RADIUS_M, WGS84_ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3


def is_fix(fixes: np.ndarray) -> np.ndarray:
    """Which rows of latitude and longitude are a place; a receiver without a fix says 0 or NaN."""
    return np.asarray(abs(fixes[:, :2]).sum(axis=1) > 0)


def east_north_up(fixes: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Turn rows of latitude and longitude (degrees) and height into metres from `origin`."""
    from scipy.spatial.transform import Rotation  # slow to import

    rows = np.nan_to_num(np.vstack([origin, fixes]))  # a receiver without height says NaN
    (latitude, longitude), height = np.radians(rows[:, :2]).T, rows[:, 2]
    normal_m = WGS84_RADIUS_M / np.sqrt(1 - WGS84_ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    axial_m = (normal_m + height) * np.cos(latitude)
    polar_m = (normal_m * (1 - WGS84_ECCENTRICITY_SQUARED) + height) * np.sin(latitude)
    earth = np.column_stack([axial_m * np.cos(longitude), axial_m * np.sin(longitude), polar_m])
    turn = Rotation.from_euler("xz", [np.pi / 2 - latitude[0], np.pi / 2 + longitude[0]])
    local = turn.apply(earth[1:] - earth[0], inverse=True)
    local[:, 2] = height[1:] - height[0]  # height, not distance from the tangent plane
    return np.asarray(local)
