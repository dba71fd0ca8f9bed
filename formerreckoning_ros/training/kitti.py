"""Train the shipped KITTI model: python -m formerreckoning_ros.training.kitti --help."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import torch
import typer

from formerreckoning_ros.core.config import preset_config
from formerreckoning_ros.recordings import find_recordings, open_recording
from formerreckoning_ros.training.course import Course
from formerreckoning_ros.training.teacher import read_lessons
from reckoning_common.cli import new_app, run_app
from reckoning_common.outputs import refuse_existing
from reckoning_common.settings import Device

STEPS, SEED = 1200, 0
TERMS = (
    "Non-commercial research only: trained on KITTI raw drives "
    "(Geiger, Lenz, Stiller and Urtasun, 2013), CC BY-NC-SA 3.0"
)

app = new_app("Train the model of the kitti and car presets.")


def kitti_course(folder: Path, device: Device = "auto", **prompts: bool) -> Course:
    """The examples of every drive in a folder, under the kitti preset."""
    torch.set_num_threads(1)
    lessons = read_lessons([open_recording(path) for path in find_recordings([folder])])
    return Course(lessons, preset_config("kitti").changed(device=device), SEED, None, **prompts)


@app.command()
def train(
    drives: Annotated[Path, typer.Argument(help="Folder of KITTI training drives.")],
    out: Annotated[Path, typer.Option(help="Model file to write.")],
    device: Annotated[Device, typer.Option()] = "auto",
) -> None:
    """Train on all the drives. The filter's settings stay in the preset."""
    refuse_existing(out)
    model = kitti_course(drives, device).train(STEPS, None, None)
    replace(model, card=model.card.model_copy(update={"terms": TERMS})).save(out)
    print(f"wrote {out}")


if __name__ == "__main__":
    run_app(app)
