"""A reconstructed frame as ROS messages, for the node to publish or a bag to hold."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from reckoning_common.bags import write_bag
from vifit_ros.core.outputs import Frame, Track
from vifit_ros.recordings.detections import detection
from vifit_ros.recordings.message_types import (
    DETECTIONS,
    HEADER,
    TRACK,
    TRACKS,
    build,
    definitions,
    encode,
    header,
    stamp_ns,
)

OPTICAL_FRAME = "camera_optical_frame"  # for a camera that has not given its frame a name
SOURCE_SEEN, SOURCE_RECONSTRUCTED, SOURCE_PREDICTED = range(3)  # of msg/Track.msg


def frame_header(frame: Frame, camera_frame: str) -> Any:
    """Return the detector's own header if it sent this frame, so that stamps match exactly."""
    source: Any = frame.source
    return source.header if source is not None else header(frame.t, camera_frame or OPTICAL_FRAME)


def filled_detections(frame: Frame, head: Any) -> bytes:
    """Return a Detection2DArray: the detector's detections unchanged, then the reconstructed."""
    source: Any = frame.source
    detections = [] if source is None else list(source.detections)
    for track in frame.tracks:
        if source is None or not track.seen:
            box = (track.x, track.y, track.width, track.height)
            detections.append(detection(head, _id(track), box, track.depth_m, track.expected_iou))
    return encode(build(DETECTIONS, head, detections), DETECTIONS)


def track_array(frame: Frame, head: Any) -> bytes:
    """Return a TrackArray."""
    tracks = []
    for track in frame.tracks:
        xx, xy, yy = track.covariance
        filled = SOURCE_RECONSTRUCTED if track.phone else SOURCE_PREDICTED
        tracks.append(
            build(
                TRACK,
                _id(track),
                track.phone,
                SOURCE_SEEN if track.seen else filled,
                track.x,
                track.y,
                track.width,
                track.height,
                track.depth_m if math.isfinite(track.depth_m) else 0.0,
                np.array([xx, xy, xy, yy], float),
                track.expected_iou,
                track.unseen_s,
            )
        )
    return encode(build(TRACKS, head, frame.real, tracks), TRACKS)


def write_results(frames: Iterable[Frame], path: Path) -> None:
    """Write a bag of what the node would have published."""
    with write_bag(path, definitions()) as bag:
        bag.add_topic("/detections_filled", DETECTIONS)
        bag.add_topic("/tracks", TRACKS)
        bag.add_topic("/frame_request", HEADER)
        camera_frame = ""
        for frame in frames:
            head, recorded_ns = frame_header(frame, camera_frame), stamp_ns(frame.t)
            camera_frame = head.frame_id
            bag.write_raw("/detections_filled", recorded_ns, filled_detections(frame, head))
            bag.write_raw("/tracks", recorded_ns, track_array(frame, head))
            if frame.request:
                bag.write_raw("/frame_request", recorded_ns, encode(head, HEADER))


def _id(track: Track) -> str:
    return track.id if track.id or track.seen else track.phone
