"""The recurrent network's speed.

Its error lasts, so most of it is a Gauss-Markov state. While a better source is trusted the network
moves only that state, and so takes over without a jump when that source fails.
"""

from formerreckoning_ros.core import ekf
from formerreckoning_ros.core.compiled import Record, compiled, record
from formerreckoning_ros.core.measurements.claim import MOVING, NETWORK, STILL, UNKNOWN, Claim

# Chosen on simulated robots and the training fleet.
LASTING_S, FLEETING_SHARE = 30.0, 0.3
TAILS = 1.3  # its errors follow Student's t, whose 99 % region is this much wider than a Gaussian's
SURE_LOG_ODDS, MOST_SIGMAS = 1.5, 3.0

LEARNED_SPEED = record(
    answer=(3,),  # speed, its deviation (zero without an answer), log odds that it is zero
    free_speed=float,  # the filter's, when the answer came
)


@compiled
def observe(n: Record, f: Record) -> float:
    """Set up the measurement and return its residual. The IMU bridges the time since the answer."""
    speed = n.answer[0] + f.free_speed + f.velocity_lag[0] - n.free_speed
    return speed - ekf.observe_speed(f, ekf.NETWORK_ERROR, TAILS * n.answer[1])


@compiled
def correct(n: Record, f: Record, c: Record, above: Claim, dt: float) -> Claim:
    """Correct the filter with the latest answer."""
    std, halted = n.answer[1], n.answer[2]
    if not std:
        return above
    ekf.renew(f, ekf.NETWORK_ERROR, dt, LASTING_S)
    f.x[ekf.NETWORK_ERROR] = min(max(f.x[ekf.NETWORK_ERROR], -MOST_SIGMAS), MOST_SIGMAS)
    own = 1 << ekf.NETWORK_ERROR
    states = own if above.rank else ekf.movable(c) & ~own
    ekf.correct(f, observe(n, f), (FLEETING_SHARE * std) ** 2 / dt, states)
    travel = MOVING if halted < -SURE_LOG_ODDS else STILL if halted > SURE_LOG_ODDS else UNKNOWN
    return above if above.rank else Claim(NETWORK, travel, UNKNOWN, 0.0)
