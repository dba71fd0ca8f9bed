"""An evaluation's figures as a table and as a report folder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from formerreckoning_ros.evaluation.methods import DriveResult
from formerreckoning_ros.evaluation.plots import error_figure, trajectory_figure
from reckoning_common.outputs import atomic_output
from reckoning_common.report import Report, png_bytes

Figures = dict[str, dict[str, float]]  # by method, then by metric


class Metric(NamedTuple):
    """How a field of Scores is shown."""

    heading: str
    decimals: int
    meaning: str


METRICS = {
    "translation_percent": Metric(
        "E_t %", 2, "Translation error over segments of 100 to 800 m, as in KITTI's benchmark."
    ),
    "rotation_deg_per_100m": Metric("E_r deg/100m", 2, "Rotation error over the same segments."),
    "rmse_m": Metric(
        "RMSE m",
        2,
        "Position error over the whole drive, from a common first position and heading. Where the "
        "truth has positions only: horizontal, after the best turn and shift.",
    ),
    "piece_error_m": Metric(
        "m per 50 m",
        2,
        "Horizontal RMS error of 50 m pieces, each turned and shifted onto the truth.",
    ),
    "end_error_m": Metric("end m", 2, "Position error at the end of the drive."),
    "distance_m": Metric("driven m", 1, "Length of the estimated path."),
    "true_distance_m": Metric("true m", 1, "Length of the true path."),
    "velocity_inside_95_percent": Metric(
        "v in 95%",
        0,
        "Share of velocity errors inside the published 95 % region; near 95 is honest.",
    ),
    "position_inside_95_percent": Metric(
        "p in 95%", 0, "Share of horizontal position errors inside the published 95 % region."
    ),
}


class DriveSummary(NamedTuple):
    """All that a report shows of a drive. Unlike its trajectories, this is small."""

    name: str
    figures: Figures
    path_png: bytes
    errors_png: bytes


def figures_of(result: DriveResult) -> Figures:
    """Return a drive's figures."""
    return {method: asdict(each.scores) for method, each in result.methods.items()}


def summarised(result: DriveResult) -> DriveSummary:
    """Draw a drive's pictures."""
    pictures = (png_bytes(draw(result)) for draw in (trajectory_figure, error_figure))
    return DriveSummary(result.name, figures_of(result), *pictures)


def mean_figures(by_drive: Mapping[str, Figures]) -> Figures:
    """Return the plain mean over the drives that have each figure."""
    drives = list(by_drive.values())

    def mean(method: str, metric: str) -> float:
        known = [value for drive in drives if np.isfinite(value := drive[method][metric])]
        return float(np.mean(known)) if known else np.nan

    return {method: {metric: mean(method, metric) for metric in METRICS} for method in drives[0]}


def score_table(by_drive: Mapping[str, Figures]) -> tuple[list[str], list[list[str]]]:
    """Return a header and a row for each drive and method, without columns that no drive has."""
    means, shown = mean_figures(by_drive), _known_metrics(by_drive)
    groups = list(by_drive.items())
    rows = [
        [name if index == 0 else "", method, *(_cell(key, figures[key]) for key in shown)]
        for name, methods in ([*groups, ("mean", means)] if len(groups) > 1 else groups)
        for index, (method, figures) in enumerate(methods.items())
    ]
    return ["drive", "method", *(METRICS[key].heading for key in shown)], rows


def write_report(
    summaries: Sequence[DriveSummary],
    folder: Path,
    conditions: str,
    config: Mapping[str, Any],
    overwrite: bool = False,
) -> Path:
    """Write the page, the JSON figures, the settings and a PNG of each drive's path."""
    drives = {each.name: each.figures for each in summaries}
    report = Report("FormerReckoning evaluation")
    report.paragraph(conditions)
    report.table(*score_table(drives), labels=2)
    shown = (METRICS[key] for key in _known_metrics(drives))
    report.table(["column", "meaning"], [[m.heading, m.meaning] for m in shown], labels=2)
    for each in summaries:
        report.heading(each.name)
        report.figure(each.path_png, "The estimated path over the truth, seen from above.")
        report.figure(
            each.errors_png,
            "Errors beside the published uncertainty. A line that leaves a plot is off its scale.",
        )
    page = report.write(folder, {"drives": drives, "mean": mean_figures(drives)}, config, overwrite)
    for each in summaries:
        with atomic_output(picture_path(folder, each.name), overwrite) as draft:
            draft.write_bytes(each.path_png)
    return page


def picture_path(folder: Path, name: str) -> Path:
    """Return where the picture of a drive's path goes."""
    return folder / f"{name}.png"


def _known_metrics(by_drive: Mapping[str, Figures]) -> list[str]:
    means = mean_figures(by_drive).values()
    return [key for key in METRICS if any(np.isfinite(figures[key]) for figures in means)]


def _cell(key: str, value: float) -> str:
    return (
        f"{value:.{METRICS[key].decimals if value < 1000 else 0}f}" if np.isfinite(value) else "-"
    )
