"""Bags through the installed command and the installed node, each in a process of its own."""

import os
import subprocess
import sys
import tarfile
from time import sleep

import numpy as np
from nav_msgs.msg import Odometry
from odometry_robot import drive, estimate_rows, imu_message, offline, seconds, tf_message, xyz
from ros_harness import ROOT, running
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage

from formerreckoning_ros.live.messages import read_odometry
from reckoning_common.bags import BagReader
from reckoning_common.ros import qos
from reckoning_common.ros.probe import open_probe, wait_until
from reckoning_common.ros.processes import child_process, executable

COMMAND = [sys.executable, executable("formerreckoning")]


def without_a_cache(folder):
    """An environment in which numba finds no folder to write to, even for root."""
    (folder / "sitecustomize.py").write_text(
        "import os\n"
        "def makedirs(path, *a, make=os.makedirs, **k):\n"
        "    if 'numba' in str(path) or '__pycache__' in str(path):\n"
        "        raise OSError(30, 'Read-only file system')\n"
        "    make(path, *a, **k)\n"
        "os.makedirs = makedirs\n"
    )
    path = os.pathsep.join([str(folder), os.environ["PYTHONPATH"]])
    return os.environ | {"PYTHONPATH": path, "NUMBA_CACHE_DIR": str(folder / "numba")}


def formerreckoning(*arguments):
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_kitti_09_gives_one_message_a_sample_and_the_trajectory_of_run(shared_data, tmp_path):
    bag = tmp_path / "09"
    formerreckoning("convert", shared_data / "kitti/test/09.npz", "--out", bag)
    formerreckoning("run", bag, "--preset", "kitti", "--init", "truth", "--out", tmp_path)
    with BagReader(bag) as reader:
        count = reader.topics["/imu"].count
    parameters = {"preset": "kitti", "initial_state_from": str(bag), "reliable_input": True}
    with running("odom_node", parameters, namespace="/") as node:
        heard = node.probe.collect(Odometry, "odom", raw=True)
        node.wait(lambda: node.diagnostics, "the node to have found its readers")
        formerreckoning("play", bag, "--rate", "100", "--wait-for", "/imu")
        node.wait(lambda: len(heard) >= count, "an answer to each sample")
    live, stored = np.array([*map(read_odometry, heard)]), np.loadtxt(tmp_path / "09.tum")
    assert len(live) == len(stored) == count > 15_000
    np.testing.assert_allclose(live[:, :8], stored, rtol=0, atol=1e-5)


def test_a_start_with_nowhere_to_cache_holds_the_start_pose_and_keeps_the_samples(tmp_path):
    imu = drive(80)[0]  # more samples than the subscription's queue holds
    with running("odom_node", env=without_a_cache(tmp_path)) as node:
        heard, tf = (
            node.probe.collect(Odometry, "odom", raw=True),
            node.probe.collect(TFMessage, "tf"),
        )
        publisher = node.publisher(Imu, "imu")
        static = node.publisher(TFMessage, "tf_static", qos.TF_STATIC)
        static.publish(tf_message("base_footprint", "base_link", (0, 0, 0.2)))
        node.wait(lambda: "compiling, at every start" in node.log(), "the warning")
        node.settle()
        for index, row in enumerate(imu):
            publisher.publish(imu_message(row))
            if index == 100:
                node.wait(lambda: len(tf) == 100, "the start pose")
                assert "ready" not in node.log()
                publisher.publish(imu_message(row + 1e6 * np.eye(7)[0]))
            if index % 8 == 0:
                sleep(0.004)
        node.wait(lambda: len(heard) == len(imu), "an answer to each sample")
    np.testing.assert_allclose([*map(read_odometry, heard)], offline(imu), rtol=0, atol=1e-9)
    transforms = [message.transforms[0] for message in tf]
    assert (np.diff([seconds(each.header.stamp) for each in transforms]) > 0).all()
    assert {each.child_frame_id for each in transforms} == {"base_footprint"}
    assert xyz(transforms[0].transform.translation) == [0, 0, -0.2]


def test_without_tf_the_start_pose_is_the_odometry_of_which_an_ekf_makes_it(tmp_path):
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    with running("odom_node", {"publish_tf": False}, env=cold) as node:
        heard, publisher = node.probe.collect(Odometry, "odom"), node.publisher(Imu, "imu")
        node.wait(lambda: "compiling, on the first start" in node.log(), "the warning")
        node.settle()
        for row in drive()[0][:10]:
            publisher.publish(imu_message(row))
        node.wait(lambda: len(heard) == 9, "the start pose")
        assert "ready" not in node.log()
    assert (heard[0].pose.pose.orientation.w, heard[0].twist.covariance[0]) == (1, 1)


def test_a_ros_1_bag_plays_into_the_default_node(shared_data):
    bag = shared_data / "bags/husky_ros1.bag"
    with BagReader(bag) as reader:
        imu = reader.find_topic("sensor_msgs/msg/Imu")
    with running("odom_node", remap={"imu": imu.name}) as node:
        heard = node.probe.collect(Odometry, "odom")
        node.wait(lambda: "ready" in node.log() and node.diagnostics, "the node")
        formerreckoning("play", bag, "--rate", "25", "--topic", imu.name)
        # The default subscription is best-effort, so a busy machine may lose a few.
        node.wait(lambda: len(heard) > 0.95 * imu.count, "an answer to the samples")
        assert "mounting is unknown" in node.status().message
    assert np.isfinite(estimate_rows(heard)).all()


def test_the_demo_scores_and_plots_a_kitti_folder(shared_data, tmp_path):
    with tarfile.open(shared_data / "kitti/raw_layout.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (folder,) = tmp_path.rglob("*_extract")
    demo = [sys.executable, ROOT / "formerreckoning_ros/demo.py", folder, "--rate", "50"]
    printed = subprocess.check_output([*demo, "--out", tmp_path], text=True, timeout=300)
    assert "preset kitti" in printed
    assert "live node" in printed
    assert (tmp_path / f"{folder.name}.png").read_bytes().startswith(b"\x89PNG")


def test_check_listens_to_a_live_topic_and_reads_its_mounting():
    rows = iter(drive(120)[0] * [1, 1, -1, -1, 1, -1, -1])
    with open_probe("/checked") as probe:
        imu = probe.create_publisher(Imu, "imu", qos.SENSOR)
        static = probe.create_publisher(TFMessage, "tf_static", qos.TF_STATIC)
        static.publish(tf_message("base_link", "imu_link", rpy=(np.pi, 0, 0)))
        check = [*COMMAND, "check", "/checked/imu", "--seconds", "2"]
        with child_process(check, stdout=subprocess.PIPE, text=True) as process:

            def finished():
                if imu.get_subscription_count():
                    imu.publish(imu_message(next(rows)))
                return process.poll() is not None

            wait_until(finished, "check")
            printed = process.stdout.read()
    assert process.returncode == 0, printed
    assert "100" in printed
    assert "3.14" in printed
