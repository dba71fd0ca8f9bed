"""What an IMU's samples say about it: rate, gaps, units, mounting and noise."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.config import Config, load_config
from formerreckoning_ros.core.estimate import ACCEL, GRAVITY_TOLERANCE, GYRO, Mount
from formerreckoning_ros.core.faults import MAX_PLAUSIBLE_RATE
from formerreckoning_ros.core.start import upright_turn
from reckoning_common.frames import rpy_of

Level = Literal["ok", "warn", "FAIL"]

SLOWEST_HZ = 19.0  # the estimator is made for 20 Hz and up
GAP_PERIODS = 2.5
LONG_GAP_S = 0.25  # a turn can begin and end unseen
MOST_TILT_DEG = 30.0  # steeper than a vehicle drives on average
MOST_BIAS_RADPS = 0.1  # five times a consumer gyro's
REST_SHAKE_RATIO = 2.0  # of a window at rest to the quietest one
MOST_REST_SHAKE = (0.06, 0.8)  # rad/s and m/s^2, with an engine running
REST_SIGMAS = 4.0
LEAST_SAMPLES = 10
LEAST_TURNED_DEG = 60.0  # braking into curves biases the yaw, so only quarter turns are told
# What it takes for curves to show the forward axis; set on simulated robots.
LEAST_CURVE_S, LEAST_CURVE_RADPS, LEAST_CURVE_MPS, CURVE_SIGMAS = 20, 0.03, 0.05, 6.0


@dataclass
class Findings:
    """Lines of (level, subject, text), and the settings that they call for."""

    lines: list[tuple[Level, str, str]] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    def add(self, level: Level, subject: str, text: str) -> None:
        """Append a line."""
        self.lines.append((level, subject, text))


def check_imu(rows: np.ndarray, mount: Mount | None, frame: str, config: Config) -> Findings:
    """Judge IMU rows as they were logged; `mount` is the one from TF."""
    findings = Findings()
    finite = rows[np.isfinite(rows).all(axis=1)]
    if len(finite) < len(rows):
        findings.add("warn", "values", f"{len(rows) - len(finite)} samples are NaN or infinite")
    if len(finite) < LEAST_SAMPLES:
        findings.add("FAIL", "rate", f"only {len(finite)} usable samples")
        return findings
    rate_hz = _check_stamps(findings, finite[:, 0])
    if _check_units(findings, finite, config):
        _check_mounting(findings, finite, mount, frame, config)
        if preset := findings.settings.get("preset"):
            config, _ = load_config({"preset": preset, "use_network": False})
        if rate_hz:
            _check_rest(findings, finite, rate_hz, config)
    return findings


def _check_stamps(findings: Findings, t: np.ndarray) -> float | None:
    steps, distinct = np.diff(t), np.diff(np.unique(t))
    if 2 * len(distinct) < len(steps):
        text = f"{len(distinct) + 1} distinct stamps in {len(t)} samples: stamp every header"
        findings.add("FAIL", "stamps", text)
        return None
    # Drivers that read in bursts have a tiny median step; the longest steps are the gaps.
    period_s = float(np.mean(distinct[distinct <= 3 * np.quantile(distinct, 0.95)]))
    rate = f"{1 / period_s:.1f} Hz, {len(t)} samples over {np.ptp(t):.1f} s"
    slow = 1 / period_s < SLOWEST_HZ
    findings.add("warn" if slow else "ok", "rate", rate + ("; 20 Hz or more is needed" * slow))
    repeats, back = np.count_nonzero(steps == 0), np.count_nonzero(steps < 0)
    if repeats or back:
        text = f"{repeats} repeat and {back} step back (by up to {abs(min(steps.min(), 0)):.3f} s)"
        findings.add("warn", "stamps", f"{text}; the node drops such samples")
    else:
        findings.add("ok", "stamps", "always advance")
    gaps = distinct[distinct > GAP_PERIODS * period_s]
    if len(gaps):
        text = f"{len(gaps)}, the longest {gaps.max():.3f} s, {gaps.sum():.2f} s in all"
        findings.add("warn" if gaps.max() > LONG_GAP_S else "ok", "gaps", text)
    else:
        findings.add("ok", "gaps", "none")
    return 1 / period_s


def _check_units(findings: Findings, rows: np.ndarray, config: Config) -> bool:
    size = float(np.median(np.linalg.norm(rows[:, ACCEL], axis=1)))
    accel_sound = abs(size / config.gravity - 1) < GRAVITY_TOLERANCE
    if accel_sound:
        findings.add("ok", "accel units", f"m/s^2 (it reads {size:.2f})")
    else:
        if abs(size - 1) < GRAVITY_TOLERANCE:
            cause = "it seems to be in g; have the driver multiply it by 9.80665"
        else:
            cause = "the driver must publish m/s^2 with gravity left in"
        findings.add("FAIL", "accel units", f"it reads {size:.2f}, not 9.81: {cause}")
    peak = float(np.quantile(np.linalg.norm(rows[:, GYRO], axis=1), 0.995))
    gyro_sound = 0 < peak <= MAX_PLAUSIBLE_RATE
    if gyro_sound:
        findings.add("ok", "gyro units", f"plausible as rad/s (peak {peak:.2f})")
    elif peak:
        cause = "it seems to be in deg/s; have the driver multiply it by 0.0174533"
        findings.add("FAIL", "gyro units", f"it reads up to {peak:.0f}: {cause}")
    else:
        findings.add("warn", "gyro units", "it reads exactly zero throughout")
    return accel_sound and peak <= MAX_PLAUSIBLE_RATE


def _check_mounting(
    findings: Findings, rows: np.ndarray, mount: Mount | None, frame: str, config: Config
) -> None:
    gravity = np.median(rows[:, ACCEL], axis=0)
    up = gravity / np.linalg.norm(gravity)
    axis = int(np.abs(up).argmax())
    off_deg = math.degrees(math.acos(min(abs(up[axis]), 1)))
    name = f"{'+' if up[axis] > 0 else '-'}{'xyz'[axis]}"
    findings.add("ok", "gravity axis", f"the IMU's {name} points up, within {off_deg:.1f} degrees")
    link = f"{config.base_link_frame} -> {frame or 'the IMU'}"
    if mount:
        findings.add("ok", "TF", f"{link}: xyz {_rounded(mount.xyz)}, rpy {_rounded(mount.rpy)}")
    else:
        findings.add("ok" if config.imu_mount_rpy or name == "+z" else "warn", "TF", f"no {link}")
    source = "imu_mount_rpy" if config.imu_mount_rpy else "TF" if mount else "x forward, z up"
    rotation = Rotation.from_euler("xyz", config.imu_mount_rpy or (mount or Mount()).rpy)
    tilt_deg = math.degrees(math.acos(np.clip(rotation.apply(up)[2], -1, 1)))
    tilted = tilt_deg > MOST_TILT_DEG
    if tilted:
        rotation = Rotation.from_rotvec(upright_turn(tuple(up)))
        if off_deg > MOST_TILT_DEG / 2:
            rotation = Rotation.align_vectors([[0, 0, 1]], [rotation.apply(up)])[0] * rotation
    yaw, speed_mps = _from_curves(rows, rotation)
    if speed_mps > config.max_speed and config.preset == "robot":
        findings.settings["preset"] = "car"
        text = f"the curves were driven at about {speed_mps:.0f} m/s, too fast for the preset robot"
        findings.add("warn", "speed", text)
    turned = yaw is not None and abs(yaw) > math.radians(LEAST_TURNED_DEG)
    if yaw is not None and turned:
        rotation = Rotation.from_euler("z", math.pi / 2 * round(yaw / (math.pi / 2))) * rotation
    rpy = _rounded(rpy_of(rotation.as_matrix()), 4)
    if tilted:
        findings.settings["imu_mount_rpy"] = rpy
        forward = (
            "it has too few curves to show which way is forward, so check the yaw yourself"
            if yaw is None
            else "its yaw is from the curves, taking them as driven forward"
        )
        text = f"{source} is {tilt_deg:.0f} degrees from gravity. Use the setting below; {forward}"
        findings.add("FAIL" if mount or config.imu_mount_rpy else "warn", "mounting", text)
    elif turned:
        text = (
            f"{source} agrees with gravity, but if the curves were driven forward the rpy is {rpy}"
        )
        findings.add("warn", "mounting", text)
    else:
        evidence = "gravity" if yaw is None else "gravity and with the curves"
        findings.add("ok", "mounting", f"{source} agrees with {evidence}")


def _from_curves(rows: np.ndarray, level: Rotation) -> tuple[float | None, float]:
    """Return the yaw that a levelled mounting lacks and the usual speed; None and 0 if unclear.

    Driving forward, the acceleration that goes with the yaw rate points left. The part that goes
    with its square is the IMU's own circling, and is fitted only to keep it out of the first.
    """
    seconds = np.unique(np.floor(rows[:, 0]), return_inverse=True)[1]
    sums = np.column_stack([np.bincount(seconds, column) for column in rows.T])
    means = sums / np.bincount(seconds)[:, None]
    if len(means) < LEAST_CURVE_S:
        return None, 0.0
    rate, accel = level.apply(means[:, GYRO]), level.apply(means[:, ACCEL])
    # Tilt leaks gravity into the level axes; differencing leaves out what the gyro cannot tell.
    tilt = np.cumsum(rate[:, :2] - rate[:, :2].mean(axis=0), axis=0) - rate[:, :2] / 2
    leak = accel[:, 2].mean() * tilt[:, ::-1] * [-1, 1]
    yaw_rate = rate[:, 2]
    terms = np.diff(np.column_stack([yaw_rate, yaw_rate**2, np.gradient(yaw_rate)]), axis=0)
    felt = np.diff(accel[:, :2] - leak, axis=0)
    fit = np.linalg.lstsq(terms, felt, rcond=None)[0]
    spread = np.std(felt - terms @ fit) * np.sqrt(np.linalg.pinv(terms.T @ terms)[0, 0])
    speed_mps = np.linalg.norm(fit[0])
    if yaw_rate.std() < LEAST_CURVE_RADPS or speed_mps < max(
        CURVE_SIGMAS * spread, LEAST_CURVE_MPS
    ):
        return None, 0.0
    return math.atan2(fit[0, 0], fit[0, 1]), float(speed_mps)


def _check_rest(findings: Findings, rows: np.ndarray, rate_hz: float, config: Config) -> None:
    """Measure noise and bias over the seconds in which the vehicle seems to stand."""
    size = min(max(round(rate_hz), LEAST_SAMPLES), len(rows))
    windows = rows[: len(rows) // size * size].reshape(-1, size, rows.shape[1])
    deviation, mean = windows.std(axis=1), windows.mean(axis=1)
    gyro_shake, accel_shake = (np.linalg.norm(deviation[:, s], axis=1) for s in (GYRO, ACCEL))
    still = (
        (accel_shake <= min(MOST_REST_SHAKE[1], REST_SHAKE_RATIO * accel_shake.min()))
        & (gyro_shake <= MOST_REST_SHAKE[0])
        & (np.linalg.norm(mean[:, GYRO], axis=1) < MOST_BIAS_RADPS)
    )
    if still.any():  # a smooth, gentle curve is quiet too, but only at rest does the rate repeat
        quietest = np.flatnonzero(still)[gyro_shake[still].argmin()]
        change = np.linalg.norm(mean[:, GYRO] - mean[quietest, GYRO], axis=1)
        still &= change <= REST_SIGMAS * gyro_shake[quietest] / math.sqrt(size)
    if np.count_nonzero(still) < min(2, len(still)):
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
    bias = np.median(mean[still][:, GYRO], axis=0)
    findings.add("ok", "gyro bias", f"{_rounded(np.degrees(bias))} deg/s; it is learned at stops")
    quiet = accel_shake[0] <= MOST_REST_SHAKE[1] and gyro_shake[0] <= MOST_REST_SHAKE[0]
    if not quiet:
        findings.add(
            "warn", "start", "on the move; the estimate is better from a few seconds' rest"
        )
    # The presets allow for more than white noise, so only a noisier sensor needs a setting.
    for setting, measured in (("gyro_noise", gyro_noise), ("accel_noise", accel_noise)):
        if measured > getattr(config, setting):
            findings.settings[setting] = float(f"{measured:.2g}")
    if np.abs(bias).max() > 2 * config.gyro_bias_std:
        findings.settings["gyro_bias_std"] = float(f"{np.abs(bias).max():.2g}")


def _rounded(values: Any, decimals: int = 3) -> list[float]:
    return [round(float(value), decimals) + 0.0 for value in values]
