"""Post a recording's phones to the bridge as the Sensor Logger app would."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import ceil
from subprocess import DEVNULL, PIPE
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, build_opener

import numpy as np

from reckoning_common.ros.processes import node_process
from vifit_ros.core.inputs import ImuSample, MagSample, RangeSample
from vifit_ros.recordings.recording import Recording

_OPENER = build_opener(ProxyHandler({}))


class Batch(NamedTuple):
    """One request."""

    sent_s: float  # On the recording's clock.
    phone: str
    payload: list[dict[str, Any]]
    number: int

    def body(self, start_s: float) -> bytes:
        """Return the JSON, for a recording that began at this Unix time."""
        payload = [r | {"time": round((start_s + r["time"]) * 1e9)} for r in self.payload]
        names = {"sessionId": str(start_s), "deviceId": self.phone}
        return json.dumps({"messageId": self.number, **names, "payload": payload}).encode()


def sent_s(t: float, phone: str, period_s: float) -> float:
    """When a reading leaves its phone. Each phone has a beat of its own."""
    phase = sum(phone.encode()) * 0.618 % 1
    return (ceil(t / period_s - phase) + phase) * period_s


def batches(recording: Recording, period_s: float, together: bool = False) -> list[Batch]:
    """Every other phone is an iPhone with the app's defaults; `together`, all share one beat."""
    payloads: dict[tuple[float, str], list[dict[str, Any]]] = defaultdict(list)
    for item in recording.inputs():
        if isinstance(item, ImuSample | MagSample | RangeSample):
            iphone = sum(item.phone.encode()) % 2 == 1
            payloads[sent_s(item.t, "" if together else item.phone, period_s), item.phone] += (
                {"name": name, "time": item.t, "values": values}
                for name, values in _readings(item, iphone).items()
            )
    numbers = {phone: iter(range(len(payloads))) for _, phone in payloads}
    return [Batch(*key, payloads[key], next(numbers[key[1]])) for key in sorted(payloads)]


def _readings(item: ImuSample | MagSample | RangeSample, iphone: bool) -> dict[str, Any]:
    def xyz(vector: Any) -> dict[str, float]:
        return dict(zip("xyz", map(float, vector), strict=True))

    if isinstance(item, RangeSample):
        return {"ftm": {"range": item.range_m if item.range_m == item.range_m else None}}
    if isinstance(item, MagSample):
        return {"magnetometer": xyz(item.field_ut)}
    total, sign = np.array(item.accel), -1 if iphone else 1
    up = total / np.linalg.norm(total)  # Only the sum of the two parts is ever used.
    half_tilt = np.arccos(up[2]) / 2
    return {
        "gyroscope": xyz(item.gyro),
        "accelerometer": xyz(sign * (total - 9.80665 * up)),
        "gravity": xyz(sign * 9.80665 * up),
        "orientation": {"qx": np.sin(half_tilt), "qy": 0, "qz": 0, "qw": np.cos(half_tilt)},
    } | ({} if iphone else {"totalacceleration": xyz(total)})


@contextmanager
def bridge(parameters: Mapping[str, Any] | None = None) -> Iterator[tuple[str, int]]:
    """Run the bridge on loopback, and yield its URL and process id."""
    given, apart = {"port": 0, **(parameters or {})}, {"/diagnostics": "bridge_diagnostics"}
    with node_process(
        "phone_bridge", given, apart, stdout=PIPE, stderr=DEVNULL, text=True
    ) as process:
        assert process.stdout
        yield re.findall(r"http://\S+", process.stdout.readline())[0], process.pid


def post(url: str, body: bytes) -> None:
    """Send one batch. A refusal raises."""
    _OPENER.open(url, body).close()
