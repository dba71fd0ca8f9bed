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


def figures_of(result: DriveResult) -> Figures:
    """Return a drive's figures."""
    return {method: asdict(each.scores) for method, each in result.methods.items()}


def mean_figures(results: Sequence[DriveResult]) -> Figures:
    """Return the plain mean over the drives that have each figure."""
    drives = [figures_of(result) for result in results]

    def mean(method: str, metric: str) -> float:
        known = [value for drive in drives if np.isfinite(value := drive[method][metric])]
        return float(np.mean(known)) if known else np.nan

    return {method: {metric: mean(method, metric) for metric in METRICS} for method in drives[0]}


def score_table(results: Sequence[DriveResult]) -> tuple[list[str], list[list[str]]]:
    """Return a header and a row for each drive and method, without columns that no drive has."""
    means, shown = mean_figures(results), _known_metrics(results)
    groups = [(result.name, figures_of(result)) for result in results]
    rows = [
        [name if index == 0 else "", method, *(_cell(key, figures[key]) for key in shown)]
        for name, methods in ([*groups, ("mean", means)] if len(groups) > 1 else groups)
        for index, (method, figures) in enumerate(methods.items())
    ]
    return ["drive", "method", *(METRICS[key].heading for key in shown)], rows


def write_report(
    results: Sequence[DriveResult],
    folder: Path,
    conditions: str,
    config: Mapping[str, Any],
    overwrite: bool = False,
) -> Path:
    """Write the page, the JSON figures, the settings and a PNG of each drive's path."""
    report = Report("FormerReckoning evaluation")
    report.paragraph(conditions)
    report.table(*score_table(results), labels=2)
    shown = (METRICS[key] for key in _known_metrics(results))
    report.table(["column", "meaning"], [[m.heading, m.meaning] for m in shown], labels=2)
    pictures = {}
    for result in results:
        pictures[result.name] = png_bytes(trajectory_figure(result))
        report.heading(result.name)
        report.figure(pictures[result.name], "The estimated path over the truth, seen from above.")
        report.figure(
            error_figure(result),
            "Errors beside the published uncertainty. A line that leaves a plot is off its scale.",
        )
    drives = {result.name: figures_of(result) for result in results}
    page = report.write(
        folder, {"drives": drives, "mean": mean_figures(results)}, config, overwrite
    )
    for name, picture in pictures.items():
        with atomic_output(picture_path(folder, name), overwrite) as draft:
            draft.write_bytes(picture)
    return page


def picture_path(folder: Path, name: str) -> Path:
    """Return where the picture of a drive's path goes."""
    return folder / f"{name}.png"


def _known_metrics(results: Sequence[DriveResult]) -> list[str]:
    means = mean_figures(results).values()
    return [key for key in METRICS if any(np.isfinite(figures[key]) for figures in means)]


def _cell(key: str, value: float) -> str:
    return (
        f"{value:.{METRICS[key].decimals if value < 1000 else 0}f}" if np.isfinite(value) else "-"
    )
