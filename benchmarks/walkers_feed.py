"""Feed simulated walkers to a live ViFiT node, and note when each frame comes out."""

from math import ceil
from time import sleep, time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from imu_feed import later
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Imu, MagneticField
from vision_msgs.msg import Detection2DArray

from formerreckoning_ros.msg import FtmRange, TrackArray
from reckoning_common.bags import stamp_seconds
from reckoning_common.ros import qos
from reckoning_common.ros.probe import Probe, wait_until
from reckoning_common.ros.wire import LITTLE_ENDIAN, STAMP
from vifit_ros.core.inputs import CameraFrame
from vifit_ros.recordings.convert import to_message
from vifit_ros.recordings.message_types import TRACKS, decode
from vifit_ros.recordings.recording import Recording

INPUTS = {"/imu": Imu, "/imu/mag": MagneticField, "/ftm": FtmRange, "/detections": Detection2DArray}
# The simulator's camera, so that the feed needs no camera_info.
CAMERA = {"image_width": 1280, "image_height": 720, "focal_length": 528.0}

Message = tuple[float, str, bytes]  # stamp, topic and serialized form


def serialized(recording: Recording) -> list[Message]:
    """All that a recording's phones and camera send."""
    sent = (i for i in recording.inputs() if not isinstance(i, CameraFrame) or i.detections)
    return [(item.t, *to_message(item)) for item in sent]


class Feed:
    """The inputs of one node, and a reader of both of its outputs."""

    def __init__(self, probe: Probe, profile: QoSProfile) -> None:
        self.sent = self.frames = 0
        self.newest_t = -1.0
        self._answers: list[tuple[float, bytes]] = []
        self._span_s = (0.0, 0.0)  # Of the stamps that are sent in real time.
        self._values: dict[str, str] = {}
        self._inputs = {t: probe.create_publisher(kind, t, profile) for t, kind in INPUTS.items()}
        probe.create_subscription(TrackArray, "tracks", self._answer, qos.OUTPUT, raw=True)
        probe.create_subscription(
            Detection2DArray, "detections_filled", lambda _: None, qos.OUTPUT, raw=True
        )
        probe.create_subscription(DiagnosticArray, "diagnostics", self._note, qos.LATEST)

    def await_node(self, ready: bool = True) -> None:
        """Wait until a node listens, and if asked, until it has loaded its model."""
        wait_until(lambda: self._values or not ready, "the node's model")
        wait_until(self._inputs["/imu"].get_subscription_count, "the node")
        sleep(1)

    def send(self, topic: str, data: bytes) -> None:
        """Publish a message."""
        self._inputs[topic].publish(data)
        self.sent += 1

    def send_in_real_time(
        self, messages: list[Message], detector_s: float = 0.0, until_answered: bool = False
    ) -> None:
        """Publish each message at its stamp, on the wall's clock; detections `detector_s` later."""
        due = [
            (t + detector_s * (topic == "/detections"), topic, data) for t, topic, data in messages
        ]
        due.sort(key=lambda message: message[0])
        start_ns = ceil(time() * 1e3) * 10**6
        self._span_s = (start_ns * 1e-9 - 1e-3, start_ns * 1e-9 + messages[-1][0])
        for t, topic, data in due:
            if until_answered and self.frames:
                return
            if (early_s := start_ns * 1e-9 + t - time()) > 0:
                sleep(early_s)
            self.send(topic, later(data, start_ns))

    def delays_s(self, real: bool) -> list[float]:
        """Return how long after its stamp each real, or each filled, frame came out."""
        frames = ((heard_s, decode(data, TRACKS)) for heard_s, data in self._answers)
        return [s - stamp_seconds(f.header.stamp) for s, f in frames if f.frame_received == real]

    def repeated(self) -> int:
        """Return how many frames came out after one of the same or a later time."""
        stamps = [stamp_seconds(decode(data, TRACKS).header.stamp) for _, data in self._answers]
        return int(np.sum(stamps[1:] < np.maximum.accumulate(stamps)[:-1] + 1e-3))

    def await_frame(self, t: float) -> None:
        """Wait until the node has put out a frame later than t."""
        wait_until(lambda: self.newest_t > t, "the node to catch up")

    def lost(self) -> int:
        """How many messages the node has not taken, by its own count, once it has caught up."""
        before, taken = -1, 0
        while taken != before or not self._values:
            sleep(2.5)
            before, taken = (
                taken,
                sum(int(self._values.get(f"received: {t[1:]}", 0)) for t in INPUTS),
            )
        return self.sent - taken

    def _answer(self, data: bytes) -> None:
        seconds, nanoseconds = STAMP.unpack_from(data, len(LITTLE_ENDIAN))
        self.frames, self.newest_t = self.frames + 1, seconds + nanoseconds * 1e-9
        if self._span_s[0] <= self.newest_t <= self._span_s[1]:
            self._answers.append((time(), data))

    def _note(self, message: DiagnosticArray) -> None:
        self._values = {pair.key: pair.value for pair in message.status[0].values}
