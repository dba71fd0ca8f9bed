"""The ViFiT node: it translates messages for the Reconstructor, and says how things stand."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib import import_module
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, Any

from rclpy.clock import Clock, ClockType
from sensor_msgs.msg import CameraInfo, Imu, MagneticField
from std_msgs.msg import Header
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from formerreckoning_ros.msg import FtmRange, TrackArray
from reckoning_common.bags import stamp_seconds
from reckoning_common.errors import ReckoningError
from reckoning_common.ros import qos
from reckoning_common.ros.backlog import Backlog, Notice
from reckoning_common.ros.diagnostics import Diagnostics, Health, InputWatch
from reckoning_common.ros.parameters import SettingsNode
from reckoning_common.ros.spin import run_node
from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import CameraFrame, Input
from vifit_ros.core.outputs import Frame
from vifit_ros.live.config import NodeConfig
from vifit_ros.live.display import Display
from vifit_ros.live.ground import Ground
from vifit_ros.live.people import People
from vifit_ros.live.phone_input import PhoneInput
from vifit_ros.live.silence import PERIOD_S, Silence
from vifit_ros.recordings import message_types as types
from vifit_ros.recordings.detections import from_yolo
from vifit_ros.recordings.intake import Intake
from vifit_ros.recordings.results import filled_detections, frame_header, track_array

if TYPE_CHECKING:
    from vifit_ros.core.reconstructor import Reconstructor

MISSING_CAMERA_S = 30.0  # Gaps between frames are ViFiT's job; one this long is a fault.

COMPILE_KERNELS = """
from vifit_ros.core.config import Config
from vifit_ros.core.reconstructor import Reconstructor
Reconstructor(Config(device="cpu")).warm_up()
"""


class VifitNode(SettingsNode):
    """Phones and detections in; a box for everyone out, at the camera's rate."""

    def __init__(self) -> None:
        super().__init__("vifit_node")
        self._config = config = NodeConfig.build(self.chosen_settings(NodeConfig))
        self.declare_settings(config)
        if self.resolve_topic_name("detections") == self.resolve_topic_name("detections_filled"):
            raise ReckoningError("detections and detections_filled are remapped to the same topic")
        self._intake = Intake(config)
        longest_wait_s = max(config.max_wait, config.reorder_window) + config.smoothing_delay
        self._silence = Silence(longest_wait_s)
        self._replayed = self.get_parameter("use_sim_time").value
        self._counts: Counter[str] = Counter()
        self._reported: Counter[str] = Counter()

        self._filled = self.create_publisher(Detection2DArray, "detections_filled", qos.OUTPUT)
        self._tracks = self.create_publisher(TrackArray, "tracks", qos.OUTPUT)
        self._requests = self.create_publisher(Header, "frame_request", qos.LATEST)
        ground = Ground(self, config.odom_frame)
        self._display, self._people = Display(self, config, ground), People(self, config, ground)
        self._backlog = Backlog(self, self._make_reconstructor, self._begin)
        self._set_rate = self._backlog.in_turn(lambda hz: self._reconstructor.set_camera_rate(hz))
        self._add = self._backlog.in_turn(self._add_now)

        intake, self._qos = self._intake, qos.sensor_qos(config.reliable_input)
        self.create_subscription(TFMessage, "/tf_static", intake.transforms, qos.TF_STATIC)
        self.create_subscription(TFMessage, "/tf", self._take_moving, qos.SAMPLED, raw=True)
        self.create_subscription(CameraInfo, "camera_info", self._take_info, self._qos, raw=True)
        self._mag = self._listen_to_phones(MagneticField, "imu/mag", intake.mag)
        self._ftm = self._listen_to_phones(
            FtmRange, "ftm", lambda data: intake.ftm(types.decode(data, types.FTM_RANGE))
        )
        self._detections = self._listen_to_detector()
        self._imu = self._listen_to_phones(Imu, "imu", intake.imu)
        self.create_service(Empty, "~/reset", self._serve_reset)
        self.create_timer(PERIOD_S, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._diagnostics = Diagnostics(self, self._each_second)

    def _make_reconstructor(self, compiling: Notice) -> "Reconstructor":
        # Imported here, in the backlog's thread, so that the node is already listening.
        from reckoning_common.kernel_cache import from_cache
        from vifit_ros.core.reconstructor import Reconstructor

        types.load_codecs()
        reconstructor = Reconstructor(self._config)
        from_cache(reconstructor.warm_up, COMPILE_KERNELS, compiling)
        return reconstructor

    def _begin(self, reconstructor: "Reconstructor") -> None:
        self._reconstructor, self._camera = reconstructor, Camera()
        self._diagnostics.renew_grace()
        self.get_logger().info(
            f"ready: {self._imu.topic} and {self._detections.topic} -> {self._filled.topic_name}"
        )

    def _listen_to_phones(
        self, kind: type, topic: str, read: Callable[[bytes], Input | None]
    ) -> PhoneInput:
        take = partial(self._take, read)
        return PhoneInput(self, kind, topic, take, self._qos, self._config.phone_timeout)

    def _listen_to_detector(self) -> InputWatch:
        kind, decode = self._detector_type()
        take = partial(self._take, lambda data: self._intake.detections(decode(data)))
        return InputWatch.subscribe(self, kind, "detections", take, self._qos, MISSING_CAMERA_S)

    def _detector_type(self) -> tuple[type, Callable[[bytes], Any]]:
        if self._config.detections_type == "vision_msgs":
            return Detection2DArray, partial(types.decode, message_type=types.DETECTIONS)
        try:
            kind = import_module("yolo_msgs.msg").DetectionArray
        except ImportError:
            raise ReckoningError("detections_type is yolo_msgs, which is not sourced") from None
        deserialize = import_module("rclpy.serialization").deserialize_message
        return kind, lambda data: from_yolo(deserialize(data, kind))

    def _take(self, read: Callable[[bytes], Input | None], data: bytes) -> None:
        self._silence.broken = True
        if (item := read(data)) is not None:
            now_s = self._silence.arrival_s(self._now_s())
            if isinstance(item, CameraFrame):
                self._add_poses()
            self._add((item, now_s))

    def _take_moving(self, data: bytes) -> None:
        self._intake.moving_transforms(data, partial(types.decode, message_type=types.TF))
        self._add_poses()

    def _add_poses(self) -> None:
        for pose in self._intake.take_poses():
            self._add((pose, None))

    def _take_info(self, data: bytes) -> None:
        message = types.decode(data, types.CAMERA_INFO)
        if not self._intake.camera_info(message):
            return
        if self._replayed:
            self._silence.info_t = stamp_seconds(message.header.stamp)
        if rate_hz := self._intake.camera_rate_hz():
            self._set_rate(rate_hz)

    def _add_now(self, arrival: tuple[Input, float | None]) -> None:
        if self._camera is not self._intake.camera:
            self._camera = self._intake.camera
            self._reconstructor.set_camera(self._camera)
        if frames := self._reconstructor.add(*arrival):
            self._publish(frames)

    def _tick(self) -> None:
        """Keep frames coming while no input does."""
        if self._backlog.holding:
            return
        now_s = self._now_s()
        read_all, over = self._silence.tick(monotonic(), now_s, self._reconstructor.paced)
        if read_all:
            self._publish(self._reconstructor.advance(now_s))
        if over:
            end_t = self._silence.arrival_s(now_s) if self._replayed else -inf
            self._publish(self._reconstructor.flush(end_t))

    def _now_s(self) -> float:
        return float(self.get_clock().now().nanoseconds * 1e-9)

    def _publish(self, frames: list[Frame]) -> None:
        for frame in frames:
            if not 0 <= frame.t <= types.LATEST_STAMP_S:
                self._counts["dropped: stamp before 1970"] += 1
                continue
            head = frame_header(frame, self._intake.camera_frame)
            if frame.request:
                self._requests.publish(types.encode(head, types.HEADER))
                self._counts["frames asked for"] += 1
            if self._filled.get_subscription_count():
                self._filled.publish(filled_detections(frame, head))
            if self._tracks.get_subscription_count():
                self._tracks.publish(track_array(frame, head))
            self._counts["frames out"] += not frame.late
            self._counts["boxes reconstructed"] += sum(not track.seen for track in frame.tracks)
            if not frame.late and self._people.wanted():
                self._people.publish(frame, self._reconstructor.camera, head)
            if not frame.late and self._display.wanted():
                self._display.show(frame, self._reconstructor.camera, head)

    def _serve_reset(self, _: Empty.Request, response: Empty.Response) -> Empty.Response:
        self._backlog.in_turn(lambda _: self._reconstructor.reset())(None)
        return response

    def _each_second(self) -> Health:
        self._display.follow_watchers()
        for phones in (self._imu, self._mag, self._ftm):
            phones.follow_publishers()
        health = Health(warnings=self._intake.warnings() + self._backlog.complaint())
        health.warnings += filter(None, [self._display.warning])
        if silence := self._imu.silence():
            health.warnings.append(f"no phone is heard, so people are only predicted: {silence}")
        if silence := self._detections.silence():
            complaints = health.warnings if self._detections.between_replays() else health.errors
            complaints.append(f"no boxes to start from: {silence}")
        if (publishers := self._detections.publishers()) > 1:
            health.warnings.append(
                f"{self._detections.topic} has {publishers} publishers; "
                "if they are different cameras, run a node for each"
            )
        if not self._backlog.preparing:
            self._add_reconstructor_status(health)
        return health

    def _add_reconstructor_status(self, health: Health) -> None:
        status, camera = self._reconstructor.status(), self._reconstructor.camera
        counts = Counter(status.counts) + self._counts
        counts.update({f"dropped: {cause}": n for cause, n in self._intake.dropped.items()})
        counts["dropped: backlog full"] = self._backlog.overflow
        recent, self._reported = counts - self._reported, counts
        health.warnings += status.warnings
        health.warnings += [
            f"{name} ({count} in the last second)"
            for name, count in recent.items()
            if name.startswith(("dropped", "late"))
        ]
        health.values = {
            "received: imu": self._imu.messages,
            "received: imu/mag": self._mag.messages,
            "received: ftm": self._ftm.messages,
            "received: detections": self._detections.messages,
            **counts,
            "phones": ", ".join(status.phones),
            "bound": ", ".join(f"{phone} = {track}" for phone, track in status.bound.items()),
            "clock offsets (s)": ", ".join(
                f"{phone} {offset:+.3f}"
                for phone, offset in status.clock_offsets_s.items()
                if offset
            ),
            "frame rate (Hz)": status.frame_rate_hz,
            "wait for detections (s)": status.wait_s,
            "camera height (m)": camera.height_m,
            "camera pitch (rad)": camera.pitch_rad,
            "device": status.device,
        }


def main() -> int:
    """The `vifit_node` executable."""
    return run_node(VifitNode)
