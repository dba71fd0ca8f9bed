"""One frame as a picture: seen boxes solid, those from a phone dashed, predicted ones dotted."""

import math
from functools import cache
from itertools import pairwise
from zlib import crc32

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vifit_ros.core.camera import Camera
from vifit_ros.core.outputs import CHI2_95, Frame, Track

Colour = tuple[int, int, int]
Plate = tuple[float, float, float]  # left, top and right of a label

# Bright on a dark or a dimmed picture; from Okabe and Ito's and Tol's colour-blind palettes.
PALETTE = (
    (86, 180, 233),
    (230, 159, 0),
    (0, 204, 150),
    (240, 228, 66),
    (238, 102, 119),
    (204, 121, 220),
)
NO_PHONE = (190, 190, 190)
BLANK, INK, PAPER = (28, 32, 40), (0, 0, 0), (235, 235, 235)
DASH_PX, DOT_PX, LINE_PX, TEXT_PX = 9, 3, 3, 17
KEY = "solid: seen   dashed: from the phone   dotted: predicted   ring: the centre's 95 % region"
LONGEST_LABEL = 24


def colour_of(phone: str) -> Colour:
    """Return a phone's colour, the same in every run. Names numbered in a row all differ."""
    if not phone:
        return NO_PHONE
    return PALETTE[(crc32(phone[:-1].encode()) + ord(phone[-1])) % len(PALETTE)]


def draw_overlay(
    frame: Frame, camera: Camera, background: Image.Image | None = None, width: int = 1280
) -> Image.Image:
    """Draw a frame, at most `width` pixels wide, over the camera's picture or a blank one."""
    full_width, full_height = camera.image_size or (1280, 720)
    scale = min(1.0, width / max(full_width, full_height))
    size = (max(1, round(full_width * scale)), max(1, round(full_height * scale)))
    if background is None:
        picture = Image.new("RGB", size, BLANK)
    else:
        picture = background.convert("RGB").resize(size, Image.Resampling.BILINEAR)
    draw = ImageDraw.Draw(picture)
    near = [t for t in frame.tracks if abs(t.x) + abs(t.y) + abs(t.width) + abs(t.height) < 1e5]
    for track in near:
        box = (track.x * scale, track.y * scale, track.width * scale, track.height * scale)
        dash_px = 0 if track.seen else DASH_PX if track.phone else DOT_PX
        _draw_box(draw, box, colour_of(track.phone), dash_px)
        if not track.seen:
            _draw_region(draw, track, scale)
    state = "frame received" if frame.real else "no frame"
    plates: list[Plate] = []
    _draw_label(
        picture, state + (", asking for one" if frame.request else ""), (0, 0), PAPER, plates
    )
    _draw_label(picture, KEY, (0, size[1]), PAPER, plates)
    for track in sorted(near, key=lambda each: (each.phone, each.id)):
        label = (track.phone or track.id)[:LONGEST_LABEL]
        if not track.seen:
            label += f"  {'unseen' if track.phone else 'predicted'} {track.unseen_s:.1f} s"
        corner = ((track.x - track.width / 2) * scale, (track.y - track.height / 2) * scale)
        _draw_label(picture, label, corner, colour_of(track.phone), plates)
    return picture


def _draw_box(
    draw: ImageDraw.ImageDraw, box: tuple[float, float, float, float], colour: Colour, dash_px: int
) -> None:
    """Outline a box given as centre x, centre y, width and height; solid with dashes of 0."""
    x, y, width, height = box
    left, right, top, bottom = x - width / 2, x + width / 2, y - height / 2, y + height / 2
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    for start, end in pairwise(corners):
        # An odd number of parts puts a dash on both corners.
        parts = round(math.dist(start, end) / dash_px) | 1 if dash_px else 1
        points = np.linspace(start, end, parts + 1)
        for dash in points.reshape(-1, 4).tolist():
            draw.line(dash, colour, LINE_PX)


def _draw_region(draw: ImageDraw.ImageDraw, track: Track, scale: float) -> None:
    xx, xy, yy = track.covariance
    variances, axes = np.linalg.eigh([[xx, xy], [xy, yy]])
    angles = np.linspace(0, 2 * np.pi, 41)
    radii = np.sqrt(CHI2_95 * variances.clip(0, 1e8))
    outline = (np.column_stack([np.cos(angles), np.sin(angles)]) * radii) @ axes.T
    points = (outline + np.array([track.x, track.y])) * scale
    draw.line(points.ravel().tolist(), colour_of(track.phone), 1)


def _draw_label(
    picture: Image.Image,
    text: str,
    bottom_left: tuple[float, float],
    colour: Colour,
    plates: list[Plate],
) -> None:
    """Write on a plate of colour, inside the picture, and above earlier plates if there is room."""
    text = " ".join(text.splitlines())
    if not text:
        return
    width, height = _font().getlength(text) + 8, TEXT_PX + 6
    left = max(0, min(bottom_left[0] - 1, picture.width - width))
    top = max(0, min(bottom_left[1], picture.height) - height)
    for other_left, other_top, other_right in sorted(plates, key=lambda plate: -plate[1]):
        if left < other_right and other_left < left + width and abs(top - other_top) <= height:
            top = other_top - height - 1 if other_top > height else top
    plates.append((left, top, left + width))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((left, top, left + width, top + height), colour)
    draw.text((left + 4, top + 1), text, INK, _font())


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(TEXT_PX)
