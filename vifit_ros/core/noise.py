"""How much the walker's filter trusts each input. Training fits these; the model carries them."""

from collections.abc import Mapping

import numpy as np

# Where the fit starts. Sigmas, unless the name says otherwise.
STARTING_NOISE = {
    "slip_along": 1.0,  # Factors on the sigmas that the network gives with its velocity.
    "slip_across": 0.77,
    "slip_per_gap": 0.4,  # m/s for each second between IMU samples.
    "slip_time_s": 1.5,
    "free_speed": 1.17,  # m/s, of someone with no IMU.
    "free_time_s": 38.0,
    "stride": 0.16,  # Of a new walker's true speed over the network's.
    "stride_walk": 0.01,  # Per root second.
    "heading_walk": 0.028,  # rad per root second.
    "heading_per_turn": 0.015,  # The same, for each rad/s of turning,
    "heading_per_gap": 0.25,  # and for each second between IMU samples.
    "gyro_drift": 0.006,  # rad/s.
    "centre": 0.006,  # Of a detection at noise level 1 (detector.py), in box heights.
    "height": 0.016,  # The same.
    "width_per_level": 0.016,  # In box widths, as are the next two.
    "width": 0.04,  # What the body's outline misses,
    "width_per_speed": 0.125,  # and more for each m/s of doubt about the velocity.
    "error_time_s": 0.06,  # How long a detector's error lasts.
    "depth": 0.015,  # In depths.
    "girth": 0.17,
    "stature_walk": 0.008,  # m per root second.
    "manoeuvre": 0.02,  # Odds that a sighting follows a move that the phone did not tell.
    "shape": 0.07,  # Of the log of a first box's width over its height.
    "range": 0.45,  # m.
    "range_shortfall": 1.0,  # m that FTM is expected to read short, outliers aside.
    "range_bias": 1.3,  # m, between phones.
    "range_wander": 0.6,  # m.
    "range_time_s": 2.0,
    "range_tail": 2.0,  # Degrees of freedom of a range that reads long.
    "compass": 0.28,  # rad, between one walker's north and the next one's.
    "sight_m": 21.0,  # How far the detector sees, until it has seen further.
    "inward": 2.5,  # Log odds that someone new at the edge of the view walks towards its middle,
    "middle_m": 7.0,  # which lies this far ahead of the camera.
    "range_trust": 0.8,  # Power on the likelihood of ranges from before the first sighting.
    "appear": 0.08,  # Odds that someone in plain view was not detected.
}
NOISE = np.dtype([(name, float) for name in STARTING_NOISE])


def pack_noise(fitted: Mapping[str, float]) -> np.ndarray:
    """Return the values as an array of one record, which compiled code reads by name."""
    return np.array([tuple(fitted.get(*entry) for entry in STARTING_NOISE.items())], NOISE)
