"""The transformer's speed, and its word on the accelerometer and on rest.

Its error lasts, so most of it is a Gauss-Markov state. While a better source is trusted the network
moves only that state, and so takes over without a jump when that source fails.
"""

import math

from formerreckoning_ros.core import ekf
from formerreckoning_ros.core.compiled import Record, compiled, record
from formerreckoning_ros.core.measurements.claim import MOVING, NETWORK, STILL, UNKNOWN, Claim

# Chosen on simulated robots, and on real ones that the network had not seen.
LASTING_S, FLEETING_SHARE = 40.0, 0.3  # an error of speed tends to outlast a cruise
TAILS = 1.4  # its errors have heavy tails; this much wider, the interval holds on real robots
SCALE_STD = 0.15  # of the distance, which no amount of the same IMU's data reveals
DISTRUST = 5.0  # deviation of a step's change of speed, for each part of it that is not believed
SURE_LOG_ODDS, MOST_SIGMAS = 1.5, 3.0
SPEED, STD, HALTED, TRUST = range(4)

LEARNED_SPEED = record(
    # The speed, its deviation (zero without an answer), the log odds that it is zero, and the share
    # of the felt acceleration that is believed.
    answer=(4,),
    deviation=float,  # as weighted
    free_speed=float,  # the filter's, when the answer came
    felt=float,  # and at its last step
)


@compiled
def _say(c: Record) -> float:
    """A network whose speed counts for little has little say in anything else."""
    return min(c.network_speed_weight, 1.0)


@compiled
def _distrust(n: Record, c: Record) -> float:
    return (1.0 - n.answer[TRUST]) * _say(c) ** 2


@compiled
def observe(n: Record, f: Record, c: Record) -> float:
    """Set up the measurement and return its residual. The IMU bridges the time since the answer."""
    since = (f.free_speed + f.velocity_lag[0] - n.free_speed) * (1.0 - _distrust(n, c))
    return n.answer[SPEED] + since - ekf.observe_speed(f, ekf.NETWORK_ERROR, n.deviation)


@compiled
def correct(n: Record, f: Record, c: Record, above: Claim, dt: float) -> Claim:
    """Correct the filter with the latest answer."""
    before, n.felt = n.felt, f.free_speed + f.velocity_lag[0]
    if not n.answer[STD]:
        return above
    # With little say, it cannot be much surer than its disagreement with the filter.
    apart = (1.0 - _say(c)) * (n.answer[SPEED] - ekf.mean_velocity(f)[0])
    n.deviation = math.hypot(TAILS * n.answer[STD] / math.sqrt(c.network_speed_weight), apart)
    halted = n.answer[HALTED] * _say(c)
    if not above.rank:
        ekf.doubt_speed(f, DISTRUST * _distrust(n, c) * (n.felt - before))
    ekf.renew(f, ekf.NETWORK_ERROR, dt, LASTING_S)
    f.x[ekf.NETWORK_ERROR] = min(max(f.x[ekf.NETWORK_ERROR], -MOST_SIGMAS), MOST_SIGMAS)
    own = 1 << ekf.NETWORK_ERROR
    states = own if above.rank else ekf.movable(c) & ~own
    ekf.correct(f, observe(n, f, c), (FLEETING_SHARE * n.deviation) ** 2 / dt, states)
    if not above.rank:
        per_unit = -SCALE_STD * _say(c) ** 2 * abs(ekf.mean_velocity(f)[0]) * dt
        ekf.let_position_drift(f, ekf.NETWORK_ERROR, ekf.to_odom(f, (per_unit, 0.0, 0.0)))
    travel = MOVING if halted < -SURE_LOG_ODDS else STILL if halted > SURE_LOG_ODDS else UNKNOWN
    return above if above.rank else Claim(NETWORK, travel, UNKNOWN, 0.0)
