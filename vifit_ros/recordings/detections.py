"""Build vision_msgs detections: from boxes, and from yolo_ros's own messages."""

import math
from typing import Any

import numpy as np

from vifit_ros.recordings.message_types import DETECTIONS, build

PERSON = "person"
_NO_COVARIANCE = np.zeros(36)


def detection(
    header: Any,
    track_id: str,
    box: tuple[float, float, float, float],
    depth_m: float,
    score: float = 1.0,
    class_id: str = PERSON,
) -> Any:
    """Make a Detection2D of a centre and a size. Its pose holds the depth as z, or 0 if unknown."""
    x, y, width, height = box
    position = build("geometry_msgs/msg/Point", 0.0, 0.0, depth_m if 0 < depth_m < math.inf else 0)
    upright = build("geometry_msgs/msg/Quaternion", 0.0, 0.0, 0.0, 1.0)
    pose = build("geometry_msgs/msg/Pose", position, upright)
    result = build(
        "vision_msgs/msg/ObjectHypothesisWithPose",
        build("vision_msgs/msg/ObjectHypothesis", class_id, score),
        build("geometry_msgs/msg/PoseWithCovariance", pose, _NO_COVARIANCE),
    )
    center = build("vision_msgs/msg/Pose2D", build("vision_msgs/msg/Point2D", x, y), 0.0)
    bbox = build("vision_msgs/msg/BoundingBox2D", center, width, height)
    return build("vision_msgs/msg/Detection2D", header, [result], bbox, track_id)


def from_yolo(message: Any) -> Any:
    """Turn a yolo_msgs/DetectionArray into a Detection2DArray.

    A 3D box gives the depth only if yolo_ros was told to leave it in the image's frame.
    """
    detections = []
    for each in message.detections:
        center, size = each.bbox.center.position, each.bbox.size
        in_camera = each.bbox3d.frame_id == message.header.frame_id
        depth_m = each.bbox3d.center.position.z if in_camera else math.nan
        box = (center.x, center.y, size.x, size.y)
        class_id = each.class_name or str(each.class_id)
        detections.append(detection(message.header, each.id, box, depth_m, each.score, class_id))
    return build(DETECTIONS, message.header, detections)
