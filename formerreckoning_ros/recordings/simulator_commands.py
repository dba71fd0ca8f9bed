"""Velocity commands as people and planners give them."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d

from formerreckoning_ros.recordings.simulator_physics import Floats
from formerreckoning_ros.recordings.simulator_scenario import Chassis, spread

COMMAND_HZ = 20.0  # Nav2's default controller frequency

Driver = Callable[[np.random.Generator, Chassis], Iterator[Floats]]  # yields legs without end


def _hold(speed: float, yaw_rate: float, duration_s: float) -> Floats:
    return np.tile([float(speed), float(yaw_rate)], (max(1, round(duration_s * COMMAND_HZ)), 1))


def _wander(rng: np.random.Generator, count: int, smooth_s: float) -> Floats:
    """Return smooth noise of about unit size."""
    width = smooth_s * COMMAND_HZ
    return gaussian_filter1d(rng.standard_normal(count), width) * np.sqrt(3.5 * width)


def _to_goal(rng: np.random.Generator, cruise: float, turn: float, duration_s: float) -> Floats:
    """Face a goal, drive there and creep up to it, as a proportional controller does."""
    ease_s = spread(rng, 0.3, 2.0)
    easing = np.exp(-np.arange(round(3 * ease_s * COMMAND_HZ)) / (ease_s * COMMAND_HZ))
    creep = min(0.5 * cruise, spread(rng, 0.03, 0.15))
    facing = _hold(0.0, turn, rng.uniform(0.1, 2.0) / max(abs(turn), 0.3))
    driving = _hold(cruise, 0.0, duration_s + len(easing) / COMMAND_HZ)
    if rng.random() < 0.5:
        driving[: len(easing), 1] = 0.3 * turn * easing
    driving[-len(easing) :, 0] = np.maximum(cruise * easing, creep)
    return np.concatenate([facing, driving, _hold(creep, 0.0, spread(rng, 0.1, 8.0))])


def robot_legs(rng: np.random.Generator, chassis: Chassis) -> Iterator[Floats]:
    """Yield manoeuvres without end, in the habits of one driver: keys, a stick or a planner."""
    habits = rng.dirichlet([1.5, 2.5, 2.0, 0.8, 0.3, 2.0, 1.2])
    habits[0] = min(habits[0], 0.35)
    kinds = ["stop", "straight", "arc", "spin", "reverse", "follow", "goal"]
    ramps, steady = rng.random() < 0.4, rng.random() < 0.5
    pace_s = spread(rng, 2.0, 18.0)
    speed = 0.0
    while True:
        kind = rng.choice(kinds, p=habits / habits.sum())
        duration_s = pace_s * spread(rng, 0.25, 3.0)
        full = rng.random() < (0.9 if steady else 0.3)
        cruise = chassis.top_speed_mps * (1.0 if full else rng.uniform(0.25, 1.0))
        turn = chassis.top_yaw_rate_radps * rng.uniform(0.15, 1.0) * rng.choice([-1, 1])
        if kind == "stop":
            leg = _hold(0.0, 0.0, duration_s)
        elif kind == "straight":
            leg = _hold(cruise, 0.0, duration_s)
        elif kind == "arc":
            leg = _hold(cruise, 0.6 * turn, min(duration_s, spread(rng, 0.5, 8.0) / abs(turn)))
        elif kind == "spin":
            leg = _hold(0.0, turn, min(15.0, rng.uniform(0.3, 3.5) / abs(turn)))
        elif kind == "reverse":
            leg = _hold(-0.7 * cruise, 0.3 * turn * (rng.random() < 0.4), 0.5 * duration_s)
        elif kind == "goal":
            leg = _to_goal(rng, cruise, turn, duration_s)
        else:
            leg = _hold(cruise, 0.0, 2 * duration_s)
            bends = _wander(rng, len(leg), spread(rng, 0.2, 2.0))
            leg[:, 1] = np.clip(0.4 * bends, -1.0, 1.0) * turn
            slowing = rng.uniform(0.0, 0.3) * abs(bends)
            slowing += spread(rng, 0.01, 0.3) * abs(_wander(rng, len(leg), spread(rng, 0.2, 2.0)))
            leg[:, 0] *= np.clip(1.0 - slowing, 0.1, 1.0)
        if ramps and rng.random() < 0.7:
            share = np.arange(1, len(leg) + 1) / (COMMAND_HZ * spread(rng, 0.4, 4.0))
            leg[:, 0] = speed + np.minimum(share, 1.0) * (leg[:, 0] - speed)
        speed = leg[-1, 0]
        yield leg


def waypoint_legs(rng: np.random.Generator, chassis: Chassis) -> Iterator[Floats]:
    """Turn on the spot, drive straight, and again, as the simplest of controllers does."""
    side_m, pause_s = spread(rng, 0.3, 6.0), spread(rng, 0.05, 4.0) * (rng.random() < 0.6)
    braking_m, steering = spread(rng, 0.01, 0.6), spread(rng, 0.005, 0.3)
    variety, way = rng.choice([0.0, 0.1, 0.5]), rng.choice([-1, 1])
    while True:
        cruise = chassis.top_speed_mps * np.exp(-variety * abs(rng.normal()))
        duration_s = side_m * spread(rng, 0.4, 2.0) / cruise
        leg = _hold(cruise * (1 if rng.random() < 0.97 else -1), 0.0, min(duration_s, 40.0))
        left_m = cruise * np.arange(len(leg), 0, -1) / COMMAND_HZ
        leg[:, 0] *= np.clip(np.sqrt(left_m / braking_m), 0.15, 1.0)
        leg[:, 1] = steering * _wander(rng, len(leg), spread(rng, 0.1, 1.0))
        yield leg
        yield _hold(0.0, 0.0, pause_s * spread(rng, 0.5, 2.0))
        way *= 1 if rng.random() < 0.7 else -1
        turn = way * chassis.top_yaw_rate_radps * np.exp(-variety * abs(rng.normal()))
        spin = _hold(0.0, turn, rng.choice([1.57, 3.14, rng.uniform(0.2, 3.0)]) / abs(turn))
        if braking_m > 0.1:
            spin[:, 1] *= np.linspace(1.0, 0.1, len(spin))
        yield spin
        yield _hold(0.0, 0.0, pause_s * spread(rng, 0.5, 2.0))


def stepped_legs(rng: np.random.Generator, chassis: Chassis) -> Iterator[Floats]:
    """Hold one random twist after another, backwards too, as in a test of the drive."""
    leg_s, reversing, spinning = spread(rng, 2.0, 40.0), rng.uniform(0, 0.5), rng.uniform(0, 0.4)
    while True:
        speed = chassis.top_speed_mps * rng.uniform(0.15, 1.0) * (rng.random() > spinning)
        turn = chassis.top_yaw_rate_radps * rng.uniform(-1, 1) * (rng.random() < 0.8)
        yield _hold(speed * np.sign(rng.random() - reversing), turn, leg_s * spread(rng, 0.5, 2.0))
        if rng.random() < 0.3:
            yield _hold(0.0, 0.0, spread(rng, 0.5, 6.0))


def steered_legs(rng: np.random.Generator, chassis: Chassis) -> Iterator[Floats]:
    """Drive as a vehicle with steered wheels must: straights and bends, slower in the bends."""
    leg_s, stops, unsteady = spread(rng, 1.0, 15.0), rng.uniform(0, 0.25), spread(rng, 0.01, 0.25)
    tightest_m, variety = chassis.track_m * rng.uniform(2.5, 5.0), rng.uniform(0.0, 0.7)
    weave, weave_s = (
        spread(rng, 0.02, 0.6) / tightest_m**1.3,
        spread(rng, 0.1, 1.0) * tightest_m**0.3,
    )
    while True:
        cruise = chassis.top_speed_mps * np.exp(-variety * abs(rng.normal()))
        if rng.random() < stops:
            yield _hold(0.0, 0.0, cruise / chassis.accel_limit_mps2 + spread(rng, 1.0, 25.0))
            if rng.random() < 0.15:
                back = -min(0.4 * cruise, 1.5)
                yield _hold(back, back / tightest_m * rng.uniform(-1, 1), spread(rng, 2.0, 6.0))
        radius_m = tightest_m * spread(rng, 1.0, 25.0) * rng.choice([-1, 1])
        bend = min(cruise, np.sqrt(chassis.cornering_limit_mps2 * abs(radius_m)))
        straight = _hold(cruise, 0.0, leg_s * spread(rng, 0.2, 2.0))
        curve = _hold(bend, 0.0, min(rng.uniform(0.3, 3.0) * abs(radius_m) / bend, 2 * leg_s))
        braking = _hold(bend, 0.0, (cruise - bend) / chassis.accel_limit_mps2)
        leg = np.concatenate([straight, braking, curve])
        leg[:, 0] *= np.exp(unsteady * _wander(rng, len(leg), spread(rng, 0.3, 3.0)))
        leg[:, 1] = weave * _wander(rng, len(leg), weave_s)
        leg[-len(curve) :, 1] += curve[:, 0] / radius_m
        yield leg


def car_legs(rng: np.random.Generator, chassis: Chassis) -> Iterator[Floats]:
    """Yield streets and junctions without end, with a red light now and then."""
    while True:
        street = _hold(chassis.top_speed_mps * rng.uniform(0.6, 1.0), 0.0, rng.uniform(8.0, 20.0))
        street[:, 1] = 0.03 * _wander(rng, len(street), 2.0)
        yield street
        if rng.random() < 0.25:
            yield _hold(0.0, 0.0, chassis.top_speed_mps / chassis.accel_limit_mps2 + 5.0)
        yield _hold(5.0, 0.0, 4.0)
        turn = rng.uniform(0.25, chassis.top_yaw_rate_radps)
        yield _hold(5.0, turn * rng.choice([-1, 1]), rng.uniform(1.0, 1.8) / turn)


def random_commands(
    rng: np.random.Generator, chassis: Chassis, t: Floats, rest_s: float, driver: Driver
) -> Floats:
    """Return a (speed, yaw rate) row for each time in `t`, after `rest_s` of standing."""
    index = (t * COMMAND_HZ).astype(int)
    start = [_hold(0.0, 0.0, rest_s)] if rest_s else []
    legs, count = [], 0
    for leg in itertools.chain(start, driver(rng, chassis)):
        legs.append(leg)
        count += len(leg)
        if count > index[-1]:
            break
    commands = np.concatenate(legs)
    limit = chassis.cornering_limit_mps2 / np.maximum(abs(commands[:, 0]), 0.1)
    commands[:, 1] = np.clip(commands[:, 1], -limit, limit)
    return commands[index]
