"""What the decoder reads of one track at one frame, in units that suit any camera.

Boxes are given as offsets from the filter's own: x and y in its heights, log width, log height.
"""

import numpy as np

from vifit_ros.core.body import (
    BOX_DEPTH,
    BOX_HEIGHT,
    BOX_WIDTH,
    BOX_X,
    BOX_Y,
    CX,
    CY,
    ELEVATION,
    FX,
    FY,
    HEIGHT,
    PITCH,
    POSE_SIZE,
    STATURE,
    WIDTH,
    Viewpoint,
    X,
    Y,
    project,
    project_with_jacobian,
)
from vifit_ros.core.compiled import compiled
from vifit_ros.core.detector import USUAL_SURPRISE, is_clipped, noise_level
from vifit_ros.core.state import (
    CARRY,
    RANGE_WANDER,
    SLIP,
    pair,
    pair_sigma,
    velocity_of,
    viewpoint_of,
)

# The prior that the decoder corrects: the filter's box (x, y, depth, width, height), the Cholesky
# factor of its centre's covariance (xx, yx, yy), and the bounds that boxes are clipped to.
SIGMA_XX, SIGMA_YX, SIGMA_YY, RIGHT, BOTTOM, LEFT, TOP = range(5, 12)
PRIOR_SIZE = 12
# The latest sighting is read, and the latest that lies at least each of these before it.
LOOK_BACK_S = (0.0, 0.15, 0.45, 0.9, 1.9, 3.9)
SIGHTINGS = len(LOOK_BACK_S) + 1  # The last place is for the next sighting, when smoothing.
# Boxes that the decoder mixes: the filter's, a straight line in the image, and for each sighting
# its box held still and the filter's box with that sighting's misfit.
CANDIDATES = 2 + 2 * SIGHTINGS
RANGES, SIGHTING_FEATURES, RANGE_FEATURES, NOW_FEATURES = 6, 18, 3, 56
VIEW = np.dtype(
    [
        ("now", np.float32, NOW_FEATURES),
        ("sightings", np.float32, (SIGHTINGS, SIGHTING_FEATURES)),
        ("ranges", np.float32, (RANGES, RANGE_FEATURES)),
        ("candidates", np.float32, (CANDIDATES, 4)),
        ("prior", np.float32, PRIOR_SIZE),
    ]
)
VIEW_FIELDS = ("now", "sightings", "ranges", "candidates", "prior")  # As the network takes them.
JITTER = 0.015  # Of a box's centre, in box heights, however well the walker's place is known.
UNCLIPPED_PX = 1e5
Offset = tuple[float, float, float, float]


@compiled()
def fill_prior(row: np.void, lens: np.ndarray, prior: np.ndarray) -> complex:
    """Fill the prior and return the box's velocity in pixels a second."""
    state, spread = row["estimate"], row["spread"]
    velocity = velocity_of(state, row["gait"])
    at, jacobian = project_with_jacobian(state, velocity, row["stance"], viewpoint_of(row), lens)
    prior[BOX_X], prior[BOX_Y], prior[BOX_DEPTH] = (at[0] + at[1]) / 2, (at[2] + at[3]) / 2, at[4]
    prior[BOX_WIDTH], prior[BOX_HEIGHT] = at[1] - at[0], at[3] - at[2]
    across, down = (jacobian[0] + jacobian[1]) / 2, (jacobian[2] + jacobian[3]) / 2
    least, xx, xy, yy = (JITTER * (at[3] - at[2])) ** 2, 0.0, 0.0, 0.0
    for i in range(POSE_SIZE):
        for j in range(POSE_SIZE):
            xx += across[i] * spread[i, j] * across[j]
            xy += across[i] * spread[i, j] * down[j]
            yy += down[i] * spread[i, j] * down[j]
    xx = least + max(xx, 0.0)
    prior[SIGMA_XX], prior[SIGMA_YX] = np.sqrt(xx), xy / np.sqrt(xx)
    prior[SIGMA_YY] = np.sqrt(least + max(yy - xy**2 / xx, 0.0))
    prior[RIGHT], prior[BOTTOM], prior[LEFT], prior[TOP] = lens[WIDTH], lens[HEIGHT], 0.0, 0.0
    return complex(across[X], down[X]) * velocity.real + complex(across[Y], down[Y]) * velocity.imag


@compiled()
def _offset(edges: tuple[float, ...], base: tuple[float, ...]) -> Offset:
    """Both are left, right, top, bottom and depth."""
    height = base[3] - base[2]
    return (
        (edges[0] + edges[1] - base[0] - base[1]) / 2 / height,
        (edges[2] + edges[3] - base[2] - base[3]) / 2 / height,
        np.log(max(edges[1] - edges[0], 0.5) / (base[1] - base[0])),
        np.log(max(edges[3] - edges[2], 0.5) / height),
    )


@compiled()
def _edges(row: np.void, viewpoint: Viewpoint, lens: np.ndarray) -> tuple[float, ...]:
    state = row["estimate"]
    return project(state, velocity_of(state, row["gait"]), row["stance"], viewpoint, lens)


@compiled()
def _squash(value: float, unit: float) -> float:
    return np.copysign(min(np.log(1 + abs(value) / unit), 5.0), value)


@compiled()
def _read_sighting(
    seen: np.void, row: np.void, now: tuple[float, ...], slot: int, lens: np.ndarray, view: np.void
) -> None:
    """Fill a sighting's token and its two candidates."""
    box, fitted, token = (
        seen["box"],
        _edges(seen, viewpoint_of(seen), lens),
        view["sightings"][slot],
    )
    found, clipped = np.empty(4), 0.0
    for edge in range(4):
        found[edge] = box[edge // 2] + (edge % 2 - 0.5) * box[BOX_WIDTH + edge // 2]
        if is_clipped(box, edge, seen["detector"], lens):  # The body may go on past the border.
            outward = max(found[edge], fitted[edge]) if edge % 2 else min(found[edge], fitted[edge])
            found[edge], clipped = outward, 1.0
    misfit = _offset((found[0], found[1], found[2], found[3], 0.0), fitted)
    # Someone who had stood still since would now be here, as the camera may have moved.
    moved = viewpoint_of(seen) != viewpoint_of(row)
    still = _offset(_edges(seen, viewpoint_of(row), lens) if moved else fitted, now)
    age_s, scale = row["t"] - seen["t"], np.exp(still[3])
    token[0], token[1], token[2] = 1.0, age_s < 0, np.log1p(abs(age_s))
    for part in range(4):
        held = max(-20.0, min(20.0, still[part] + misfit[part] * (scale if part < 2 else 1.0)))
        view["candidates"][2 + slot, part] = held
        view["candidates"][2 + SIGHTINGS + slot, part] = misfit[part]
        token[3 + part], token[7 + part] = _squash(misfit[part], 0.04), _squash(held, 0.1)
    for part in range(3):
        token[11 + part] = _squash(seen["miss"][part], 0.1)
    token[14], token[15], token[16] = 2 * seen["hidden"], clipped, abs(seen["gait"])
    token[17] = max(-4.0, min(4.0, 2 * np.log(2.5 * box[BOX_WIDTH] / box[BOX_HEIGHT])))


@compiled()
def _read_ranges(rows: np.ndarray, index: int, view: np.void) -> None:
    slot = RANGES
    for back in range(index, -1, -1):
        age_s = rows[index]["t"] - rows[back]["t"]
        if slot == 0 or age_s >= 4:
            break
        if rows[back]["ranged"]:
            slot -= 1
            view["ranges"][slot, 0], view["ranges"][slot, 1] = 1.0, age_s
            view["ranges"][slot, 2] = 2 * np.tanh(rows[back]["range_innovation"] / 2)


@compiled()
def _read_sightings(rows: np.ndarray, index: int, lens: np.ndarray, view: np.void) -> float:
    """Fill their tokens and the candidates. Returns the seconds to the next sighting, or 0."""
    row, now = rows[index], _edges(rows[index], viewpoint_of(rows[index]), lens)
    slot, back, stamps = 0, index, np.zeros(SIGHTINGS)
    while slot < len(LOOK_BACK_S) and back >= 0 and back >= rows[back]["unseen"]:
        back -= int(rows[back]["unseen"])
        if slot == 0 or stamps[0] - rows[back]["t"] >= LOOK_BACK_S[slot]:
            _read_sighting(rows[back], row, now, slot, lens, view)
            stamps[slot], slot = rows[back]["t"], slot + 1
        back -= 1
    other, ahead_s = 0, 0.0  # The sighting that a straight line from the latest goes through.
    while other + 1 < slot and stamps[0] - stamps[other] < LOOK_BACK_S[2]:
        other += 1
    for later in rows[index + 1 :]:
        if later["box"][BOX_HEIGHT] > 0:
            other, ahead_s = SIGHTINGS - 1, later["t"] - row["t"]
            _read_sighting(later, row, now, other, lens, view)
            stamps[other] = later["t"]
            break
    share = (row["t"] - stamps[0]) / (stamps[other] - stamps[0]) if other else 0.0
    candidates = view["candidates"]
    for part in range(4):
        line = candidates[2, part] + share * (candidates[2 + other, part] - candidates[2, part])
        candidates[1, part] = max(-20.0, min(20.0, line)) if part < 2 else max(-1.0, min(1.0, line))
    return ahead_s


@compiled()
def describe(
    rows: np.ndarray,
    index: int,
    context: np.void,
    detector: np.void,
    lens: np.ndarray,
    view: np.void,
) -> bool:
    """Fill a blank view of one row. Returns whether the filter's box touches the image."""
    row, prior = rows[index], view["prior"]
    flow, state, covariance = fill_prior(row, lens, prior), row["estimate"], row["covariance"]
    x, y, depth, width, height = prior[:SIGMA_XX].astype(np.float64)
    if not (
        -width / 2 < x < lens[WIDTH] + width / 2
        and -height / 2 < y < lens[HEIGHT] + height / 2
        and depth > 0.5
    ):
        return False
    if detector["overhangs"] > 0:
        prior[RIGHT] = prior[BOTTOM] = UNCLIPPED_PX
        prior[LEFT] = prior[TOP] = -UNCLIPPED_PX
    _read_ranges(rows, index, view)
    ahead_s = _read_sightings(rows, index, lens, view)
    seen, place = rows[max(0, index - int(row["unseen"]))], pair(state, X)
    sight = np.exp(-1j * np.angle(place - row["camera"]))  # Into the axes of the line of sight.
    velocity, slip = velocity_of(state, row["gait"]) * sight, pair(state, SLIP) * sight
    gone = (place - pair(seen["estimate"], X)) * sight
    line, misfit = view["candidates"][1], view["candidates"][2 + SIGHTINGS]
    swerve = np.angle(row["gait"] * seen["gait"].conjugate())
    # Format 1's decoder reads the first lot, so their order and units stay.
    first = (
        (x - lens[CX]) / lens[FX],
        (y - lens[CY]) / lens[FY],
        np.log(depth / 7.0),
        2 * state[PITCH],
        2 * np.log(2.5 * width / height),
        np.tanh(x / width / 2.0) - np.tanh((lens[WIDTH] - x) / width / 2),
        np.tanh(y / height) - np.tanh((lens[HEIGHT] - y) / height),
        np.log(prior[SIGMA_XX] / width) + 1.0,
        prior[SIGMA_YX] / prior[SIGMA_YY] / 2.0,
        np.log(prior[SIGMA_YY] / height) + 2.0,
        np.log(pair_sigma(row["spread"], X)) + 1,
        flow.real / height,
        4 * flow.imag / height,
        velocity.real,
        velocity.imag,
        abs(row["gait"]) - 1,
        4 * slip.real,
        4 * slip.imag,
        gone.real / 2,
        gone.imag / 2,
        np.log(pair_sigma(covariance, CARRY)) + 2,
        3 * (abs(pair(state, CARRY)) - 1),
        np.log1p(row["t"] - row["seen_t"]),
        2 / row["sightings"],
        1.0 * (ahead_s > 0),
        8 * max(-0.3, min(0.3, misfit[2])),
        20 * max(-0.3, min(0.3, misfit[3])),
        4 * row["sigma_across"] if row["sigma_along"] > 0 else -1.0,
        row["turn"],
        row["stance"],
    )
    second = (
        np.log1p(ahead_s),
        4 * row["sigma_along"],
        np.log1p(row["gap_s"] / 0.1),
        np.log1p(row["walked_m"]),
        _squash(swerve, 0.5) * min(1.0, abs(row["gait"])),
        abs(row["gait"]) - abs(seen["gait"]),
        np.log(pair_sigma(covariance, SLIP)) + 1,
        np.log(noise_level(detector["levels"])),
        np.log(detector["hidden"] + 0.02) + 2.5,
        1.0 * (detector["overhangs"] > 0),
        np.log(height / 120.0),
        1.0 * (seen["box"][BOX_DEPTH] > 0),
        np.log(abs(covariance[PITCH, PITCH]) + 1e-9) / 4 + 2,
        state[ELEVATION] / 2 - 1,
        5 * (state[STATURE] - 1.72),
        np.log1p(
            5 * abs(row["camera"] - seen["camera"]) + 10 * abs(row["facing"] - seen["facing"])
        ),
        1.0 * (context["absent_s"] > 0) * (row["sightings"] == 1),
        2 * np.tanh(state[RANGE_WANDER]),
        _squash(line[0], 0.1),
        _squash(line[1], 0.1),
        _squash(line[2], 0.1),
        _squash(line[3], 0.1),
        2 * ahead_s / (ahead_s + row["t"] - row["seen_t"] + 1e-3),
        2 * (detector["surprise"] - USUAL_SURPRISE),
        np.log(detector["gaps"]) - 2,
        seen["surprise"] - USUAL_SURPRISE,
    )
    for slot in range(NOW_FEATURES):
        value = first[slot] if slot < len(first) else second[slot - len(first)]
        view["now"][slot] = max(-5.0, min(5.0, value))
    return True
