"""`vifit play`."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from reckoning_common.bags import BagReader
from reckoning_common.ros.replay import Played, play
from vifit_ros.recordings import message_types as types
from vifit_ros.recordings.convert import write_recording
from vifit_ros.recordings.sources import find_source

FRAME_TYPES = (
    types.DETECTIONS,
    types.YOLO_DETECTIONS,
    "sensor_msgs/msg/Image",
    "sensor_msgs/msg/CompressedImage",
)
# Recorded beside the inputs, they would be mixed with what the node now makes of them.
OUTPUTS = (
    "detections_filled",
    "tracks",
    "frame_request",
    "overlay",
    "markers",
    "people",
    "clearing",
)


def play_recording(
    path: Path,
    keep_every: int = 1,
    rate: float = 1.0,
    loop: bool = False,
    wait_for: Collection[str] = (),
) -> Played:
    """Publish any recording, with one in `keep_every` of its camera's frames."""
    source = find_source(path)
    with TemporaryDirectory() as folder:
        bag_path = source.path
        if source.kind != "bag":
            bag_path = Path(folder, source.place.name)
            write_recording(source.open(), bag_path)
        with BagReader(bag_path) as bag:
            frames = {topic.name for topic in bag.topics_of(*FRAME_TYPES)}
            has_inputs = bool(bag.topics_of(types.IMU))
            outputs = [name for name in bag.topics if has_inputs and Path(name).name in OUTPUTS]
        return play(
            bag_path,
            rate=rate,
            loop=loop,
            keep=lambda topic, index: topic not in frames or index % keep_every == 0,
            exclude=outputs,
            wait_for=wait_for,
        )
