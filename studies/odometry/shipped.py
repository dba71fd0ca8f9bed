"""Train a shipped model: python -m studies.odometry.shipped --help."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import torch
import typer

from formerreckoning_ros.core.config import preset_config, shipped_model
from formerreckoning_ros.core.network.architecture import Architecture
from formerreckoning_ros.recordings import find_recordings, open_recording
from formerreckoning_ros.training.fitting import Schedule
from formerreckoning_ros.training.teacher import read_drives
from formerreckoning_ros.training.trainer import Mixture, Trainer
from reckoning_common.cli import new_app, run_app
from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile
from reckoning_common.outputs import refuse_existing
from reckoning_common.settings import Device

FREE = "Apache-2.0; trained on this project's simulator and on drives under MIT and BSD-3 terms"
KITTI = (
    "Non-commercial research only: trained on KITTI raw drives "
    "(Geiger, Lenz, Stiller and Urtasun, 2013), CC BY-NC-SA 3.0"
)


class Recipe(NamedTuple):
    """How a preset's model is made."""

    sizes: Architecture
    mixture: Mixture
    schedule: Schedule
    terms: str
    base: str = ""  # the preset whose model it starts from


CAR = Architecture(width=64, unit_mps=8.0, lowest_speed=1.0)
RECIPES = {
    "robot": Recipe(
        Architecture(), Mixture(30_000, 8_000, 0.22, 1.0), Schedule(36_000, 4e-3), FREE
    ),
    "car": Recipe(CAR, Mixture(5_000, 800, 0.15, 1.0, 400), Schedule(3_000, 4e-3, 3_000), FREE),
    # With a range of its own, its matched filter starts afresh, which suits this one car better.
    "kitti": Recipe(
        CAR.changed(lowest_speed=0.9),
        Mixture(300, 1_500, 0.8, 0.5),
        Schedule(400, 2e-3, 1_500),
        KITTI,
        "car",
    ),
}

app = new_app("Train the model of a preset.")


def trainer_for(
    preset: str, folders: list[Path], mixture: Mixture, device: Device = "auto"
) -> Trainer:
    """The examples of a preset's model, from a folder of drives for each real platform."""
    config = preset_config(preset).changed(device=device)
    platforms = [
        read_drives(
            [open_recording(p, stored_twists=True) for p in find_recordings([folder])], config
        )
        for folder in folders
    ]
    return Trainer(platforms, config, mixture, 0, RECIPES[preset].schedule.match_steps > 0)


def trained(trainer: Trainer, recipe: Recipe, held_out: Collection[int] = ()) -> ModelFile:
    """A model by this recipe, without the drives of these indices."""
    base = shipped_model(recipe.base) if recipe.base else None
    model = trainer.train(recipe.sizes, recipe.schedule, base, held_out)
    return replace(model, card=model.card.model_copy(update={"terms": recipe.terms}))


@app.command()
def train(
    preset: Annotated[str, typer.Argument(help="robot, car or kitti.")],
    folders: Annotated[list[Path], typer.Argument(help="Npz drives: a folder for each platform.")],
    out: Annotated[Path, typer.Option(help="Model file to write.")],
    bfloat16: Annotated[bool, typer.Option(help="Quicker where the processor has it.")] = False,
    device: Annotated[Device, typer.Option()] = "auto",
) -> None:
    """Mix simulated drives with the real ones, and train. Settings stay in the preset."""
    refuse_existing(out)
    if preset not in RECIPES:
        raise ReckoningError(f"the preset must be one of {', '.join(RECIPES)}, not {preset!r}")
    recipe = RECIPES[preset]
    recipe = recipe._replace(schedule=recipe.schedule._replace(bfloat16=bfloat16))
    trained(trainer_for(preset, folders, recipe.mixture, device), recipe).save(out)
    print(f"wrote {out}")


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # for speed; it changes the whole process, so only here
    run_app(app)
