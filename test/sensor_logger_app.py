"""Requests as the Sensor Logger app makes them."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

START_NS = 1_767_225_600 * 10**9
STEP_NS = 10**7


def readings(name, values, first=0, count=10, late_ns=0, **more):
    values = values if isinstance(values, dict) else dict(zip("xyz", values, strict=True))
    times = (START_NS + k * STEP_NS + late_ns for k in range(first, first + count))
    return [{"name": name, "time": time, "values": values, **more} for time in times]


def android(first=0, count=10):
    return [
        *readings("totalacceleration", (1, 2, 9.5), first, count, accuracy=3),
        *readings("gyroscope", (0.1, 0.2, 0.3), first, count, late_ns=3_000_000, accuracy=3),
        *readings("magnetometer", (20, -10, -40), first, count, accuracy=3),
    ]


def body(payload, device="a", number=0, session="s"):
    names = {"messageId": number, "sessionId": session, "deviceId": device}
    return json.dumps(names | {"payload": payload}).encode()


def post(url, data, headers=None, method="POST"):
    """Return the status and the text of the answer."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=120)
    try:
        connection.request(method, f"{parts.path}?{parts.query}", data, headers or {})
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    finally:
        connection.close()
