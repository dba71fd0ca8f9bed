"""`vifit eval`: a model beside the baselines, as a page, figures in JSON and the settings used."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from reckoning_common.cli import format_table
from reckoning_common.errors import ReckoningError
from reckoning_common.parallel import in_parallel
from reckoning_common.report import Report, refuse_existing_report
from vifit_ros.core.architecture import open_model
from vifit_ros.core.calibration import apply_settings
from vifit_ros.core.config import Config
from vifit_ros.evaluation.baselines import BASELINES, INTERPOLATION
from vifit_ros.evaluation.fill import for_workers
from vifit_ros.evaluation.labelling import label_pieces
from vifit_ros.evaluation.metrics import (
    Method,
    Tables,
    always,
    over_scenes,
    required_frames,
    score,
    summarise,
)
from vifit_ros.evaluation.plots import honesty_plot, overlap_plot, tracks_plot
from vifit_ros.evaluation.windowed import LSTM_BASELINE, method_of, windowed_method
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.walks import Walks

COLUMNS = {
    "iou": "IoU",
    "ap50": "AP@.5",
    "ap10": "AP@.1",
    "ap": "AP",
    "distance_px": "ED px",
    "diou": "DIoU loss",
    "depth_error_m": "Depth error m",
    "depth_correction_m": "FTM correction m",
    "mrf": "MRF",
    "mrfr": "MRFR",
}
KEY = (
    "AP@t is the share of boxes with IoU of at least t, and AP its mean for t from 0.05 to 0.95. "
    "ED is the distance between centres. FTM correction is how much nearer the true depth the "
    "box's depth is than the phone's last range. MRF is the frames a recording needs if one is "
    "shown only after a window whose mean IoU fell under 0.5, and MRFR their share of the windows."
)
NOT_CAUSAL = ("ViFiT, smoothed", "Interpolation")
MAX_EXAMPLES = 6
MOST_PLOTTED = 20_000  # Boxes of each method. The tables count them all.
PIECE_S = (
    300.0  # A longer recording is scored in pieces, in each of which every method starts anew.
)
CAMERA_COLUMNS = {"height_m": "Height m", "pitch_rad": "Pitch rad", "focal_px": "Focal length px"}
CAMERA_KEY = (
    "A value marked * was not given, and was learned from every frame. If it is far from the "
    "truth, set camera_height, camera_pitch or focal_length."
)


@dataclass
class Comparison:
    """Every method's scores, added up recording by recording, in a bounded memory."""

    config: Config
    stride: int
    smooth: bool
    # By method and scene: each figure's sum and count, and the counts that MRF is made of.
    _totals: dict[tuple[str, str], Counter[tuple[str, str]]] = field(default_factory=dict)
    _plotted: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    _gaps_s: list[float] = field(default_factory=list)
    _cameras: list[dict[str, Any]] = field(default_factory=list)
    examples: dict[str, tuple[Walks, Tables, np.ndarray]] = field(default_factory=dict)

    def add(self, recording: Recording) -> None:
        """Score every method on one recording."""
        frames = self.stride * ceil(PIECE_S * (recording.frame_rate_hz or 10) / self.stride)
        chosen, scene = methods(self.config, self.smooth), recording.scene or recording.name
        rng = np.random.default_rng(list(recording.name.encode(errors="replace")))
        for number, walks in enumerate(label_pieces(recording, self.config, frames)):
            # Labelling saw every frame, so what it learned of the camera is kept from ViFiT.
            given = replace(walks, camera=recording.camera)
            shown = np.arange(len(walks.frame_t)) % self.stride == 0
            if not number:
                self._cameras.append(_camera_figures(recording, walks, self.config))
                if shown.sum() > 1:
                    self._gaps_s.append(float(np.median(np.diff(walks.frame_t[shown]))))
            for name, method in chosen.items():
                seen = given if name.startswith("ViFiT") else walks
                tables = method(seen, self.stride, always)
                records = score(walks, tables, shown)
                self._keep(name, records, rng.random(len(records)))
                if name == "ViFiT" and len(records):
                    self._keep_example(scene, (walks, tables, shown))
                totals = self._totals.setdefault((name, scene), Counter())
                totals.update(_sums(records))
                if name not in NOT_CAUSAL:
                    required, windows = required_frames(seen, method, self.stride)
                    counts = {"required": required, "windows": windows, "recordings": not number}
                    totals.update({("mrf", key): count for key, count in counts.items()})

    def merge(self, other: "Comparison") -> None:
        """Take in the recordings of another."""
        for key, totals in other._totals.items():
            self._totals.setdefault(key, Counter()).update(totals)
        for name, (records, lots) in other._plotted.items():
            self._keep(name, records, lots)
        for scene, example in other.examples.items():
            self._keep_example(scene, example)
        self._gaps_s += other._gaps_s
        self._cameras += other._cameras

    def records(self) -> dict[str, np.ndarray]:
        """Return each method's scored frames, or a random sample of MOST_PLOTTED of them."""
        return {name: records for name, (records, _) in self._plotted.items()}

    def _keep(self, name: str, records: np.ndarray, lots: np.ndarray) -> None:
        """Keep the records that drew the lowest lots."""
        kept = self._plotted.get(name, (records[:0], lots[:0]))
        records, lots = np.concatenate([kept[0], records]), np.concatenate([kept[1], lots])
        lowest = np.sort(lots.argsort()[:MOST_PLOTTED])
        self._plotted[name] = records[lowest], lots[lowest]

    def _keep_example(self, scene: str, example: tuple[Walks, Tables, np.ndarray]) -> None:
        if scene not in self.examples and len(self.examples) < MAX_EXAMPLES:
            walks, tables, shown = example
            # The plot asks only whether there is a phone.
            subjects = {
                name: replace(each, imu=each.imu[:0].copy(), imu_t=each.imu_t[:1].copy())
                for name, each in walks.subjects.items()
            }
            self.examples[scene] = replace(walks, subjects=subjects), tables, shown

    def result(self) -> dict[str, Any]:
        """Return each method's figures in each scene and overall."""
        if not self.examples:
            raise ReckoningError(
                f"nothing to score: nobody with a phone is in one of frames 0, {self.stride}, "
                f"{2 * self.stride}... and in a frame after it"
            )
        figures: dict[str, Any] = {}
        frames = 0
        for (name, scene), totals in self._totals.items():
            if totals["count", "iou"]:
                figures.setdefault(name, {}).setdefault("scenes", {})[scene] = _figures(totals)
                frames += int(totals["count", "iou"]) * (name == "ViFiT")
        figures = {
            name: {"overall": over_scenes(each["scenes"].values()), **each}
            for name, each in figures.items()
        }
        gaps_s = self._gaps_s or [np.nan]
        return {
            "keep_every": self.stride,
            "gap_s": {"shortest": min(gaps_s), "longest": max(gaps_s)},
            "scored_frames": frames,
            "methods": figures,
            "cameras": self._cameras,
        }


def _sums(records: np.ndarray) -> dict[tuple[str, str], Any]:
    """Return the sum and the count of the finite values that each figure is the mean of."""
    parts = {
        "sum": summarise(records, lambda values: float(values[np.isfinite(values)].sum())),
        "count": summarise(records, lambda values: float(np.isfinite(values).sum())),
    }
    return {(part, key): value for part, each in parts.items() for key, value in each.items()}


def _figures(totals: Counter[tuple[str, str]]) -> dict[str, float]:
    def ratio(above: float, below: float) -> float:
        return above / below if below else np.nan

    required, windows = totals["mrf", "required"], totals["mrf", "windows"]
    return {
        key: ratio(total, totals["count", key])
        for (part, key), total in totals.items()
        if part == "sum"
    } | {
        "mrf": ratio(required, totals["mrf", "recordings"] if windows else 0),
        "mrfr": ratio(required, windows),
    }


def _camera_figures(recording: Recording, labelled: Walks, config: Config) -> dict[str, Any]:
    given, camera = apply_settings(recording.camera, config), labelled.camera
    assert camera.intrinsics
    values = (camera.height_m, camera.pitch_rad, config.focal_length or camera.intrinsics[0])
    known = (given.height_m, given.pitch_rad, config.focal_length or given.intrinsics)
    return {
        "recording": "/".join(filter(None, (recording.scene, recording.name))),
        **dict(zip(CAMERA_COLUMNS, values, strict=True)),
        "learned": [key for key, value in zip(CAMERA_COLUMNS, known, strict=True) if value is None],
    }


def methods(config: Config, smooth: bool) -> dict[str, Method]:
    """Return the model that the config names, and its rivals."""
    model = open_model(config.model, config.device)
    found = {"ViFiT": method_of(model, config), **BASELINES}
    found["LSTM encoder-decoder"] = windowed_method(open_model(LSTM_BASELINE, "cpu"))
    if smooth:
        found |= dict(zip(NOT_CAUSAL, (method_of(model, config, True), INTERPOLATION), strict=True))
    return found


def evaluate(
    recordings: Sequence[Recording | Callable[[], Recording]],
    config: Config,
    out_dir: Path,
    keep_every: int = 29,
    smooth: bool = False,
) -> dict[str, Any]:
    """Show each method one frame in `keep_every`, score the rest, and write the report.

    A recording may be given as what opens it, so that only those in hand take memory.
    """
    if keep_every < 2:
        raise ReckoningError(
            f"keep-every must be at least 2 to leave frames to score, not {keep_every}"
        )
    refuse_existing_report(out_dir)
    shared = for_workers(config, len(recordings))

    def compare(given: Recording | Callable[[], Recording]) -> tuple[str, Comparison]:
        recording, own = (
            given() if callable(given) else given,
            Comparison(shared, keep_every, smooth),
        )
        own.add(recording)
        return recording.name, own

    comparison, names = Comparison(config, keep_every, smooth), []
    for name, own in in_parallel(compare, recordings, uses_gpu=shared.device == "cuda"):
        comparison.merge(own)
        names.append(name)
    result = comparison.result() | {"recordings": names}
    _page(comparison, result).write(out_dir, result, config.model_dump())
    return result


def figure_text(value: float) -> str:
    """Return a figure as tables show it."""
    return "-" if np.isnan(value) else f"{value:.1f}" if abs(value) >= 10 else f"{value:.3f}"


def method_table(result: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """Return the header and rows of every metric, as means over scenes."""
    rows = [
        [name, *(figure_text(figures["overall"][key]) for key in COLUMNS)]
        for name, figures in result["methods"].items()
    ]
    return ["Method", *COLUMNS.values()], rows


def scene_table(result: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """Return the header and rows of mean IoU in each scene."""
    figures = result["methods"]
    rows = [
        [scene, *(figure_text(method["scenes"][scene]["iou"]) for method in figures.values())]
        for scene in figures["ViFiT"]["scenes"]
    ]
    return ["Scene", *figures], rows


def camera_table(cameras: Iterable[Mapping[str, Any]]) -> tuple[list[str], list[list[str]]]:
    """Return the header and rows of each recording's camera, with what was learned marked."""
    rows = [
        [
            camera["recording"],
            *(
                figure_text(camera[key]) + "*" * (key in camera["learned"])
                for key in CAMERA_COLUMNS
            ),
        ]
        for camera in cameras
    ]
    return ["Recording", *CAMERA_COLUMNS.values()], rows


def gap_text(result: Mapping[str, Any]) -> str:
    """Return how often a frame was shown."""
    seconds = " to ".join(dict.fromkeys(f"{gap_s:.1f}" for gap_s in result["gap_s"].values()))
    return f"Each method was shown one frame in {result['keep_every']}, a gap of {seconds} s."


def summary_table(result: Mapping[str, Any]) -> str:
    """Return the gap, the main table and the cameras that had to be learned, as text."""
    parts = [gap_text(result), format_table(*method_table(result))]
    if learned := [camera for camera in result["cameras"] if camera["learned"]]:
        parts += ["", format_table(*camera_table(learned)), CAMERA_KEY]
    return "\n".join(parts)


def _page(comparison: Comparison, result: dict[str, Any]) -> Report:
    page, records = Report("ViFiT evaluation"), comparison.records()
    page.paragraph(
        f"{gap_text(result)} In {len(result['recordings'])} recording(s), "
        f"{result['scored_frames']} hidden boxes are scored: those of people "
        "with a phone who were in the last shown frame. A missing box counts as IoU 0. Track ids "
        "that name no phone were first matched to phones with every frame in view. Figures are "
        "means over scenes."
    )
    page.table(*method_table(result))
    page.paragraph(KEY)
    page.heading("Mean IoU by scene")
    page.table(*scene_table(result))
    page.heading("Cameras")
    page.table(*camera_table(result["cameras"]))
    page.paragraph(CAMERA_KEY)
    page.heading("How overlap falls")
    page.figure(overlap_plot(records), "All scenes together. Higher is better.")
    inside = result["methods"]["ViFiT"]["overall"]["inside_95"]
    if np.isfinite(inside):
        page.heading("Is the uncertainty honest?")
        caption = f"Dotted: ideal. Overall, {inside:.1%} of true centres lie in the 95 % region."
        page.figure(honesty_plot(records["ViFiT"]), caption)
    page.heading("Tracks over the truth")
    for scene, (walks, tables, shown) in comparison.examples.items():
        caption = f"{scene}: {walks.name}. Solid: true. Dashed: reconstructed, with its 95 % band."
        page.figure(tracks_plot(walks, tables, shown), caption)
    return page
