"""The gyro's turns beside those that the wheels or the commands report: its sign and its unit.

Such a fault upsets the filter, so the rates are compared as they are. Each span with a turn to one
side casts a vote, so that slip, a joystick or a robot that is picked up decides nothing.
"""

from formerreckoning_ros.core.compiled import Record, compiled, record

UNKNOWN, ALIKE, OPPOSITE, IN_DEGREES = range(4)
SPAN_S, LEAST_TURN_RAD = 2.0, 0.1  # longer than any wheels' delay, and more than any gyro's bias
ONE_WAY_SHARE = 0.95  # a late report of a weave would look opposite
WIDEST_RATIO = 4.0  # a skid-steer's wheels turn up to twice as far as it does
DEGREES_PER_RAD = 57.3
LEAST_VOTES, MAJORITY, KEPT = 2.5, 0.75, 0.97

TURNS = record(span_s=float, felt=float, reported=float, swing=float, votes=(4,), verdict=int)


@compiled
def compare(r: Record, felt: float, reported: float, dt: float) -> None:
    """Take the two yaw rates. One that is NaN spoils its span."""
    r.span_s, r.felt, r.reported = r.span_s + dt, r.felt + felt * dt, r.reported + reported * dt
    r.swing += abs(reported) * dt
    if r.span_s < SPAN_S:
        return
    if abs(r.reported) > max(LEAST_TURN_RAD, ONE_WAY_SHARE * r.swing):
        ratio, vote = r.felt / r.reported, UNKNOWN
        if _about_one(abs(ratio) / DEGREES_PER_RAD):
            vote = IN_DEGREES
        elif _about_one(abs(ratio)):
            vote = ALIKE if ratio > 0.0 else OPPOSITE
        total = 0.0
        for kind in range(4):
            r.votes[kind] = KEPT * r.votes[kind] + (kind == vote)
            total += r.votes[kind]
        if r.votes[vote] > max(LEAST_VOTES, MAJORITY * total):
            r.verdict = vote
        elif r.votes[r.verdict] < total / 2:
            r.verdict = UNKNOWN
    r.span_s = r.felt = r.reported = r.swing = 0.0


@compiled
def _about_one(ratio: float) -> bool:
    return 1 / WIDEST_RATIO < ratio < WIDEST_RATIO
