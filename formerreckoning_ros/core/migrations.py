"""Opening the parameter files and models that earlier releases stored."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from formerreckoning_ros.core.network.architecture import KIND, MATCHED_FILTER
from reckoning_common.errors import ReckoningError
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
        "network_velocity_weight",
        "network_scale_drift",
        "correction_time",
        "velocity_std_scale",
        "twist_noise",
    ]
)
VELOCITY_WEIGHTS = {"robot": 0.05, "car": 0.0, "kitti": 0.01}  # the presets' in format 1

log = logging.getLogger(__name__)


def without_retired(
    settings: Mapping[str, Any], warn: Callable[[str], Any] = log.warning
) -> dict[str, Any]:
    """Return the settings that still exist, with one warning for the rest."""
    if retired := sorted(RETIRED & settings.keys()):
        warn(f"ignoring settings that no longer exist (see the changelog): {', '.join(retired)}")
    return {name: value for name, value in settings.items() if name not in RETIRED}


def migrated(model: ModelFile, shipped: Callable[[str], ModelFile]) -> ModelFile:
    """Return a stored model as this release runs it, with its fitted settings.

    `shipped` gives a preset's model. Format 1 knew two kinds of network. A recurrent one was a copy
    of the shipped one. A transformer read windows, and becomes the matched filter of the new one.
    """
    card, kind = model.card, model.card.architecture.get("kind")
    changes: dict[str, Any] = {"settings": without_retired(card.settings, lambda _: None)}
    if kind == "recurrent":
        model = shipped("robot")
    elif kind == "formerreckoning":
        preset = card.settings.get("preset", "kitti")
        base = shipped("robot" if preset == "robot" else "car")  # whose terms are free
        sizes = {
            name: card.architecture[name]
            for name in ("lowest_speed", "bands", "mixtures", "templates")
        }
        sizes["format_1_weight"] = card.settings.get(
            "network_velocity_weight", VELOCITY_WEIGHTS[preset]
        )
        if preset == "robot":  # Its own network knows the robot better than the general one does.
            changes["settings"] |= {"network_speed_weight": 0.3}
        changes["architecture"] = base.card.architecture | sizes
        # The layers that only its own graph needs stay in the file, under a name of their own.
        own = {
            k if k.startswith(MATCHED_FILTER) else f"format_1.{k}": w
            for k, w in model.weights.items()
        }
        model = ModelFile(card, base.weights | own, base.graph, {MATCHED_FILTER: model.graph})
    elif kind != KIND:
        raise ReckoningError(f"the model's architecture {kind!r} is unknown to this release")
    return replace(model, card=model.card.model_copy(update=changes))
