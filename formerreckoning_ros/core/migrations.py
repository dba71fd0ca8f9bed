"""Opening the parameter files and models that earlier releases stored."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from reckoning_common.model_file import ModelFile

# Settings of 0.1.0 that the estimator now measures or fixes.
RETIRED = frozenset(
    [
        "start_speed_std",
        "start_tilt_std",
        "known_speed_std",
        "known_tilt_std",
        "known_heading_std",
        "gyro_motion_noise",
        "gyro_scale_std",
        "accel_bias",
        "usual_accel",
        "mount_drift",
        "doubt_noise",
        "side_noise_per_accel",
        "rise_noise_per_rate",
        "gap_tilt_noise",
        "gap_turn_noise",
        "gap_bend",
        "gap_accel_noise",
        "cruise_drift",
        "still_speed",
        "still_muffling",
        "still_gyro_shake",
        "still_accel_shake",
        "still_accel",
        "still_rate",
        "still_rate_noise",
        "wheel_noise",
        "wheel_yaw_noise",
        "wheel_scale_std",
        "network_rate",
        "network_scale_drift",
        "correction_time",
        "velocity_std_scale",
        "twist_noise",
    ]
)
FIRST_RECURRENT = "recurrent"  # it read the state of 0.1.0's filter, which no longer exists

log = logging.getLogger(__name__)


def without_retired(
    settings: Mapping[str, Any], warn: Callable[[str], Any] = log.warning
) -> dict[str, Any]:
    """Return the settings that still exist, with one warning for the rest."""
    if retired := sorted(RETIRED & settings.keys()):
        warn(f"ignoring settings that no longer exist (see the changelog): {', '.join(retired)}")
    return {name: value for name, value in settings.items() if name not in RETIRED}


def migrated(model: ModelFile, shipped: Callable[[str], ModelFile]) -> ModelFile:
    """Return a stored model as this release runs it: with its fitted settings, and a network."""
    settings = without_retired(model.card.settings, lambda _: None)
    if model.card.architecture.get("kind") == FIRST_RECURRENT:
        model = shipped("robot")
    return replace(model, card=model.card.model_copy(update={"settings": settings}))
