"""How long a frame waits for its detections before it is filled: as long as this detector takes."""

from collections import deque
from math import inf

from vifit_ros.core.config import Config
from vifit_ros.core.phone import STEP_BACK_S

SLOWEST_DETECTOR_S = 5.0  # Detections that seem later than this are on some other clock.
MARGIN_S = 0.025  # For a delay not seen yet, and for the next sample of a phone at 50 Hz.
# Delays are remembered this long, and the last few for longer: real frames may be rare.
MEMORY_S, FEWEST, MOST = 10.0, 8, 100
# Stamps on another clock run in real time if, over this long, they keep within this share of it.
PACE_S, PACE_ERROR = 1.0, 0.25


class Deadline:
    """Learns the detector's delay in two measures, as either may be all there is.

    `by_stamps_s` is how far other inputs' stamps may pass a frame before it is given up.
    `by_clock_s` is the same for times of arrival. It includes the offset between the two clocks,
    and is None unless they run at one rate, which in a replay they need not.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._delays: deque[tuple[float, float, float]] = deque(maxlen=MOST)
        self._paced, self._pace_from = False, (-inf, 0.0)
        self.by_stamps_s = max(config.max_wait, config.reorder_window)
        self.by_clock_s: float | None = None
        self.lag_s: float | None = None  # Of the latest frame, if it is on the clock of arrivals.

    def note(self, t: float, newest_t: float, received_s: float | None) -> None:
        """Take the arrival of the frame expected at t, when inputs had reached `newest_t`."""
        lag_s = (newest_t if received_s is None else received_s) - t
        same_clock = -STEP_BACK_S < lag_s < SLOWEST_DETECTOR_S
        self.lag_s = max(lag_s, 0.0) if same_clock and received_s is not None else None
        since_t, then_s = self._pace_from
        if t - since_t >= PACE_S:
            self._paced = abs(lag_s - then_s) < PACE_ERROR * (t - since_t) < inf
            self._pace_from = (t, lag_s)
        delays, config = self._delays, self._config
        delays.append((t, newest_t - t, lag_s))
        while len(delays) > FEWEST and delays[0][0] < t - MEMORY_S:
            delays.popleft()
        _, by_stamps, by_clock = zip(*delays, strict=True)
        self.by_stamps_s = max(
            min(_slowest(by_stamps) + MARGIN_S, config.max_wait), config.reorder_window
        )
        self.by_clock_s = None
        if same_clock or self._paced:
            self.by_clock_s = max(
                min(_slowest(by_clock) + MARGIN_S, lag_s + config.max_wait),
                lag_s + config.reorder_window,
            )


def _slowest(delays_s: tuple[float, ...]) -> float:
    """Return the longest delay, but a lone one only as far as it doubles the others' spread."""
    ranked = sorted(delays_s)
    return min(ranked[-1], 2 * ranked[max(0, len(ranked) - 2)] - ranked[0])
