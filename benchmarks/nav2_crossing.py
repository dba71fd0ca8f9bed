"""Count the crossings in which a robot keeps clear of a walker: the table of docs/nav2.md."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from time import monotonic
from typing import Annotated

from crossing.nav2 import suite
from crossing.robot import Robot
from crossing.scene import Walker
from crossing.simple import SimpleDriver, both_nodes
from crossing.trial import CLEAR_M, Driver, Outcome, cross
from typer import Option

from reckoning_common.cli import new_app, run_app

app = new_app("Count the crossings in which a simulated robot keeps clear of a walker.")


@app.command()
def count(
    seeds: Annotated[int, Option(min=1, help="How many crossings.")] = 20,
    first_seed: Annotated[int, Option(min=0)] = 0,
    reconstruct: Annotated[
        bool, Option(help="Without, the footprints stay put while the camera is out.")
    ] = True,
    phone: Annotated[bool, Option(help="Whether the walker has a phone.")] = True,
    turn: Annotated[float, Option(help="Degrees that the walker turns, unseen.")] = 0.0,
    nav2: Annotated[bool, Option(help="Without, a controller that only brakes.")] = True,
    out: Annotated[Path, Option(help="Folder for Nav2's log.")] = Path("demo_output/crossing"),
) -> None:
    """Count the crossings in which a simulated robot keeps clear of a walker."""
    # This publishes /clock and goals: keep it off the network and away from any robot.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ["ROS_DOMAIN_ID"] = str(50 + os.getpid() % 50)
    outcomes = []
    with _loop(nav2, reconstruct, out) as (robot, driver):
        began_t, began_at = robot.t, monotonic()
        for seed in range(first_seed, first_seed + seeds):
            outcome = Outcome.of(list(cross(robot, driver, Walker(seed, phone, turn))))
            outcomes.append(outcome)
            end = "arrived" if outcome.arrived else "gave up"
            text = f"least gap {outcome.gap_m:5.2f} m, {end} after {outcome.duration_s:.0f} s"
            print(f"seed {seed:3}: {text}", flush=True)
        pace = (robot.t - began_t) / (monotonic() - began_at)
    gaps = [each.gap_m for each in outcomes]
    print(
        f"{sum(each.clear for each in outcomes)} of {seeds} kept {CLEAR_M} m clear and arrived; "
        f"least gap {min(gaps):.2f} m, median {median(gaps):.2f} m; "
        f"median time {median(each.duration_s for each in outcomes):.0f} s; "
        f"run at {pace:.2f} of real time"
    )


@contextmanager
def _loop(nav2: bool, reconstruct: bool, out: Path) -> Iterator[tuple[Robot, Driver]]:
    if nav2:
        out.mkdir(parents=True, exist_ok=True)
        with suite(out.absolute(), reconstruct) as driver:
            yield driver.robot, driver
    else:
        with both_nodes() as robot:
            yield robot, SimpleDriver(robot, reconstruct)


if __name__ == "__main__":
    run_app(app)
