"""One recording of the Sensor Logger app: its sensors, joined into samples with Android's sign.

An iPhone's acceleration is Android's negated, unless the app is told to standardise, and a push
says neither which platform it is from nor whether that is set. So the sign is found from the data.
"""

import numpy as np

from reckoning_common.logs.columns import STANDARD_GRAVITY
from vifit_ros.core.inputs import ImuSample, MagSample
from vifit_ros.live.bridge.push import GRAVITY, GYRO, LINEAR, MAG, ORIENTATION, RAW, TOTAL, Push

NEAR_S = 0.5  # A reading stands for no time further off than this.
START_S = 2.0  # Sensors start one after the other, so none is missed before this.
HELD_MPS2 = 3.0  # Gravity through the screen of a phone that is looked at, even if held steeply.


class Session:
    """Gives an ImuSample for each accelerometer reading, and never waits for another sensor."""

    def __init__(self, first: Push) -> None:
        self.device, self.id = first.device, first.session
        self.next_number = 0
        self._first_t = min(rows[0, 0] for rows in first.sensors.values())
        self._newest: dict[str, np.ndarray] = {}  # Each sensor's last row.
        self._from_android = False
        self._raw_scale = 0.0
        self._agreement = 0.0  # Of gravity with the orientation's up, summed.
        self._guessed_sign = 0.0
        self.sign_is_guessed = False
        self.unmatched = 0  # Accelerometer readings with no gyroscope or gravity beside them.

    def join(self, push: Push) -> list[ImuSample | MagSample]:
        """Return a batch's samples."""
        if push.number is not None:
            self.next_number = max(self.next_number, push.number + 1)
        self._from_android |= push.from_android
        sensors = dict(self._newest)
        for name, rows in push.sensors.items():
            rows = np.vstack([sensors.get(name, rows[:0]), rows])
            sensors[name] = rows[rows[:, 0].argsort(kind="stable")]
        self._newest = {name: rows[-1:].copy() for name, rows in sensors.items()}
        source = next((name for name in (TOTAL, RAW) if name in sensors), LINEAR)
        rows = push.sensors.get(source, np.empty((0, 4)))
        t, accel = rows[:, 0], self._specific_force(source, rows, sensors)
        imu = np.column_stack([t, accel, _at(t, sensors.get(GYRO))])
        whole = imu[np.isfinite(imu).all(axis=1)].tolist()
        self.unmatched += len(imu) - len(whole)
        fields = push.sensors[MAG].tolist() if MAG in push.sensors else []
        return [
            *(MagSample(row[0], push.phone, row[1:]) for row in fields),
            *(ImuSample(row[0], push.phone, row[1:4], row[4:]) for row in whole),
        ]

    def missing(self) -> str:
        """Name the sensors that must be switched on in the app, if any."""
        heard = dict(self._newest)
        needed = [GYRO] if heard.keys() & {TOTAL, RAW} else [LINEAR, GRAVITY, GYRO]
        if all(rows[0, 0] - self._first_t < START_S for rows in heard.values()):
            return ""
        return " and ".join(name.title() for name in needed if name not in heard)

    def _specific_force(
        self, source: str, rows: np.ndarray, sensors: dict[str, np.ndarray]
    ) -> np.ndarray:
        self.sign_is_guessed &= source == LINEAR
        if source == TOTAL or not len(rows):  # Only Android has it.
            return rows[:, 1:]
        if source == RAW:  # It is in g exactly when it has the iPhone's sign.
            in_g = np.median(np.linalg.norm(rows[:, 1:], axis=1)) < STANDARD_GRAVITY**0.5
            self._raw_scale = self._raw_scale or (-STANDARD_GRAVITY if in_g else 1.0)
            return rows[:, 1:] * self._raw_scale
        gravity = _at(rows[:, 0], sensors.get(GRAVITY))
        attitude = _at(rows[:, 0], sensors.get(ORIENTATION))
        return (rows[:, 1:] + gravity) * self._sign(gravity[:, 2], attitude)

    def _sign(self, gravity_z: np.ndarray, attitude: np.ndarray) -> float:
        # How far the screen faces up. The signs in which the platforms differ drop out.
        up_z = 1 - 2 * (attitude[:, 0] ** 2 + attitude[:, 1] ** 2)
        self._agreement += np.nansum(gravity_z * up_z)
        self.sign_is_guessed = not (self._from_android or self._agreement)
        if not self.sign_is_guessed:
            return 1.0 if self._from_android or self._agreement > 0 else -1.0
        # Whoever starts a recording looks at the screen. Failing that, the app's default holds.
        if not self._guessed_sign and len(known := gravity_z[np.isfinite(gravity_z)]):
            self._guessed_sign = 1.0 if known[0] > HELD_MPS2 else -1.0
        return self._guessed_sign


def _at(t: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
    """Return a sensor's values at other times, or NaN where it has no reading near."""
    if rows is None:
        return np.full((len(t), 3), np.nan)
    values = np.column_stack([np.interp(t, rows[:, 0], axis) for axis in rows.T[1:]])
    values[rows[:, 0].searchsorted(t - NEAR_S) == rows[:, 0].searchsorted(t + NEAR_S)] = np.nan
    return values
