"""When the node's clock may speak for input that has not come."""

from math import inf

PERIOD_S = 0.02
# A tick that comes late means that this process was held up, while its inputs may have queued.
LONGEST_TICK_S = 3 * PERIOD_S
STOPPED_S = 2.0  # With no input and no clock for this long, a replay has ended or is paused.
LONGEST_TRAIL_S = 5.0  # Of /clock behind the data of a fast replay.


class Silence:
    """Each input sets `broken`; a timer on the steady clock calls `tick` every PERIOD_S."""

    def __init__(self, wait_s: float) -> None:
        """`wait_s` is the longest that a frame is held back."""
        self.broken = False
        self.info_t = -inf  # The stamp of a replay's latest camera_info.
        self._wait_s = wait_s
        self._ticked_at = self._before_s = self._silent_s = self._still_s = 0.0
        self._held_up = self._over = False

    def arrival_s(self, now_s: float) -> float:
        """Return the time of an arrival. In a fast replay /clock trails the data, and phones would
        seem to have clocks that run ahead; but it cannot be earlier than the camera's stamps."""
        return self.info_t if 0 < self.info_t - now_s < LONGEST_TRAIL_S else now_s

    def tick(self, steady_s: float, now_s: float, paced: bool) -> tuple[bool, bool]:
        """Return whether all that came before `now_s` has been read; and, once, that no frame
        should wait any longer. `paced` says that the camera's stamps follow the node's clock."""
        step_s, self._ticked_at = steady_s - self._ticked_at, steady_s
        self._held_up = step_s > LONGEST_TICK_S and (self.broken or not self._held_up)
        step_s = min(step_s, LONGEST_TICK_S)
        self._silent_s += step_s
        self._still_s = self._still_s + step_s if now_s == self._before_s else 0.0
        self._before_s = now_s
        if self.broken:
            self.broken, self._silent_s, self._still_s, self._over = False, 0.0, 0.0, False
        stopped = self._still_s > STOPPED_S or (not paced and self._silent_s > self._wait_s)
        ends, self._over = stopped and not self._over, stopped or self._over
        return not self._held_up, ends
