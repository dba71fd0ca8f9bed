"""Bad sensors and bad set-ups: the node never publishes a NaN, dies or goes quiet unexplained."""

import os
import struct
import subprocess

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Twist, TwistStamped, TwistWithCovarianceStamped
from made_drives import legs, made
from nav_msgs.msg import Odometry
from odometry_robot import (
    drive,
    estimate_rows,
    imu_message,
    offline,
    robot,
    seconds,
    stamp_of,
    tf_message,
    wheel_message,
)
from ros_harness import running, values
from sensor_msgs.msg import Imu
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import ACCEL, GYRO, POSE_COVARIANCE, POSITION
from formerreckoning_ros.live.messages import POSE
from formerreckoning_ros.live.transforms import Transforms
from reckoning_common.ros import qos
from reckoning_common.ros.probe import open_probe, wait_until
from reckoning_common.ros.processes import node_process


@pytest.fixture(scope="module")
def shared():
    with robot() as started:
        yield started


@pytest.fixture
def fresh(shared):
    """The shared node, reset, with nothing left in its queue."""
    marker = drive()[0][:2]
    marker[:, 0] += 1000
    shared.answer(marker)
    shared.node.call(Empty, "odom_node/reset")
    return shared


def assert_sound(rows):
    assert np.isfinite(rows).all()
    assert (np.diff(rows[:, 0]) > 0).all()
    steps_m = np.linalg.norm(np.diff(rows[:, POSITION], axis=0), axis=1)
    assert (steps_m < Config().max_speed * np.diff(rows[:, 0]).clip(min=0.01)).all()


def test_bad_samples_and_stray_stamps_are_dropped_and_change_nothing(fresh):
    imu = drive()[0]
    stream = list(imu)
    for index, column, value in (
        (550, 1, np.nan),
        (500, 6, np.inf),
        (450, 4, 1e300),
        (400, 0, 0.0),
        (350, 0, imu[0, 0] + 1e6),
        (300, 0, imu[0, 0] - 1e6),
        (250, 0, imu[249, 0]),
        (200, 0, imu[190, 0]),
    ):
        bad = imu[index].copy()
        bad[column] = value
        stream.insert(index, bad)
    np.testing.assert_allclose(fresh.answer(stream), offline(imu), rtol=0, atol=1e-9)
    counts = values(fresh.node.status())
    assert sum(int(count) for name, count in counts.items() if name.startswith("dropped")) >= 8


def test_a_second_pass_equals_the_first_even_from_stamp_zero(fresh):
    imu = drive()[0]
    imu[:, 0] = [i // 100 + i % 100 * 10**7 * 1e-9 for i in range(len(imu))]
    first, second = fresh.answer(imu), fresh.answer(imu)
    assert len(first) == len(imu)
    np.testing.assert_array_equal(first, second)


def test_a_silent_sensor_is_named_and_its_gap_is_coasted(fresh):
    imu = drive()[0]
    before = fresh.answer(imu[:350])
    status = fresh.node.status("/imu has been silent")
    assert status.level == DiagnosticStatus.ERROR
    assert "1 publisher" in status.message
    after = fresh.answer(imu[500:])
    assert len(after) == 100
    assert np.isfinite(after).all()
    assert after[0, POSE_COVARIANCE][0] > before[-1, POSE_COVARIANCE][0]
    assert values(fresh.node.status())["gaps"] == "1"


def test_the_wheels_carry_on_when_the_imu_dies(fresh):
    imu, wheel = drive(12)
    for row in wheel[wheel[:, 0] <= imu[399, 0]]:
        fresh.wheel.publish(wheel_message(row))
    fresh.node.settle()
    fresh.answer(imu[:400])
    fresh.node.status("/imu has been silent")
    for row in wheel[wheel[:, 0] > imu[399, 0]]:
        fresh.wheel.publish(wheel_message(row))
    fresh.node.wait(lambda: abs(seconds(fresh.odom[-1].header.stamp) - wheel[-1, 0]) < 1e-5, "odom")
    carried = estimate_rows(fresh.odom[-1:])[0]
    assert np.linalg.norm(carried[POSITION] - offline(imu, wheel)[-1, POSITION]) < 0.15


@pytest.mark.parametrize(
    ("topic", "kind"),
    [
        ("wheel/odom", TwistStamped),
        ("wheel/odom", TwistWithCovarianceStamped),
        ("cmd_vel", Twist),
        ("cmd_vel", TwistStamped),
    ],
)
def test_each_type_of_wheels_and_commands_is_followed(topic, kind):
    imu = made(legs((2, 0, 0), (4, 0.03, 0, 1)), shake=0).imu
    with running("odom_node") as node:
        odom, sensor = node.probe.collect(Odometry, "odom"), node.publisher(Imu, "imu")
        told = node.publisher(kind, topic)
        node.wait(lambda: "ready" in node.log(), "the node to be ready")
        node.settle()
        for rows in np.split(imu, 60):
            message = twist = kind()
            while hasattr(twist, "twist"):
                twist = twist.twist
            twist.linear.x = 0.04 * float(rows[0, 0] > 2.3)
            if topic != "cmd_vel":
                message.header.stamp = stamp_of(rows[0, 0])
            told.publish(message)
            for row in rows:
                sensor.publish(imu_message(row))
            node.wait(lambda t=row[0]: odom and seconds(odom[-1].header.stamp) > t - 1e-6, "odom")
        assert odom[-1].twist.twist.linear.x == pytest.approx(0.04, abs=0.006)


def test_a_clock_that_is_set_forward_by_years_does_not_throw_the_pose(fresh):
    imu = drive()[0][:200]
    imu[:100, 0] -= 1_600_000_000
    rows = fresh.answer(imu)
    assert len(rows) == len(imu)
    assert abs(rows[:, POSITION]).max() < 0.005


def test_saturation_and_bursts_leave_it_sound(fresh):
    imu = drive()[0]
    imu[300:305, 4] = 19.6
    burst = imu[400:500, 0].reshape(-1, 10)
    burst[:] = burst[:, -1:] - np.arange(9, -1, -1) * 1e-5
    rows = fresh.answer(imu)
    assert len(rows) == len(imu)
    assert_sound(rows)
    assert int(values(fresh.node.status())["saturated samples"]) > 0


def test_of_two_imus_on_a_topic_it_follows_one_and_says_so(fresh):
    imu = drive()[0]
    other = imu * [1, -1, 1, -1, -1, 1, -1] + np.eye(7)[0] * 0.004
    mixed = [m for a, b in zip(imu, other, strict=True) for m in (a, imu_message(b, "camera_imu"))]
    rows = fresh.answer(mixed, imu[-1, 0])
    np.testing.assert_allclose(rows, offline(imu), rtol=0, atol=1e-9)
    fresh.node.wait(lambda: "a second IMU" in fresh.node.log(), "the warning")


@pytest.mark.parametrize(
    ("part", "factor", "cause"),
    [(ACCEL, 1 / 9.81, "in g"), (GYRO, 57.3, "deg/s"), (ACCEL, -1, "mounting")],
)
def test_wrong_units_and_an_upside_down_imu_are_named(fresh, part, factor, cause):
    imu = drive(20)[0]
    imu[:, part] *= factor
    assert np.isfinite(fresh.answer(imu)).all()
    assert fresh.node.status(cause).level != DiagnosticStatus.OK


def test_stamps_that_do_not_advance_and_absent_fields_are_named(fresh):
    stuck = imu_message([0, 0, 0, 0, 0, 0, 9.8])
    for _ in range(2):  # The first report may also cover samples that were answered.
        status = fresh.node.status("stamps do not advance", lambda: fresh.imu.publish(stuck))
    assert status.level == DiagnosticStatus.ERROR
    stuck.angular_velocity_covariance[0] = -1.0
    fresh.node.status("angular_velocity is marked absent", lambda: fresh.imu.publish(stuck))


def test_a_big_endian_sensor_is_understood(fresh):
    imu = drive()[0][:3]
    for t, *reading in imu[:2]:
        stamp = imu_message([t, *reading]).header.stamp
        head = struct.pack(">4xiII9s3x", stamp.sec, stamp.nanosec, 9, b"imu_link")
        fresh.imu.publish(head + struct.pack(">104x3d72x3d72x", *reading))
    fresh.answer(imu[2:])
    np.testing.assert_allclose(fresh.odom[-1].pose.pose.orientation.x, offline(imu)[-1, 4])


def test_only_a_true_rival_for_tf_or_odom_is_reported(fresh):
    node, rows = fresh.node, iter(drive(120)[0])
    tf = node.probe.create_publisher(TFMessage, "tf", 10)

    def robot_sends(message):
        tf.publish(message)
        fresh.send([next(rows)])

    wheel_joint, rival = tf_message("base_link", "left_wheel"), tf_message("odom", "base_link")
    for _ in range(3):
        assert "also publishes" not in node.status("", lambda: robot_sends(wheel_joint)).message
    driver = node.probe.create_publisher(TFMessage, "tf", 10)
    odom = node.probe.create_publisher(Odometry, "odom", 10)
    status = node.status("also publishes odom -> base_link", lambda: driver.publish(rival))
    assert status.level == DiagnosticStatus.ERROR
    node.status("wheel_topic:=")
    for publisher in (tf, driver, odom):
        node.probe.destroy_publisher(publisher)
    node.wait(lambda: "also publishes" not in node.status().message, "the fault to clear")


def test_its_own_transform_is_no_rival_even_if_it_comes_after_the_listening():
    with open_probe("/own") as probe:
        transforms = Transforms(probe, Config(), lambda _: None)
        transforms.choose_child_frame()
        probe.create_publisher(TFMessage, "/tf", 10)
        own = probe.collect(TFMessage, "/tf", raw=True)
        wait_until(lambda: transforms.check() or transforms._listener, "the listening to start")
        late = transforms._listener.callback
        transforms.publish((1, 0), POSE.pack(0, 0, 0, 0, 0, 0, 1))
        wait_until(lambda: transforms.check() or not transforms._listener, "it to end")
        late(wait_until(lambda: own, "the transform")[0])
        assert transforms.check() == []


def test_a_fixed_parent_is_no_rival_while_the_filter_is_still_loading():
    with open_probe("/loading") as probe:
        transforms = Transforms(probe, Config(), lambda _: None)
        transforms._take_static(tf_message("base_footprint", "base_link"))
        assert transforms.check() == []
        transforms._take_static(tf_message("odom", "base_footprint"))
        assert "odom -> base_footprint" in transforms.check()[0]


def test_named_wheels_that_are_silent_and_a_frame_that_tf_spells_otherwise_are_warnings():
    with running("odom_node", remap={"wheel/odom": "base/odom"}) as node:
        sensor, rows = node.publisher(Imu, "imu"), iter(drive(120)[0])
        static = node.publisher(TFMessage, "tf_static", qos.TF_STATIC)
        static.publish(tf_message("base_link", "imu", rpy=(0, 0, np.pi)))

        def send():
            sensor.publish(imu_message(next(rows), "imu_link"))

        status = node.status("TF lacks the IMU's frame 'imu_link'", send)
        assert status.level == DiagnosticStatus.WARN
        assert "but has imu (rpy" in status.message
        assert (
            f"without wheels: waiting for {node.probe.get_namespace()}/base/odom" in status.message
        )
        static.publish(tf_message("imu", "imu_link"))
        node.wait(lambda: "TF lacks" not in node.status("", send).message, "the warning to clear")


def test_it_says_what_it_waits_for_and_stops_cleanly_however_often_it_is_told():
    with running("odom_node") as node:
        node.probe.create_publisher(Imu, "imu/data", 1)
        status = node.status("Imu is published on")
        assert status.level == DiagnosticStatus.ERROR
        assert "/imu (0 publishers" in status.message
        assert "/imu/data" in status.message
        assert "wheel" not in status.message  # which nobody named
        node.wait(lambda: "waiting for" in node.log(), "the same in the log")
        wait_until(lambda: node.process.terminate() or node.process.poll() is not None, "its exit")


@pytest.mark.parametrize(
    ("parameters", "remap", "cause"),
    [
        ({"model": "/no/such.safetensors"}, {}, "/no/such.safetensors: no such file"),
        ({"sensor_timeout": -1.0}, {}, "sensor_timeout"),
        ({"imu_mount_rpy": [0, 0, 1.57]}, {}, "write every number of a list alike"),
        ({"initial_state_from": "/no/such/bag"}, {}, "/no/such/bag"),
        ({"device": "cuda"}, {}, "CUDA GPU was not found"),
        ({}, {"wheel/odom": "odom"}, "both the wheels' topic and this node's output"),
    ],
)
def test_a_bad_set_up_ends_with_one_line(parameters, remap, cause):
    options = {
        "env": os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        "stderr": subprocess.PIPE,
        "text": True,
    }
    with node_process("odom_node", parameters, remap, **options) as process:
        log = process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert "Traceback" not in log
    assert log.splitlines()[-1].startswith("error: ")
    assert cause in log.splitlines()[-1]
