"""What the running ViFiT node promises, on good input and on bad."""

import math
import re
import subprocess
import sys
import time
from array import array
from itertools import count

import numpy as np
import pytest
from rclpy.serialization import serialize_message
from ros_harness import check_rviz_config, running, values
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage
from vifit_feed import CAMERA, PATIENT, Feed, stamp, walkers
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import Marker, MarkerArray

from formerreckoning_ros.msg import Track
from reckoning_common.frames import FrameTree
from reckoning_common.ros import qos
from reckoning_common.ros.processes import executable
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.inputs import (
    CameraFrame,
    CameraPose,
    Detection,
    ImuSample,
    MagSample,
    RangeSample,
)
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.recordings import message_types as types
from vifit_ros.recordings.camera_pose import camera_transform
from vifit_ros.recordings.convert import GROUND_FRAME, to_message
from vifit_ros.recordings.results import OPTICAL_FRAME

LAG_S = PATIENT["reorder_window"] + 0.2  # Input this far past a frame is sure to free it.


@pytest.fixture(scope="module")
def shared_feed():
    with running("vifit_node", PATIENT) as node:
        yield Feed(node)


@pytest.fixture
def feed(shared_feed):
    restart(shared_feed)
    return shared_feed


def restart(feed):
    feed.deliver([])
    feed.node.call(Empty, "vifit_node/reset")


def run(feed, inputs, until_t):
    """Return the frames from 100 s on. DDS keeps no order between topics, so the inputs go in
    rounds that fix it: an empty frame, the phones, the camera, and a late word that ends the wait.
    """
    inputs = list(inputs)
    feed.deliver([CameraFrame(99.0, [])])
    # On a busy machine ftm overtakes imu, and a lead of 3 s would be a jump of the phone's clock.
    samples = [item for item in inputs if not isinstance(item, CameraFrame)]
    for part in sorted({item.t // 2.5 for item in samples}):
        feed.deliver(item for item in samples if item.t // 2.5 == part)
    feed.tracks.clear()  # Only now have the frames that ended an earlier pass surely arrived.
    feed.filled.clear()
    feed.deliver(item for item in inputs if isinstance(item, CameraFrame))
    feed.send([RangeSample(until_t + LAG_S, "metronome", math.nan)])
    return [frame for frame in feed.until(until_t) if 99.99 < stamp(frame) < until_t + 0.01]


def boxes(frames):
    return [[(t.id, t.center_x, t.center_y, t.size_y) for t in frame.tracks] for frame in frames]


def edit_frames(inputs, edit):
    return [
        item._replace(detections=edit(item)) if isinstance(item, CameraFrame) else item
        for item in inputs
    ]


def test_real_boxes_pass_through_and_hidden_people_are_filled_and_marked(feed):
    def hide(frame):
        hidden = {"phone_2", *(("phone_0", "stranger") if 102 < frame.t < 103.01 else ())}
        people = [*frame.detections, Detection("stranger", 900.0, 300.0, 50.0, 130.0)]
        return [each for each in people if each.id not in hidden]

    hidden_pair = {
        ("phone_0", "phone_0", Track.SOURCE_RECONSTRUCTED),
        ("stranger", "", Track.SOURCE_PREDICTED),
    }
    inputs = edit_frames(walkers(4), hide)
    frames = run(feed, inputs, 103.9)
    sent = [item for item in inputs if isinstance(item, CameraFrame)]
    both = [message for message in feed.filled if stamp(message) > 99.99]
    assert len(frames) == len(sent)
    for camera, frame, filled in zip(sent, frames, both, strict=False):
        added = {(t.id, t.phone, t.source) for t in frame.tracks if t.source != t.SOURCE_SEEN}
        assert added == (hidden_pair if 102 < camera.t < 103.01 else set())
        assert [each.id for each in filled.detections] == [track.id for track in frame.tracks]
        passed = types.decode(serialize_message(filled), types.DETECTIONS)
        del passed.detections[len(camera.detections) :]
        original = to_message(camera)[1]
        assert types.encode(passed, types.DETECTIONS) == original


def test_a_frame_does_not_depend_on_what_comes_after_it(feed):
    inputs = walkers(6, keep_every=20)
    whole = boxes(run(feed, inputs, 103.5))
    restart(feed)
    assert boxes(run(feed, [item for item in inputs if item.t <= 103.5], 103.5)) == whole
    assert len(whole[-1]) == 3


def test_late_detections_and_a_second_pass_give_what_prompt_input_gives_offline(feed):
    inputs, offline = walkers(5, keep_every=20), Reconstructor(Config(), CAMERA)
    frames = [frame for item in [CameraFrame(99.0, []), *inputs] for frame in offline.add(item)]
    expected = [track.x for frame in frames if frame.t < 104.01 for track in frame.tracks]
    for _ in range(2):  # The step back in time, as of a looping bag, is the only reset between.
        live = [track.center_x for frame in run(feed, inputs, 104.0) for track in frame.tracks]
        assert live == pytest.approx(expected, abs=0.01)


def test_a_track_ends_when_its_phone_falls_silent_and_returns_with_it(feed):
    def heard(item):
        return isinstance(item, CameraFrame) or item.phone != "phone_1" or not 101 < item.t < 105

    frames = run(feed, filter(heard, walkers(8, keep_every=60)), 107.5)
    present = [any(track.phone == "phone_1" for track in frame.tracks) for frame in frames]
    assert all(present[1:10]) and not any(present[35:50]) and all(present[61:])


def test_corrupted_input_never_gives_a_nan_nor_stops_the_node(feed):
    rng = np.random.default_rng(0)

    def corrupt(item):
        bad = float(rng.choice([math.nan, math.inf, -math.inf, 1e300, -157.0, 0.0]))
        match item, rng.integers(25):
            case ImuSample(), 0:
                return [item._replace(accel=(bad, bad, 9.8), gyro=(0.0, bad, 0.0))]
            case MagSample(), 0:
                return [item._replace(field_ut=(bad, bad, bad))]
            case RangeSample(), 0 | 1 | 2 | 3 | 4:
                return [item._replace(range_m=bad, deviation_m=bad)]
            case CameraFrame(detections=[first, *others]), number if number < 12:
                field = rng.choice(["x", "width", "height", "depth_m"])
                return [item._replace(detections=[first._replace(**{field: bad}), *others, first])]
            case _, 13:
                return [item, item, item._replace(t=item.t - 0.3)]
            case ImuSample(), 14:
                return [item._replace(phone=""), item]
        return [item]

    frames = run(feed, [bad for item in walkers(8, keep_every=5) for bad in corrupt(item)], 107.5)
    assert sum(t.source == t.SOURCE_RECONSTRUCTED for f in frames for t in f.tracks) > 100
    assert not re.findall(r".{0,40}\b(?:nan|inf)\b", str([frames, feed.filled]))
    assert "dropped: header.frame_id names no phone" in values(feed.node.status())


def test_zero_stamps_and_wrong_units_are_named(feed):
    inputs = walkers(3 + LAG_S, phones=1)
    samples = [item for item in inputs if isinstance(item, ImuSample)]
    feed.send(each._replace(accel=[a / 9.8 for a in each.accel]) for each in samples)
    feed.node.status("send m/s^2")
    restart(feed)
    stuck = [each._replace(t=0.0) for each in samples[:9]]
    assert "dropped" in feed.node.status("repeated", lambda: feed.send(stuck)).message


def test_boxes_scaled_to_one_and_a_second_camera_are_named(feed):
    feed.send(CameraFrame(100 + k, [Detection("1", 0.5, 0.5, 0.1, 0.3)]) for k in range(13))
    feed.node.status("not scaled to 0-1")
    other = types.encode(
        types.build(types.DETECTIONS, types.header(112.05, "rear"), []), types.DETECTIONS
    )

    def send():
        feed.publishers["detections"].publish(other)
        feed.sent["detections"] += 1

    assert "run a node for each camera" in feed.node.status("second camera", send).message


def test_a_camera_s_pose_comes_from_tf_and_its_end_is_named():
    with running("vifit_node") as node:
        feed, moving = Feed(node, qos.SENSOR), node.publisher(TFMessage, "tf", qos.TF)
        mount = Camera(height_m=0.6, pitch_rad=0.0)
        static = node.publisher(TFMessage, "tf_static", qos.TF_STATIC)
        static.publish(camera_transform(mount, 0, GROUND_FRAME, OPTICAL_FRAME, inverse=False))
        node.wait(lambda: moving.get_subscription_count(), "the node to read /tf")
        stamps = count(100)

        def send():
            moving.publish(to_message(CameraPose(50.0, 1, 2, 3))[1])
            feed.send([CameraFrame(next(stamps), [])])

        node.status("newest pose", send)
        node.wait(lambda: values(node.status())["camera height (m)"] == "0.6", "the mount")


def test_a_second_publisher_of_detections_is_named():
    with running("vifit_node") as node:
        for _ in range(2):
            node.publisher(Detection2DArray, "detections")
        assert "different cameras" in node.status("has 2 publishers").message


def test_frames_and_requests_keep_coming_in_real_time_and_rviz_gets_its_share():
    with running("vifit_node", {"request_iou": 0.95}) as node:
        assert "0 publishers" in node.status("waiting for").message
        check_rviz_config("vifit.rviz", node)
        overlays = node.probe.collect(Image, "overlay", qos.LATEST)
        markers = node.probe.collect(MarkerArray, "markers", qos.LATEST)
        static = node.probe.collect(TFMessage, "tf_static", qos.TF_STATIC)
        requests = node.probe.collect(Header, "frame_request")
        camera = node.publisher(Image, "image", qos.LATEST)
        feed, start_s = Feed(node, qos.SENSOR), time.time()
        blue = array("B", [200, 0, 0] * 64 * 36)
        camera.publish(Image(width=64, height=36, step=192, encoding="bgr8", data=blue))
        for item in walkers(3.5, keep_every=1000, start_s=start_s):
            time.sleep(max(0, item.t - time.time()))
            feed.send([item])
        frames = feed.until(start_s + 4.5)  # a second past all input
        node.wait(lambda: overlays and static and any(len(m.markers) > 5 for m in markers), "RViz")
    assert np.diff([stamp(frame) for frame in frames[1:]]) == pytest.approx(0.1, abs=1e-3)
    assert requests and requests[0].frame_id == OPTICAL_FRAME
    picture = np.frombuffer(overlays[-1].data, np.uint8).reshape(720, 1280, 3)
    assert picture[600, 1200].tolist() == [0, 0, 200]

    shown, tree = max((each.markers for each in markers), key=len), FrameTree()
    assert len({(marker.ns, marker.id) for marker in shown}) == len(shown)
    assert {"people", "names", "ranges"} <= {m.ns for m in shown if m.action == Marker.ADD}
    tree.add_transforms(static[-1].transforms)
    assert 1 < tree.lookup(shown[0].header.frame_id, OPTICAL_FRAME)[2, 3] < 6


@pytest.mark.parametrize(
    ("name", "parameter", "cause"),
    [
        ("vifit_node", "model:=/no/such/model", "/no/such/model"),
        ("frame_gate", "message_type:=sensor_msgs/msg/Imagine", "not an installed message type"),
    ],
)
def test_a_bad_parameter_is_one_line(name, parameter, cause):
    command = [sys.executable, executable(name), "--ros-args", "-p", parameter]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1
    assert cause in ended.stderr.splitlines()[-1] and "Traceback" not in ended.stderr


def test_the_gate_forwards_one_frame_for_each_request_and_says_what_it_saved():
    with running("frame_gate") as node:
        node.status("nothing publishes")
        passed = node.probe.collect(Image, "frames_gated")
        camera, requests = node.publisher(Image, "frames"), node.publisher(Header, "frame_request")
        node.settle()

        def counted(name, count):
            node.wait(lambda: values(node.status())[name] == str(count), name)

        for burst in range(2):
            if burst:
                requests.publish(Header())
                counted("requests", 1)
            for number in range(5 * burst, 5 * burst + 5):
                camera.publish(Image(width=number))
            counted("frames received", 5 * burst + 5)
        assert [image.width for image in passed] == [5]
        assert values(node.status())["share saved"] == "0.9"


@pytest.mark.parametrize("reliable", [True, False])
def test_the_gate_hears_any_camera_and_all_of_a_reliable_one_s_large_images(reliable):
    image = Image(width=1280, height=720) if reliable else Image()
    image.data = array("B", bytes(3 * image.width * image.height))
    with running("frame_gate") as node:
        camera = node.publisher(Image, "frames", qos.LOSSLESS if reliable else qos.SENSOR)
        node.settle()
        for _ in range(20):
            camera.publish(image)
            time.sleep(0.1)
        node.wait(lambda: values(node.status())["frames received"] == "20", "every frame")
