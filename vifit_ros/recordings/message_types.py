"""The ROS types that ViFiT speaks, known without ROS. The node and the bags share this codec."""

from functools import cache
from pathlib import Path
from typing import Any

from rosbags.typesys.store import Typestore

from reckoning_common.bags.types import ros2_types
from reckoning_common.bags.writer import LATEST_STAMP_S, NANOSECONDS
from reckoning_common.errors import ReckoningError

IMU = "sensor_msgs/msg/Imu"
MAGNETIC_FIELD = "sensor_msgs/msg/MagneticField"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TF = "tf2_msgs/msg/TFMessage"
HEADER = "std_msgs/msg/Header"
DETECTIONS = "vision_msgs/msg/Detection2DArray"
YOLO_DETECTIONS = "yolo_msgs/msg/DetectionArray"
FTM_RANGE = "formerreckoning_ros/msg/FtmRange"
TRACK = "formerreckoning_ros/msg/Track"
TRACKS = "formerreckoning_ros/msg/TrackArray"

# vision_msgs 4, which is not among ROS 2's core packages. A test holds these to its type hash.
VISION_FIELDS = {
    "Point2D": ["float64 x", "float64 y"],
    "Pose2D": ["Point2D position", "float64 theta"],
    "BoundingBox2D": ["Pose2D center", "float64 size_x", "float64 size_y"],
    "ObjectHypothesis": ["string class_id", "float64 score"],
    "ObjectHypothesisWithPose": [
        "ObjectHypothesis hypothesis",
        "geometry_msgs/PoseWithCovariance pose",
    ],
    "Detection2D": [
        "std_msgs/Header header",
        "ObjectHypothesisWithPose[] results",
        "BoundingBox2D bbox",
        "string id",
    ],
    "Detection2DArray": ["std_msgs/Header header", "Detection2D[] detections"],
}


@cache
def definitions() -> dict[str, str]:
    """Return the .msg text of each type that ROS 2's core lacks."""
    ours = {
        name: (Path(__file__).parent / "msg" / f"{Path(name).name}.msg").read_text()
        for name in (FTM_RANGE, TRACK, TRACKS)
    }
    return ours | {f"vision_msgs/msg/{name}": "\n".join(f) for name, f in VISION_FIELDS.items()}


@cache
def typestore() -> Typestore:
    """Return every type's class and codec."""
    return ros2_types(definitions())


def load_codecs() -> None:
    """Generate the code for each type now, which its first message would otherwise wait for."""
    for name in (DETECTIONS, TRACKS, FTM_RANGE, CAMERA_INFO, TF):
        typestore().get_msgdef(name)


def build(message_type: str, *fields: Any) -> Any:
    """Make a message from all of its fields, in order."""
    return typestore().types[message_type](*fields)


def encode(message: Any, message_type: str) -> bytes:
    """Return the bytes that a publisher sends and a bag stores."""
    return bytes(typestore().serialize_cdr(message, message_type, little_endian=True))


def decode(data: bytes, message_type: str) -> Any:
    """Return the message in these bytes."""
    return typestore().deserialize_cdr(data, message_type)


def stamp_ns(t: float) -> int:
    """Round to the microsecond, which is as much of a Unix time as a float64 holds."""
    if not 0 <= t <= LATEST_STAMP_S:
        raise ReckoningError(f"a ROS message cannot hold the stamp {t:g} s")
    return round(t * 1e6) * 1000


def header(t: float, frame_id: str) -> Any:
    """Make a std_msgs/Header."""
    stamp = build("builtin_interfaces/msg/Time", *divmod(stamp_ns(t), NANOSECONDS))
    return build(HEADER, stamp, frame_id)
