"""The gate node: on the camera's side, it forwards only the frames that ViFiT asks for."""

import math
from importlib import import_module
from time import monotonic

from std_msgs.msg import Header

from reckoning_common.errors import ReckoningError
from reckoning_common.ros import qos
from reckoning_common.ros.diagnostics import Diagnostics, Health, InputWatch
from reckoning_common.ros.large_input import as_reliable_as_offered
from reckoning_common.ros.parameters import SettingsNode
from reckoning_common.ros.spin import run_node
from vifit_ros.live.config import GateConfig

CAMERA_TIMEOUT_S = 2.0


class FrameGate(SettingsNode):
    """`frames` in, `frames_gated` out: the next frame after each `frame_request`, undecoded."""

    def __init__(self) -> None:
        super().__init__("frame_gate")
        self._config = GateConfig.build(self.chosen_settings(GateConfig))
        self.declare_settings(self._config)
        if self.resolve_topic_name("frames") == self.resolve_topic_name("frames_gated"):
            raise ReckoningError("frames and frames_gated are remapped to the same topic")
        kind = _message_type(self._config.message_type)
        self._asked, self._forwarded, self._forwarded_at = False, 0, -math.inf
        self._output = self.create_publisher(kind, "frames_gated", qos.LATEST)
        self._requests = InputWatch.subscribe(
            self, Header, "frame_request", self._take_request, qos.LATEST, math.inf
        )
        self._frames = InputWatch.subscribe(
            self, kind, "frames", self._take_frame, qos.IMAGES, CAMERA_TIMEOUT_S
        )
        Diagnostics(self, self._each_second)

    def _take_request(self, _: bytes) -> None:
        self._asked = True

    def _take_frame(self, data: bytes) -> None:
        if self._asked or 0 < self._config.max_interval <= monotonic() - self._forwarded_at:
            self._output.publish(data)
            self._asked, self._forwarded_at = False, monotonic()
            self._forwarded += 1

    def _share_saved(self) -> float:
        return 1 - self._forwarded / self._frames.messages if self._frames.messages else 0.0

    def _each_second(self) -> Health:
        self._frames.subscription = as_reliable_as_offered(self, self._frames.subscription)
        health = Health()
        if silence := self._frames.silence():
            health.errors.append(f"no frames to forward: {silence}")
        if not self._requests.publishers():
            health.errors.append(f"frames are held back: nothing publishes {self._requests.topic}")
        health.values = {
            "frames received": self._frames.messages,
            "frames forwarded": self._forwarded,
            "requests": self._requests.messages,
            "share saved": self._share_saved(),
        }
        return health

    def destroy_node(self) -> None:
        """Say what was saved, then stop."""
        self.get_logger().info(
            f"forwarded {self._forwarded} of {self._frames.messages} frames: "
            f"{self._share_saved():.1%} saved"
        )
        super().destroy_node()


def _message_type(name: str) -> type:
    try:
        return getattr(import_module(f"{name.split('/')[0]}.msg"), name.split("/")[-1])
    except (ImportError, AttributeError, TypeError):
        raise ReckoningError(f"message_type {name!r} is not an installed message type") from None


def main() -> int:
    """The `frame_gate` executable."""
    return run_node(FrameGate)
