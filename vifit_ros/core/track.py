"""One person's track: the filter's recent rows, and how the network sees each of them."""

import numpy as np

from vifit_ros.core.body import (
    BOX_HEIGHT,
    PITCH,
    POSE_SIZE,
    STATURE,
)
from vifit_ros.core.buffer import TimeBuffer
from vifit_ros.core.calibration import Information
from vifit_ros.core.compiled import compiled
from vifit_ros.core.features import VIEW, describe
from vifit_ros.core.filter import (
    CARRY,
    HEADING_KNOWN,
    ROW,
    STEP,
    carry_sigma,
    run,
    smooth,
)
from vifit_ros.core.initiation import start
from vifit_ros.core.inputs import Box
from vifit_ros.core.phone import HISTORY_S, Phone

NO_STEPS = np.zeros(0, STEP)


class PersonTrack:
    """Follows someone from their first box. With a phone bound, it follows them unseen too."""

    def __init__(
        self, name: str, context: np.ndarray, lens: np.ndarray, noise: np.ndarray, delay_s: float
    ) -> None:
        self.id, self.context, self.lens, self._noise = name, context, lens, noise
        self.history = TimeBuffer(ROW, HISTORY_S + delay_s)
        self.views = TimeBuffer(VIEW, HISTORY_S + delay_s)
        self.phone: Phone | None = None
        self.phone_name = ""
        self.first_t = np.inf
        self.seen_t = -np.inf
        self.sigma_m = 0.0  # Of the place; infinite if the filter has failed.
        self._stale = 0  # The first row that must be filtered again, counted from the end.

    @property
    def place(self) -> complex:
        """Where on the ground the filter has the person in the latest frame."""
        return complex(self.views.rows[-1]["place"])

    def add_frame(self, t: float) -> None:
        """Add a row for a frame."""
        self.history.extend(1)
        self.views.extend(1)
        _stamp(self.history.rows, self.views.rows, t)
        self._stale += 1

    def add_box(self, t: float, box: Box) -> None:
        """Put a detection in the row nearest to its time."""
        self._stale = max(self._stale, _put_box(self.history.rows, t, box))
        self.first_t, self.seen_t = min(self.first_t, t), max(self.seen_t, t)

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
        oldest = int(np.argmax(self.history.rows["box"][:, BOX_HEIGHT] > 0))
        self.history.drop(oldest)
        self.views.drop(oldest)
        self._stale = len(self.history.rows)
        self.run_filter()

    def run_filter(self) -> None:
        """Run the filter over the rows whose inputs are new."""
        if self._stale:
            steps = self.phone.steps.rows if self.phone else NO_STEPS
            rows, views = self.history.rows, self.views.rows
            self.sigma_m = refilter(
                rows, views, self._stale, steps, self.context, self.lens, self._noise
            )
            self._stale = 0

    def smooth_since(self, since_t: float) -> None:
        """Let the latest sighting refine the frames from `since_t` on."""
        _smooth_since(self.history.rows, self.views.rows, since_t, self.lens, self._noise)

    def _latest(self) -> np.void:
        """Return the last row that has been filtered, or a blank one."""
        return self.history.rows[max(0, len(self.history.rows) - 1 - self._stale)]

    def north(self) -> complex:
        """Return where this track's compass puts north on the ground, or 0 if it cannot tell."""
        row = self._latest()
        if self.phone and 0 < carry_sigma(row["covariance"]) < HEADING_KNOWN:
            north = complex(*row["state"][CARRY : CARRY + 2]) * self.phone.north
            return north / abs(north) if abs(north) > 0 else 0j
        return 0j

    def mount_information(self) -> Information:
        """Return what this track's boxes have added to the knowledge of the camera's mount."""
        row, context, mount = self._latest(), self.context[0], slice(PITCH, POSE_SIZE)
        if not (row["covariance"][PITCH, PITCH] > 0 and np.isfinite(self.sigma_m)):
            return np.zeros((3, 3)), np.zeros(3)
        after = np.linalg.inv(row["covariance"][mount, mount])
        before = np.linalg.inv(context["mount_covariance"])
        return after - before, after @ row["state"][mount] - before @ context["mount"]


@compiled()
def _stamp(rows: np.ndarray, views: np.ndarray, t: float) -> None:
    rows[-1]["t"] = views[-1]["t"] = t


@compiled()
def _put_box(rows: np.ndarray, t: float, box: Box) -> int:
    back = 1
    while back < len(rows) and abs(rows[-back - 1]["t"] - t) < abs(rows[-back]["t"] - t):
        back += 1
    for part in range(5):
        rows[-back]["box"][part] = box[part]
    return back


@compiled()
def refilter(
    rows: np.ndarray,
    views: np.ndarray,
    count: int,
    steps: np.ndarray,
    context: np.ndarray,
    lens: np.ndarray,
    noise: np.ndarray,
) -> float:
    """Give the last rows their steps, filter and describe them; return the place's sigma."""
    first, cursor = len(rows) - count, len(steps) - 1
    for index in range(len(rows) - 1, first - 1, -1):
        row = rows[index]
        while cursor >= 0 and steps[cursor]["t"] > row["t"]:
            cursor -= 1
        row["gait"] = row["sigma_along"] = row["sigma_across"] = 0.0
        row["turn"] = row["stance"] = row["ranged"] = 0.0
        if len(steps):
            step = steps[
                max(cursor, 0)
            ]  # Before the phone's first step, that one is the best guess.
            row["gait"], row["turn"], row["stance"] = step["gait"], step["turn"], step["stance"]
            row["sigma_along"], row["sigma_across"] = step["sigma_along"], step["sigma_across"]
            row["range_m"], row["range_age_s"] = step["range_m"], step["range_age_s"]
            row["ranged"] = step["ranged"] * (step["t"] == row["t"])
    if first == 0:
        start(rows, steps, context, lens, noise)
    run(rows, max(first, 1), lens, noise)
    for back in range(count - 1, -1, -1):
        end = len(views) - back
        describe(rows[: len(rows) - back], views[:end], end - 1, lens)
    sound = np.isfinite(views[-1]["prior"].sum()) and 0.3 < rows[-1]["state"][STATURE] < 4
    return views[-1]["place_sigma_m"] if sound else np.inf


@compiled()
def _smooth_since(
    rows: np.ndarray, views: np.ndarray, since_t: float, lens: np.ndarray, noise: np.ndarray
) -> None:
    count, unseen = 0, False
    while count < len(rows) and rows[-count - 1]["t"] >= since_t:
        count += 1
        unseen |= rows[-count]["box"][BOX_HEIGHT] == 0
    if unseen:
        describe(smooth(rows[-count:], noise), views, len(views) - count, lens)
