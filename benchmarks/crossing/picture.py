"""The crossing from above."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from crossing.scene import BODY_RADIUS_M, FOCAL_PX, GOAL_M, IMAGE_SIZE, ROBOT_RADIUS_M
from crossing.trial import Moment
from vifit_ros.evaluation.overlay import BLANK, PALETTE, PAPER, TEXT_PX

CENTRE, SPAN_M = 5.5 + 0j, 13
GRID, ROBOT, FOOTPRINT, WALKER = (48, 54, 66), PALETTE[2], PALETTE[4], (170, 176, 188)


def draw_plan(moments: Sequence[Moment], footprints: np.ndarray, size_px: int) -> Image.Image:
    """Draw the way so far, with the robot heading up the picture, on a grid of one metre."""
    picture = Image.new("RGB", (size_px, size_px), BLANK)
    draw, scale = ImageDraw.Draw(picture), size_px / SPAN_M

    def pixels(*places: complex) -> list[tuple[float, float]]:
        offsets = (scale * (place - CENTRE) for place in places)
        return [(size_px / 2 - off.imag, size_px / 2 - off.real) for off in offsets]

    def disc(place: complex, radius_m: float, colour: tuple[int, int, int]) -> None:
        draw.ellipse(pixels(place + radius_m * (1 + 1j), place - radius_m * (1 + 1j)), colour)

    for line in np.arange(SPAN_M) * scale:
        draw.line([(line, 0), (line, size_px)], GRID)
        draw.line([(0, line), (size_px, line)], GRID)
    robot = moments[-1].robot
    edge = complex(FOCAL_PX, IMAGE_SIZE[0] / 2) / FOCAL_PX * SPAN_M
    view = (robot.place + robot.heading * end for end in (edge, 0, edge.conjugate()))
    draw.line(pixels(*view), (84, 92, 106))
    for place in footprints:
        disc(place, 0.025, FOOTPRINT)
    draw.line(pixels(*(each.walker for each in moments)), WALKER, 2)
    draw.line(pixels(*(each.robot.place for each in moments)), ROBOT, 2)
    disc(moments[-1].walker, BODY_RADIUS_M, WALKER)
    disc(robot.place, ROBOT_RADIUS_M, ROBOT)
    draw.text(pixels(GOAL_M)[0], "goal", PAPER, anchor="mm", font_size=TEXT_PX)
    key = {
        "robot": ROBOT,
        "the walker, truly": WALKER,
        "people: footprint and way ahead": FOOTPRINT,
    }
    for row, (text, colour) in enumerate(key.items()):
        draw.text((8, 4 + row * (TEXT_PX + 4)), text, colour, font_size=TEXT_PX)
    return picture


def side_by_side(left: Image.Image, right: Image.Image) -> Image.Image:
    picture = Image.new("RGB", (left.width + 4 + right.width, left.height), PAPER)
    picture.paste(left)
    picture.paste(right, (left.width + 4, 0))
    return picture
