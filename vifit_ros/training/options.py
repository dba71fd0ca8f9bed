"""What `vifit train` can be told."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from reckoning_common.settings import Device, Settings

Progress = Callable[[str, int, int], None]  # What is being done, how much is done, and of how much.
Loss = Literal["diou", "mse"]


def no_progress(label: str, done: int, total: int) -> None:
    """Report nothing."""


class TrainingOptions(Settings):
    """The defaults fine-tune the shipped model."""

    start: str = Field("shipped", description="shipped, scratch, or a model file to fine-tune.")
    setting: Literal["ground", "paper", "lstm"] = Field(
        "ground",
        description="ground: the causal model. paper: raw pixels over a whole window, as "
        "published. lstm: the baseline. The last two start from scratch.",
    )
    steps: int = Field(
        0, ge=0, description="Optimiser steps in each stage. 0: 600 to fine-tune, else 6000."
    )
    decoder_steps: int = Field(0, ge=0, description="The most steps for the decoder. 0: as steps.")
    window: int = Field(
        0,
        ge=0,
        le=512,
        description="From scratch, the window's length: tokens of 0.2 s for ground, else frames. "
        "0: 16 tokens or 30 frames.",
    )
    loss: Loss = Field("diou", description="On the boxes.")
    use_imu: bool = Field(True, description="From scratch: whether the network reads the IMU.")
    use_ftm: bool = Field(True, description="From scratch: whether the network reads ranges.")
    phone_walks: str = Field("", description="A folder of phone walks with waypoints, for gaits.")
    people: str = Field("", description="A folder of real tracks, detections, pockets and ranges.")
    batch: int = Field(32, ge=1, le=1024, description="Clips a step; the decoder takes 8 times it.")
    films: int = Field(
        -1, ge=-1, description="Scenes to film again with random cameras. -1: steps / 4."
    )
    set_aside: float = Field(
        0.2, ge=0, le=0.5, description="Share of the walks kept for scoring. 0: train on all."
    )
    seed: int = Field(0, ge=0, description="Of every random choice.")
    device: Device = Field("auto", description="Where to train.")
    resume: bool = Field(False, description="Go on from the checkpoint of an interrupted run.")
    terms: str = Field("", description="The recordings' terms of use, for the model's card.")
