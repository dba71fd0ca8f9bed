"""The plots of the report and of the results page."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from vifit_ros.evaluation.metrics import THRESHOLDS, Tables, mean
from vifit_ros.recordings.walks import Walks

OURS, TRUTH = "#0b62c4", "#20242b"


def _line(axes: Axes, name: str, x: Sequence[float] | np.ndarray, y: Sequence[float]) -> None:
    """Draw one method; ViFiT's lines stand out."""
    if name.startswith("ViFiT"):
        axes.plot(x, y, "o-" if name == "ViFiT" else "s--", color=OURS, lw=2.2, ms=4, label=name)
    else:
        others = sum(not str(line.get_label()).startswith("ViFiT") for line in axes.lines)
        axes.plot(x, y, ".-", color=f"C{others + 1}", lw=1.2, label=name)
    axes.grid(True, alpha=0.3)


def _binned(
    key: np.ndarray, values: np.ndarray, edges: np.ndarray
) -> tuple[list[float], list[float]]:
    bins = np.digitize(key, edges)
    groups = [bins == number for number in np.unique(bins) if (bins == number).sum() >= 5]
    return [mean(key[group]) for group in groups], [mean(values[group]) for group in groups]


def overlap_plot(records: Mapping[str, np.ndarray]) -> Figure:
    """IoU against the time since the last shown frame, and AP against its threshold."""
    figure = Figure((11, 4.4), layout="constrained")
    by_age, by_threshold = figure.subplots(1, 2)
    for name, rows in records.items():
        edges = np.linspace(0, rows["age_s"].max() + 1e-3, 15)
        _line(by_age, name, *_binned(rows["age_s"], rows["iou"], edges))
        _line(by_threshold, name, THRESHOLDS, [mean(rows["iou"] >= least) for least in THRESHOLDS])
    by_age.set(xlabel="Time since the last shown frame (s)", ylabel="Mean IoU", ylim=(0, 1))
    by_threshold.set(xlabel="IoU threshold", ylabel="Share of boxes at or above it", ylim=(0, 1))
    _add_legend(figure, by_age)
    return figure


def honesty_plot(rows: np.ndarray) -> Figure:
    """The published uncertainty against what happened."""
    figure = Figure((11, 3.8), layout="constrained")
    overlap, region = figure.subplots(1, 2)
    overlap.plot([0, 1], [0, 1], ":", color=TRUTH)
    _line(overlap, "ViFiT", *_binned(rows["expected"], rows["iou"], np.linspace(0, 1, 11)))
    overlap.set(xlabel="Expected IoU, as published", ylabel="Mean true IoU")
    region.axhline(0.95, ls=":", color=TRUTH)
    edges = np.linspace(0, rows["age_s"].max() + 1e-3, 11)
    _line(region, "ViFiT", *_binned(rows["age_s"], rows["inside"], edges))
    region.set(
        xlabel="Time since the last shown frame (s)",
        ylabel="True centres in the 95 % region",
        ylim=(0.5, 1.01),
    )
    return figure


def tracks_plot(walks: Walks, tables: Tables, shown: np.ndarray) -> Figure:
    """One recording's tracks over the truth: in the image, and across it against time."""
    figure = Figure((11, 3.8), layout="constrained")
    image, timeline = figure.subplots(1, 2)
    owners = [name for name, subject in walks.subjects.items() if subject.has_phone][:6]
    for number, name in enumerate(owners):
        truth, colour = walks.subjects[name].boxes, f"C{number}"
        guess = np.where(np.isfinite(truth[:, :1]), tables[name], np.nan)
        image.plot(truth[:, 0], truth[:, 1], color=colour, alpha=0.35, lw=3)
        filled = np.flatnonzero(np.isfinite(guess[:, 0]) & ~shown)
        for index in (
            filled[np.linspace(0, len(filled) - 1, 5)[1:-1].astype(int)] if len(filled) else ()
        ):
            for (x, y, _, width, height), style in ((truth[index], "-"), (guess[index, :5], "--")):
                corner = (x - width / 2, y - height / 2)
                image.add_patch(Rectangle(corner, width, height, fill=False, ls=style, ec=colour))
        reach = 1.96 * np.sqrt(guess[:, 5])
        timeline.fill_between(
            walks.frame_t - walks.frame_t[0],
            guess[:, 0] - reach,
            guess[:, 0] + reach,
            color=colour,
            alpha=0.15,
            lw=0,
        )
        t = walks.frame_t - walks.frame_t[0]
        timeline.plot(t, truth[:, 0], color=TRUTH, lw=0.8, label=None if number else "truth")
        timeline.plot(t, guess[:, 0], "--", color=colour, label=name[:24])
        timeline.plot(
            t[shown],
            truth[shown, 0],
            "o",
            color=TRUTH,
            ms=3.5,
            label=None if number else "shown frame",
        )
    width, height = walks.camera.image_size or (1280, 720)
    image.set(xlim=(0, width), ylim=(height, 0), aspect="equal", xlabel="x (px)", ylabel="y (px)")
    timeline.set(xlabel="Time (s)", ylabel="Centre's x (px)", ylim=(0, width))
    _add_legend(figure, timeline)
    return figure


def saving_plot(curves: Mapping[str, Sequence[Mapping[str, float]]]) -> Figure:
    """IoU against the share of frames sent, by the scorer's rule and over all frames."""
    figure = Figure((11, 4.4), layout="constrained")
    titles = {
        "iou": "People who were in the last frame sent",
        "all_iou": "Everyone in view: not yet seen counts 0",
    }
    for axes, (key, title) in zip(figure.subplots(1, 2, sharey=True), titles.items(), strict=True):
        for name, points in curves.items():
            _line(
                axes,
                name,
                [100 * point["sent"] for point in points],
                [point[key] for point in points],
            )
        axes.set(title=title, xlabel="Frames sent (%)", ylim=(0, 0.9), xlim=(0, None))
    figure.axes[0].set_ylabel("Mean IoU of the frames not sent")
    _add_legend(figure, axes)
    return figure


def _add_legend(figure: Figure, axes: Axes) -> None:
    """Put it beside the last plot. Jazzy's matplotlib makes no room for a figure's own legend."""
    entries = axes.get_legend_handles_labels()
    figure.axes[-1].legend(*entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
