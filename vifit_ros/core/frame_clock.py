"""When the next frame falls, whether or not the camera delivers it."""

from collections import deque
from math import floor, inf

from vifit_ros.core.inputs import SAME_TIME_S, CameraFrame

DEFAULT_PERIOD_S = 0.1
PERIODS_S = (1 / 120, 0.4)  # A longer gap is frames dropped; a shorter one is two cameras.


class FrameClock:
    """Ticks in step with the camera's latest frame, and holds frames until they are due."""

    def __init__(self, rate_hz: float) -> None:
        """With a rate of 0 the period is learned from the gaps between frames."""
        self._learn = not rate_hz
        self.period_s = 1 / rate_hz if rate_hz else DEFAULT_PERIOD_S
        self._gaps_s: deque[float] = deque(maxlen=32)
        self._told_s = inf
        self._anchor_t = 0.0
        self._taken_t = -inf  # Of the camera's latest frame to leave the queue.
        self.waiting: deque[CameraFrame] = deque()
        self.last_t = -inf
        self.next_t = inf

    def know_rate(self, rate_hz: float) -> None:
        """Take the camera's own word for its rate, unless a rate was set."""
        if self._learn and PERIODS_S[0] < 1 / rate_hz < 1:
            self._told_s = 1 / rate_hz
            self._choose_period()

    def _choose_period(self) -> None:
        """Detections can come less often than frames, and so can camera_info; the faster wins."""
        self.period_s = self._told_s
        if self._gaps_s:
            usual_s = sorted(self._gaps_s)[len(self._gaps_s) // 4]
            single = [gap for gap in self._gaps_s if usual_s / 1.5 < gap < usual_s * 1.5]
            self.period_s = min(self._told_s, sum(single) / len(single))

    def begin(self, t: float) -> None:
        """Make the next tick the first one after t."""
        self.last_t = t
        self._plan(0.0)

    def offer(self, frame: CameraFrame) -> bool:
        """Queue a camera frame; False if its time has already been put out."""
        if frame.t <= self.last_t + SAME_TIME_S:
            self._keep_step(frame.t)
            self._plan(0.5)
            return False
        self.waiting.append(frame)
        if frame.t < self.next_t + self.period_s / 2:
            self.next_t = self.waiting[0].t
        return True

    def take(self) -> CameraFrame:
        """Advance to the next frame and return it; one that never came has no detections."""
        frame = CameraFrame(self.next_t, None)
        if self.waiting and self.waiting[0].t == self.next_t:
            frame = self.waiting.popleft()
            self._keep_step(frame.t)
        self.last_t = frame.t
        self._plan(0.5)
        return frame

    def _keep_step(self, t: float) -> None:
        if self._learn and PERIODS_S[0] < t - self._taken_t < PERIODS_S[1]:
            self._gaps_s.append(t - self._taken_t)
            self._choose_period()
        self._anchor_t = self._taken_t = t

    def _plan(self, periods_clear: float) -> None:
        ticks = floor((self.last_t - self._anchor_t) / self.period_s + periods_clear) + 1
        self.next_t = self._anchor_t + ticks * self.period_s
        if self.waiting and self.waiting[0].t < self.next_t + self.period_s / 2:
            self.next_t = self.waiting[0].t
