"""Everything the compiled core remembers between samples, as one flat record.

"Body" axes are base_link's; the filter tracks the point where the IMU sits.
"""

import numpy as np

from formerreckoning_ros.core.compiled import Record
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import WHEEL_WIDTH

# The error state. Attitude and velocity errors are right-invariant: with hats on the estimate,
#   R = exp(attitude) R^,   v = exp(attitude) v^ + velocity,   p = p^ + position.
# Errors from GYRO_BIAS on are plain differences, and State.x holds those estimates.
ATTITUDE, VELOCITY, POSITION = 0, 3, 6
GYRO_BIAS, ACCEL_BIAS = 9, 12
EARTH_RATE = 15  # odom's x and y; the vertical part cannot be told from gyro bias
GYRO_SCALE = 17  # relative error of the yaw rate
SIDE, RISE = 18, 21  # three coefficients each of the vehicle model
NETWORK_SCALE = 24  # relative error of the network's speed, as tyres wear and warm up
WHEEL_SCALE, WHEEL_YAW_SCALE = 25, 26
CRUISE = 27  # the speed that a robot is holding
PACE_ERROR = NETWORK_SCALE  # in deviations; a model has one kind of network or the other
SIZE = 28  # a whole number of SIMD lanes
# A slow robot's speed says next to nothing about these, and a wrong speed would spoil them.
COURSE = (ATTITUDE + 2, POSITION, POSITION + 1, POSITION + 2, GYRO_BIAS + 2, GYRO_SCALE)
HOLDABLE = (*COURSE, WHEEL_SCALE)

SMOOTHING_S = 0.2
PACE_BLOCKS, PACE_PROMPTS = 2, 28  # what the robot network reads at each step

WHEEL_QUEUE = 16384  # rows: a whole chunk of a recording, at four wheel samples per IMU sample

# A row of the history that the network reads, at the network's own rate.
HISTORY_RATE, HISTORY_ACCEL = 0, 3  # calibrated; gravity removed
HISTORY_SPEED = 6  # forward speed, integrated without the filter's corrections
HISTORY_SIDE_STD, HISTORY_RISE_STD = 7, 8
HISTORY_MEASURED = 9  # 0 in a gap
HISTORY_CORRECTION = 10  # push_correction at the time
HISTORY_WIDTH = 11
WINDOW = 512

_FIELDS = {
    # The stream
    "stamp": (),
    "period_s": (),
    "hasty_share": (),  # of recent samples, stamped almost with the one before
    "raw": (6,),  # the last sample as it came
    "gyro": (3,),  # the last sample in body axes
    "accel": (3,),
    "smooth_gyro": (3,),
    "smooth_accel": (3,),
    "gravity_norm": (),
    "peak_rate": (),  # of the smoothed gyro, fading slowly
    "mount_rotation": (4,),
    "lever_arm": (3,),
    "aligned_s": (),
    "aligning_accel": (3,),
    # The filter
    "attitude": (4,),
    "velocity": (3,),
    "position": (3,),
    "x": (SIZE,),
    "covariance": (SIZE, SIZE),
    "jacobian": (SIZE,),
    "gain": (SIZE,),
    "rate": (3,),  # calibrated
    "acceleration": (3,),  # body axes, gravity removed
    # Integrals over the running filter step, and the means over the last one
    "step_s": (),
    "rate_sum": (3,),
    "acceleration_sum": (3,),
    "velocity_sum": (3,),
    "mean_rate": (3,),
    "mean_acceleration": (3,),
    "velocity_lag": (3,),  # mean body velocity over the step, less the latest
    # The vehicle model
    "constraint_std": (2,),
    "curve_sums": (2,),  # fading integrals of yaw rate times side acceleration, and times itself
    "last_gap": (4,),  # length, end, yaw acceleration before, yaw rate after
    # Standstill
    "shake": (2,),  # mean square of gyro and accelerometer about their smoothed values
    "muffled": (2, 6),  # the readings after one and two low-pass stages
    "usual_shake": (2,),
    "least_shake": (2,),
    "roughness": (6,),  # variance of each axis from sample to sample
    "peak_roughness": (),  # of the accelerometer, fading slowly
    "calm_s": (),
    "restless_s": (),  # calm, and yet not still
    "standing_s": (),
    "evident_s": (),
    "still_s": (),
    # Wheels
    "wheel_queue": (WHEEL_QUEUE, WHEEL_WIDTH),
    "wheel_stamp": (),
    "wheel": (2,),  # speed and yaw rate
    "wheel_scatter": (2,),  # their variance from row to row
    "held_speed": (),
    "earlier_speed": (),
    "wheel_rejected_s": (),
    "smooth_push": (),
    "recent_change": (2,),  # of speed and yaw rate, per second
    # The robot network
    "pace": (),
    "pace_std": (),
    "pace_per_error": (2,),  # its change with the errors PACE_ERROR and WHEEL_SCALE
    "network_pace": (3,),  # the last answer: speed, deviation, log odds of no speed
    "pace_velocity": (3,),  # in odom
    "prompts": (PACE_BLOCKS, PACE_PROMPTS),
    "block_s": (),
    "block_sum": (15,),
    "block_change": (),  # of speed, without the filter's corrections
    "block_speed": (),  # at its start
    "block_rate": (3,),
    # The network
    "history": (WINDOW, HISTORY_WIDTH),
    "history_sum": (HISTORY_WIDTH,),
    "history_s": (),
    "history_period_s": (),
    "free_speed": (),
    "push_correction": (),  # the sum of all corrections to the forward acceleration
    "network_due_s": (),
    "network_log_odds": (),
    # The published pose, less the filter's
    "position_offset": (3,),
    "attitude_offset": (3,),
    "published_position": (3,),
    "published_attitude": (4,),
}
_COUNTERS = (
    "samples",
    "not_finite",
    "not_newer",
    "saturated",
    "gaps",
    "restarts",
    "aligned",
    "mount_known",
    "mount_guessed",
    "history_rows",
    "history_raw",  # record the readings as they came, for ablations
    "wheel_read",
    "wheel_written",
    "wheel_used",
    "wheel_rejected",
    "pace_wanted",
    "pace_answered",
    "pace_rolling",
    "paced",
    "course_held",
    "scale_held",
    "frozen",
    "prompt_blocks",
)
STATE = np.dtype(
    [(name, "f8", shape) for name, shape in _FIELDS.items()] + [(name, "i8") for name in _COUNTERS],
    align=True,
)


def new_state() -> np.recarray:
    """A blank state. Compiled entry points take the array, and work on its one record."""
    return np.zeros(1, STATE).view(np.recarray)


def settings_record(config: Config) -> Record:
    """The config's numeric settings, under their own names, in a form that numba reads."""
    values = {
        name: np.asarray(getattr(config, name), float)
        for name, field in Config.model_fields.items()
        if isinstance(field.default, int | float | tuple)
    }
    dtype = np.dtype([(name, "f8", value.shape) for name, value in values.items()], align=True)
    return np.array([tuple(values.values())], dtype)
