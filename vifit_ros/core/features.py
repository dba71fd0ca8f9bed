"""What the vision and FTM encoders read: the filter's beliefs, in units that suit any camera."""

import numpy as np

from vifit_ros.core.attitude import TOKEN_S
from vifit_ros.core.body import (
    BOX_DEPTH,
    BOX_HEIGHT,
    BOX_WIDTH,
    BOX_X,
    BOX_Y,
    CX,
    CY,
    FX,
    FY,
    HEIGHT,
    PITCH,
    POSE_SIZE,
    WIDTH,
    X,
    Y,
    project_with_jacobian,
)
from vifit_ros.core.compiled import compiled
from vifit_ros.core.filter import CARRY, RANGE_WANDER, SLIP, carry_sigma, pair, velocity_of

VISION_FEATURES, FTM_FEATURES = 30, 4
# The prior that the decoder corrects: the filter's box (x, y, depth, width, height), the Cholesky
# factor of its centre's covariance (xx, yx, yy), and the image's width and height.
SIGMA_XX, SIGMA_YX, SIGMA_YY, IMAGE_WIDTH, IMAGE_HEIGHT = range(5, 10)
PRIOR_SIZE = 10
VIEW = np.dtype(
    [
        ("t", float),
        ("prior", float, PRIOR_SIZE),
        ("vision", float, VISION_FEATURES),
        ("ftm", float, FTM_FEATURES),
        ("place", complex),
        ("place_sigma_m", float),
        ("seen_t", float),
        ("seen_place", complex),
        ("sightings", float),
        ("misfit", float, 2),  # Log of the last detection's size over the filter's.
    ]
)
JITTER = 0.015  # Of a box's centre, in box heights, however well the walker's place is known.


@compiled()
def fill_prior(row: np.void, lens: np.ndarray, prior: np.ndarray) -> complex:
    """Fill the prior and return the box's velocity in pixels a second."""
    velocity, covariance = velocity_of(row["state"], row["gait"]), row["covariance"]
    at, jacobian = project_with_jacobian(row["state"], velocity, row["stance"], lens)
    prior[BOX_X], prior[BOX_Y], prior[BOX_DEPTH] = (at[0] + at[1]) / 2, (at[2] + at[3]) / 2, at[4]
    prior[BOX_WIDTH], prior[BOX_HEIGHT] = at[1] - at[0], at[3] - at[2]
    across, down = (jacobian[0] + jacobian[1]) / 2, (jacobian[2] + jacobian[3]) / 2
    xx = yy = (JITTER * prior[BOX_HEIGHT]) ** 2
    xy = 0.0
    for i in range(POSE_SIZE):
        for j in range(POSE_SIZE):
            xx += across[i] * covariance[i, j] * across[j]
            xy += across[i] * covariance[i, j] * down[j]
            yy += down[i] * covariance[i, j] * down[j]
    prior[SIGMA_XX] = np.sqrt(xx)
    prior[SIGMA_YX] = xy / prior[SIGMA_XX]
    prior[SIGMA_YY] = np.sqrt(yy - prior[SIGMA_YX] ** 2)
    prior[IMAGE_WIDTH], prior[IMAGE_HEIGHT] = lens[WIDTH], lens[HEIGHT]
    return complex(across[X], down[X]) * velocity.real + complex(across[Y], down[Y]) * velocity.imag


@compiled()
def describe(rows: np.ndarray, views: np.ndarray, start: int, lens: np.ndarray) -> None:
    """Fill `views[start:]` from the last rows. All but the last are taken to be smoothed."""
    for index in range(start, len(views)):
        row, view = rows[index - len(views)], views[index]
        state, covariance, box, prior = row["state"], row["covariance"], row["box"], view["prior"]
        before = views[max(index - 1, 0)]
        flow, place, seen = fill_prior(row, lens, prior), pair(state, X), box[BOX_HEIGHT] > 0
        view["t"], view["place"] = row["t"], place
        view["place_sigma_m"] = np.sqrt(covariance[X, X] + covariance[Y, Y])
        view["seen_t"] = row["t"] if seen else before["seen_t"]
        view["seen_place"] = place if seen else before["seen_place"]
        view["sightings"] = (before["sightings"] if index else 0.0) + seen
        for axis in range(2):
            misfit = (
                np.log(box[BOX_WIDTH + axis] / prior[BOX_WIDTH + axis])
                if seen
                else before["misfit"][axis]
            )
            view["misfit"][axis] = max(-0.3, min(0.3, misfit))

        x, y, depth, width, height = prior[:SIGMA_XX]
        sight = np.exp(-1j * np.angle(place))  # Turns ground axes into the line of sight's.
        velocity, slip = velocity_of(state, row["gait"]) * sight, pair(state, SLIP) * sight
        gone = (place - view["seen_place"]) * sight
        values = (
            (x - lens[CX]) / lens[FX],
            (y - lens[CY]) / lens[FY],
            np.log(depth / 7),
            2 * state[PITCH],
            2 * np.log(2.5 * width / height),
            np.tanh(x / width / 2) - np.tanh((lens[WIDTH] - x) / width / 2),
            np.tanh(y / height) - np.tanh((lens[HEIGHT] - y) / height),
            np.log(prior[SIGMA_XX] / width) + 1,
            prior[SIGMA_YX] / prior[SIGMA_YY] / 2,
            np.log(prior[SIGMA_YY] / height) + 2,
            np.log(view["place_sigma_m"]) + 1,
            flow.real / height,
            4 * flow.imag / height,
            velocity.real,
            velocity.imag,
            abs(row["gait"]) - 1,
            4 * slip.real,
            4 * slip.imag,
            gone.real / 2,
            gone.imag / 2,
            np.log(carry_sigma(covariance)) + 2,
            3 * (abs(pair(state, CARRY)) - 1),
            np.log1p(row["t"] - view["seen_t"]),
            2 / view["sightings"],
            1.0 * (index < len(views) - 1),
            8 * view["misfit"][0],
            20 * view["misfit"][1],
            4 * row["sigma_across"] if row["sigma_along"] > 0 else -1.0,
            row["turn"],
            row["stance"],
        )
        for slot, value in enumerate(values):
            view["vision"][slot] = max(-5.0, min(5.0, value))

        ftm, fade = view["ftm"], np.exp(before["t"] - row["t"]) if index else 0.0
        ftm[0] = 1.0 if row["ranged"] else fade * before["ftm"][0]
        ftm[1] = (
            np.tanh(row["range_innovation"] / 2) * 2 if row["ranged"] else fade * before["ftm"][1]
        )
        ftm[2] = 0.7 * fade * before["ftm"][2] + 0.3 * ftm[1]
        ftm[3] = 2 * np.tanh(state[RANGE_WANDER])


@compiled()
def _view_at(views: np.ndarray, t: float) -> int:
    cursor = len(views) - 1
    while cursor > 0 and abs(views[cursor - 1]["t"] - t) < abs(views[cursor]["t"] - t):
        cursor -= 1
    return cursor


@compiled()
def place_and_depth(views: np.ndarray, t: float) -> tuple[complex, float]:
    """Return where the filter has the walker in the frame nearest to t."""
    view = views[_view_at(views, t)]
    return view["place"], view["prior"][BOX_DEPTH]


@compiled()
def cut_views(
    views: np.ndarray, t: float, vision: np.ndarray, ftm: np.ndarray, prior: np.ndarray
) -> tuple:
    """Fill one walker's network inputs for the frame at t, at the IMU tokens' spacing.

    Returns whether the filter's box touches the image, the place, and the time since a sighting.
    """
    cursor = _view_at(views, t)
    view, t = views[cursor], views[cursor]["t"]
    prior[:] = view["prior"]
    for token in range(len(vision) - 1, -1, -1):
        wanted = t - (len(vision) - 1 - token) * TOKEN_S + 0.0101  # Never on a frame's own stamp.
        while cursor >= 0 and views[cursor]["t"] > wanted:
            cursor -= 1
        if cursor < 0:
            break
        vision[token], ftm[token] = views[cursor]["vision"], views[cursor]["ftm"]
    x, y, depth, width, height = prior[:SIGMA_XX]
    visible = (
        -width / 2 < x < prior[IMAGE_WIDTH] + width / 2
        and -height / 2 < y < prior[IMAGE_HEIGHT] + height / 2
    )
    return visible and depth > 0.5, view["place"], t - view["seen_t"]
