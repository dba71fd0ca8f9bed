"""Which of the messages on the IMU topic are the samples of one sensor on one clock."""

from collections import Counter
from collections.abc import Callable

from formerreckoning_ros.core.estimate import LONG_STEP_S
from formerreckoning_ros.live.messages import ImuSample, read_imu

# Another sensor takes over once it has sent for this long with no word from the first.
TAKE_OVER_S = 1.0


class ImuIntake:
    """Follows the first frame heard, and believes a leap in time only once a second sample does.

    One zero or wild stamp would otherwise reset the pose. `on_frame` is told which sensor is
    followed; `dropped` counts what was withheld, by cause.
    """

    def __init__(self, on_frame: Callable[[str], None]) -> None:
        self.dropped: Counter[str] = Counter()
        self.newest_s: float | None = None
        self._on_frame = on_frame
        self._frame: bytes | None = None
        self._rival_since_s: float | None = None
        self._doubted: ImuSample | None = None

    def take(self, data: bytes) -> tuple[ImuSample, ...]:
        """Return the samples that a serialized Imu releases: usually just its own."""
        frame, sample, absent = read_imu(data)
        t = sample[1][0]
        if absent:
            self.dropped[f"{absent} is marked absent (covariance -1)"] += 1
            return ()
        if frame != self._frame and not self._follows(frame, t):
            return ()
        self._rival_since_s = None
        doubted, self._doubted = self._doubted, None
        if self.newest_s is None or abs(t - self.newest_s) <= LONG_STEP_S:
            if doubted:
                self.dropped["a lone stamp is far from the others"] += 1
            self.newest_s = t
            return (sample,)
        if doubted and doubted[1][0] < t <= doubted[1][0] + LONG_STEP_S:
            self.newest_s = t
            return doubted, sample
        self._doubted = sample
        if doubted:
            self.dropped["stamps do not advance" if doubted[1][0] == t else "stamps leap"] += 1
        return ()

    def _follows(self, frame: bytes, t: float) -> bool:
        if self._rival_since_s is None:
            self._rival_since_s = t
        if self._frame is None or abs(t - self._rival_since_s) > TAKE_OVER_S:
            self._frame = frame
            self._on_frame(frame.decode(errors="replace"))
            return True
        self.dropped["a second IMU, with another frame_id, shares the topic"] += 1
        return False
