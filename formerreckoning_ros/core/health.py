"""What the state says about the sensors and the estimate, in words for the user."""

from formerreckoning_ros.core import ekf, twists
from formerreckoning_ros.core.compiled import Record
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Status
from formerreckoning_ros.core.geometry import norm
from formerreckoning_ros.core.pipeline import STEP_S, top_speed
from formerreckoning_ros.core.start import ALIGNMENT_S, GRAVITY_TOLERANCE
from reckoning_common.errors import ReckoningError

MAX_PLAUSIBLE_RATE = 8.0  # rad/s, held for a fifth of a second: no ground vehicle does that
# A deviation above this, for a robot and a car, and above a share of the speed is no estimate.
KNOWN_SPEED_MPS, KNOWN_SPEED_SHARE = (0.05, 2.0), 0.25
SPEEDING_SHARE = 1.2  # of the top speed
LEAST_TURNING = 0.1  # rad^2/s: a few slight bends say nothing about the speed
TOO_FAST = "faster than max_speed allows; raise it, or choose the preset car or kitti"
COUNTERS = {
    "samples": "samples",
    "unusable": "dropped: not finite or out of range",
    "not_newer": "dropped: stamp did not advance",
    "strays": "dropped: a lone stamp is far from the others",
    "spikes": "dropped: spikes",
    "saturated": "saturated samples",
    "gaps": "gaps",
    "clock_steps": "clock steps",
}


def check_start(config: Config) -> None:
    """Refuse a known start that this vehicle could not have."""
    speed = norm(config.initial_velocity or (0.0, 0.0, 0.0))
    if config.use_constraints and speed > SPEEDING_SHARE * config.max_speed:
        raise ReckoningError(f"the drive starts at {speed:.1f} m/s, {TOO_FAST}")


def _sensor_errors(s: Record, c: Record) -> list[str]:
    """Faults that make the estimate useless."""
    errors, t, v = [], s.stream, s.vibration
    if v.age_s > ALIGNMENT_S and abs(v.gravity / c.gravity - 1) > GRAVITY_TOLERANCE:
        if abs(v.gravity - 1) < GRAVITY_TOLERANCE:
            cause = "it seems to be in g; multiply it by 9.80665"
        elif v.gravity < c.gravity:
            cause = "gravity must be left in"
        else:
            cause = "check the driver's units"
        errors.append(f"the accelerometer reads {v.gravity:.2f}, not 9.8 m/s^2: {cause}")
    if v.peak_rate > MAX_PLAUSIBLE_RATE:
        errors.append(f"the gyro read {v.peak_rate:.0f} rad/s: it seems to be in deg/s")
    if t.not_newer > max(10, 5 * t.samples):
        errors.append(f"IMU stamps do not advance (stuck at {t.stamp:.3f} s); stamp the header")
    if t.frozen and not twists.is_fresh(s.wheel_rows, c, t.stamp):
        errors.append("the IMU is frozen: its readings have stopped changing")
    return errors


def _wheel_warnings(s: Record, c: Record) -> list[str]:
    """What is amiss with wheel odometry that has arrived."""
    q, t, warnings = s.wheel_rows, s.stream, []
    if 0 < q.first_from_pose <= q.read:
        warnings.append("the wheels' twist contradicts their own pose, so the pose is used")
    if twists.is_fresh(q, c, t.stamp):
        if t.frozen or t.silent:
            warnings.append(
                f"the IMU is {'silent' if t.silent else 'frozen'}; carrying on from the wheels"
            )
        elif s.wheels.report.doubted_s > c.sensor_timeout:
            warnings.append(
                "the wheels disagree with the IMU (slip or a stuck wheel) and are ignored"
            )
    elif q.used and q.newest == q.stamp:
        warnings.append("wheel odometry has stopped; carrying on from the IMU")
    elif t.samples * t.period_s > 2 * c.sensor_timeout:
        apart = f"its stamps are {q.newest - t.stamp:+.1f} s from the IMU's"
        warnings.append(f"wheel odometry is not in use: {apart}; check its clock")
    return warnings


def status_of(s: Record, c: Record, mount_guessed: bool) -> Status:
    """Describe the filter and its inputs."""
    f, warnings = s.ekf, []
    if mount_guessed:
        warnings.append(
            "the IMU's z axis is not up and its mounting is unknown, so forward is a guess; "
            "publish it on /tf_static or set imu_mount_rpy"
        )
    elif s.alignment.done and s.vibration.smooth[5] < 0.5 * s.vibration.gravity:
        warnings.append("gravity is not along base_link's z: check the IMU's mounting")
    push, turning = s.motion_prior.curves
    if abs(push) > SPEEDING_SHARE * top_speed(s, c) * (turning + LEAST_TURNING):
        warnings.append(f"the curves are driven {TOO_FAST}")
    std = float(abs(f.covariance.diagonal()[ekf.VELOCITY : ekf.POSITION].sum()) ** 0.5)
    std = max(std, s.rest.hidden_speed * (s.rest.hidden_s > c.sensor_timeout))
    reported = s.wheels.report.trusted_s or (
        s.commands.report.trusted_s and s.commands.counts_for_s > 0
    )
    if (
        s.alignment.done
        and not reported
        and std > max(KNOWN_SPEED_MPS[c.car], KNOWN_SPEED_SHARE * norm(f.velocity))
    ):
        warnings.append(
            f"the IMU alone cannot tell the speed (+-{std:.2f} m/s) until a stop or turn"
        )
    values: dict[str, float | int | str] = {
        label: int(s.stream[key]) for key, label in COUNTERS.items()
    }
    values |= {
        "rate (Hz)": round(1 / float(s.stream.period_s), 1),
        "speed deviation (m/s)": round(std, 3),
        "gyro bias (rad/s)": " ".join(f"{b:.5f}" for b in f.x[ekf.GYRO_BIAS : ekf.ACCEL_BIAS]),
    }
    for name, queue, report in (
        ("wheel", s.wheel_rows, s.wheels.report),
        ("command", s.command_rows, s.commands.report),
    ):
        if queue.written:
            values[f"{name} scale"] = round(1 + float(report.speed.excess), 4)
            values[f"{name} yaw scale"] = round(1 + float(report.turn.excess), 4)
            values[f"{name} delay (s)"] = round(
                float(report.speed.delay * max(STEP_S, s.stream.period_s)), 2
            )
            values[f"{name} readings rejected"] = int(report.rejected)
    if s.wheel_rows.written:
        warnings += _wheel_warnings(s, c)
    if s.commands.report.doubted_s > c.sensor_timeout and not s.wheels.report.trusted_s:
        warnings.append("the robot does not move as commanded, so the commands are ignored")
    return Status(tuple(_sensor_errors(s, c)), tuple(warnings), values)
