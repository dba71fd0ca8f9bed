"""Bags: what is written reads back, blocks agree with rosbags, and damage is named."""

import numpy as np
import pytest
from mcap.writer import CompressionType, Writer
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from reckoning_common.bags import (
    BagReader,
    read_packed,
    stamp_seconds,
    to_nanoseconds,
    write_bag,
    write_packed,
)
from reckoning_common.errors import ReckoningError

IMU = "sensor_msgs/msg/Imu"


def write_imu_bag(path, topics=("/imu",), count=50):
    values = np.random.default_rng(0).normal(size=(count, 37))
    with write_bag(path) as bag:
        for topic in topics:
            template = bag.message(IMU, header=bag.header(0, "imu_link"))
            write_packed(bag, topic, template, to_nanoseconds(5 + np.arange(count) / 8), values)
    return values


def test_packed_messages_are_what_rosbags_decodes(tmp_path):
    values = write_imu_bag(tmp_path / "bag")
    with BagReader(tmp_path / "bag") as bag:
        messages = [message for _, _, message in bag.messages(["/imu"])]
        (block,) = read_packed(bag, "/imu", 37)
    assert [m.angular_velocity.y for m in messages] == values[:, 14].tolist()
    assert [stamp_seconds(m.header.stamp) for m in messages] == block.stamp_s.tolist()
    assert block.stamp_s[1] == 5.125
    np.testing.assert_array_equal(block.values, values)


@pytest.mark.parametrize(("little_endian", "padding"), [(True, b"\0\0"), (False, b"")])
def test_blocks_cope_with_frame_names_byte_order_and_padding(tmp_path, little_endian, padding):
    store = get_typestore(Stores.ROS2_JAZZY)
    with write_bag(tmp_path / "bag") as bag:
        bag.add_topic("/imu", IMU)
        for index in range(20):
            header = bag.header(index * 10**9, "f" * index)
            message = bag.message(IMU, header=header, linear_acceleration={"x": index})
            data = store.serialize_cdr(message, IMU, little_endian=little_endian)
            bag.write_raw("/imu", index, bytes(data) + padding)
    with BagReader(tmp_path / "bag") as bag:
        (block,) = read_packed(bag, "/imu", 12)
    assert block.values[:, 0].tolist() == block.stamp_s.tolist() == list(range(20))
    assert block.frame_ids.tolist() == [b"f" * index for index in range(20)]


def test_ros1_bags_read_in_blocks_and_as_cdr(tmp_path):
    write_imu_bag(tmp_path / "bag", count=3)
    noetic, jazzy = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_JAZZY)
    with BagReader(tmp_path / "bag") as bag, rosbag1.Writer(tmp_path / "old.bag") as old:
        connection = old.add_connection("/imu", IMU, typestore=noetic)
        originals = list(bag.cdr(["/imu"]))
        (expected,) = read_packed(bag, "/imu", 37)
        for _, stamp, data in originals:
            old.write(connection, stamp, jazzy.cdr_to_ros1(data, IMU))
    with BagReader(tmp_path / "old.bag") as bag:
        assert list(bag.cdr(["/imu"])) == originals
        (block,) = read_packed(bag, "/imu", 37)
    np.testing.assert_array_equal(block.values, expected.values)
    np.testing.assert_array_equal(block.stamp_s, expected.stamp_s)


def test_custom_types_and_latching_travel_with_the_bag(tmp_path):
    definitions = {"demo/msg/Range": "string name\nfloat32[] metres\ngeometry_msgs/Point at"}
    with write_bag(tmp_path / "bag", definitions) as bag:
        bag.add_topic("/range", "demo/msg/Range", latched=True)
        bag.write("/range", 1, bag.message("demo/msg/Range", metres=[1.5], at={"y": 2}))
    with BagReader(tmp_path / "bag") as bag:
        ((_, _, message),) = bag.messages(["/range"])
        assert bag.topics["/range"].latched
    assert (message.name, message.metres.tolist(), message.at.y) == ("", [1.5], 2.0)


def test_topic_errors_list_the_choices(tmp_path):
    write_imu_bag(tmp_path / "bag", ["/a", "/b"])
    with BagReader(tmp_path / "bag") as bag:
        assert bag.find_topic(IMU, name="b").name == "/b"
        with pytest.raises(ReckoningError, match=r"\(/a, /b\); choose one with --imu-topic"):
            bag.find_topic(IMU, option="--imu-topic")
        with pytest.raises(ReckoningError, match=r"it has /a \(sensor_msgs/Imu\), /b"):
            bag.find_topic("nav_msgs/msg/Odometry")


@pytest.mark.parametrize(
    ("storage", "kept"), [("mcap", 0.0), ("mcap", 0.5), ("db3", 0.0), ("db3", 0.5), ("db3", 0.9)]
)
def test_a_truncated_bag_with_nothing_intact_is_called_so(tmp_path, storage, kept):
    path = tmp_path / "bag"
    if storage == "mcap":
        write_imu_bag(path)
    else:
        with rosbag2.Writer(path, version=8) as bag:
            connection = bag.add_connection("/imu", IMU, typestore=get_typestore(Stores.LATEST))
            for index in range(500):
                bag.write(connection, index, bytes(300))
    file = path / f"bag.{storage}"
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(ReckoningError, match="truncated or damaged"), BagReader(path) as bag:
        list(bag.raw(["/imu"]))


def write_mcap(path, first, compression):
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=4000, compression=compression)
        writer.start("ros2")
        channel = writer.register_channel(
            "/count", "cdr", writer.register_schema("demo/msg/Count", "ros2msg", b"int32 n")
        )
        for n in range(first, first + 1000):
            writer.add_message(channel, n, b"\0\1\0\0" + n.to_bytes(4, "little"), n)
        writer.finish()


@pytest.mark.parametrize("compression", list(CompressionType))
@pytest.mark.parametrize("tail", [b"", bytes(5000), b"\xff" * 5000], ids=["cut", "zeros", "junk"])
def test_the_intact_part_of_a_split_bag_outlives_a_power_failure(
    tmp_path, caplog, compression, tail
):
    for part in range(12):
        write_mcap(last := tmp_path / f"bag_{part}.mcap", 1000 * part, compression)
    last.write_bytes(last.read_bytes()[: last.stat().st_size * 2 // 3] + tail)
    with BagReader(tmp_path) as bag:
        counts = [message.n for _, _, message in bag.messages(["/count"])]
        assert (bag.topics["/count"].count, bag.end_ns) == (len(counts), counts[-1])
    assert counts == list(range(len(counts)))
    assert 11_500 < len(counts) < 12_000
    assert "bag_11.mcap was cut off" in caplog.text


@pytest.mark.parametrize("spoil", [lambda text: "", lambda text: text.replace(": mcap", ': ""')])
def test_a_bag_with_empty_or_reindexed_metadata_opens(tmp_path, spoil):
    write_imu_bag(tmp_path / "bag")
    metadata = tmp_path / "bag/metadata.yaml"
    metadata.write_text(spoil(metadata.read_text()))
    with BagReader(tmp_path / "bag") as bag:
        assert len(list(bag.raw(["/imu"]))) == 50


def test_a_short_message_is_refused_not_misread(tmp_path):
    with write_bag(tmp_path / "bag") as bag:
        bag.write("/imu", 0, bag.message(IMU))
        bag.write_raw("/imu", 1, bag.serialize(bag.message(IMU))[:-8])
    with BagReader(tmp_path / "bag") as bag, pytest.raises(ReckoningError, match="message on /imu"):
        list(read_packed(bag, "/imu", 12))


def test_a_bag_without_metadata_opens(tmp_path):
    write_imu_bag(tmp_path / "bag")
    (tmp_path / "bag" / "metadata.yaml").unlink()
    with BagReader(tmp_path / "bag") as bag:
        assert bag.topics["/imu"].count == 50


def test_writing_is_all_or_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), write_bag(tmp_path / "bag") as bag:
        bag.write("/imu", 0, bag.message(IMU))
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    write_imu_bag(tmp_path / "bag")
    with pytest.raises(ReckoningError, match="already exists"):
        write_imu_bag(tmp_path / "bag")
