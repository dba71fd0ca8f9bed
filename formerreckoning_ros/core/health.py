"""What the state says about the sensors and the estimate, in words for the user."""

import numpy as np

from formerreckoning_ros.core.compiled import Record
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Status
from formerreckoning_ros.core.start import ALIGNMENT_S, GRAVITY_TOLERANCE
from formerreckoning_ros.core.state import GYRO_BIAS, VELOCITY, WHEEL_SCALE, WHEEL_YAW_SCALE
from reckoning_common.errors import ReckoningError

MAX_PLAUSIBLE_RATE = 8.0  # rad/s, held for a fifth of a second: no ground vehicle does that
UNKNOWN_SPEED_SHARE = 0.1  # of max_speed: a deviation above this is no longer an estimate
KNOWN_PACE_MPS, KNOWN_PACE_SHARE = 0.05, 0.25  # the same for a robot, which may be far slower
SPEEDING_SHARE = 1.2  # of max_speed; simulated robots' curves show up to 1, cars' about 1.6
LEAST_TURNING = 0.1  # rad^2/s: a few slight bends say nothing about the speed
TOO_FAST = "faster than max_speed allows; raise it, or choose the preset car or kitti"
COUNTERS = {
    "samples": "samples",
    "not_finite": "dropped: not finite or out of range",
    "not_newer": "dropped: stamp did not advance",
    "saturated": "saturated samples",
    "gaps": "gaps",
    "restarts": "filter restarts",
}


def check_start(config: Config) -> None:
    """Refuse a known start that this vehicle could not have."""
    speed = float(np.linalg.norm(config.initial_velocity or 0.0))
    if config.use_constraints and speed > SPEEDING_SHARE * config.max_speed:
        raise ReckoningError(f"the drive starts at {speed:.1f} m/s, {TOO_FAST}")


def sensor_errors(s: Record, config: Config) -> list[str]:
    """Faults that make the estimate useless."""
    errors = []
    share = s.gravity_norm / config.gravity
    if s.samples * s.period_s > ALIGNMENT_S and abs(share - 1) > GRAVITY_TOLERANCE:
        if abs(s.gravity_norm - 1) < GRAVITY_TOLERANCE:
            cause = "it seems to be in g; multiply it by 9.80665"
        elif share < 1:
            cause = "gravity must be left in"
        else:
            cause = "check the driver's units"
        errors.append(f"the accelerometer reads {s.gravity_norm:.2f}, not 9.8 m/s^2: {cause}")
    if s.peak_rate > MAX_PLAUSIBLE_RATE:
        errors.append(f"the gyro read {s.peak_rate:.0f} rad/s: it seems to be in deg/s")
    if s.not_newer > max(10, 5 * s.samples):
        errors.append(f"IMU stamps do not advance (stuck at {s.stamp:.3f} s); stamp the header")
    return errors


def wheel_warnings(s: Record, config: Config) -> list[str]:
    """Why wheel odometry that has arrived is not in use."""
    if not s.wheel_used:
        if s.samples * s.period_s < ALIGNMENT_S + 2 * config.sensor_timeout:
            return []
        return ["no wheel odometry could be used: check its clock and units, and max_speed"]
    if s.stamp - s.wheel_stamp > config.sensor_timeout:
        return ["wheel odometry has stopped; carrying on from the IMU"]
    if s.wheel_rejected_s:
        return ["the wheels disagree with the IMU (slip or a stuck wheel) and are ignored"]
    return []


def status_of(s: Record, config: Config) -> Status:
    """Describe the filter and its inputs."""
    warnings = []
    if s.mount_guessed:
        warnings.append(
            "the IMU's z axis is not up and its mounting is unknown, so forward is a guess; "
            "publish it on /tf_static or set imu_mount_rpy"
        )
    elif s.aligned and s.smooth_accel[2] < 0.5 * s.gravity_norm:
        warnings.append("gravity is not along base_link's z: check the IMU's mounting")
    push, turning = s.curve_sums
    if abs(push) > SPEEDING_SHARE * config.max_speed * (turning + LEAST_TURNING):
        warnings.append(f"the curves are driven {TOO_FAST}")
    speed_std = float(np.sqrt(abs(np.diag(s.covariance)[VELOCITY : VELOCITY + 3].sum())))
    unknown = speed_std > UNKNOWN_SPEED_SHARE * config.max_speed
    if s.paced:
        speed_std = float(s.pace_std)
        unknown = speed_std > max(KNOWN_PACE_MPS, KNOWN_PACE_SHARE * abs(s.pace))
    if unknown:
        warnings.append(
            f"the IMU alone cannot tell the speed (+-{speed_std:.2f} m/s) until a stop or turn"
        )
    values: dict[str, float | int | str] = {label: int(s[key]) for key, label in COUNTERS.items()}
    values |= {
        "rate (Hz)": round(1 / float(s.period_s), 1),
        "speed deviation (m/s)": round(speed_std, 3),
        "gyro bias (rad/s)": " ".join(f"{b:.5f}" for b in s.x[GYRO_BIAS : GYRO_BIAS + 3]),
    }
    if s.wheel_written:
        values["wheel scale"] = round(1 + float(s.x[WHEEL_SCALE]), 4)
        values["wheel yaw scale"] = round(1 + float(s.x[WHEEL_YAW_SCALE]), 4)
        values["wheel readings rejected"] = int(s.wheel_rejected)
        warnings += wheel_warnings(s, config)
    return Status(tuple(sensor_errors(s, config)), tuple(warnings), values)
