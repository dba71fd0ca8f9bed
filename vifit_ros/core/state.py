"""What a track's filter holds for each frame: its inputs, and what it believed after them."""

import numpy as np

from vifit_ros.core.body import POSE_SIZE, Viewpoint
from vifit_ros.core.compiled import compiled
from vifit_ros.core.detector import DETECTOR, LEVELS

# The state is a pose (see body.py) and then these. SLIP and CARRY take two places each.
SLIP, CARRY, DRIFT, RANGE_BIAS, RANGE_WANDER = 7, 9, 11, 12, 13
SIZE = 14

# A frame, and what a phone says about the time since the frame before.
STEP_FIELDS = [
    ("t", float),
    ("camera", complex),  # These two are the viewpoint.
    ("facing", complex),
    ("gait", complex),  # m/s in the gyro frame.
    ("sigma_along", float),  # m/s. Zero if there is no IMU.
    ("sigma_across", float),
    ("turn", float),  # rad/s.
    ("stance", float),
    ("gap_s", float),  # Between the IMU's samples, or since its last one.
    ("ranged", float),  # 1 if the next two hold a range.
    ("range_m", float),
    ("range_age_s", float),
]
STEP = np.dtype(
    [
        *STEP_FIELDS,
        ("heading", complex),  # Of the phone, in the gyro frame.
        ("north", complex),  # The horizontal magnetic field in that frame.
        ("keyed", float),  # 1 if the network gives a new gait here.
    ]
)
ROW = np.dtype(
    [
        *STEP_FIELDS,
        ("box", float, 5),  # x, y, depth, width, height; all zero if not seen.
        ("detector", DETECTOR),  # As it was known when the box came.
        ("state", float, SIZE),
        ("covariance", float, (SIZE, SIZE)),
        ("estimate", float, SIZE),  # The state, smoothed if there is a later sighting and time.
        ("spread", float, (POSE_SIZE, POSE_SIZE)),  # The covariance of its pose.
        ("stride_weight", float),  # What is left to say of |carry| = 1, as an inverse variance.
        ("range_innovation", float),  # m.
        ("seen_t", float),  # Of the latest sighting so far.
        ("unseen", float),  # Rows since then,
        ("walked_m", float),  # and the way gone by the gait.
        ("sightings", float),
        ("hidden", float),  # The chance that the latest box lacks the legs.
        ("level_fits", float, len(LEVELS)),  # The box's likelihood at each noise level.
        ("surprise", float),  # log(1 + the box's squared Mahalanobis distance); 0 but after a gap.
        ("miss", float, 3),  # Of the prediction: x and y in box heights, and log height.
    ]
)


@compiled()
def pair(state: np.ndarray, index: int) -> complex:
    """Return two neighbouring parts of a state as a complex number."""
    return complex(state[index], state[index + 1])


@compiled()
def viewpoint_of(step: np.void) -> Viewpoint:
    """Return where the camera stood, and which way it faced, in a step or a row."""
    return step["camera"], step["facing"]


@compiled()
def velocity_of(state: np.ndarray, gait: complex) -> complex:
    """Return the ground velocity in m/s."""
    return pair(state, CARRY) * gait + pair(state, SLIP)


@compiled()
def pair_sigma(covariance: np.ndarray, index: int) -> float:
    """Return how uncertain a pair is. For carry, a small value is the heading's sigma in rad."""
    return np.sqrt(abs(covariance[index, index] + covariance[index + 1, index + 1]))


@compiled()
def copy_into(row: np.void, state: np.ndarray, covariance: np.ndarray) -> None:
    """Set a row's belief. Loops compile in a fraction of the time that slices take."""
    for i in range(SIZE):
        row["state"][i] = state[i]
        for j in range(SIZE):
            row["covariance"][i, j] = covariance[i, j]
