"""How long all inputs have been silent, as a timer sees it."""

PERIOD_S = 0.05
# A tick that comes late means that this process was held up, while its inputs may have queued.
LONGEST_TICK_S = 2 * PERIOD_S
STOPPED_TICKS = 40  # Two seconds in which /clock stood still: the bag has ended, or is paused.


class Silence:
    """Each input sets `broken`; a timer on the steady clock calls `tick` every PERIOD_S."""

    def __init__(self) -> None:
        self.broken = False
        self._silent_s = self._before_s = 0.0
        self._still_ticks = 0

    def tick(self, now_s: float) -> tuple[float, bool]:
        """Return the silence on the node's clock, and, once, that this clock has stopped."""
        step_s, self._before_s = now_s - self._before_s, now_s
        self._silent_s += min(max(step_s, 0.0), LONGEST_TICK_S)
        self._still_ticks = 0 if step_s else self._still_ticks + 1
        if self.broken:
            self.broken, self._silent_s, self._still_ticks = False, 0.0, 0
        return self._silent_s, self._still_ticks == STOPPED_TICKS
