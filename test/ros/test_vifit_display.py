"""What RViz and Nav2 are given of a frame, for a camera that stands and one that moves."""

import math

import pytest
from crossing.robot import places
from ros_harness import running
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vifit_feed import CAMERA, PATIENT, Feed, stamp, walkers

from reckoning_common.frames import FrameTree
from reckoning_common.ros import qos
from vifit_ros.core.inputs import CameraPose
from vifit_ros.core.outputs import Frame, Person, Track
from vifit_ros.live.config import NodeConfig
from vifit_ros.live.markers import draw_markers
from vifit_ros.recordings.results import OPTICAL_FRAME

ANN = Person("1", "ann", 10.0, 24.0, (0.0, 0.0, 0.0), (0.0, 0.0), 0.0)
ANN_S_BOX = Track("1", "ann", 640, 360, 40, 120, 4.0, (0, 0, 0), 1.0, 0, 0.0, (4, 0), 4.0)
FACING_Y = CameraPose(0.0, 10.0, 20.0, math.pi / 2)


def shown(space, people=(ANN,), **settings):
    frame = Frame(0.0, [ANN_S_BOX], True, False, people=people, pose=FACING_Y)
    camera = CAMERA._replace(height_m=0.6, pitch_rad=0.0)
    markers = draw_markers(frame, camera, NodeConfig(**settings), Header(frame_id="odom")).markers
    return [marker for marker in markers if marker.ns == space]


def place(marker):
    return pytest.approx((marker.pose.position.x, marker.pose.position.y))


def test_the_camera_s_marker_goes_with_the_robot_and_people_stay_where_they_are():
    (arrow,), (person,) = shown("camera"), shown("people")
    turn = arrow.pose.orientation
    ahead = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).apply([1, 0, 0])
    assert ahead == pytest.approx([0, 1, 0])
    assert (place(arrow), place(person)) == ((10, 20), (10, 24))


@pytest.mark.parametrize(("frame", "centre"), [("camera", (10, 21)), ("fixed", (1, 0))])
def test_a_range_ring_lies_round_the_access_point(frame, centre):
    (ring,) = shown("ranges", access_point_xyz=(1, 0, 0.5), access_point_frame=frame)
    assert place(ring) == centre


def test_someone_unseen_who_has_no_phone_is_marked_as_predicted():
    people = [ANN._replace(unseen_s=1.0), ANN._replace(id="2", phone="", unseen_s=1.0)]
    assert [name.text for name in shown("names", people)] == ["ann", "2(predicted)"]


def test_a_fixed_camera_s_footprints_lie_under_its_boxes_in_a_frame_that_tf_knows():
    with running("vifit_node", PATIENT) as node:
        clouds = node.probe.collect(PointCloud2, "people", qos.OUTPUT)
        static = node.probe.collect(TFMessage, "tf_static", qos.TF_STATIC)
        feed = Feed(node)
        feed.deliver(walkers(6.0))
        node.wait(lambda: static and clouds and stamp(clouds[-1]) >= 105.0, "people")
        cloud = clouds[-1]
        frames = {stamp(frame): frame for frame in feed.until(stamp(cloud))}
    tree, points = FrameTree(), places(cloud)
    tree.add_transforms(static[-1].transforms)
    lens_from_ground = tree.lookup(OPTICAL_FRAME, cloud.header.frame_id)
    x, _, z = lens_from_ground[:3, :2] @ [points.real, points.imag] + lens_from_ground[:3, 3:]
    columns = 640 + 528 * x / z
    boxes = frames[stamp(cloud)].tracks
    assert boxes and all(abs(columns - box.center_x).min() < box.size_x / 2 for box in boxes)
