"""One person's track: the filter's recent rows, and the phone that goes with them."""

from math import inf

import numpy as np

from vifit_ros.core.body import (
    BOX_HEIGHT,
    PITCH,
    POSE_SIZE,
    STATURE,
    Viewpoint,
    X,
    Y,
    seen_from,
)
from vifit_ros.core.buffer import TimeBuffer
from vifit_ros.core.calibration import Information
from vifit_ros.core.compiled import compiled
from vifit_ros.core.dead_reckoning import HISTORY_S
from vifit_ros.core.detector import learn
from vifit_ros.core.features import PRIOR_SIZE, describe, fill_prior
from vifit_ros.core.filter import HEADING_KNOWN, run, smooth
from vifit_ros.core.initiation import start
from vifit_ros.core.inputs import Box
from vifit_ros.core.outputs import Person
from vifit_ros.core.phone import Phone
from vifit_ros.core.state import CARRY, ROW, STEP, pair, pair_sigma, velocity_of, viewpoint_of

NO_STEPS = np.zeros(0, STEP)
CONFIRMED = 3  # Sightings after which a track is not taken for a false box.


class PersonTrack:
    """Follows someone from their first box, seen or not."""

    def __init__(
        self, name: str, context: np.ndarray, lens: np.ndarray, noise: np.ndarray, delay_s: float
    ) -> None:
        self.id, self.context, self.lens, self._noise = name, context, lens, noise
        self.history = TimeBuffer(ROW, HISTORY_S + delay_s)
        self.phone: Phone | None = None
        self.phone_name = ""
        self.first_t, self.seen_t, self.sightings = inf, -inf, 0
        self.sigma_m = 0.0  # Of the place; infinite if the filter has failed.
        self._seen_sigma_m = 0.0
        self._ground = (0.0,) * 7  # x, y, their covariance and the velocity, in the latest frame.
        self._stale_t = inf  # Of the first row that must be filtered again.

    @property
    def place(self) -> complex:
        """Where on the ground the filter has the person in the latest frame."""
        return complex(*self._ground[:2])

    @property
    def doubt_m(self) -> float:
        """The sigma that the place has gained unseen. A far one is unsure even in plain view."""
        return max(self.sigma_m - self._seen_sigma_m, 0.0)

    def person(self, t: float) -> Person:
        """Return them as they are on the ground in the latest frame, whose time is t."""
        x, y, xx, xy, yy, vx, vy = self._ground
        return Person(self.id, self.phone_name, x, y, (xx, xy, yy), (vx, vy), t - self.seen_t)

    def add_frame(self, t: float, viewpoint: Viewpoint) -> None:
        """Add a row for a frame."""
        self.history.extend(1)
        _stamp(self.history.rows, t, viewpoint)
        changed_t = self.phone.reckoning.changed_t if self.phone else t
        self._stale_t = min(self._stale_t, t, changed_t)

    def add_box(self, t: float, viewpoint: Viewpoint, box: Box, detector: np.ndarray) -> None:
        """Put a detection in the row nearest to its time."""
        row_t = _put_box(self.history.rows, t, viewpoint, box, detector)
        self._stale_t = min(self._stale_t, row_t)
        self.first_t, self.seen_t = min(self.first_t, t), max(self.seen_t, t)
        self.sightings += 1

    def teach(self, detector: np.ndarray, t: float) -> None:
        """Let the detector's record learn from the box at time t, once it has been filtered."""
        self._seen_sigma_m = _teach(self.history.rows, t, detector, self.lens)

    def bind(self, name: str, phone: Phone, north: complex, compass_spread: float) -> None:
        """Take a phone. `north` on the ground, or 0, lets its compass give the course."""
        self.context["carry"] = north * phone.north.conjugate()
        self.context["compass_spread"] = compass_spread
        self._start_again(name, phone)

    def unbind(self) -> None:
        """Give up the phone."""
        self._start_again("", None)

    def _start_again(self, name: str, phone: Phone | None) -> None:
        """Go over the track again from its oldest sighting."""
        self.phone_name, self.phone = name, phone
        self.history.drop(int(np.argmax(self.history.rows["box"][:, BOX_HEIGHT] > 0)))
        self._stale_t = -inf
        self.run_filter()

    def run_filter(self) -> None:
        """Run the filter over the rows whose inputs are new."""
        if self._stale_t < inf:
            steps = self.phone.reckoning.steps.rows if self.phone else NO_STEPS
            self.sigma_m, self._ground = refilter(
                self.history.rows, self._stale_t, steps, self.context, self.lens, self._noise
            )
            self._stale_t = inf

    def smooth_since(self, since_t: float) -> None:
        """Let the latest sighting refine the frames from `since_t` on."""
        _smooth_since(self.history.rows, since_t, self._noise)

    def locate(self, t: float) -> tuple[complex, Box]:
        """Return the place in the camera's axes, and the filter's box, in the frame nearest t."""
        return _locate(self.history.rows, t, self.lens)

    def describe(
        self, t: float, detector: np.ndarray, views: np.ndarray, slot: int
    ) -> tuple[bool, complex, float]:
        """Fill the decoder's view of the frame at t.

        Returns whether they are in view, their place in the camera's axes, and the time unseen.
        """
        return _describe(self.history.rows, t, self.context, detector, self.lens, views, slot)

    def _latest(self) -> np.void:
        """Return the last row that has been filtered, or a blank one."""
        rows = self.history.rows
        return rows[-1] if len(rows) == 1 or rows[-1]["sightings"] else rows[-2]

    def seen_distance_m(self) -> float:
        """Return how far from the camera they were when last seen."""
        return abs(self.locate(self.seen_t)[0])

    def north(self) -> complex:
        """Return where this track's compass puts north on the ground, or 0 if it cannot tell."""
        row = self.history.rows[_nearest(self.history.rows, min(self.seen_t, self._latest()["t"]))]
        if self.phone and 0 < pair_sigma(row["covariance"], CARRY) < HEADING_KNOWN:
            north = complex(*row["state"][CARRY : CARRY + 2]) * self.phone.north
            return north / abs(north) if abs(north) > 0 else 0j
        return 0j

    def mount_information(self) -> Information:
        """Return what this track's boxes have added to the knowledge of the camera's mount."""
        row, context, mount = self._latest(), self.context[0], slice(PITCH, POSE_SIZE)
        if not (row["covariance"][PITCH, PITCH] > 0 and np.isfinite(self.sigma_m)):
            return np.zeros((3, 3)), np.zeros(3)
        before, found = np.linalg.inv(context["mount_covariance"]), row["state"][mount]
        # Merging hypotheses can widen a covariance, but no track takes knowledge away.
        gains, axes = np.linalg.eigh(np.linalg.inv(row["covariance"][mount, mount]) - before)
        added = axes * gains.clip(0) @ axes.T
        return added, added @ found + before @ (found - context["mount"])


@compiled()
def _nearest(rows: np.ndarray, t: float) -> int:
    index = len(rows) - 1
    while index > 0 and abs(rows[index - 1]["t"] - t) < abs(rows[index]["t"] - t):
        index -= 1
    return index


@compiled()
def _stamp(rows: np.ndarray, t: float, viewpoint: Viewpoint) -> None:
    row = rows[-1]
    row["t"] = t
    row["camera"], row["facing"] = viewpoint


@compiled()
def _put_box(
    rows: np.ndarray, t: float, viewpoint: Viewpoint, box: Box, detector: np.ndarray
) -> float:
    row = rows[_nearest(rows, t)]
    row["camera"], row["facing"] = viewpoint
    row["detector"] = detector[0]
    for part in range(5):
        row["box"][part] = box[part]
    return row["t"]


@compiled()
def _teach(rows: np.ndarray, t: float, detector: np.ndarray, lens: np.ndarray) -> float:
    row = rows[_nearest(rows, t)]
    learn(detector[0], row, lens)
    return pair_sigma(row["covariance"], X)


@compiled()
def _locate(rows: np.ndarray, t: float, lens: np.ndarray) -> tuple[complex, Box]:
    row, prior = rows[_nearest(rows, t)], np.empty(PRIOR_SIZE, np.float32)
    fill_prior(row, lens, prior)
    place = seen_from(pair(row["estimate"], X), viewpoint_of(row))
    return place, (prior[0], prior[1], prior[2], prior[3], prior[4])


@compiled()
def _describe(
    rows: np.ndarray,
    t: float,
    context: np.ndarray,
    detector: np.ndarray,
    lens: np.ndarray,
    views: np.ndarray,
    slot: int,
) -> tuple[bool, complex, float]:
    index = _nearest(rows, t)
    row = rows[index]
    visible = describe(rows, index, context[0], detector[0], lens, views[slot])
    return visible, seen_from(pair(row["estimate"], X), viewpoint_of(row)), t - row["seen_t"]


@compiled()
def refilter(
    rows: np.ndarray,
    since_t: float,
    steps: np.ndarray,
    context: np.ndarray,
    lens: np.ndarray,
    noise: np.ndarray,
) -> tuple[float, tuple[float, ...]]:
    """Give the rows from a time on their steps, and filter them.

    Returns the last one's sigma of place, and its place, covariance and velocity on the ground.
    """
    first, cursor = len(rows), len(steps) - 1
    while first > 0 and rows[first - 1]["t"] >= since_t:
        first -= 1
        row = rows[first]
        while cursor > 0 and steps[cursor]["t"] > row["t"]:
            cursor -= 1
        row["gait"] = row["sigma_along"] = row["sigma_across"] = 0.0
        row["turn"] = row["stance"] = row["gap_s"] = row["ranged"] = 0.0
        if len(steps):
            step = steps[cursor]  # Before the phone's first step, that one is the best guess.
            row["gait"], row["turn"], row["stance"] = step["gait"], step["turn"], step["stance"]
            row["sigma_along"], row["sigma_across"] = step["sigma_along"], step["sigma_across"]
            row["range_m"], row["range_age_s"] = step["range_m"], step["range_age_s"]
            row["gap_s"], row["ranged"] = step["gap_s"], step["ranged"] * (step["t"] == row["t"])
    if first == 0 and rows[0]["box"][BOX_HEIGHT] > 0:
        start(rows, steps, context, lens, noise)
    run(rows, max(first, 1), lens, noise)
    state, covariance = rows[-1]["state"], rows[-1]["covariance"]
    velocity, sigma_m = velocity_of(state, rows[-1]["gait"]), pair_sigma(covariance, X)
    sound = np.isfinite(state.sum() + sigma_m) and 0.3 < state[STATURE] < 4
    xx, xy, yy = covariance[X, X], covariance[X, Y], covariance[Y, Y]
    ground = (state[X], state[Y], xx, xy, yy, velocity.real, velocity.imag)
    return sigma_m if sound else np.inf, ground


@compiled()
def _smooth_since(rows: np.ndarray, since_t: float, noise: np.ndarray) -> None:
    """A sighting adds little to a gap that a second of sightings has already closed."""
    gap = len(rows) - 1
    while gap > 0 and rows[gap]["box"][BOX_HEIGHT] > 0:
        gap -= 1
    if (
        rows[gap]["box"][BOX_HEIGHT] == 0
        and rows[gap]["t"] > max(since_t, rows[-1]["t"] - 1) - 1e-3
    ):
        # From the sighting before the held frames, whose misfit is to be that of the same path.
        smooth(rows[_nearest(rows, rows[_nearest(rows, since_t)]["seen_t"]) :], noise)
