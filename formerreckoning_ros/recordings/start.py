"""The first true state of a drive, for runs that begin on the move."""

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from formerreckoning_ros.core.estimate import Start
from formerreckoning_ros.recordings.recording import Recording, Truth
from reckoning_common.errors import ReckoningError

LATEST_TRUTH_S = 0.5  # after the first IMU sample; later than this it is not the start any more
DIFFERENCE_S = 0.2  # long enough to average a motion-capture system's noise


def start_from_truth(recording: Recording) -> Start:
    """Return the true pose and velocity at the first IMU sample."""
    start_s = float(next(recording.chunks()).imu[0, 0])
    truth = _truth_around(recording, start_s)
    if truth.quaternion is None:
        raise ReckoningError(f"{recording.name}: its truth has no attitude; use --init rest")
    if not truth.t[0] - LATEST_TRUTH_S <= start_s <= truth.t[-1] + LATEST_TRUTH_S:
        raise ReckoningError(
            f"{recording.name}: the IMU starts at {start_s:.2f} s, where there is no truth "
            f"({truth.t[0]:.2f} to {truth.t[-1]:.2f} s); use --init rest"
        )
    known_s = float(np.clip(start_s, truth.t[0], truth.t[-1]))

    def at(values: np.ndarray, t: float) -> np.ndarray:
        return np.array([np.interp(t, truth.t, axis) for axis in values.T])

    position = at(truth.position, known_s)
    if truth.velocity is None:
        if truth.t[-1] < known_s + DIFFERENCE_S:
            raise ReckoningError(f"{recording.name}: its truth is too short to give a velocity")
        velocity = (at(truth.position, known_s + DIFFERENCE_S) - position) / DIFFERENCE_S
    else:
        velocity = at(truth.velocity, known_s)
    after = int(np.searchsorted(truth.t, known_s))
    attitude = Rotation.from_quat(truth.quaternion[after])
    if truth.t[after] > known_s:
        pair = slice(after - 1, after + 1)
        attitude = Slerp(truth.t[pair], Rotation.from_quat(truth.quaternion[pair]))(known_s)
    return Start(position - velocity * (known_s - start_s), attitude.as_quat(), velocity)


def _truth_around(recording: Recording, start_s: float) -> Truth:
    parts: list[Truth] = []
    for part in recording.stream_truth():
        parts = [*parts[-1:], part]
        if part.t[-1] > start_s + LATEST_TRUTH_S + DIFFERENCE_S:
            break
    truth = parts[0] if len(parts) == 1 else Truth.joined(parts)
    if truth is None:
        raise ReckoningError(f"{recording.name}: no truth to start from; name it with --truth")
    return truth
