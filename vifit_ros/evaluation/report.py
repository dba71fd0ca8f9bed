"""`vifit eval`: a model beside the baselines, as a page, figures in JSON and the settings used."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from reckoning_common.cli import format_table
from reckoning_common.errors import ReckoningError
from reckoning_common.report import Report, refuse_existing_report
from vifit_ros.core.architecture import open_model
from vifit_ros.core.calibration import apply_settings
from vifit_ros.core.config import Config
from vifit_ros.evaluation.baselines import BASELINES, INTERPOLATION
from vifit_ros.evaluation.labelling import label
from vifit_ros.evaluation.metrics import (
    Method,
    Tables,
    always,
    by_scene,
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
CAMERA_COLUMNS = {"height_m": "Height m", "pitch_rad": "Pitch rad", "focal_px": "Focal length px"}
CAMERA_KEY = (
    "A value marked * was not given, and was learned from every frame. If it is far from the "
    "truth, set camera_height, camera_pitch or focal_length."
)


@dataclass
class Comparison:
    """Every method's scores, added up recording by recording."""

    config: Config
    stride: int
    smooth: bool
    _records: dict[str, list[tuple[str, np.ndarray]]] = field(default_factory=dict)
    _counts: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    _gaps_s: list[float] = field(default_factory=list)
    _cameras: list[dict[str, Any]] = field(default_factory=list)
    examples: dict[str, tuple[Walks, Tables, np.ndarray]] = field(default_factory=dict)

    def add(self, recording: Recording) -> None:
        """Score every method on one recording."""
        walks = label(recording, self.config)
        # Labelling saw every frame, so what it learned of the camera is kept from ViFiT.
        given, scene = replace(walks, camera=recording.camera), walks.scene or walks.name
        shown = np.arange(len(walks.frame_t)) % self.stride == 0
        if shown.sum() > 1:
            self._gaps_s.append(float(np.median(np.diff(walks.frame_t[shown]))))
        self._cameras.append(_camera_figures(recording, walks, self.config))
        for name, method in methods(self.config, self.smooth).items():
            seen = given if name.startswith("ViFiT") else walks
            tables = method(seen, self.stride, always)
            records = score(walks, tables, shown)
            self._records.setdefault(name, []).append((scene, records))
            if name == "ViFiT" and len(records) and len(self.examples) < MAX_EXAMPLES:
                self.examples.setdefault(scene, (walks, tables, shown))
            if name not in NOT_CAUSAL:
                required, windows = required_frames(seen, method, self.stride)
                self._counts.update(
                    {
                        (name, scene, "required"): required,
                        (name, scene, "windows"): windows,
                        (name, scene, "recordings"): 1,
                    }
                )

    def records(self) -> dict[str, np.ndarray]:
        """Return each method's scored frames."""
        return {
            name: np.concatenate([rows for _, rows in parts])
            for name, parts in self._records.items()
        }

    def result(self) -> dict[str, Any]:
        """Return each method's figures in each scene and overall."""
        if not self.examples:
            raise ReckoningError(
                f"nothing to score: nobody with a phone is in one of frames 0, {self.stride}, "
                f"{2 * self.stride}... and in a frame after it"
            )
        figures = {}
        for name, parts in self._records.items():
            scenes = {
                scene: summarise(rows) | self._required(name, scene)
                for scene, rows in by_scene(parts).items()
            }
            figures[name] = {"overall": over_scenes(scenes.values()), "scenes": scenes}
        frames = len(self.records()["ViFiT"])
        gaps_s = self._gaps_s or [np.nan]
        return {
            "keep_every": self.stride,
            "gap_s": {"shortest": min(gaps_s), "longest": max(gaps_s)},
            "scored_frames": frames,
            "methods": figures,
            "cameras": self._cameras,
        }

    def _required(self, name: str, scene: str) -> dict[str, float]:
        required, windows, recordings = (
            self._counts[name, scene, key] for key in ("required", "windows", "recordings")
        )
        return (
            {"mrf": required / recordings, "mrfr": required / windows}
            if windows
            else {"mrf": np.nan, "mrfr": np.nan}
        )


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
    recordings: Iterable[Recording],
    config: Config,
    out_dir: Path,
    keep_every: int = 29,
    smooth: bool = False,
    progress: Callable[[str, int, int], None] | None = None,
) -> dict[str, Any]:
    """Show each method one frame in `keep_every`, score the rest, and write the report."""
    if keep_every < 2:
        raise ReckoningError(
            f"keep-every must be at least 2 to leave frames to score, not {keep_every}"
        )
    refuse_existing_report(out_dir)
    comparison, chosen = Comparison(config, keep_every, smooth), list(recordings)
    for done, recording in enumerate(chosen, 1):
        comparison.add(recording)
        if progress:
            progress("Evaluating", done, len(chosen))
    result = comparison.result() | {"recordings": [recording.name for recording in chosen]}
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
    page.figure(overlap_plot(records), "All scored boxes together. Higher is better.")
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
