"""The phone bridge short of ROS: what it makes of the app's JSON, and whom it refuses."""

import asyncio
import socket
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from urllib.parse import quote

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sensor_logger_app import START_NS, android, body, post, readings

from reckoning_common.errors import ReckoningError
from vifit_ros.core.inputs import ImuSample, MagSample
from vifit_ros.live.bridge import phones as phones_module
from vifit_ros.live.bridge.access import listen, token_for, urls
from vifit_ros.live.bridge.config import BridgeConfig
from vifit_ros.live.bridge.messages import serialized
from vifit_ros.live.bridge.phones import SILENCE_S, TURN_SAMPLES, Phones
from vifit_ros.live.bridge.push import Refusal, read_push
from vifit_ros.live.bridge.server import FEWEST_CONNECTIONS, PushServer
from vifit_ros.live.bridge.session import Session
from vifit_ros.recordings.convert import to_message

G, TOKEN = 9.80665, "a" * 16
GYRO = readings("gyroscope", (0.1, 0.2, 0.3))


def imu_of(payload):
    push = read_push(body(payload))
    session = Session(push)
    return session, [sample for sample in session.join(push) if isinstance(sample, ImuSample)]


def parts(up, sign, **more):
    return [
        *readings("accelerometer", sign * np.array([0.5, 0, 0]), **more),
        *readings("gravity", sign * G * np.array(up), **more),
    ]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("seed", range(5))
def test_an_iphones_sign_is_found_from_its_orientation_however_it_is_held(sign, seed):
    attitude = Rotation.from_rotvec(np.random.default_rng(seed).uniform(-2, 2, 3))
    up, quaternion = attitude.inv().apply([0, 0, 1]), attitude.as_quat() * [-sign, 1, -sign, 1]
    orientation = readings(
        "orientation", dict(zip(["qx", "qy", "qz", "qw"], quaternion, strict=True))
    )
    session, samples = imu_of(GYRO + parts(up, sign) + orientation)
    assert np.allclose([s.accel for s in samples], [G * up + [0.5, 0, 0]] * 10)
    assert not session.sign_is_guessed


@pytest.mark.parametrize(
    ("payload", "up", "guessed"),
    [
        (parts([0, 0, -1], 1, accuracy=3), [0, 0, -1], False),
        (parts([0, 0, 1], -1) + readings("totalacceleration", (0.5, -G, 0)), [0, -1, 0], False),
        (readings("accelerometeruncalibrated", (-0.5 / G, 0, 1)), [0, 0, -1], False),
        (readings("accelerometeruncalibrated", (0.5, 0, -G)), [0, 0, -1], False),
        (parts([0, 0.6, 0.8], 1), [0, 0.6, 0.8], True),
        (parts([0, 0.6, 0.8], -1), [0, 0.6, 0.8], True),
        (parts([0, -1, 0], -1), [0, -1, 0], True),
    ],
)
def test_without_orientation_other_marks_tell_the_sign_and_unit(payload, up, guessed):
    session, samples = imu_of(payload + GYRO)
    assert np.allclose([s.accel for s in samples], [G * np.array(up) + [0.5, 0, 0]] * 10)
    assert session.sign_is_guessed == guessed


def test_the_gyro_is_interpolated_across_batches_but_never_long_after_it_stopped():
    session, _ = imu_of(readings("totalacceleration", (0, 0, G), 0, 1) + GYRO[:1])
    later = readings("totalacceleration", (0, 0, G), 1, 99) + readings(
        "gyroscope", (0.5, 0, 0), 4, 1
    )
    samples = session.join(read_push(body(later[::-1])))
    assert np.allclose([s.gyro[0] for s in samples[:5]], [0.2, 0.3, 0.4, 0.5, 0.5], atol=1e-4)
    assert 52 < len(samples) < 55 and session.unmatched == 99 - len(samples)


@pytest.mark.parametrize("name", ["a", "007", "Zoë's 電話"])
def test_messages_are_those_that_a_converted_bag_has(name):
    for sample in (
        ImuSample(1.5e9, name, (1.0, 2, 3), (4.0, 5, 6)),
        MagSample(0.25, name, (7, 8, 9)),
    ):
        topic, message = to_message(sample)
        assert serialized(name, sample) == (topic[1:], message)


class Desk:
    """Phones on a clock that the test turns."""

    def __init__(self, **settings):
        self.now_s, self.out = 0.0, []
        config = BridgeConfig(**settings)
        self.phones = Phones(config, lambda *sent: self.out.append(sent), lambda: self.now_s)

    def take(self, *bodies, machine="", name=""):
        async def status(data):
            try:
                await self.phones.take(read_push(data, name), machine)
            except Refusal as refusal:
                return refusal.status
            return 200

        async def together():
            return await asyncio.gather(*map(status, bodies))

        return asyncio.run(together())


def test_batches_that_overtake_each_other_come_out_in_order(monkeypatch):
    monkeypatch.setattr(phones_module, "OVERTAKEN_S", 100)
    desk = Desk()
    assert desk.take(*(body(android(10 * k), number=k) for k in (1, 3, 0, 2))) == [200] * 4
    stamps = [sample.t for _, sample in desk.out]
    assert len(stamps) == 80 and stamps == sorted(stamps)


def test_a_batch_that_never_comes_is_waited_for_once(monkeypatch):
    monkeypatch.setattr(phones_module, "OVERTAKEN_S", 0.01)
    desk = Desk()
    assert desk.take(body(android(), number=7)) == [200]
    assert desk.phones.heard()["a"].session.next_number == 8 and len(desk.out) == 20


def test_a_phone_over_its_rates_is_refused_and_the_others_are_not():
    desk = Desk(max_request_rate=1, max_sample_rate=100)
    assert desk.take(*[body([])] * 6, body(android(), "b")) == [200] * 5 + [429, 200]
    assert desk.take(body(android(10, 300), "b", 1), body(android(), "c")) == [429, 200]
    desk.now_s += 1
    assert desk.take(body([]), body([])) == [200, 429]


def test_a_long_batch_does_not_hold_up_another_phones():
    desk = Desk()
    desk.take(body(android(0, 2000)), body(android(), "b"))
    assert max(k for k, (phone, _) in enumerate(desk.out) if phone == "b") < 3 * TURN_SAMPLES


def test_one_machine_cannot_take_every_place_and_silence_frees_them():
    desk = Desk(max_phones=5)
    assert desk.take(*(body([], name) for name in "abcdef"), machine="x") == [200] * 4 + [429] * 2
    assert desk.take(body([], "g"), body([], "h"), machine="y") == [200, 503]
    desk.now_s += SILENCE_S + 1
    assert desk.take(body([], "h"), machine="y") == [200]


def test_a_name_is_one_phones_but_its_ranges_may_come_from_elsewhere():
    desk, ranges = Desk(), readings("ftm", {"range": None}, count=1)
    sent = (
        body(android()),
        body(android(), "b"),
        body(ranges, "ranger", 5),
        body(android(10), number=1),
    )
    assert desk.take(*sent, name="Ann") == [200, 499, 200, 200]
    assert len(desk.out) == 41 and {phone for phone, _ in desk.out} == {"Ann"}


@contextmanager
def serving(token=TOKEN, **settings):
    config, out = BridgeConfig(port=0, **settings), []
    listener = listen(config)
    phones = Phones(config, lambda *sent: out.append(sent))
    server = PushServer(config, listener, token, phones, out.append)
    try:
        yield SimpleNamespace(url=urls(listener, token)[0], out=out, at=listener.getsockname())
    finally:
        server.close()


@pytest.fixture
def served():
    with serving() as server:
        yield server


@pytest.mark.parametrize("query", ["", "token=", "token=b", f"token={TOKEN}a", "token=%C3%A9%FF"])
def test_a_missing_or_wrong_token_is_refused(served, query):
    assert post(f"{served.url.partition('?')[0]}?{query}", body(android()))[0] == 401
    assert not served.out


def test_the_token_may_be_a_header_and_the_apps_test_is_answered(served):
    test = body([{"name": "test", "time": START_NS, "values": [1]}])
    assert post(served.url.partition("?")[0], test, {"Authorization": f"Bearer {TOKEN}"})[0] == 200
    assert served.out == ["a"]


@pytest.mark.parametrize(
    ("token", "size", "status"), [("wrong", 100, b"401"), (TOKEN, 2**30, b"413")]
)
def test_a_refusal_does_not_wait_for_the_body(served, token, size, status):
    with socket.create_connection(served.at, 120) as peer:
        head = f"POST /data?token={token} HTTP/1.1\r\nHost: a\r\nContent-Length: {size}\r\n\r\n"
        peer.sendall(head.encode())
        assert peer.recv(12).endswith(status)


def test_an_oversized_body_is_refused_also_when_it_comes_in_chunks(served):
    assert post(served.url, bytes(2**21))[0] == post(served.url, [bytes(2**16)] * 32)[0] == 413


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "body"),
        (body(android())[:-9], "Invalid JSON"),
        (b"\xff\xfe", "Invalid JSON"),
        (b'{"payload": ' + b"[" * 100_000, "Invalid JSON"),
        (b"[]", "body"),
        (b'{"deviceId": "a"}', "payload"),
        (b'{"payload": []}', "deviceId"),
        (body([7]), "payload.0"),
        (body([{"name": []}]), "no name"),
        (body([], "a\nb"), "printable"),
        (body([], "a" * 65), "printable"),
        (body(android() + readings("gyroscope", (1, "2", 3))), "gyroscope.10.values.y"),
        (body(readings("gravity", {"x": 1})), "gravity.0.values.y"),
        (body(readings("gravity", (1, 2, 3), late_ns=10**30)), "time"),
        (body(android() + readings("ftm", {"distance": 3})), "ftm.0.values.range"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_json_is_refused_whole_with_its_cause(served, data, cause):
    status, text = post(served.url, data)
    assert status == 400 and cause in text and not served.out
    assert post(served.url, body(android()))[0] == 200


@pytest.mark.parametrize("name", ["007", "1e3", "true", "../{x} %s <b>&", "Zoë"])
def test_a_name_stays_text(served, name):
    assert post(f"{served.url}&name={quote(name)}", body(android()))[0] == 200
    assert {phone for phone, _ in served.out} == {name}


def test_a_null_or_another_sensor_costs_only_its_own_reading(served):
    odd = readings("magnetometer", (None, 1, 1), 20, 1) + readings("location", {"speed": "?"})
    assert post(served.url, body(android() + odd))[0] == 200
    assert len(served.out) == 20


def test_the_app_is_told_which_sensor_to_switch_on(served):
    payload = readings("accelerometer", (0, 0, 0), 0, 300) + GYRO
    assert post(served.url, body(payload)) == (499, "switch on Gravity in the app: a\n")


def test_without_a_token_web_pages_are_refused():
    with serving(token="") as served:
        assert post(served.url, body(android()), {"Origin": "null"})[0] == 403
        assert post(served.url, body(android()))[0] == 200


def test_idle_connections_and_other_protocols_shut_nobody_out(caplog):
    with serving(max_phones=1) as served, ExitStack() as stack:
        connect = (socket.create_connection(served.at, 120) for _ in range(FEWEST_CONNECTIONS + 1))
        first, *_, last = map(stack.enter_context, connect)
        last.sendall(b"\x16\x03\x01 as https would begin\r\n\r\n")
        assert first.recv(1) == b"" and last.recv(12).endswith(b"400")
        assert post(served.url, body(android()))[0] == 200
    assert not caplog.text


def bound(host):
    return SimpleNamespace(getsockname=lambda: (host, 8000), family=socket.AF_INET)


def test_only_loopback_goes_without_a_token():
    assert BridgeConfig().address == "127.0.0.1" and token_for(bound("127.0.0.1"), "") == ""
    tokens = {token_for(bound(host), "") for host in ("0.0.0.0", "192.0.2.1", "::")}
    assert len(tokens) == 3 and {len(token) for token in tokens} == {16}
    assert urls(bound("192.0.2.1"), TOKEN) == [f"http://192.0.2.1:8000/data?token={TOKEN}"]
    assert "0.0.0.0:" not in urls(bound("0.0.0.0"), TOKEN)[0]


def test_a_token_file_is_private_and_kept_and_never_written_over(tmp_path):
    path = tmp_path / "token"
    assert token_for(bound("::1"), str(path)) == token_for(bound("::1"), str(path)) != ""
    assert path.stat().st_mode & 0o077 == 0
    path.write_text("short")
    with pytest.raises(ReckoningError, match="16 or more"):
        token_for(bound("::1"), str(path))
    assert path.read_text() == "short"


def test_a_port_in_use_or_a_host_name_is_a_clear_error(served):
    with pytest.raises(ReckoningError, match="already in use"):
        listen(BridgeConfig(port=served.at[1]))
    with pytest.raises(ReckoningError, match="no IP address"):
        listen(BridgeConfig(address="my-laptop"))
