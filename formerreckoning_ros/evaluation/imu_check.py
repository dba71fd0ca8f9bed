"""What an IMU's samples say about it: rate, gaps, units, mounting and noise."""

import math
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core import faults
from formerreckoning_ros.core.config import Config, load_config
from formerreckoning_ros.core.estimate import (
    ACCEL,
    ACCEL_UNITS,
    GRAVITY_TOLERANCE,
    GYRO,
    GYRO_UNITS,
    Fault,
    plainly_in_g,
)
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.health import IN_DEGREES, gravity_advice
from formerreckoning_ros.core.start import upright_turn
from formerreckoning_ros.evaluation.forward_axis import from_curves, from_wheels
from formerreckoning_ros.evaluation.offline import estimates_of
from formerreckoning_ros.evaluation.rest import (
    LEAST_SAMPLES,
    QUIET,
    in_seconds,
    is_calm,
    is_still,
    shake_of,
)
from formerreckoning_ros.evaluation.survey import StampTally, Survey
from formerreckoning_ros.recordings.gyro_unit import tips_unfelt
from formerreckoning_ros.recordings.recording import NO_TWISTS, Recording
from reckoning_common.frames import rpy_of

Level = Literal["ok", "warn", "FAIL"]

SLOWEST_HZ = 19.0  # the estimator is made for 20 Hz and up
LONG_GAP_S = 0.25  # a turn can begin and end unseen
MOST_TILT_DEG = 30.0  # steeper than a vehicle drives on average
# The faults that only a run shows, and that are the sensors' own.
SUBJECTS = {
    faults.GYRO_IN_DEGREES: "gyro units",
    faults.OPPOSITE_TO_WHEELS: "gyro sign",
    faults.OPPOSITE_TO_COMMANDS: "gyro sign",
    faults.FROZEN: "values",
    faults.FROZEN_BESIDE_WHEELS: "values",
    faults.SATURATED: "values",
    faults.SPIKE: "values",
    faults.TWIST_FROM_POSE: "wheels",
    faults.NO_WHEELS: "wheels",
}
LEAST_TURNED_DEG = 60.0  # braking into curves biases the yaw, so only quarter turns are told


@dataclass
class Findings:
    """Lines of (level, subject, text), and the settings that they call for."""

    lines: list[tuple[Level, str, str]] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    def add(self, level: Level, subject: str, text: str) -> None:
        """Append a line."""
        self.lines.append((level, subject, text))

    def add_fault(self, subject: str, fault: Fault) -> None:
        """Append a line for a fault."""
        self.add("FAIL" if fault.is_error else "warn", subject, str(fault))


def check_imu(drive: Recording, config: Config) -> Findings:
    """Judge a drive's IMU rows as they were logged."""
    findings = Findings()
    survey = Survey(drive.logged() if drive.logged else (chunk.imu for chunk in drive.chunks()))
    finite = survey.rows
    if survey.not_finite:
        findings.add("warn", "values", f"{survey.not_finite} samples are NaN or infinite")
    if len(finite) < LEAST_SAMPLES:
        findings.add("FAIL", "rate", f"only {len(finite)} usable samples")
        return findings
    rate_hz = _check_stamps(findings, survey.stamps)
    if drive.stamp_fault:
        findings.lines = [line for line in findings.lines if line[:2] != ("ok", "stamps")]
        findings.add_fault("stamps", drive.stamp_fault)
    finite, sound = _in_si(findings, finite, config)
    seen = _run(drive, config.changed(**findings.settings)) if rate_hz and sound else []
    kinds = {fault.kind for fault in seen}
    if faults.GYRO_IN_DEGREES in kinds and config.gyro_unit != "deg/s":
        findings.lines = [line for line in findings.lines if line[1] != "gyro units"]
        findings.settings["gyro_unit"], finite[:, GYRO] = "deg/s", np.radians(finite[:, GYRO])
    for fault in seen:
        frozen = fault.kind == faults.FROZEN_BESIDE_WHEELS and fault.share > 0.5
        findings.add_fault(SUBJECTS[fault.kind], replace(fault, is_error=fault.is_error or frozen))
    if kinds & {faults.FROZEN, faults.FROZEN_BESIDE_WHEELS}:
        finite = finite[np.diff(finite[:, 1:], axis=0, prepend=np.nan).any(axis=1)]
    if sound and len(finite) >= LEAST_SAMPLES:
        mirrored = bool(kinds & {faults.OPPOSITE_TO_WHEELS, faults.OPPOSITE_TO_COMMANDS})
        heard = (survey.during(chunk.wheel) for chunk in drive.chunks()) if rate_hz else ()
        wheel = np.concatenate([NO_TWISTS, *heard])
        _check_mounting(findings, finite, wheel, drive, config, mirrored)
        if preset := findings.settings.get("preset"):
            config, _ = load_config({"preset": preset, "use_network": False})
        if rate_hz:
            _check_rest(findings, finite, wheel, rate_hz, config)
    if not survey.is_whole:
        text = f"units, mounting and noise are from {len(survey.rows)} samples across the recording"
        findings.add("ok", "sampled", text)
    return findings


def _run(drive: Recording, config: Config) -> list[Fault]:
    """Let the Estimator judge the drive, as the node would."""
    estimator = Estimator(config.changed(use_constraints=True), None, drive.mount)
    deque(estimates_of(estimator, drive), maxlen=0)
    # The end of a recording often lacks one topic's last messages.
    own = (fault for fault in estimator.faults() if fault.kind in SUBJECTS)
    return [fault for fault in own if fault.kind != faults.NO_WHEELS or fault.share > 0.05]


def _check_stamps(findings: Findings, t: StampTally) -> float | None:
    if 2 * (t.distinct - 1) < t.count - 1:
        text = f"{t.distinct} distinct stamps in {t.count} samples: stamp every header"
        findings.add("FAIL", "stamps", text)
        return None
    rate_hz = float(t.periods / t.periods_s)
    rate = f"{rate_hz:.1f} Hz, {t.count} samples over {t.last_s - t.first_s:.1f} s"
    slow = rate_hz < SLOWEST_HZ
    findings.add("warn" if slow else "ok", "rate", rate + ("; 20 Hz or more is needed" * slow))
    if t.repeats or t.steps_back:
        text = (
            f"{t.repeats} repeat and {t.steps_back} step back (by up to {t.furthest_back_s:.3f} s)"
        )
        findings.add("warn", "stamps", f"{text}; the node drops such samples")
    else:
        findings.add("ok", "stamps", "always advance")
    if t.gaps:
        text = f"{t.gaps}, the longest {t.longest_gap_s:.3f} s, {t.gaps_s:.2f} s in all"
        findings.add("warn" if t.longest_gap_s > LONG_GAP_S else "ok", "gaps", text)
    else:
        findings.add("ok", "gaps", "none")
    return rate_hz


def _in_si(findings: Findings, rows: np.ndarray, config: Config) -> tuple[np.ndarray, bool]:
    """Return the rows in the units that they seem to have, and whether they then show gravity."""
    size = float(np.median(np.linalg.norm(rows[:, ACCEL], axis=1)))
    unit: str = config.accel_unit
    if unit == "auto" and plainly_in_g(rows[:, ACCEL]):
        unit = findings.settings["accel_unit"] = "g"
    unit = unit.replace("auto", "m/s^2")
    sound = abs(size * ACCEL_UNITS[unit] / config.gravity - 1) < GRAVITY_TOLERANCE
    if sound:
        findings.add(
            "ok", "accel units", f"{unit} (it reads {size:.2f})" + ", converted" * (unit == "g")
        )
    else:
        findings.add(
            "FAIL", "accel units", f"it reads {size:.2f}, not 9.81: {gravity_advice(size)}"
        )
    gyro_unit = config.gyro_unit
    peak = float(np.quantile(np.linalg.norm(rows[:, GYRO], axis=1), 0.995))
    if peak * GYRO_UNITS[gyro_unit] > faults.MAX_PLAUSIBLE_RATE:
        gyro_unit = findings.settings["gyro_unit"] = "deg/s"
        findings.add("FAIL", "gyro units", f"it reads up to {peak:.0f}: {IN_DEGREES}")
    elif sound and gyro_unit == "rad/s" and tips_unfelt(rows):
        gyro_unit = findings.settings["gyro_unit"] = "deg/s"
        findings.add("FAIL", "gyro units", f"it tips, and gravity does not: {IN_DEGREES}")
    elif peak:
        findings.add("ok", "gyro units", f"plausible as {gyro_unit} (peak {peak:.2f})")
    else:
        findings.add("warn", "gyro units", "it reads exactly zero throughout")
    return rows * np.repeat([1, GYRO_UNITS[gyro_unit], ACCEL_UNITS[unit]], [1, 3, 3]), sound


def _check_mounting(
    findings: Findings,
    rows: np.ndarray,
    wheel: np.ndarray,
    drive: Recording,
    config: Config,
    mirrored: bool,
) -> None:
    """If the gyro is `mirrored`, the curves say nothing of which way is forward."""
    mount, frame = drive.mount, drive.imu_frame
    gravity = np.median(rows[:, ACCEL], axis=0)
    up = gravity / np.linalg.norm(gravity)
    axis = int(np.abs(up).argmax())
    off_deg = math.degrees(math.acos(min(abs(up[axis]), 1)))
    name = f"{'+' if up[axis] > 0 else '-'}{'xyz'[axis]}"
    findings.add("ok", "gravity axis", f"the IMU's {name} points up, within {off_deg:.1f} degrees")
    link = f"{config.base_link_frame} -> {frame or 'the IMU'}"
    if mount:
        findings.add("ok", "TF", f"{link}: xyz {_rounded(mount.xyz)}, rpy {_rounded(mount.rpy)}")
    elif drive.mount_advice and not config.imu_mount_rpy:
        findings.add("warn", "TF", drive.mount_advice)
    else:
        findings.add("ok" if config.imu_mount_rpy or name == "+z" else "warn", "TF", f"no {link}")
    source = "imu_mount_rpy" if config.imu_mount_rpy else "TF" if mount else "x forward, z up"
    rotation = Rotation.from_euler("xyz", config.mounting(mount).rpy)
    tilt_deg = math.degrees(math.acos(np.clip(rotation.apply(up)[2], -1, 1)))
    tilted = tilt_deg > MOST_TILT_DEG
    if tilted:
        rotation = Rotation.from_rotvec(upright_turn(tuple(up)))
        if off_deg > MOST_TILT_DEG / 2:
            rotation = _levelled(rotation, up)
    yaw, speed_mps = (None, 0.0) if mirrored else from_curves(rows, rotation)
    if not mirrored and len(wheel):
        by_wheels = from_wheels(rows, rotation, wheel)
        yaw = by_wheels if by_wheels is not None or (wheel[:, 1] < -0.05).any() else yaw
    if speed_mps > config.max_speed and config.preset == "robot":
        findings.settings["preset"] = "car"
        text = f"the curves were driven at about {speed_mps:.0f} m/s, too fast for the preset robot"
        findings.add("warn", "speed", text)
    turned = yaw is not None and abs(yaw) > math.radians(LEAST_TURNED_DEG)
    if yaw is not None and turned:
        rotation = Rotation.from_euler("z", math.pi / 2 * round(yaw / (math.pi / 2))) * rotation
    rpy = _rounded(rpy_of(rotation.as_matrix()), 4)
    given = bool(mount or config.imu_mount_rpy)
    if tilted or (turned and not given):
        findings.settings["imu_mount_rpy"] = rpy
    if tilted:
        forward = (
            "it has too few curves to show which way is forward, so check the yaw yourself"
            if yaw is None
            else "its yaw is from the motion"
        )
        text = f"{source} is {tilt_deg:.0f} degrees from gravity. Use the setting below; {forward}"
        findings.add("FAIL" if given else "warn", "mounting", text)
    elif turned:
        text = (
            f"{source} agrees with gravity, but the motion shows the rpy {rpy}, unless it drove in "
            "reverse or a sign is wrong"
        )
        findings.add("warn", "mounting", text)
    else:
        evidence = "gravity" if yaw is None else "gravity and with the motion"
        findings.add("ok", "mounting", f"{source} agrees with {evidence}")
    found = _rounded(rpy_of(_levelled(rotation, up).as_matrix()))
    findings.add("ok", "found", f"rpy {found}, if the ground was level")


def _levelled(mounting: Rotation, up: np.ndarray) -> Rotation:
    """Tilt a mounting by the least that brings `up` onto z."""
    x, y, z = mounting.apply(up)
    return Rotation.from_quat([y, -x, 0.0, 1 + z]) * mounting


def _check_rest(
    findings: Findings, rows: np.ndarray, wheel: np.ndarray, rate_hz: float, config: Config
) -> None:
    """Measure noise and bias over the seconds in which the vehicle seems to stand."""
    windows = in_seconds(rows, rate_hz)
    (gyro_shake, accel_shake), still = shake_of(windows).T, is_still(windows, wheel)
    if not still.any():
        findings.add(
            "warn",
            "noise",
            f"not seen at rest: the quietest second shakes {accel_shake.min():.3f} m/s^2 and "
            f"{gyro_shake.min():.4f} rad/s. Record a few seconds parked",
        )
        return
    gyro_noise, accel_noise = (
        float(np.median(shake[still])) / math.sqrt(3 * rate_hz)
        for shake in (gyro_shake, accel_shake)
    )
    text = f"gyro {gyro_noise:.2g} rad/s/sqrt(Hz), accel {accel_noise:.2g} m/s^2/sqrt(Hz)"
    findings.add("ok", "noise", f"{text}, from {np.count_nonzero(still)} s at rest")
    bias = np.median(windows[still][:, :, GYRO].mean(axis=1), axis=0)
    findings.add("ok", "gyro bias", f"{_rounded(np.degrees(bias))} deg/s; it is learned at stops")
    if not is_calm(windows[:2]).any():
        findings.add(
            "warn", "start", "on the move; the estimate is better from a few seconds' rest"
        )
    # The presets allow for more than white noise, so only a noisier sensor needs a setting.
    # Vibration is not the sensor's, and the filter measures it as it goes.
    shaken = np.median(gyro_shake[still]) > QUIET[0] or np.median(accel_shake[still]) > QUIET[1]
    for setting, measured in (("gyro_noise", gyro_noise), ("accel_noise", accel_noise)):
        if measured > getattr(config, setting) and not shaken:
            findings.settings[setting] = float(f"{measured:.2g}")
    if np.abs(bias).max() > 2 * config.gyro_bias_std:
        findings.settings["gyro_bias_std"] = float(f"{np.abs(bias).max():.2g}")


def _rounded(values: Any, decimals: int = 3) -> list[float]:
    return [round(float(value), decimals) + 0.0 for value in values]
