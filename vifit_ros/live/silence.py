"""Time while no input comes. Frames are paced by stamps, so silence would stop them."""

from math import inf

PERIOD_S = 0.05
# A tick that comes late means that this process was held up, while its inputs may have queued.
LONGEST_TICK_S = 2 * PERIOD_S
STOPPED_TICKS = 40  # Two seconds in which /clock stood still: the bag has ended, or is paused.
# Detections that arrive outside this span after their stamps are on another clock than the node.
DETECTOR_LAG_S = (-1.0, 5.0)


class Silence:
    """Each input sets `broken`; a timer on the steady clock calls `tick` every PERIOD_S."""

    def __init__(self, wait_s: float) -> None:
        """`wait_s` is the longest that a frame is held back."""
        self.broken = False
        self._info_t = -inf
        self._wait_s = wait_s
        self._lag_s: float | None = None
        self._silent_s = self._before_s = 0.0
        self._still_ticks, self._over = 0, False

    def arrival_s(self, now_s: float) -> float:
        """Return the time of an arrival. In a fast replay /clock trails the data, and phones would
        seem to have clocks that run ahead; but it cannot be earlier than the camera's stamps."""
        trails = self._lag_s is not None and 0 < self._info_t - now_s < DETECTOR_LAG_S[1]
        return self._info_t if trails else now_s

    def note_info(self, t: float) -> None:
        """Take the stamp of a camera_info, which comes even for frames that are dropped."""
        # The camera runs, so its detections may yet come: time moves on, but the wait is not over.
        self._info_t, self._silent_s, self._over = t, min(self._silent_s, LONGEST_TICK_S), False

    def note_frame(self, t: float, now_s: float) -> None:
        """Learn from a frame's arrival whether the camera is on the node's clock."""
        same_clock = DETECTOR_LAG_S[0] < now_s - t < DETECTOR_LAG_S[1]
        self._lag_s = max(0.0, now_s - t) if same_clock else None

    def tick(self, now_s: float) -> tuple[float, bool]:
        """Return the camera's time, if all is silent and it is known, else -inf; and, once, that
        no frame should wait any longer."""
        step_s, self._before_s = now_s - self._before_s, now_s
        if self.broken:
            self.broken, self._silent_s, self._still_ticks, self._over = False, 0.0, 0, False
            return -inf, False
        self._silent_s += min(max(step_s, 0.0), LONGEST_TICK_S)
        self._still_ticks = 0 if step_s else self._still_ticks + 1
        timeless = self._lag_s is None and self._silent_s > self._wait_s
        ends = not self._over and (timeless or self._still_ticks > STOPPED_TICKS)
        self._over |= ends
        if self._silent_s <= LONGEST_TICK_S and not ends:
            return -inf, False
        info_t, self._info_t = self._info_t, -inf
        return info_t if self._lag_s is None else now_s - self._lag_s, ends
