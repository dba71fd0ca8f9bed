"""How much the walker's filter trusts each input. Training fits these; the model carries them."""

from collections.abc import Mapping

import numpy as np

# Where the fit starts. Sigmas, unless the name says otherwise.
STARTING_NOISE = {
    "slip_along": 1.0,  # Factors on the sigmas that the network gives with its velocity.
    "slip_across": 1.0,
    "slip_time_s": 1.0,
    "free_speed": 0.9,  # m/s, of someone with no IMU.
    "free_time_s": 15.0,
    "stride": 0.1,  # Of a new walker's true speed over the network's.
    "stride_walk": 0.01,  # Per root second.
    "heading_walk": 0.02,  # rad per root second.
    "heading_per_turn": 0.03,  # The same, for each rad/s of turning.
    "gyro_drift": 0.005,  # rad/s.
    "centre": 0.008,  # Of a detection, in box heights.
    "width": 0.06,  # In box widths.
    "height": 0.015,  # In box heights.
    "depth": 0.02,  # In depths.
    "girth": 0.09,
    "shape": 0.12,  # Of the log of a first box's width over its height.
    "range": 0.4,  # m.
    "range_shortfall": 1.0,  # m that FTM is expected to read short, outliers aside.
    "range_bias": 0.6,  # m, between phones.
    "range_wander": 0.6,  # m.
    "range_time_s": 2.0,
    "range_tail": 2.0,  # Degrees of freedom of a range that reads long.
    "compass": 0.2,  # rad, between one walker's north and the next one's.
    "sight_m": 16.0,  # How far the detector sees, until it has seen further.
    "inward": 2.5,  # Log odds that someone new at the edge of the view walks towards its middle,
    "middle_m": 9.0,  # which lies this far ahead of the camera.
    "range_trust": 0.8,  # Power on the likelihood of ranges from before the first sighting.
    "appear": 0.03,  # Odds that someone in plain view was not detected.
}
NOISE = np.dtype([(name, float) for name in STARTING_NOISE])


def pack_noise(fitted: Mapping[str, float]) -> np.ndarray:
    """Return the values as an array of one record, which compiled code reads by name."""
    return np.array([tuple(fitted.get(*entry) for entry in STARTING_NOISE.items())], NOISE)
