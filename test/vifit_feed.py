"""Feed a running ViFiT node with the core's own inputs, over DDS."""

from collections import Counter

from ros_harness import values
from sensor_msgs.msg import CameraInfo, Imu, MagneticField
from vision_msgs.msg import Detection2DArray

from formerreckoning_ros.msg import FtmRange, TrackArray
from reckoning_common.bags import stamp_seconds
from reckoning_common.ros import qos
from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import CameraFrame
from vifit_ros.recordings.convert import to_message
from vifit_ros.recordings.results import OPTICAL_FRAME
from vifit_ros.recordings.simulator import simulate
from vifit_ros.recordings.variations import drop_frames

INPUTS = {"imu": Imu, "imu/mag": MagneticField, "ftm": FtmRange, "detections": Detection2DArray}
# Inputs come in a rush, and a busy machine may deliver one topic well after another.
PATIENT = {"reliable_input": True, "reorder_window": 10.0}
CAMERA = Camera((1280, 720), (528.0, 528.0, 640.0, 360.0))  # as Feed tells the node


def walkers(duration_s, keep_every=1, start_s=100.0, **options):
    recording = drop_frames(simulate(duration_s=duration_s, **options), keep_every)
    return [item._replace(t=item.t + start_s) for item in recording.inputs()]


def stamp(message):
    return stamp_seconds(message.header.stamp)


class Feed:
    def __init__(self, node, profile=qos.LOSSLESS):
        self.node, self.sent = node, Counter()
        self.tracks = node.probe.collect(TrackArray, "tracks")
        self.filled = node.probe.collect(Detection2DArray, "detections_filled")
        self.publishers = {
            topic: node.publisher(kind, topic, profile)
            for topic, kind in (INPUTS | {"camera_info": CameraInfo}).items()
        }
        node.wait(lambda: "ready:" in node.log(), "the node to be ready")
        node.status()  # Now the node knows of the readers above, too.
        node.settle()
        info = CameraInfo(
            width=1280, height=720, k=[528.0, 0.0, 640.0, 0.0, 528.0, 360.0, 0.0, 0.0, 1.0]
        )
        info.header.frame_id = OPTICAL_FRAME
        self.publishers["camera_info"].publish(info)

    def send(self, inputs):
        for item in inputs:
            if not isinstance(item, CameraFrame) or item.detections is not None:
                topic, message = to_message(item)
                self.publishers[topic[1:]].publish(message)
                self.sent[topic[1:]] += 1

    def deliver(self, inputs):
        """Send, and wait until the node has taken everything."""

        def taken():
            counts = values(self.node.diagnostics[-1].status[0])
            return all(counts.get(f"received: {t}") == str(n) for t, n in self.sent.items())

        self.send(inputs)
        self.node.wait(lambda: self.node.diagnostics and taken(), "the node to take its input")

    def until(self, t):
        """The frames heard so far, once one has reached t."""

        def reached(heard):
            return heard and stamp(heard[-1]) >= t - 1e-3

        self.node.wait(
            lambda: all(reached(heard) for heard in (self.tracks, self.filled)), f"frame {t}"
        )
        return list(self.tracks)
