"""The launch files under the real launch system. The wheels lack it: source a ROS."""

import os
import signal
import subprocess
from contextlib import contextmanager
from importlib.util import find_spec

import pytest
from ament_index_python import get_packages_with_prefixes
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry, Path
from odometry_robot import drive, imu_message
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from ros_harness import values
from sensor_msgs.msg import Imu

from formerreckoning_ros.recordings.convert import write_recording
from formerreckoning_ros.recordings.simulator import simulate
from reckoning_common.ros import qos
from reckoning_common.ros.probe import open_probe, wait_until
from reckoning_common.ros.processes import child_process

pytestmark = pytest.mark.skipif(find_spec("ros2launch") is None, reason="no launch system")

FAILING = """
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch_ros.actions import Node
from reckoning_common.ros.launching import share

def generate_launch_description():
    ours = IncludeLaunchDescription(share("launch", "odom.launch.py"))
    return LaunchDescription([ours, Node(package="absent", executable="absent")])
"""


def needs(package):
    return pytest.mark.skipif(package not in get_packages_with_prefixes(), reason=f"no {package}")


@contextmanager
def launched(*arguments):
    """Yield the launch's process, and check at the end that it left nothing running."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = ["ros2", "launch", "--noninteractive", *map(str, arguments)]
    with child_process(command, start_new_session=True, **options) as process:
        yield process
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def parameters(probe, node, *names):
    client = probe.create_client(GetParameters, f"{node}/get_parameters")
    wait_until(client.service_is_ready, node)
    answer = client.call_async(GetParameters.Request(names=names))
    wait_until(answer.done, f"{node}'s parameters")
    return [parameter_value_to_python(value) for value in answer.result().values]


def test_a_replay_in_a_namespace_has_wheels_and_truth_and_logs_no_error(tmp_path):
    write_recording(simulate(duration_s=10), tmp_path / "bag")
    replay = ("formerreckoning_ros", "replay.launch.py", f"bag:={tmp_path}/bag", "rate:=3")
    with open_probe("/r1") as probe, launched(*replay, "namespace:=r1") as launch:
        truth, reports = (
            probe.collect(Path, "true_path"),
            probe.collect(DiagnosticArray, "/diagnostics"),
        )
        log = launch.communicate(timeout=200)[0]
    assert "ERROR" not in log, log
    assert truth
    assert "wheel scale" in values(reports[-1].status[0])


def test_a_launch_that_fails_after_ours_leaves_no_node(tmp_path):
    (tmp_path / "failing.launch.py").write_text(FAILING)
    with launched(tmp_path / "failing.launch.py") as launch:
        assert launch.wait(60) == 1


@needs("robot_localization")
def test_a_file_for_the_ekf_is_laid_over_the_shipped_one(tmp_path):
    (tmp_path / "ekf.yaml").write_text("ekf_filter_node: {ros__parameters: {frequency: 2e1}}")
    arguments = ("robot_localization.launch.py", f"params_file:={tmp_path}/ekf.yaml")
    with open_probe("/r1") as probe, launched("formerreckoning_ros", *arguments, "namespace:=r1"):
        filtered = probe.collect(Odometry, "odometry/filtered", qos.OUTPUT)
        sensor, rows = probe.create_publisher(Imu, "imu", 10), iter(drive(120)[0])
        wait_until(lambda: sensor.publish(imu_message(next(rows))) or filtered, "the EKF")
        assert parameters(probe, "ekf_filter_node", "frequency", "two_d_mode") == [20.0, True]


@needs("nav2_bringup")
def test_with_nav2_the_shipped_settings_stay_and_arguments_win(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "/**: {ros__parameters: {max_speed: 1.5}}\n"
        "/**/odom_node: {ros__parameters: {base_link_frame: lost}}"
    )
    arguments = ("nav2.launch.py", f"params_file:={tmp_path}/mine.yaml", "base_link_frame:=base")
    with open_probe() as probe, launched("formerreckoning_ros", *arguments):
        wait_until(lambda: probe.count_publishers("/odom"), "the node")
        found = parameters(probe, "odom_node", "two_d_mode", "max_speed", "base_link_frame")
    assert found == [True, 1.5, "base"]


@needs("nav2_bringup")
def test_in_a_namespace_the_suite_shares_one_tree_and_nav2_hears_of_its_people(tmp_path):
    (tmp_path / "mine.yaml").write_text("odom_node: {ros__parameters: {odom_frame: wheels}}")
    arguments = ("suite.launch.py", "namespace:=r1", f"params_file:={tmp_path}/mine.yaml")
    with open_probe("/r1") as probe, launched("formerreckoning_ros", *arguments):

        def readers(topic):
            return {each.node_name for each in probe.get_subscriptions_info_by_topic(topic)}

        wait_until(lambda: "collision_monitor" in readers("/r1/vifit/people"), "Nav2")
        wait_until(lambda: "vifit_node" in readers("/r1/tf"), "the ViFiT node")
        assert not readers("/tf")
        found = parameters(probe, "vifit/vifit_node", "odom_frame", "people_radius")
    assert found == ["wheels", 1.0]


def test_nav2_s_file_in_the_wrong_argument_is_refused(tmp_path):
    (tmp_path / "nav2.yaml").write_text("amcl: {ros__parameters: {alpha1: 0.2}}")
    with launched(
        "formerreckoning_ros", "nav2.launch.py", f"params_file:={tmp_path}/nav2.yaml"
    ) as launch:
        assert "give nav2_params_file:=" in launch.communicate(timeout=60)[0]
