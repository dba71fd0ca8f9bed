"""The JSON of one request: Sensor Logger's HTTP push, and ranges in the same envelope.

The app's side is documented in tszheichoi/awesome-sensor-logger, PUSHING.md.
"""

from collections import defaultdict
from collections.abc import Callable
from http import HTTPStatus
from math import nan
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import numpy as np
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError
from typing_extensions import NotRequired, TypedDict

from reckoning_common.errors import ReckoningError

TOTAL, RAW = "totalacceleration", "accelerometeruncalibrated"  # Both hold gravity.
LINEAR, GRAVITY, GYRO, MAG = "accelerometer", "gravity", "gyroscope", "magnetometer"
ORIENTATION, RANGE, TEST = "orientation", "ftm", "test"
LONGEST_NAME = 64


class Refusal(ReckoningError):
    """A request that is turned away. `cause` quotes nothing of it, so that it can be counted."""

    def __init__(self, status: int, cause: str, detail: str = "") -> None:
        super().__init__(f"{cause}: {detail}" if detail else cause)
        self.status, self.cause = status, cause


class Ranging(NamedTuple):
    """The fields of an FtmRange. The range is NaN if it failed."""

    t: float
    responder: str
    range_m: float
    deviation_m: float
    rssi_dbm: float


class Push(NamedTuple):
    """One batch of a phone's readings."""

    phone: str
    device: str
    session: str  # The same throughout one recording.
    number: int | None  # Counts a recording's batches, from 0.
    sensors: dict[str, np.ndarray]  # Rows of time in seconds, x, y and z; sorted, and never empty.
    ranges: list[Ranging]
    from_android: bool  # False if that is not known.
    is_test: bool  # From the app's "Tap to Test Pushing".

    @property
    def samples(self) -> int:
        """How many messages it may become."""
        accel = max(len(self.sensors.get(name, ())) for name in (TOTAL, RAW, LINEAR))
        return accel + len(self.sensors.get(MAG, ())) + len(self.ranges)


def _printable(text: str) -> str:
    if len(text) > LONGEST_NAME or not text.isprintable():
        raise ValueError(f"must be at most {LONGEST_NAME} printable characters")
    return text


Name = Annotated[str, AfterValidator(_printable)]
Time = Annotated[float, Field(strict=True, ge=0, lt=(2**31 - 1) * 1e9)]  # As a ROS stamp holds.
Value = Annotated[float, Field(strict=True)] | None  # JavaScript writes NaN as null.
Values = TypeVar("Values")


class _Envelope(TypedDict):
    deviceId: NotRequired[Name]
    sessionId: NotRequired[Name]
    messageId: NotRequired[int]
    payload: list[dict[str, Any]]


class _Vector(TypedDict):
    x: Value
    y: Value
    z: Value


class _Quaternion(TypedDict, total=False):
    qx: Value
    qy: Value
    qz: Value


class _Range(TypedDict):
    range: Value
    deviation: NotRequired[Value]
    rssi: NotRequired[Value]
    responder: NotRequired[Name]


class _Reading(TypedDict, Generic[Values]):
    time: Time
    values: Values


def _readings_of(values: Any) -> TypeAdapter[Any]:
    return TypeAdapter(list[_Reading[values]])


_NAME, _ENVELOPE, _RANGES = TypeAdapter[str](Name), TypeAdapter(_Envelope), _readings_of(_Range)
_SENSORS = {
    **dict.fromkeys((TOTAL, RAW, LINEAR, GRAVITY, GYRO, MAG), (_readings_of(_Vector), "xyz")),
    ORIENTATION: (_readings_of(_Quaternion), ("qx", "qy", "qz")),
}


def read_push(body: bytes, name: str = "") -> Push:
    """Read a request whole, or refuse it. Without a `name`, the phone goes by its deviceId."""
    envelope = _checked(_ENVELOPE.validate_json, body, "body")
    device = envelope.get("deviceId", "")
    if not (phone := _checked(_NAME.validate_python, name, "name") or device):
        raise Refusal(
            HTTPStatus.BAD_REQUEST, "no phone is named", "give deviceId, or name= in the URL"
        )
    readings = defaultdict(list)
    for reading in envelope["payload"]:
        if not isinstance(reading.get("name"), str):
            raise Refusal(HTTPStatus.BAD_REQUEST, "malformed JSON", "a reading has no name")
        readings[reading["name"].lower()].append(reading)
    sensors = {name: _rows(name, readings[name]) for name in readings.keys() & _SENSORS.keys()}
    return Push(
        phone,
        device,
        envelope.get("sessionId", ""),
        envelope.get("messageId"),
        {name: rows for name, rows in sensors.items() if len(rows)},
        sorted(map(_ranging, _checked(_RANGES.validate_python, readings[RANGE], RANGE))),
        any("accuracy" in reading for name in sensors for reading in readings[name][:1]),
        TEST in readings,
    )


def _checked(validate: Callable[[Any], Any], given: object, what: str) -> Any:
    try:
        return validate(given)
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
        detail = f"{'.'.join(map(str, (what, *fault['loc'])))}: {fault['msg']}"
        raise Refusal(HTTPStatus.BAD_REQUEST, "malformed JSON", detail) from None


def _rows(sensor: str, readings: list[dict[str, Any]]) -> np.ndarray:
    adapter, axes = _SENSORS[sensor]
    checked = _checked(adapter.validate_python, readings, sensor)
    rows = np.array([(r["time"] / 1e9, *map(r["values"].get, axes)) for r in checked], float)
    rows = rows[(abs(rows[:, 1:]) < 1e9).all(axis=1)]  # A null is no reading, nor is an overflow.
    return rows[np.unique(rows[:, 0], return_index=True)[1]]


def _ranging(reading: dict[str, Any]) -> Ranging:
    values = reading["values"]
    numbers = (values.get(field) for field in ("range", "deviation", "rssi"))
    known = (nan if number is None else number for number in numbers)
    return Ranging(reading["time"] / 1e9, values.get("responder", ""), *known)
