"""The `formerreckoning` command. Each subcommand imports its work only when it runs."""

import gc
import os
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from reckoning_common.cli import ParamsFile, Seed, SetOption, needing_ros, new_app, run_app, valued

app = new_app("Odometry for wheeled vehicles from an IMU alone.", versioned=True)


class Init(str, Enum):
    rest = "rest"
    truth = "truth"


class Format(str, Enum):
    tum = "tum"
    kitti = "kitti"
    bag = "bag"


class Vehicle(str, Enum):
    robot = "robot"
    differential = "differential"
    skid_steer = "skid_steer"
    car = "car"


KINDS = "A bag, a KITTI drive, a CSV log or an npz file"
Inputs = Annotated[list[Path], Argument(metavar="INPUT", help=f"{KINDS}, or a folder of them.")]
NewBag = Annotated[Path, valued("BAG", "The bag folder to create.")]
Preset = Annotated[str | None, valued("NAME", "robot (the default), car or kitti.")]
Model = Annotated[Path | None, valued("FILE", "A model from `train`, in place of the preset's.")]
NoNetwork = Annotated[bool, Option("--no-network", help="Use the filter alone.")]
ImuTopic = Annotated[str | None, valued("TOPIC", "Needed only if there are several Imu topics.")]
WheelTopic = Annotated[str | None, valued("TOPIC", "Use wheel odometry; for npz, any name.")]
CommandTopic = Annotated[str | None, valued("TOPIC", "Use velocity commands; for npz, any name.")]
TruthSource = Annotated[
    str | None, valued("SOURCE", "A topic, tf:FRAME, a file of poses or fixes, or a folder.")
]
Units = Annotated[str | None, valued("LIST", "Units of a CSV log, such as ms,deg/s,g or 100Hz.")]
Columns = Annotated[
    str | None, valued("LIST", "Columns of a CSV log, such as t,_,ax,ay,az,gx,gy,gz.")
]
InitOption = Annotated[
    Init, Option(help="Start from rest, or from the first true pose and velocity.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier result files.")]


def _request(context: typer.Context) -> Any:
    """Gather the options that several subcommands share."""
    from formerreckoning_ros.commands.request import Request

    return Request.from_options(context.params)


@app.command()
def run(
    context: typer.Context,
    inputs: Inputs,
    out: Annotated[Path, valued("DIR", "Folder for the results, named after each input.")],
    preset: Preset = None,
    model: Model = None,
    no_network: NoNetwork = False,
    init: InitOption = Init.rest,
    formats: Annotated[
        list[Format] | None,
        Option("--format", metavar="tum|kitti|bag", help="tum by default; may be repeated."),
    ] = None,
    imu_topic: ImuTopic = None,
    wheel_topic: WheelTopic = None,
    command_topic: CommandTopic = None,
    truth: TruthSource = None,
    units: Units = None,
    columns: Columns = None,
    params_file: ParamsFile = None,
    assignments: SetOption = None,
    overwrite: Overwrite = False,
) -> None:
    """Estimate the trajectory of each recording."""
    from formerreckoning_ros.commands.run import run_all

    kinds = list(dict.fromkeys(kind.value for kind in formats or [Format.tum]))
    if not run_all(_request(context), out, kinds, overwrite):
        raise typer.Exit(1)


@app.command("eval")
def evaluate(
    context: typer.Context,
    inputs: Inputs,
    out: Annotated[
        Path | None, valued("DIR", "Folder for the report; reports/TIME if unset.")
    ] = None,
    preset: Preset = None,
    model: Model = None,
    no_network: NoNetwork = False,
    init: InitOption = Init.rest,
    estimate: Annotated[
        Path | None,
        valued("PATH", "Score saved poses: a TUM file, a folder of them, or BAG[:/topic]."),
    ] = None,
    score_from: Annotated[
        list[str] | None, valued("[NAME=]SECONDS", "Leave a drive's beginning unscored.")
    ] = None,
    imu_topic: ImuTopic = None,
    wheel_topic: WheelTopic = None,
    command_topic: CommandTopic = None,
    truth: TruthSource = None,
    units: Units = None,
    columns: Columns = None,
    params_file: ParamsFile = None,
    assignments: SetOption = None,
    overwrite: Overwrite = False,
) -> None:
    """Score against the truth and write an HTML report."""
    from formerreckoning_ros.commands.evaluate import evaluate_all

    evaluate_all(_request(context), out, estimate, score_from or [], overwrite)


@app.command()
def check(
    context: typer.Context,
    source: Annotated[
        str | None,
        Argument(
            metavar="[INPUT|TOPIC]", help=f"{KINDS}; or a live topic, by default the only Imu."
        ),
    ] = None,
    seconds: Annotated[float, Option(min=1, max=3600, help="How long to listen live.")] = 10.0,
    preset: Preset = None,
    imu_topic: ImuTopic = None,
    wheel_topic: Annotated[
        str | None, valued("TOPIC", "Wheels to compare; by default any.")
    ] = None,
    command_topic: Annotated[str | None, valued("TOPIC", "Commands to compare, likewise.")] = None,
    units: Units = None,
    columns: Columns = None,
    params_file: ParamsFile = None,
    assignments: SetOption = None,
) -> None:
    """Inspect an IMU, recorded or live, and print the settings to use."""
    from formerreckoning_ros.commands.check import check_source

    if not check_source(_request(context), source, seconds):
        raise typer.Exit(1)


@app.command()
def train(
    context: typer.Context,
    inputs: Inputs,
    out: Annotated[Path, valued("MODEL", "The model file to create.")],
    preset: Preset = None,
    model: Annotated[
        Path | None, valued("FILE", "Fine-tune this in place of the preset's.")
    ] = None,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start with new weights.")] = False,
    minutes: Annotated[float | None, valued("M", "About how long to work, on one core.")] = None,
    seed: Seed = 0,
    resume: Annotated[bool, Option("--resume", help="Continue an interrupted run.")] = False,
    terms: Annotated[
        str | None, valued("TEXT", "The data's terms of use, kept in the model.")
    ] = None,
    imu_topic: ImuTopic = None,
    wheel_topic: Annotated[str | None, valued("TOPIC", "Wheel odometry, as the teacher.")] = None,
    truth: TruthSource = None,
    units: Units = None,
    columns: Columns = None,
    params_file: ParamsFile = None,
    assignments: SetOption = None,
) -> None:
    """Fit the settings and the network to your vehicle.

    It takes up to 3,000,000 IMU samples in all, which is eight hours at 100 Hz.
    """
    from formerreckoning_ros.commands.train import train_model

    options = {"seed": seed, "resume": resume, "from_scratch": from_scratch}
    train_model(_request(context).in_si(), out, options | {"minutes": minutes, "terms": terms})


@app.command()
def convert(
    context: typer.Context,
    inputs: Inputs,
    out: Annotated[Path, valued("BAG", "The bag to create; for several inputs, a folder of bags.")],
    imu_topic: ImuTopic = None,
    wheel_topic: WheelTopic = None,
    command_topic: CommandTopic = None,
    truth: TruthSource = None,
    units: Units = None,
    columns: Columns = None,
    params_file: ParamsFile = None,
    assignments: SetOption = None,
) -> None:
    """Write a ROS 2 bag with /imu, /tf_static and /ground_truth."""
    from formerreckoning_ros.commands.convert import convert_all

    convert_all(_request(context).in_si(), out)


@app.command()
def simulate(
    out: NewBag,
    vehicle: Annotated[
        Vehicle, Option(help="A tidy 100 Hz robot, or a random vehicle of a kind.")
    ] = Vehicle.robot,
    duration: Annotated[float, Option(metavar="SECONDS", help="Length of the drive.")] = 60.0,
    seed: Seed = 0,
) -> None:
    """Make a drive with exact truth, as a ROS 2 bag."""
    from formerreckoning_ros.commands.convert import simulate_bag

    simulate_bag(vehicle.value, duration, seed, out)


@app.command()
def play(
    bag: Annotated[Path, Argument(metavar="BAG", help="A ROS 1 or ROS 2 bag.")],
    rate: Annotated[float, Option(metavar="R", help="Multiple of real time.")] = 1.0,
    loop: Annotated[bool, Option("--loop", help="Play until interrupted.")] = False,
    topic: Annotated[list[str] | None, valued("TOPIC", "Play only this; may be repeated.")] = None,
    exclude: Annotated[list[str] | None, valued("TOPIC", "Leave this out.")] = None,
    wait_for: Annotated[
        list[str] | None, valued("TOPIC", "Start once this has a subscriber.")
    ] = None,
) -> None:
    """Publish a bag with /clock. Needs ROS 2."""
    with needing_ros("play"):
        from reckoning_common.ros.replay import play as play_bag

    played = play_bag(
        bag,
        rate=rate,
        loop=loop,
        topics=topic or (),
        exclude=exclude or (),
        wait_for=wait_for or (),
    )
    print(*played.lines(), sep="\n")


def main() -> None:
    """Run the command line."""
    # The matrices are tiny: BLAS's idle threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Bags yield millions of short-lived tuples, and each full collection walks all of numba.
    gc.set_threshold(20_000)
    run_app(app)


if __name__ == "__main__":
    main()
