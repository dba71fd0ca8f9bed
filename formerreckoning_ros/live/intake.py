"""Which of the messages on the IMU topic are the samples of one sensor."""

from collections import Counter
from collections.abc import Callable

from formerreckoning_ros.live.messages import ImuSample, read_imu

# Another sensor takes over once it has sent for this long with no word from the first.
TAKE_OVER_S = 1.0


class ImuIntake:
    """Follows the first frame heard, and tells `on_frame`. `dropped` counts the rest, by cause."""

    def __init__(self, on_frame: Callable[[str], None]) -> None:
        self.dropped: Counter[str] = Counter()
        self._on_frame = on_frame
        self._frame: bytes | None = None
        self._rival_since_s: float | None = None

    def take(self, data: bytes) -> ImuSample | None:
        """Return the sample of a serialized Imu, unless it is withheld."""
        frame, sample, absent = read_imu(data)
        if absent:
            self.dropped[f"{absent} is marked absent (covariance -1)"] += 1
            return None
        if frame != self._frame and not self._follows(frame, sample[1][0]):
            return None
        self._rival_since_s = None
        return sample

    def _follows(self, frame: bytes, t: float) -> bool:
        if self._rival_since_s is None:
            self._rival_since_s = t
        if self._frame is None or abs(t - self._rival_since_s) > TAKE_OVER_S:
            self._frame = frame
            self._on_frame(frame.decode(errors="replace"))
            return True
        self.dropped["a second IMU, with another frame_id, shares the topic"] += 1
        return False
