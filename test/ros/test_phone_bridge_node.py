"""The phone bridge as a node: from HTTP, over DDS, into the ViFiT node."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from rcl_interfaces.msg import Log
from ros_harness import running, values
from sensor_logger_app import START_NS, android, body, post, readings
from sensor_msgs.msg import Imu, MagneticField

from formerreckoning_ros.msg import FtmRange
from reckoning_common.ros import qos
from vifit_ros.core.inputs import ImuSample
from vifit_ros.recordings.convert import to_message

PHONES = 30


def url_of(node):
    return node.wait(lambda: re.search(r"Push URL: (\S+)", node.log()), "the URL")[1]


def test_a_push_becomes_the_three_topics_and_the_token_stays_off_the_graph(tmp_path):
    with running("phone_bridge", {"port": 0, "token_file": str(tmp_path / "token")}) as node:
        kinds = {"imu": Imu, "imu/mag": MagneticField, "ftm": FtmRange}
        heard = [node.probe.collect(kind, topic) for topic, kind in kinds.items()]
        logged = node.probe.collect(Log, "/rosout", qos.TF_STATIC)
        node.status()
        node.settle()
        ranges = readings("ftm", {"range": 4.2, "deviation": 0.3, "responder": "hall"}, count=1)
        assert post(url_of(node) + "x", body(android()))[0] == 401
        assert post(url_of(node) + "&name=007", body(android() + ranges))[0] == 200
        node.wait(lambda: logged and [*map(len, heard)] == [10, 10, 1], "the messages")
        node.wait(lambda: values(node.status())["phones"] == "007", "the phone's name")
        assert values(node.status())["refused: missing or wrong token"] == "1"
    imu, mag, ftm = (messages[0] for messages in heard)
    assert imu.header == mag.header == ftm.header
    assert (imu.header.frame_id, imu.header.stamp.sec) == ("007", START_NS // 10**9)
    assert (imu.linear_acceleration.z, imu.angular_velocity.y) == (9.5, 0.2)
    assert mag.magnetic_field.z == pytest.approx(-40e-6)
    assert (ftm.status, ftm.range, ftm.deviation, ftm.responder) == (0, 4.2, 0.3, "hall")
    assert not any((tmp_path / "token").read_text().strip() in entry.msg for entry in logged)


def test_thirty_phones_that_push_at_one_moment_lose_nothing_on_the_way_into_vifit():
    with (
        running("phone_bridge", {"port": 0}) as bridge,
        running("vifit_node", namespace=bridge.probe.get_namespace()) as vifit,
        ThreadPoolExecutor(PHONES) as pool,
    ):

        def counts():
            reports = (array.status[0] for array in vifit.diagnostics[::-1])
            return next((values(r) for r in reports if r.name.endswith("vifit_node")), {})

        def reliable(topic):
            readers = vifit.probe.get_subscriptions_info_by_topic(
                vifit.probe.resolve_topic_name(topic)
            )
            return [each.qos_profile.reliability for each in readers] == [qos.BATCHES.reliability]

        vifit.wait(lambda: counts() and reliable("imu") and reliable("imu/mag"), "the node")
        bodies = [body(android(0, 100), f"phone {k}") for k in range(PHONES)]
        assert set(pool.map(post, [url_of(bridge)] * PHONES, bodies)) == {(200, "ok\n")}
        all_of = {f"received: {topic}": str(100 * PHONES) for topic in ("imu", "imu/mag")}
        vifit.wait(lambda: all_of.items() <= counts().items(), "every sample")


def test_vifit_s_reader_follows_what_its_publishers_offer_and_takes_each_message_once():
    with running("vifit_node") as node:
        probe, sent = node.probe, []

        def send_until(publisher, reliability):
            def is_so():
                sent.append(ImuSample(100 + len(sent) / 100, "a", (0, 0, 9.8), (0, 0, 0)))
                publisher.publish(to_message(sent[-1])[1])
                readers = probe.get_subscriptions_info_by_topic(publisher.topic_name)
                return [reader.qos_profile.reliability for reader in readers] == [reliability]

            node.wait(is_so, f"a reader that is {reliability.name}")

        reliable = probe.create_publisher(Imu, "imu", qos.BATCHES)
        careless = node.publisher(Imu, "imu", qos.SENSOR)
        node.wait(lambda: "ready:" in node.log(), "the node")
        node.settle()
        probe.destroy_publisher(careless)
        send_until(reliable, qos.BATCHES.reliability)
        careless = probe.create_publisher(Imu, "imu", qos.SENSOR)
        send_until(reliable, qos.SENSOR.reliability)
        node.wait(lambda: values(node.status())["received: imu"] == str(len(sent)), "each once")
