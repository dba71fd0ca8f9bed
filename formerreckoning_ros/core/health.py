"""What the state says about the sensors and the estimate, in words for the user."""

from formerreckoning_ros.core import ekf, faults
from formerreckoning_ros.core.compiled import Record
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import GRAVITY_TOLERANCE, LEAP_S, Fault, Status
from formerreckoning_ros.core.pipeline import STEP_S
from reckoning_common.errors import ReckoningError
from reckoning_common.vectors import norm

TOO_FAST = "faster than max_speed allows; raise it, or choose the preset car or kitti"
IN_DEGREES = "it seems to be in deg/s; set gyro_unit to deg/s"
WRONG_SIGN = "one of them has the wrong sign (a left turn is positive), or the mounting is wrong"
# Faults that make the estimate useless.
ERRORS = {
    faults.NO_GRAVITY: "the accelerometer reads {value:.2f}, not 9.8 m/s^2: {cause}",
    faults.GYRO_TOO_FAST: f"the gyro read {{value:.0f}} rad/s: {IN_DEGREES}",
    faults.GYRO_IN_DEGREES: f"the gyro turns some 57 times as far as the robot does: {IN_DEGREES}",
    faults.OPPOSITE_TO_WHEELS: f"the gyro turns opposite to the wheels: {WRONG_SIGN}",
    faults.FROZEN: "the IMU is frozen: its readings have stopped changing",
}
WARNINGS = {
    faults.ACCEL_IN_G: "the accelerometer is in g and is converted; set accel_unit to g to say so",
    faults.OPPOSITE_TO_COMMANDS: f"the gyro turns opposite to the commands: {WRONG_SIGN}",
    faults.MOUNT_GUESSED: "the IMU's z axis is not up and its mounting is unknown, so forward is "
    "a guess; publish it on /tf_static or set imu_mount_rpy",
    faults.TILTED: "gravity is not along base_link's z: check the IMU's mounting",
    faults.SPEEDING: f"the curves are driven {TOO_FAST}",
    faults.SPEED_UNKNOWN: "the IMU alone cannot tell the speed (+-{value:.2f} m/s) until a stop "
    "or turn",
    faults.TWIST_FROM_POSE: "the wheels' twist contradicts their own pose, so the pose is used",
    faults.SILENT_BESIDE_WHEELS: "the IMU is silent; carrying on from the wheels",
    faults.FROZEN_BESIDE_WHEELS: "the IMU is frozen; carrying on from the wheels",
    faults.WHEELS_DOUBTED: "the wheels disagree with the IMU (slip or a stuck wheel) and are "
    "ignored",
    faults.NO_WHEELS: "wheel odometry is silent; carrying on from the IMU",
    faults.COMMANDS_DOUBTED: "the robot does not move as commanded, so the commands are ignored",
}
# Over at once, so that a status has only their counters.
EVENTS = {
    faults.LONG_GAP: "the IMU has a gap, in which a turn may be lost",
    faults.CLOCK_STEP: "the clock steps, or the IMU is out for seconds; the pose is held",
    faults.SATURATED: "the IMU is saturated ({value:.0f} samples)",
    faults.SPIKE: "spikes are left out ({value:.0f})",
    faults.UNUSABLE: "samples that are all zero or out of range are left out ({value:.0f})",
    faults.DIVERGED: "the filter diverged and was restarted",
}
# Of the set-up: they take some turns to show, but were there from the start.
LASTING = (faults.GYRO_IN_DEGREES, faults.OPPOSITE_TO_WHEELS, faults.OPPOSITE_TO_COMMANDS)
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
    if config.use_constraints and speed > faults.SPEEDING_SHARE * config.max_speed:
        raise ReckoningError(f"the drive starts at {speed:.1f} m/s, {TOO_FAST}")


def status_of(s: Record, c: Record) -> Status:
    """Describe the filter and its inputs as they are now."""
    h, t, q = s.faults, s.stream, s.wheel_rows
    holds = h.holds > 0
    errors = [_worded(h, kind, text) for kind, text in ERRORS.items() if holds[kind]]
    warnings = {kind: _worded(h, kind, text) for kind, text in WARNINGS.items() if holds[kind]}
    if t.not_newer > max(10, 5 * t.samples):
        errors.append(f"IMU stamps do not advance (stuck at {t.stamp:.3f} s); stamp the header")
    if warnings.pop(faults.NO_WHEELS, None) and q.written:
        warnings[faults.NO_WHEELS] = (
            "wheel odometry has stopped; carrying on from the IMU"
            if q.used and q.newest == q.stamp
            else f"wheel odometry is not in use: its stamps are {q.newest - t.stamp:+.1f} s from "
            "the IMU's; check its clock"
        )
    return Status(tuple(errors), tuple(warnings.values()), _values(s, c))


def history_of(s: Record) -> list[Fault]:
    """Every fault that has held since the first sample, errors first."""
    h, found = s.faults, []
    for kind, text in (ERRORS | WARNINGS | EVENTS).items():
        count = int(h.count[kind])
        # Wheels that never came are not missed, and nor are they as the clock steps.
        missed = s.wheel_rows.written and h.seconds[kind] > LEAP_S
        if count and (kind != faults.NO_WHEELS or missed):
            spells = tuple(map(tuple, h.spells[kind, :count].tolist()))
            share = 1.0 if kind in LASTING and h.holds[kind] else h.seconds[kind] / h.watched_s
            text = _worded(h, kind, text)
            found.append(Fault(text, kind in ERRORS, float(share), count, spells, kind))
    return found


def gravity_advice(reading: float) -> str:
    """What to do about an accelerometer whose usual reading is not gravity's."""
    if abs(reading - 1) < GRAVITY_TOLERANCE:
        return "if it is in g, set accel_unit to g; gravity must be left in"
    return "gravity must be left in" if reading < 6 else "check accel_unit and the driver's units"


def _worded(h: Record, kind: int, text: str) -> str:
    return text.format(value=h.value[kind], cause=gravity_advice(h.value[kind]))


def _values(s: Record, c: Record) -> dict[str, float | int | str]:
    bias = s.ekf.x[ekf.GYRO_BIAS : ekf.ACCEL_BIAS]
    values: dict[str, float | int | str] = {
        label: int(s.stream[key]) for key, label in COUNTERS.items()
    }
    values |= {
        "rate (Hz)": round(1 / float(s.stream.period_s), 1),
        "speed deviation (m/s)": round(float(faults.speed_std(s, c)), 3),
        "gyro bias (rad/s)": " ".join(f"{b:.5f}" for b in bias),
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
    return values | {"filter restarts": int(s.faults.restarts)}
