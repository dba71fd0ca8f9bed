"""The one type that every source of data becomes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat

from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import Input


@dataclass(frozen=True)
class Recording:
    """A camera and some phones. It can be read any number of times and is never held whole.

    `inputs()` yields in order of arrival, which for most files is stamp order. Its CameraFrames
    hold all that was detected, passers-by included; they are both the input and the truth.
    """

    name: str
    camera: Camera
    inputs: Callable[[], Iterator[Input]]
    frame_rate_hz: float = 0.0  # 0 if unknown.
    frame_count: int = 0  # For progress bars; 0 if unknown.
    scene: str = ""  # Scores are averaged within a scene first, then over scenes.
    phones: tuple[str, ...] = ()  # Empty if not known before reading.
    # For sources whose phones keep their own clocks: `inputs()` with each one's time of arrival.
    arrivals: Callable[[], Iterator[tuple[Input, float]]] | None = None

    def timed_inputs(self) -> Iterator[tuple[Input, float | None]]:
        """Yield each input with its time of arrival, if the source has one."""
        return self.arrivals() if self.arrivals else zip(self.inputs(), repeat(None))
