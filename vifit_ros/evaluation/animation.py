"""An animated GIF of reconstructed boxes over the true ones."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output
from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import CameraFrame, Detection
from vifit_ros.core.outputs import Frame
from vifit_ros.evaluation.overlay import BLANK, draw_overlay
from vifit_ros.recordings.recording import Recording

MAX_FRAMES = 600  # A GIF is held whole in memory while it is written.
WIDTH_PX = 960
TRUE_BOX = (84, 92, 106)


def save_animation(recording: Recording, frames: Iterable[Frame], path: Path) -> None:
    """Draw the first 600 frames from when somebody appears; true boxes are solid grey."""
    busy = (frame for frame in frames if not frame.late)
    first = next((frame for frame in busy if frame.tracks), None)
    if first is None:
        raise ReckoningError(f"nothing to animate: nobody appears in {recording.name}")
    chosen = [first, *islice(busy, MAX_FRAMES - 1)]
    cameras = (item for item in recording.inputs() if isinstance(item, CameraFrame))
    truths, pictures = deque(islice(cameras, 1)), []
    for frame in chosen:
        while truths and truths[0].t < frame.t - 0.02:
            truths = deque(islice(cameras, 1))
        true_boxes = truths[0].detections if truths and truths[0].t < frame.t + 0.02 else None
        pictures.append(reduced(draw_over_truth(frame, recording.camera, true_boxes or ())))
    period_s = float(np.median(np.diff([frame.t for frame in chosen]))) if len(chosen) > 1 else 0.1
    with atomic_output(path) as draft:
        save_gif(pictures, period_s, draft)


def draw_over_truth(frame: Frame, camera: Camera, true_boxes: Iterable[Detection]) -> Image.Image:
    """Draw a frame's overlay on the true boxes."""
    size = camera.image_size or (1280, 720)
    scale = min(1.0, WIDTH_PX / max(size))
    ground = Image.new("RGB", (round(size[0] * scale), round(size[1] * scale)), BLANK)
    draw = ImageDraw.Draw(ground)
    for truth in true_boxes:
        x, y, width, height = (scale * value for value in truth[1:5])
        if width > 0 and height > 0 and abs(x) + abs(y) + width + height < 1e5:
            draw.rectangle((x - width / 2, y - height / 2, x + width / 2, y + height / 2), TRUE_BOX)
    draw.text((ground.width - 8, 4), "grey: where the person really is", anchor="ra", font_size=17)
    return draw_overlay(frame, camera, ground, WIDTH_PX)


def reduced(picture: Image.Image) -> Image.Image:
    """Return a picture in a GIF's few colours, and a third of the memory."""
    return picture.quantize(64, Image.Quantize.FASTOCTREE)


def save_gif(pictures: Sequence[Image.Image], period_s: float, path: Path) -> None:
    """Write pictures as an endless animation."""
    pictures[0].save(
        path,
        "GIF",
        save_all=True,
        append_images=pictures[1:],
        duration=round(1000 * period_s),
        loop=0,
        optimize=False,
    )
