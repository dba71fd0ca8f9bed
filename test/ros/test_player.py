"""The bag player that both products use."""

import signal
import subprocess
import sys
from itertools import pairwise
from time import sleep

import pytest
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu
from std_msgs.msg import Int32
from tf2_msgs.msg import TFMessage

from reckoning_common.bags import Topic, write_bag
from reckoning_common.errors import ReckoningError
from reckoning_common.ros import qos
from reckoning_common.ros.probe import open_probe, wait_until
from reckoning_common.ros.processes import child_process, executable
from reckoning_common.ros.replay import play, safe_name

START_NS = 50_000_000_000


def counting_bag(path, count):
    with write_bag(path, {"absent_msgs/msg/Thing": "int32 data"}) as bag:
        bag.add_topic("/tf_static", "tf2_msgs/msg/TFMessage", latched=True)
        bag.write("/tf_static", START_NS, bag.message("tf2_msgs/msg/TFMessage"))
        bag.write("/thing", START_NS, bag.message("absent_msgs/msg/Thing"))
        for number in range(count):
            message = bag.message("std_msgs/msg/Int32", data=number)
            bag.write("/count", START_NS + number * 10_000_000, message)
    return path


def test_it_sends_what_is_kept_with_a_clock_and_names_what_it_skips(tmp_path):
    with open_probe() as probe:
        counts, clocks = probe.collect(Int32, "/replay/count"), probe.collect(Clock, "/clock")
        statics = probe.collect(TFMessage, "/tf_static", qos.TF_STATIC)
        bag = counting_bag(tmp_path / "bag", 100)
        played = play(bag, rate=50, keep=lambda _, index: index % 3 == 0, wait_for=["/count"])
        wait_until(lambda: len(counts) == 34 and statics, "the messages")
        wait_until(lambda: clocks and clocks[-1].clock.nanosec == 990_000_000, "the last tick")
    assert [message.data for message in counts] == list(range(0, 100, 3))
    ticks = [message.clock.sec * 10**9 + message.clock.nanosec for message in clocks]
    assert ticks == sorted(ticks)
    assert ticks[0] == START_NS
    assert max(b - a for a, b in pairwise(ticks)) <= 120_000_000
    assert played.skipped == ["/thing"]


def test_a_reliable_reader_that_stalls_holds_it_up_and_loses_nothing(tmp_path):
    count, heard = qos.QUEUE_DEPTH + 7000, []

    def stall_once(data):
        heard.append(data)
        if len(heard) == 1:
            sleep(2.5)

    with open_probe() as probe:
        probe.create_subscription(Int32, "/replay/count", stall_once, qos.LOSSLESS, raw=True)
        bag = counting_bag(tmp_path / "bag", count)
        command = [sys.executable, executable("formerreckoning"), "play", bag, "--rate", "1e6"]
        subprocess.run([*command, "--wait-for", "/count"], check=True, timeout=200)
        wait_until(lambda: len(heard) == count, "every message")
    assert [deserialize_message(data, Int32).data for data in heard] == list(range(count))


def test_it_loops_until_interrupted(tmp_path):
    bag = counting_bag(tmp_path / "bag", 10)
    command = [sys.executable, executable("formerreckoning"), "play", bag, "--loop"]
    with open_probe() as probe:
        counts = probe.collect(Int32, "/replay/count")
        with child_process([*command, "--wait-for", "/count"]) as player:
            wait_until(lambda: len(counts) >= 30, "three passes")
            player.send_signal(signal.SIGINT)
            assert player.wait(60) == 0
    assert [message.data for message in counts[:30]] == list(range(10)) * 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rate": 0}, "above 0"),
        ({"topics": ["/imu"]}, "no topic /imu; it has /count"),
        ({"topics": ["/thing"]}, "nothing to play"),
    ],
)
def test_a_bad_request_names_its_cause(tmp_path, options, cause):
    with pytest.raises(ReckoningError, match=cause):
        play(counting_bag(tmp_path / "bag", 1), **options)


@pytest.mark.parametrize(
    "kind",
    [
        "geometry_msgs/msg/Twist",
        "geometry_msgs/msg/TwistStamped",
        "geometry_msgs/msg/PoseStamped",
        "ackermann_msgs/msg/AckermannDriveStamped",
        "sensor_msgs/msg/Joy",
        "sensor_msgs/msg/JointState",
        "std_msgs/msg/Float64MultiArray",
        "nav_msgs/msg/Path",
        "my_robot/msg/Motors",
    ],
)
def test_nothing_that_a_base_could_obey_keeps_its_name(kind):
    assert safe_name(Topic("/r1/any", kind, 1, False)) == "/replay/r1/any"


def robot_bag(path, namespace):
    kinds = {
        "imu": "sensor_msgs/msg/Imu",
        "base/odom": "geometry_msgs/msg/TwistStamped",
        "cmd_vel": "geometry_msgs/msg/Twist",
        "ground_truth": "nav_msgs/msg/Odometry",
        "wheel/odom": "nav_msgs/msg/Odometry",
        "odom": "nav_msgs/msg/Odometry",
        "tf_static": "tf2_msgs/msg/TFMessage",
    }
    with write_bag(path) as bag:
        bag.add_topic(f"{namespace}/tf_static", kinds["tf_static"], latched=True)
        for topic, kind in kinds.items():
            bag.write(f"{namespace}/{topic}", START_NS, bag.message(kind))
    return path


@pytest.mark.parametrize("recorded_in", ["", "/r1"])
def test_the_launch_file_s_player_reaches_a_namespace_and_no_base(tmp_path, recorded_in):
    command = [sys.executable, executable("odom_player"), robot_bag(tmp_path / "bag", recorded_in)]
    command += ["--namespace=/r1", "--shared-tf", f"--imu-topic={recorded_in}/imu"]
    with open_probe("/r1") as probe:
        inputs = [
            probe.collect(Imu, f"{recorded_in}/imu"),
            probe.collect(TwistStamped, "wheel/odom"),
            probe.collect(Twist, "replay/commands"),
            probe.collect(Odometry, "ground_truth"),
            probe.collect(TFMessage, "/tf_static", qos.TF_STATIC),
        ]
        others = [probe.collect(Twist, f"{recorded_in}/cmd_vel"), probe.collect(Odometry, "odom")]
        subprocess.run([*command, "--wheel-topic=base/odom"], check=True, timeout=200)
        wait_until(lambda: all(inputs), "every input")
    assert not any(others)
    refused = subprocess.run([*command, "--wheel-topic=wheels"], capture_output=True, text=True)
    assert refused.returncode == 1
    assert "messages on wheels; it has" in refused.stderr


def test_the_launch_file_s_player_keeps_only_the_transforms_below_the_vehicle(tmp_path):
    odometry, mounting = ("odom", "base_link"), ("base_link", "imu_link")
    with write_bag(tmp_path / "bag") as bag:
        bag.write("/imu", START_NS, bag.message("sensor_msgs/msg/Imu"))
        for links in (
            [("map", "odom")],
            [odometry],
            [odometry, mounting],
            [("base_link", "lidar")],
        ):
            transforms = [
                {
                    "header": bag.header(0, a),
                    "child_frame_id": b,
                    "transform": {"rotation": {"w": 1}},
                }
                for a, b in links
            ]
            bag.write("/tf", START_NS, bag.message("tf2_msgs/msg/TFMessage", transforms=transforms))
    command = [sys.executable, executable("odom_player"), tmp_path / "bag", "--shared-tf"]
    with open_probe() as probe:
        tf, _ = probe.collect(TFMessage, "/tf"), probe.collect(Imu, "/imu")
        subprocess.run(command, check=True, timeout=200)
        wait_until(lambda: len(tf) >= 2, "the transforms")
    assert [[t.child_frame_id for t in each.transforms] for each in tf] == [["imu_link"], ["lidar"]]


def test_ctrl_c_twice_is_no_failure_of_the_launch_file_s_player(tmp_path):
    command = [sys.executable, executable("odom_player"), robot_bag(tmp_path / "bag", "")]
    with open_probe() as probe, child_process(command) as player:
        wait_until(lambda: probe.count_publishers("/imu"), "the player")
        wait_until(
            lambda: player.send_signal(signal.SIGINT) or player.poll() is not None, "its end"
        )
    assert player.returncode == 0
