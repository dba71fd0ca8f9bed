"""Drives in bags: round trips, every kind of truth, and bags written by real ROS tools."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.estimate import Mount
from formerreckoning_ros.evaluation.methods import compare_with_truth, true_trajectory
from formerreckoning_ros.evaluation.trajectory import Trajectory
from formerreckoning_ros.recordings import Recording, Truth, open_recording
from formerreckoning_ros.recordings.convert import write_recording
from formerreckoning_ros.recordings.simulator import simulate
from formerreckoning_ros.recordings.simulator_scenario import Scenario
from formerreckoning_ros.recordings.sources import read_poses
from reckoning_common.bags import write_bag
from reckoning_common.errors import ReckoningError

SECOND = 10**9
QUARTER_TURN = {"z": 0.5**0.5, "w": 0.5**0.5}


@pytest.fixture(scope="module")
def drive():
    recording = simulate("differential", 100, seed=1, scenario=Scenario())
    return replace(recording, mount=Mount((3.0, 0.2, -1.0), (0.1, 0.2, 0.3)))


def write_imu(bag, stamped=True):
    for index in range(100):
        at = SECOND + index * SECOND // 50
        header = bag.header(at * stamped, "imu")
        bag.write("/any/name", at, bag.message("sensor_msgs/msg/Imu", header=header))


def write_tf(bag, topic, at, parent, child, translation, rotation):
    transform = {
        "header": bag.header(at, parent),
        "child_frame_id": child,
        "transform": {"translation": translation, "rotation": rotation},
    }
    bag.write(topic, at, bag.message("tf2_msgs/msg/TFMessage", transforms=[transform]))


def test_convert_keeps_everything(tmp_path, drive):
    assert write_recording(drive, tmp_path / "bag") == 10_000
    assert not len(open_recording(tmp_path / "bag").load().wheel)
    read = open_recording(tmp_path / "bag", wheel_topic="wheel/odom")
    for own, expected in zip(read.load(), drive.load(), strict=True):
        np.testing.assert_allclose(own, np.nan_to_num(expected), rtol=0, atol=1e-9)
    for field in ("t", "position", "quaternion", "velocity"):
        own, expected = getattr(read.truth(), field), getattr(drive.truth(), field)
        np.testing.assert_allclose(own, expected, atol=1e-9)
    np.testing.assert_allclose([read.mount.rpy, read.mount.xyz], [drive.mount.rpy, drive.mount.xyz])
    assert open_recording(tmp_path / "bag", truth="/wheel/odom").truth() is None
    assert len(list(read.chunks())) > 1
    for imu, wheel in read.chunks():
        assert wheel[-1, 0] <= imu[-1, 0] < wheel[-1, 0] + 0.06


def test_convert_invents_neither_attitude_nor_mounting(tmp_path, drive):
    truth = Truth(drive.truth().t, drive.truth().position)
    upside_down = drive.load().imu * [1, 1, -1, -1, 1, -1, -1]
    write_recording(Recording.from_arrays("x", upside_down, truth=truth), tmp_path / "bag")
    read = open_recording(tmp_path / "bag")
    assert read.mount is read.truth().quaternion is read.truth().velocity is None


def test_truth_from_poses_fixes_and_tf(tmp_path):
    with write_bag(tmp_path / "bag") as bag:
        write_imu(bag)
        write_tf(bag, "/tf_static", 0, "footprint", "base_link", {"z": 0.1}, {"w": 1})
        write_tf(bag, "/tf", 0, "map", "odom", {"x": 10}, QUARTER_TURN)
        for index in range(3):
            at = (1 + index) * SECOND
            header = bag.header(at, "map")
            pose = {"position": {"x": index}, "orientation": QUARTER_TURN}
            bag.write(
                "/slam", at, bag.message("geometry_msgs/msg/PoseStamped", header=header, pose=pose)
            )
            fix = {
                "latitude": 45 + 1e-3 * index,
                "longitude": 7.0,
                "status": {"status": -(index == 1)},
            }
            bag.write("/fix", at, bag.message("sensor_msgs/msg/NavSatFix", header=header, **fix))
            write_tf(bag, "/tf", at, "odom", "footprint", {"x": index}, {"w": 1})

    def truth(source):
        return open_recording(tmp_path / "bag", truth=source).truth()

    assert truth("/slam").position[:, 0].tolist() == [0, 1, 2]
    # A degree of latitude is 111.13 km long at 45 degrees north.
    np.testing.assert_allclose(truth(None).position, [[0, 0, 0], [0, 222.26, 0]], atol=0.01)
    np.testing.assert_allclose(
        truth("tf:map").position, [[10, y, 0.1] for y in range(3)], atol=1e-9
    )
    assert Rotation.from_quat(truth("tf:map").quaternion[0]).magnitude() == pytest.approx(np.pi / 2)
    with pytest.raises(ReckoningError, match="above base_link it has footprint, odom, map"):
        truth("tf:world")


def test_zero_stamps_ros1_style_tf_and_wheels_on_another_clock(tmp_path):
    with write_bag(tmp_path / "bag") as bag:
        write_imu(bag, stamped=False)
        write_tf(bag, "/tf", SECOND, "/base_link", "/imu", {"x": 0.2}, QUARTER_TURN)
        late = bag.message("geometry_msgs/msg/TwistStamped", header=bag.header(99 * SECOND, ""))
        bag.write("/twist", SECOND, late)
    read = open_recording(tmp_path / "bag")
    np.testing.assert_allclose(read.load().imu[:, 0], 1 + np.arange(100) / 50)
    np.testing.assert_allclose([read.mount.rpy, read.mount.xyz], [[0, 0, np.pi / 2], [0.2, 0, 0]])
    with pytest.raises(ReckoningError, match="different clocks"):
        open_recording(tmp_path / "bag", wheel_topic="/twist").load()


@pytest.mark.parametrize(
    ("name", "samples", "has_mount", "has_truth"),
    [
        ("husky_ros1.bag", 11865, False, True),
        ("tb3_real_sqlite3_v5", 710, True, False),
        ("tb3_gazebo_sqlite3_v5", 2848, True, True),
    ],
)
def test_real_bags_with_an_imu(shared_data, name, samples, has_mount, has_truth):
    recording = open_recording(shared_data / "bags" / name)
    imu = recording.load().imu
    assert len(imu) == samples
    assert np.median(np.linalg.norm(imu[:, 4:], axis=1)) == pytest.approx(9.8, abs=0.5)
    assert (bool(recording.mount), bool(recording.truth())) == (has_mount, has_truth)


@pytest.mark.parametrize(
    ("name", "topic"),
    [
        ("nav2_turtlebot.mcap", "/amcl_pose"),
        ("kilted_mcap_zstd", "/rosout"),
        ("split_sqlite3_v4", "AAA"),
    ],
)
def test_real_bags_without_an_imu_list_their_topics(shared_data, name, topic):
    with pytest.raises(ReckoningError, match=f"no sensor_msgs/Imu topic; it has {topic}"):
        open_recording(shared_data / "bags" / name)


def test_of_two_imus_on_a_topic_the_first_is_read(tmp_path, caplog):
    with write_bag(tmp_path / "bag") as bag:
        for index in range(100):
            header = bag.header(index * SECOND // 100, f"imu_{index % 2}")
            bag.write("/imu", index, bag.message("sensor_msgs/msg/Imu", header=header))
    np.testing.assert_allclose(
        open_recording(tmp_path / "bag").load().imu[:, 0], np.arange(50) / 50
    )
    assert "only the frame 'imu_0' is read" in caplog.text


@pytest.mark.parametrize("kind", ["Twist", "TwistStamped"])
def test_commands_count_from_their_arrival_on_the_imus_clock(tmp_path, kind):
    twist = {"linear": {"x": 0.4, "y": 0.1}, "angular": {"z": -0.2}}
    with write_bag(tmp_path / "bag") as bag:
        for index in range(100):
            at = index * SECOND // 50
            imu = bag.message("sensor_msgs/msg/Imu", header=bag.header(SECOND + at, "imu"))
            bag.write("/imu", 500 * SECOND + at, imu)
        fields = twist if kind == "Twist" else {"twist": twist}
        bag.write("/cmd_vel", 501 * SECOND, bag.message(f"geometry_msgs/msg/{kind}", **fields))
    recording = open_recording(tmp_path / "bag", command_topic="/cmd_vel")
    np.testing.assert_allclose(next(recording.commands())[:, :4], [[2.0, 0.4, -0.2, 0.1]])
    write_recording(recording, tmp_path / "again")
    again = open_recording(tmp_path / "again", command_topic="/recorded_cmd_vel")
    np.testing.assert_allclose(next(again.commands()), next(recording.commands()))


def write_stamped(path, stamp_of, frames=("imu",)):
    """Ten seconds at 50 Hz, recorded on the wall clock."""
    with write_bag(path) as bag:
        write_tf(bag, "/tf_static", 0, "base_link", "imu_link", {}, QUARTER_TURN)
        bag.add_topic("/odom", "nav_msgs/msg/Odometry")
        for index in range(500):
            at = 1_700_000_000 * SECOND + index * SECOND // 50
            stamp = dict(zip(("sec", "nanosec"), stamp_of(at), strict=True))
            header = {"stamp": stamp, "frame_id": frames[index % len(frames)]}
            bag.write("/imu", at, bag.message("sensor_msgs/msg/Imu", header=header))
    return path


def test_stamps_whose_nanosec_overflows_give_way_to_the_recorders(tmp_path):
    read = open_recording(write_stamped(tmp_path / "bag", lambda at: (at // SECOND, at % 2**32)))
    assert "nanosec" in read.stamp_fault.text
    np.testing.assert_allclose(np.diff(read.load().imu[:, 0]), np.full(499, 0.02), atol=1e-6)


@pytest.mark.parametrize(
    ("start_s", "pace", "said"),
    [
        (1_700_000_000, 2, "2.00 times"),
        (1_700_000_000, 0.5, "0.50 times"),
        (0, 0.5, None),
        (0, 1, None),
    ],
)
def test_stamps_that_outrun_the_recorder_are_named_and_a_slow_simulator_is_not(
    tmp_path, start_s, pace, said
):
    def stamp_of(at):
        return divmod(start_s * SECOND + round(pace * (at % (100 * SECOND))), SECOND)

    fault = open_recording(write_stamped(tmp_path / "bag", stamp_of)).stamp_fault
    assert (said in fault.text and fault.is_error) if said else fault is None


def test_a_like_frame_is_named_and_a_silent_wheel_topic_is_done_without(tmp_path, caplog):
    frames = ["/rover/base_link/imu_sensor", "rover/base_link/imu_sensor"]
    path = write_stamped(tmp_path / "bag", lambda at: divmod(at, SECOND), frames)
    read = open_recording(path, wheel_topic="odom")
    assert "but has imu_link (rpy [0.0, 0.0, 1.5708])" in read.mount_advice
    assert [len(rows) for rows in read.load()] == [500, 0]
    assert "/odom is silent" in caplog.text
    with pytest.raises(ReckoningError, match="messages on /odon"):
        open_recording(path, wheel_topic="/odon")


def test_saved_poses_are_found_in_a_namespace_or_by_their_topic(tmp_path):
    with write_bag(tmp_path / "bag") as bag:
        for x, topic in enumerate(("/rover/wheel/odom", "/rover/odom", "/rover/odometry/filtered")):
            pose = {"pose": {"position": {"x": x}, "orientation": {"w": 1}}}
            bag.write(topic, 1, bag.message("nav_msgs/msg/Odometry", pose=pose))
    assert next(read_poses(tmp_path / "bag", "")).position[0, 0] == 1
    assert next(read_poses(tmp_path / "bag:/rover/odometry/filtered", "")).position[0, 0] == 2


def test_a_gnss_truth_is_scored_at_its_antenna_also_after_convert(tmp_path):
    t = 1 + np.arange(100) / 50
    with write_bag(tmp_path / "bag") as bag:
        write_imu(bag)
        write_tf(bag, "/tf_static", 0, "base_link", "gps", {"x": 0.8, "z": 1}, {"w": 1})
        for stamp in t:  # The robot turns on the spot, on the equator.
            at, north, east = (
                round(stamp * SECOND),
                0.8 * np.sin(3 * stamp),
                0.8 * np.cos(3 * stamp),
            )
            fix = {"latitude": north / 110_574, "longitude": 9 + east / 111_320}
            header = bag.header(at, "gps")
            bag.write("/fix", at, bag.message("sensor_msgs/msg/NavSatFix", header=header, **fix))
    write_recording(open_recording(tmp_path / "bag"), tmp_path / "again")
    turning = Trajectory(
        t, np.zeros((100, 3)), Rotation.from_rotvec(np.outer(3 * t, [0, 0, 1])).as_quat()
    )
    for name in ("bag", "again"):
        read = open_recording(tmp_path / name)
        assert compare_with_truth(turning, true_trajectory(read), read, 0.0).scores.rmse_m < 1e-3
