"""What Nav2, tf2 and robot_localization rely on, asked of the running node."""

import pathlib

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry, Path
from odometry_robot import (
    drive,
    estimate_rows,
    imu_message,
    offline,
    robot,
    seconds,
    tf_message,
    wheel_message,
    xyz,
    xyzw,
)
from rcl_interfaces.srv import DescribeParameters, GetParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from ros_harness import check_rviz_config, values
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu
from std_srvs.srv import Empty

from formerreckoning_ros.core import estimate
from formerreckoning_ros.core.config import Config
from reckoning_common.ros import qos


@pytest.fixture(scope="module")
def plain():
    """The node with its defaults. Each test starts time again, which resets it."""
    with robot() as running:
        yield running


@pytest.fixture(scope="module")
def tuned():
    parameters = {
        "odom_frame": "r2/odom",
        "base_link_frame": "r2/base",
        "two_d_mode": True,
        "transform_time_offset": 0.05,
        "sensor_timeout": 2,
        "show_truth": True,
        "use_sim_time": True,
        "publish_TF": False,
        "imu_mount_rpy": None,  # as `ros2 param dump` leaves it
    }
    with robot(parameters) as running:
        yield running


def test_each_sample_gives_the_library_s_estimate_as_odometry_and_tf(plain):
    imu, _ = drive()
    rows = plain.answer(imu)
    np.testing.assert_allclose(rows, offline(imu), rtol=0, atol=1e-9)
    last = plain.odom[-1]
    assert (last.header.frame_id, last.child_frame_id) == ("odom", "base_link")
    plain.node.wait(lambda: len(plain.tf) == len(plain.odom), "a transform for each sample")
    for message, odom in zip(plain.tf, plain.odom, strict=True):
        (each,) = message.transforms
        assert (each.header, each.child_frame_id) == (odom.header, "base_link")
        assert xyz(each.transform.translation) == xyz(odom.pose.pose.position)
        assert xyzw(each.transform.rotation) == xyzw(odom.pose.pose.orientation)


def test_it_runs_its_network_without_importing_torch(plain):
    libraries = pathlib.Path(f"/proc/{plain.node.process.pid}/maps").read_text()
    assert "onnxruntime" in libraries
    assert "libtorch" not in libraries


def test_poses_are_continuous_and_covariances_are_never_zero(plain):
    rows = plain.answer(drive()[0])
    assert np.linalg.norm(np.diff(rows[:, estimate.POSITION], axis=0), axis=1).max() < 0.03
    np.testing.assert_allclose(np.linalg.norm(rows[:, estimate.QUATERNION], axis=1), 1, atol=1e-9)
    for part in (estimate.POSE_COVARIANCE, estimate.TWIST_COVARIANCE):
        covariance = rows[:, part].reshape(-1, 6, 6)
        np.testing.assert_allclose(covariance, covariance.transpose(0, 2, 1), atol=1e-12)
        assert np.linalg.eigvalsh(covariance).min() > 0


def test_it_holds_still_while_parked_with_a_biased_gyro(plain):
    rows = plain.answer(drive()[0][:200])
    assert abs(rows[-1, estimate.POSITION]).max() < 0.01
    assert abs(Rotation.from_quat(rows[-1, estimate.QUATERNION]).as_euler("xyz")[2]) < 0.01


def test_qos_matches_any_sensor_and_any_reader(plain):
    probe = plain.node.probe

    def profile(endpoints, topic):
        found = endpoints(probe.resolve_topic_name(topic))
        return next(each.qos_profile for each in found if each.node_name == "odom_node")

    heard, offered = probe.get_subscriptions_info_by_topic, probe.get_publishers_info_by_topic
    for topic in ("imu", "wheel/odom"):
        assert profile(heard, topic).reliability == ReliabilityPolicy.BEST_EFFORT
    assert profile(heard, "tf_static").durability == DurabilityPolicy.TRANSIENT_LOCAL
    for topic in ("odom", "tf"):
        assert profile(offered, topic).reliability == ReliabilityPolicy.RELIABLE
    sensor = plain.node.publisher(Imu, "imu", qos.SENSOR)
    row, before = drive()[0][-1], len(plain.odom)

    def heard_best_effort():
        row[0] += 0.01
        sensor.publish(imu_message(row))
        return len(plain.odom) > before

    plain.node.wait(heard_best_effort, "an answer to a best-effort publisher")
    probe.destroy_publisher(sensor)
    plain.answer([row + 0.01 * np.eye(7)[0]])


def test_wheels_are_used_and_their_silence_is_only_a_warning(plain):
    imu, wheel = drive()
    plain.answer(imu[:100])
    wheel = wheel[wheel[:, 0] > imu[100, 0]]
    for row in wheel:
        plain.wheel.publish(wheel_message(row))
    assert "/wheel/odom has been silent" in plain.node.status("without wheels").message
    rows = plain.answer(imu[100:])
    np.testing.assert_allclose(rows, offline(imu, wheel)[100:], rtol=0, atol=1e-6)
    assert abs(rows - offline(imu)[100:]).max() > 1e-4


def test_set_pose_moves_it_and_reset_brings_it_back(plain):
    imu, node = drive()[0], plain.node
    set_pose = node.publisher(PoseWithCovarianceStamped, "set_pose")
    node.settle()
    plain.answer(imu[:150])
    message = PoseWithCovarianceStamped()
    p, q = message.pose.pose.position, message.pose.pose.orientation
    for frame, x in (("map", 9.0), ("odom", float("nan")), ("odom", 3.0)):
        message.header.frame_id, p.x, p.y, q.z, q.w = frame, x, -2.0, 1.0, 0.0
        set_pose.publish(message)
    node.wait(lambda: "pose set" in node.log(), "set_pose")
    assert node.log().count("ignoring set_pose") == 2
    row = plain.answer(imu[150:160])[-1]
    np.testing.assert_allclose(row[estimate.POSITION], [3, -2, 0], atol=0.01)
    assert abs(row[estimate.QUATERNION][2]) > 0.999
    node.call(Empty, "odom_node/reset")
    np.testing.assert_allclose(plain.answer(imu[160:]), offline(imu[160:]), rtol=0, atol=1e-9)


def test_parameters_are_described_and_read_only(plain):
    names, node = list(Config.model_fields), plain.node
    described = node.call(DescribeParameters, "odom_node/describe_parameters", names=names)
    assert [each.name for each in described.descriptors] == names
    assert all(each.description and each.read_only for each in described.descriptors)
    limits = described.descriptors[names.index("transform_time_offset")].floating_point_range[0]
    assert (limits.from_value, limits.to_value) == (-1, 1)
    change = [Parameter("publish_tf", value=False).to_parameter_msg()]
    answer = node.call(SetParameters, "odom_node/set_parameters", parameters=change)
    assert not answer.results[0].successful


def test_robot_localization_s_parameter_names_work(tuned):
    rows = tuned.answer(drive()[0])
    assert not rows[:, [3, 4, 5]].any()  # z, and the quaternion's x and y
    tuned.node.wait(lambda: len(tuned.tf) == len(tuned.odom), "the transforms")
    odom, (each,) = tuned.odom[-1], tuned.tf[-1].transforms
    assert (odom.header.frame_id, odom.child_frame_id) == ("r2/odom", "r2/base")
    assert (each.header.frame_id, each.child_frame_id) == ("r2/odom", "r2/base")
    assert seconds(each.header.stamp) - rows[-1, 0] == pytest.approx(0.05, abs=1e-6)
    answer = tuned.node.call(GetParameters, "odom_node/get_parameters", names=["sensor_timeout"])
    assert answer.values[0].double_value == 2.0
    assert "unknown parameter 'publish_TF'; did you mean 'publish_tf'?" in tuned.node.log()


def test_diagnostics_come_even_with_no_clock(tuned):
    status = tuned.node.status()
    assert status.name.endswith("/odom_node")
    assert "gaps" in values(status)


def test_rviz_gets_both_paths_in_one_frame(tuned):
    node = tuned.node
    for name in ("odom.rviz", "odom_car.rviz"):
        check_rviz_config(name, node)
    estimated, true = (node.probe.collect(Path, name) for name in ("path", "true_path"))
    truth = node.publisher(Odometry, "ground_truth")
    node.settle()
    rows = tuned.answer(drive()[0])
    elsewhere = Rotation.from_euler("z", 1.0)
    for odom, row in zip(tuned.odom[-len(rows) :], rows, strict=True):
        p, q = odom.pose.pose.position, odom.pose.pose.orientation
        p.x, p.y, p.z = (elsewhere.apply(row[estimate.POSITION]) + 50).tolist()
        turned = elsewhere * Rotation.from_quat(row[estimate.QUATERNION])
        q.x, q.y, q.z, q.w = turned.as_quat().tolist()
        truth.publish(odom)
    for paths in (estimated, true):

        def ends_at_the_robot(paths=paths):
            end = xyz(paths[-1].poses[-1].pose.position) if paths else [np.inf] * 3
            return np.linalg.norm(end - rows[-1, estimate.POSITION]) < 0.08

        node.wait(ends_at_the_robot, "a path that ends at the robot")
        assert len(paths[-1].poses) > 5
        assert {pose.header.frame_id for pose in paths[-1].poses} == {"r2/odom"}


def test_the_whole_mounting_comes_from_tf_and_base_footprint_keeps_its_child():
    mount = estimate.Mount((np.pi, 0.0, 0.5), (0.2, -0.1, 0.3))
    imu, turn = drive()[0], Rotation.from_euler("xyz", mount.rpy)
    for part in (estimate.GYRO, estimate.ACCEL):
        imu[:, part] = turn.apply(imu[:, part], inverse=True)
    static = tf_message("base_footprint", "base_link", (0.1, 0, 0.2), (0, 0, 0.3))
    static.transforms += tf_message("base_link", "plate", mount.xyz).transforms
    static.transforms += tf_message("plate", "imu_link", rpy=mount.rpy).transforms
    with robot() as turtlebot:
        turtlebot.tf_static.publish(static)
        turtlebot.node.wait(
            lambda: values(turtlebot.node.status())["TF child frame"] == "base_footprint", "TF"
        )
        rows = turtlebot.answer(imu)
        turtlebot.node.wait(lambda: len(turtlebot.tf) == len(imu), "the transforms")
    np.testing.assert_allclose(rows, offline(imu, mount=mount), rtol=0, atol=1e-6)
    (each,) = turtlebot.tf[-1].transforms
    assert each.child_frame_id == "base_footprint"
    footprint = Rotation.from_quat(xyzw(each.transform.rotation))
    position = xyz(each.transform.translation) + footprint.apply([0.1, 0, 0.2])
    np.testing.assert_allclose(position, rows[-1, estimate.POSITION], atol=1e-9)
    attitude = footprint * Rotation.from_euler("z", 0.3)
    assert (attitude.inv() * Rotation.from_quat(rows[-1, estimate.QUATERNION])).magnitude() < 1e-9


def test_frequency_thins_odometry_and_tf_and_every_sample_still_counts():
    imu = drive()[0]
    with robot({"frequency": 20}) as slow:
        slow.send(imu)
        slow.node.wait(lambda: len(slow.odom) == len(slow.tf) == 121, "20 a second")
    rows, expected = estimate_rows(slow.odom), offline(imu)
    np.testing.assert_allclose(np.diff(rows[1:, 0]), 0.05, atol=1e-5)
    np.testing.assert_allclose(rows, expected[np.isin(expected[:, 0], rows[:, 0])], atol=1e-9)


def test_publish_tf_off_leaves_tf_alone_and_two_robots_do_not_mix(plain):
    before = len(plain.odom)
    with robot({"publish_tf": False}) as second:
        assert len(second.answer(drive()[0][:100])) == 100
        probe = second.node.probe
        assert probe.count_publishers(probe.resolve_topic_name("tf")) == 0
    assert len(plain.odom) == before
