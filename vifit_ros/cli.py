"""The `vifit` command. Each subcommand imports its work only when it runs."""

import os
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from reckoning_common.cli import ParamsFile, Seed, SetOption, needing_ros, new_app, run_app, valued

app = new_app(
    "Boxes for the camera frames that never came, from the phones of the people in view.",
    versioned=True,
)


class Format(str, Enum):
    npz = "npz"
    bag = "bag"
    mot = "mot"


KINDS = "A bag, a walks npz or a Vi-Fi sequence"
Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help=f"{KINDS}, or a tree of them.")]
KeepEvery = Annotated[int, Option(min=1, metavar="N", help="Keep one camera frame in N.")]
Model = Annotated[Path | None, valued("FILE", "A model from `train`, in place of the shipped one.")]
Smooth = Annotated[bool, Option("--smooth", help="Use the next real frame as well as the last.")]
ImuTopics = Annotated[
    list[str] | None, valued("TOPIC", "The phones' topic, if a bag has several; may be repeated.")
]
DetectionsTopic = Annotated[str | None, valued("TOPIC", "Needed only if a bag has several.")]


def _request(context: typer.Context) -> Any:
    """Gather the options that several subcommands share."""
    from vifit_ros.commands.request import Request

    return Request.from_options(context.params)


@app.command()
def fill(
    context: typer.Context,
    inputs: Inputs,
    out: Annotated[Path, valued("DIR", "Folder for the results, in the same tree as the input.")],
    keep_every: KeepEvery = 1,
    smooth: Smooth = False,
    model: Model = None,
    kind: Annotated[
        Format | None,
        Option("--format", help="By default a bag for a bag, else npz. mot: MOTChallenge."),
    ] = None,
    imu_topic: ImuTopics = None,
    detections_topic: DetectionsTopic = None,
    params_file: ParamsFile = None,
    assignments: SetOption = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier files.")] = False,
) -> None:
    """Reconstruct the boxes that each recording lacks."""
    from vifit_ros.commands.fill import fill_all

    if not fill_all(_request(context), out, kind and kind.value, keep_every, smooth, overwrite):
        raise typer.Exit(1)


@app.command("eval")
def evaluate(
    context: typer.Context,
    inputs: Inputs,
    out: Annotated[
        Path | None, valued("DIR", "Folder for the report; reports/TIME if unset.")
    ] = None,
    keep_every: Annotated[
        int, Option(min=2, metavar="N", help="Show one frame in N, and score the others.")
    ] = 29,
    smooth: Smooth = False,
    model: Model = None,
    imu_topic: ImuTopics = None,
    detections_topic: DetectionsTopic = None,
    params_file: ParamsFile = None,
    assignments: SetOption = None,
) -> None:
    """Score against hidden frames, beside baselines, and write an HTML report."""
    from vifit_ros.commands.evaluate import evaluate_all

    evaluate_all(_request(context), out, keep_every, smooth)


@app.command()
def train(
    context: typer.Context,
    inputs: Inputs,
    out: Annotated[Path, valued("MODEL", "The model file to create.")],
    model: Annotated[Path | None, valued("FILE", "Fine-tune this, not the shipped model.")] = None,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start with new weights.")] = False,
    steps: Annotated[int | None, valued("N", "Optimiser steps in each stage.")] = None,
    seed: Seed = 0,
    resume: Annotated[bool, Option("--resume", help="Continue an interrupted run.")] = False,
    terms: Annotated[
        str | None, valued("TEXT", "The data's terms of use, kept in the model.")
    ] = None,
    imu_topic: ImuTopics = None,
    detections_topic: DetectionsTopic = None,
    params_file: ParamsFile = None,
    assignments: SetOption = None,
) -> None:
    """Fine-tune on your own recordings, with their detections as the teacher."""
    from vifit_ros.commands.train import train_model

    train_model(context.params, out)


@app.command()
def convert(
    context: typer.Context,
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help=f"{KINDS}, a tree of them, or one MOTChallenge file."),
    ],
    out: Annotated[
        Path, valued("PATH", "The bag or .npz to create; for several inputs, a folder.")
    ],
    keep_every: KeepEvery = 1,
    phone: Annotated[
        list[str] | None,
        valued("[NAME=]PATH", "A Sensor Logger or phyphox folder or zip; once for each phone."),
    ] = None,
    fps: Annotated[
        float | None, valued("HZ", "Of a MOTChallenge file with no seqinfo.ini.")
    ] = None,
    offset: Annotated[
        list[str] | None,
        valued("NAME=SECONDS", "How long after frame 1 a phone began; by default it is found."),
    ] = None,
    units: Annotated[str | None, valued("LIST", "The phones', if unusual: ms,deg/s,g.")] = None,
    imu_topic: ImuTopics = None,
    detections_topic: DetectionsTopic = None,
    params_file: ParamsFile = None,
    assignments: SetOption = None,
) -> None:
    """Write a ROS 2 bag on the node's topics, or a walks npz."""
    from vifit_ros.commands.convert import BOX_SUFFIXES, convert_all, convert_boxes

    is_table = inputs[0].suffix.lower() in BOX_SUFFIXES and not inputs[0].is_dir()
    if is_table or phone or offset or units or fps is not None:
        convert_boxes(_request(context), out, keep_every, phone or [], offset or [], fps, units)
    else:
        convert_all(_request(context), out, keep_every)


@app.command()
def simulate(
    out: Annotated[Path, valued("PATH", "The bag or .npz to create.")],
    duration: Annotated[float, Option(metavar="SECONDS", help="Length of the recording.")] = 60.0,
    phones: Annotated[int, Option(min=0, metavar="N", help="People with a phone.")] = 3,
    passers_by: Annotated[int, Option(min=0, metavar="N", help="People without one.")] = 0,
    fps: Annotated[float, Option(min=1, max=60, help="Camera frames a second.")] = 10.0,
    anonymous: Annotated[
        bool, Option("--anonymous", help="Number the boxes as a tracker would, not by phone.")
    ] = False,
    seed: Seed = 0,
) -> None:
    """Make walkers in front of a camera, with exact boxes."""
    from vifit_ros.commands.convert import simulate_walkers

    simulate_walkers(out, anonymous, seed, duration, phones, passers_by, fps)


@app.command()
def play(
    path: Annotated[Path, Argument(metavar="INPUT", help=f"{KINDS}.")],
    keep_every: KeepEvery = 1,
    rate: Annotated[float, Option(metavar="R", help="Multiple of real time.")] = 1.0,
    loop: Annotated[bool, Option("--loop", help="Play until interrupted.")] = False,
    wait_for: Annotated[
        list[str] | None, valued("TOPIC", "Start once this has a subscriber.")
    ] = None,
) -> None:
    """Publish a recording with /clock, dropping frames if asked. Needs ROS 2."""
    with needing_ros("play"):
        from vifit_ros.commands.play import play_recording

    print(*play_recording(path, keep_every, rate, loop, wait_for or ()).lines(), sep="\n")


def main() -> None:
    """Run the command line."""
    # The matrices are tiny: BLAS's idle threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    run_app(app)


if __name__ == "__main__":
    main()
