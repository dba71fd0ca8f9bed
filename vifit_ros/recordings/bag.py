"""A bag of phones and detections as a Recording. It is streamed anew each time it is read."""

import logging
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from typing import Any

from reckoning_common.bags import BagReader, Topic, stamp_seconds
from reckoning_common.errors import ReckoningError
from vifit_ros.core.inputs import Input
from vifit_ros.recordings import message_types as types
from vifit_ros.recordings.config import MessageConfig
from vifit_ros.recordings.detections import from_yolo
from vifit_ros.recordings.intake import RATE_FRAMES, Intake, usual_rate_hz
from vifit_ros.recordings.recording import Recording

MOST_STATIC_TRANSFORMS = 1000  # messages; some drivers repeat theirs for the whole recording

log = logging.getLogger(__name__)


def read_bag(
    path: Path,
    name: str,
    config: MessageConfig,
    imu_topics: Sequence[str] = (),
    detections_topic: str | None = None,
) -> Recording:
    """Open a bag. Its topics are found by type."""
    with BagReader(path, types.definitions()) as bag:
        detections = find_detections(bag, detections_topic)
        wanted: Sequence[str | None] = imu_topics or [None]
        topics = [bag.find_topic(types.IMU, name=each, option="--imu-topic") for each in wanted]
        topics += [detections, *bag.topics_of(types.MAGNETIC_FIELD, types.FTM_RANGE)]
        survey = Intake(config)
        rate_hz = _survey_camera(bag, detections, survey)

    def say(warnings: list[str]) -> None:
        for warning in warnings:
            log.warning("%s: %s", name, warning)

    def arrivals() -> Iterator[tuple[Input, float]]:
        intake = Intake(config)
        intake.follow(survey.camera_frame)
        with BagReader(path, types.definitions()) as bag:
            readers = {topic.name: _reader(bag, intake, topic) for topic in topics}
            _read_static(bag, intake)
            for topic, recorded_ns, data in bag.raw([*readers, *_moving_topics(bag)]):
                if (read := readers.get(topic)) is None:
                    intake.moving_transforms(data, partial(bag.decode, topic))
                    yield from zip(intake.take_poses(), repeat(recorded_ns * 1e-9))
                elif (item := read(data)) is not None:
                    yield item, recorded_ns * 1e-9
        if intake.camera[2:] != survey.camera[2:]:
            say(["the camera's height or tilt changes in TF, but its first is used throughout"])
        dropped = [f"dropped {count}: {cause}" for cause, count in intake.dropped.items()]
        say([each for each in intake.warnings() if each not in survey.warnings()] + dropped)

    say(survey.warnings())
    return Recording(
        name,
        survey.camera,
        lambda: (item for item, _ in arrivals()),
        frame_rate_hz=rate_hz,
        frame_count=detections.count,
        scene=path.resolve().parent.name,
        arrivals=arrivals,
    )


def find_detections(bag: BagReader, name: str | None = None) -> Topic:
    """Return the named topic of detections, or else the only one that is not ViFiT's own output."""
    kinds = (types.DETECTIONS, types.YOLO_DETECTIONS)
    inputs = [t for t in bag.topics_of(*kinds) if not t.name.endswith("detections_filled")]
    if name is None and len(inputs) == 1:
        return inputs[0]
    return bag.find_topic(*kinds, name=name, option="--detections-topic")


def _reader(bag: BagReader, intake: Intake, topic: Topic) -> Callable[[bytes], Input | None]:
    def detections(data: bytes) -> Input | None:
        message = bag.decode(topic.name, data)
        try:
            return intake.detections(from_yolo(message) if yolo else message)
        except AttributeError as error:
            raise ReckoningError(
                f"{topic.name} holds an older {topic.type}, which has no field {error.name!r}; "
                "vision_msgs 4 (ROS 2 Humble) or newer is needed"
            ) from None

    def inertial(data: bytes) -> Input | None:
        try:
            return read(bag.as_cdr(topic.name, data))
        except (struct.error, IndexError, UnicodeDecodeError):
            raise ReckoningError(
                f"{bag.path}: a message on {topic.name} is truncated or damaged"
            ) from None

    yolo, read = (
        topic.type == types.YOLO_DETECTIONS,
        intake.imu if topic.type == types.IMU else intake.mag,
    )
    if topic.type == types.FTM_RANGE:
        return lambda data: intake.ftm(bag.decode(topic.name, data))
    return inertial if topic.type in (types.IMU, types.MAGNETIC_FIELD) else detections


def _read_static(bag: BagReader, intake: Intake) -> None:
    static = [topic.name for topic in bag.topics_of(types.TF) if topic.latched]
    for _, _, message in islice(bag.messages(static), MOST_STATIC_TRANSFORMS):
        intake.transforms(message)


def _moving_topics(bag: BagReader) -> list[str]:
    return [topic.name for topic in bag.topics_of(types.TF) if not topic.latched]


def _survey_camera(bag: BagReader, detections: Topic, intake: Intake) -> float:
    """Give the intake what the bag says of the detections' camera; return its rate, or 0."""

    def opening(topic: Topic) -> list[Any]:
        return [message for _, _, message in islice(bag.messages([topic.name]), RATE_FRAMES)]

    frames = opening(detections)
    intake.follow(frames[0].header.frame_id)
    cameras = [opening(topic) for topic in bag.topics_of(types.CAMERA_INFO)]
    matching = [infos for infos in cameras if infos[0].header.frame_id == intake.camera_frame]
    for info in (matching or cameras)[0] if matching or len(cameras) == 1 else ():
        intake.camera_info(info)
    _read_static(bag, intake)
    for topic, _, data in bag.raw(_moving_topics(bag)):
        intake.moving_transforms(data, partial(bag.decode, topic))
        if intake.take_poses():
            break
    rate_hz = intake.camera_rate_hz()
    own = (f.header.stamp for f in frames if f.header.frame_id == frames[0].header.frame_id)
    return rate_hz and max(rate_hz, usual_rate_hz(map(stamp_seconds, own)))
