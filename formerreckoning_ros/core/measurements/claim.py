"""What a source of speed says about rest, for the sources below it and the zero-velocity update."""

from typing import NamedTuple

STILL, UNKNOWN, MOVING = -1, 0, 1


class Claim(NamedTuple):
    """`rank` tells who speaks: the first source that is trusted, in the order of the pipeline."""

    rank: int
    travel: int  # STILL, UNKNOWN or MOVING
    turn: int
    side_speed: float


NOBODY, NETWORK, COMMANDS, WHEELS = range(4)
