"""Turn ROS messages, live or from a bag, into a Reconstructor's inputs."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable
from itertools import pairwise
from statistics import fmean, median_low
from typing import Any

import numpy as np

from reckoning_common.bags import stamp_seconds
from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import (
    CameraFrame,
    CameraPose,
    Detection,
    ImuSample,
    MagSample,
    RangeSample,
)
from vifit_ros.recordings.camera_info import read_camera_info
from vifit_ros.recordings.camera_tf import CameraTf
from vifit_ros.recordings.config import MessageConfig
from vifit_ros.recordings.inertial_messages import FIELD_VALUES, IMU_VALUES, MICROTESLA, unpack

STATUS_SUCCESS = 0  # of msg/FtmRange.msg
LONGEST_PERIOD_S = 0.4  # Some drivers send camera_info once a second, whatever their rate.
RATE_FRAMES = 32  # enough to average out the jitter of stamps
MOST_NAMES = 8  # of responders or classes, kept to be quoted in a warning
TAKEOVER_S = 10.0  # A camera keeps its topic for this long: three gaps of the paper's protocol.
SECOND_CAMERA = "detections with a second camera's frame_id; run a node for each camera"


class OneCamera:
    """Keeps to one header.frame_id on a topic that several cameras publish on."""

    def __init__(self) -> None:
        self._frame, self._t = "", -math.inf

    def accepts(self, header: Any, preferred: str = "") -> bool:
        """Say whether a message is of the chosen camera, or of one that may take its place."""
        frame, t = header.frame_id or self._frame, stamp_seconds(header.stamp)
        if self._frame and frame not in (self._frame, preferred) and abs(t - self._t) < TAKEOVER_S:
            return False
        self._frame, self._t = frame, t
        return True


class Intake:
    """One method for each kind of message. Those that return None have dropped and counted it."""

    def __init__(self, config: MessageConfig) -> None:
        self._config = config
        self._person_classes = {name.casefold() for name in config.person_classes}
        self._tf = CameraTf(config)
        self._lens = Camera()
        self._detector, self._informer = OneCamera(), OneCamera()
        self._responders: set[str] = set()
        self._other_classes: set[str] = set()
        self._people_seen = False
        self._shared_id: str | None = None
        self._info_stamps: deque[float] = deque(maxlen=RATE_FRAMES)
        self.camera = Camera()
        self.camera_frame = ""
        self.dropped: Counter[str] = Counter()

    def imu(self, data: bytes) -> ImuSample | None:
        """Read a serialized sensor_msgs/Imu."""
        t, phone, values = unpack(data, IMU_VALUES)
        if values[3] == -1 or values[7] == -1:
            self.dropped["Imu lacks acceleration or angular velocity"] += 1
            return None
        return ImuSample(t, phone, values[4:7], values[:3]) if self._is_name(phone) else None

    def mag(self, data: bytes) -> MagSample | None:
        """Read a serialized sensor_msgs/MagneticField."""
        t, phone, (x, y, z) = unpack(data, FIELD_VALUES)
        field_ut = (x * MICROTESLA, y * MICROTESLA, z * MICROTESLA)
        return MagSample(t, phone, field_ut) if self._is_name(phone) else None

    def ftm(self, message: Any) -> RangeSample | None:
        """Read an FtmRange. A range to an access point whose place is unknown would mislead."""
        if not self._is_name(message.header.frame_id):
            return None
        responder, wanted = message.responder.casefold(), self._config.ftm_responder.casefold()
        if responder and len(self._responders) < MOST_NAMES:
            self._responders.add(responder)
        if responder != wanted if wanted else len(self._responders) > 1:
            return None
        range_m = message.range if message.status == STATUS_SUCCESS else math.nan
        head = message.header
        return RangeSample(stamp_seconds(head.stamp), head.frame_id, range_m, message.deviation)

    def detections(self, message: Any) -> CameraFrame | None:
        """Read a Detection2DArray, and keep it as the frame's source, less what is not finite."""
        if not self._detector.accepts(message.header):
            self.dropped[SECOND_CAMERA] += 1
            return None
        if message.header.frame_id not in ("", self.camera_frame):
            self.follow(message.header.frame_id)
        sound = [each for each in message.detections if _make_finite(each)]
        if len(sound) < len(message.detections):
            self.dropped["box not finite"] += len(message.detections) - len(sound)
            message.detections = sound
        people = []
        for each in sound:
            best = max(each.results, key=lambda result: result.hypothesis.score, default=None)
            kind = best.hypothesis.class_id.casefold() if best else ""
            if kind in self._person_classes:
                center, box = each.bbox.center.position, each.bbox
                z = best.pose.pose.position.z if best else 0.0
                depth_m = z if z > 0 else math.nan
                people.append(
                    Detection(each.id, center.x, center.y, box.size_x, box.size_y, depth_m)
                )
                self._people_seen = True
            elif len(self._other_classes) < MOST_NAMES:
                self._other_classes.add(kind)
        if len(people) > 1:  # Some detectors put the class there, which names nobody even alone.
            self._shared_id = people[0].id if len({each.id for each in people}) == 1 else None
        people = [each._replace(id="") if each.id == self._shared_id else each for each in people]
        return CameraFrame(stamp_seconds(message.header.stamp), people, message)

    def camera_info(self, message: Any) -> bool:
        """Read a sensor_msgs/CameraInfo, and say whether it is of the detections' camera."""
        if not self._informer.accepts(message.header, self.camera_frame):
            return False
        self._info_stamps.append(stamp_seconds(message.header.stamp))
        self._lens = read_camera_info(message)
        if not self.camera_frame:
            self.follow(message.header.frame_id)
        self._place_camera()
        return True

    def camera_rate_hz(self) -> float:
        """Return the rate of camera_info, which goes on when frames are dropped; 0 if unknown."""
        return usual_rate_hz(self._info_stamps)

    def transforms(self, message: Any) -> None:
        """Read a TFMessage of /tf_static."""
        self._tf.add_static(message.transforms)
        self._place_camera()

    def moving_transforms(self, data: bytes, decode: Callable[[bytes], Any]) -> None:
        """Read a serialized TFMessage of /tf, unless it has nothing to do with the camera."""
        if self._tf.concerns(data):
            self._tf.add_moving(decode(data).transforms)
            self._place_camera()

    def follow(self, camera_frame: str) -> None:
        """Name the camera's frame, as its messages otherwise do."""
        self.camera_frame = camera_frame
        self._tf.follow(camera_frame)
        self._place_camera()

    def take_poses(self) -> list[CameraPose]:
        """Return the camera's poses that messages have brought since the last call."""
        poses, self._tf.poses = self._tf.poses, []
        return poses

    def warnings(self) -> list[str]:
        """Say which input goes unused, and what to do about it."""
        found = self._tf.warnings()
        wanted = self._config.ftm_responder.casefold()
        if wanted not in self._responders and len(self._responders) > (0 if wanted else 1):
            found.append(
                f"ranges go unused: they come from {', '.join(sorted(self._responders))}; "
                "set ftm_responder to the one whose place access_point_xyz gives"
            )
        if self._other_classes and not self._people_seen:
            classes = ", ".join(map(repr, sorted(self._other_classes)))
            found.append(
                f"no person detected so far, only {classes}; "
                "if one of these means a person, add it to person_classes"
            )
        return found

    def _is_name(self, frame_id: str) -> bool:
        if not frame_id:
            self.dropped["header.frame_id names no phone"] += 1
        return bool(frame_id)

    def _place_camera(self) -> None:
        camera = Camera(*self._lens[:2], *self._tf.mount) if self._tf.mount else self._lens
        if camera != self.camera:
            self.camera = camera


def usual_rate_hz(stamps: Iterable[float]) -> float:
    """Return the rate of a camera's stamps, not counting gaps; 0 if it is no camera's rate."""
    gaps_s = [b - a for a, b in pairwise(stamps) if 0 < b - a < LONGEST_PERIOD_S]
    if not gaps_s:
        return 0.0
    usual_s = median_low(gaps_s)
    return min(60.0, round(1 / fmean(gap for gap in gaps_s if abs(gap / usual_s - 1) < 0.4), 3))


def _make_finite(detection: Any) -> bool:
    """Zero the NaNs that depth cameras leave in a pose. Say whether the box itself is finite."""
    for result in detection.results:
        for part in (result.hypothesis, result.pose.pose.position, result.pose.pose.orientation):
            for name, value in vars(part).items():
                if isinstance(value, float) and not math.isfinite(value):
                    setattr(part, name, 0.0)
        if not math.isfinite(result.pose.covariance.sum()):
            result.pose.covariance = np.zeros(36)
    box, center = detection.bbox, detection.bbox.center
    return math.isfinite(
        center.position.x + center.position.y + center.theta + box.size_x + box.size_y
    )
