"""Drives in bags: round trips, every kind of truth, and bags written by real ROS tools."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.estimate import Mount
from formerreckoning_ros.recordings import Recording, Truth, open_recording
from formerreckoning_ros.recordings.convert import write_recording
from formerreckoning_ros.recordings.simulator import simulate
from formerreckoning_ros.recordings.simulator_scenario import Scenario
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
