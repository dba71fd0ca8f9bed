"""A drive's pictures: the path over the truth, and its errors beside their uncertainty."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Ellipse

from formerreckoning_ros.evaluation.methods import FILTER, INTEGRATION, DriveResult
from formerreckoning_ros.evaluation.metrics import CHI2_95_PLANE, Comparison
from formerreckoning_ros.evaluation.trajectory import planar

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {INTEGRATION: "#999999", FILTER: "#E69F00"}
MAIN_COLOUR, TRUTH_COLOUR = "#0072B2", "#111111"
ELLIPSES = 8
MOST_POINTS = 4000  # more than a plot has pixels across
SPEED_SPAN_S = 1.0  # evens out the noise of a GNSS track
Z_95 = 1.96


def trajectory_figure(result: DriveResult) -> Figure:
    """Draw every method's path over the truth, seen from above."""
    figure = _figure_above_legend(8, 6.4, legend_share=0.09)
    draw_paths(figure.subplots(), result)
    figure.legend(loc="lower center", ncols=3, frameon=False)
    return figure


def error_figure(result: DriveResult) -> Figure:
    """Draw the error over time and over distance, the speed, and the error by segment length."""
    figure = _figure_above_legend(11, 6.5, legend_share=0.06)
    over_time, over_distance, speed, last = figure.subplots(2, 2).flat
    truth = result.main.truth
    _draw_errors(over_time, result, truth.t - truth.t[0], "time (s)")
    _draw_errors(over_distance, result, truth.travelled_m(), "distance driven (m)")
    _draw_speed(speed, result)
    if len(result.main.segments.length_m):
        _draw_segments(last, result)
    else:
        _draw_distance(last, result)
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="lower center", ncols=5, frameon=False)
    return figure


def _figure_above_legend(width_in: float, height_in: float, legend_share: float) -> Figure:
    layout = ConstrainedLayoutEngine(rect=(0, legend_share, 1, 0.99 - legend_share))
    return Figure(figsize=(width_in, height_in), layout=layout)


def _style(result: DriveResult, method: str) -> dict[str, Any]:
    is_main = result.methods[method] is result.main
    colour = MAIN_COLOUR if is_main else COLOURS[method]
    return {"label": method, "color": colour, "linewidth": 1.8 if is_main else 1.1}


def _line(axes: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    step = 1 + len(x) // MOST_POINTS
    axes.plot(x[::step], y[::step], **style)


def _truth_line(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    _line(axes, x, y, label="truth", color=TRUTH_COLOUR, linewidth=1.1, linestyle="--", zorder=3)


def _in_view(result: DriveResult) -> list[Comparison]:
    """Plain integration is soon kilometres off, so it has no say in the axes' limits."""
    return [each for method, each in result.methods.items() if method != INTEGRATION]


def draw_paths(axes: Axes, result: DriveResult) -> None:
    """Draw the paths into one pair of axes."""
    true_xy = result.main.truth.position[:, :2]
    _truth_line(axes, *true_xy.T)
    shown = np.vstack([true_xy, *(each.estimate.position[:, :2] for each in _in_view(result))])
    for method, comparison in result.methods.items():
        x, y, _ = comparison.estimate.position.T
        _line(axes, x, y, **_style(result, method))
    axes.plot(*true_xy[0], "o", color=TRUTH_COLOUR, label="start", zorder=4)
    _draw_ellipses(axes, result.main)
    middle = (shown.min(axis=0) + shown.max(axis=0)) / 2
    aspect = np.array([1.5, 1.0])
    half = 0.55 * max((np.ptp(shown, axis=0) / aspect).max(), 0.1) * aspect
    axes.set(xlim=middle[0] + [-half[0], half[0]], ylim=middle[1] + [-half[1], half[1]])
    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal", title=result.name)
    axes.grid(alpha=0.3)


def _draw_ellipses(axes: Axes, comparison: Comparison) -> None:
    estimate = comparison.estimate
    if estimate.position_covariance is None:
        return
    rows = np.linspace(0, len(estimate.t) - 1, ELLIPSES + 1).astype(int)[1:]
    for index, row in enumerate(rows):
        variances, directions = np.linalg.eigh(estimate.position_covariance[row, :2, :2])
        width, height = 2 * np.sqrt(CHI2_95_PLANE * variances.clip(0))
        angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
        label = "published 95 % region" if index == 0 else None
        centre = tuple(estimate.position[row, :2])
        axes.add_patch(
            Ellipse(centre, width, height, angle=angle, color=MAIN_COLOUR, alpha=0.08, label=label)
        )


def _band(axes: Axes, x: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    step = 1 + len(x) // MOST_POINTS
    axes.fill_between(
        x[::step],
        low[::step],
        high[::step],
        color=MAIN_COLOUR,
        alpha=0.15,
        linewidth=0,
        label="published 95 % region",
    )


def _draw_errors(axes: Axes, result: DriveResult, x: np.ndarray, label: str) -> None:
    for method, comparison in result.methods.items():
        _line(axes, x, comparison.error_m, **_style(result, method))
    top = max(each.error_m.max() for each in _in_view(result))
    covariance = result.main.estimate.position_covariance
    if covariance is not None:
        bound = np.sqrt(CHI2_95_PLANE * np.linalg.eigvalsh(covariance[:, :2, :2])[:, -1].clip(0))
        _band(axes, x, np.zeros_like(bound), bound)
        top = np.clip(bound.max(), top, 3 * top)
    axes.set(xlabel=label, ylabel="position error (m)", ylim=(0, 1.1 * top + 1e-3))


def _draw_speed(axes: Axes, result: DriveResult) -> None:
    truth, main = result.main.truth, result.main.estimate
    t = truth.t - truth.t[0]
    signed = truth.body_velocity is not None and main.body_velocity is not None

    def speed(position: np.ndarray, body_velocity: np.ndarray | None) -> np.ndarray:
        if body_velocity is None:
            before, after = ((t + side * SPEED_SPAN_S / 2).clip(0, t[-1]) for side in (-1, 1))
            path = planar(position)
            return np.abs(np.interp(after, t, path) - np.interp(before, t, path)) / (after - before)
        return body_velocity[:, 0] if signed else np.abs(body_velocity[:, 0])

    true_speed = speed(truth.position, truth.body_velocity)
    _truth_line(axes, t, true_speed)
    for method, each in result.methods.items():
        if method != INTEGRATION:
            own = speed(each.estimate.position, each.estimate.body_velocity)
            _line(axes, t, own, **_style(result, method))
    axes.set(xlabel="time (s)", ylabel="speed (m/s)", ylim=axes.get_ylim())
    if main.velocity_covariance is not None:
        own = speed(main.position, main.body_velocity)
        spread = Z_95 * np.sqrt(main.velocity_covariance[:, 0, 0])
        _band(axes, t, own - spread, own + spread)


def _draw_segments(axes: Axes, result: DriveResult) -> None:
    for method, comparison in result.methods.items():
        if method != INTEGRATION:
            length_m, percent, _ = comparison.segments
            lengths = np.unique(length_m)
            means = np.array([percent[length_m == length].mean() for length in lengths])
            _line(axes, lengths, means, marker="o", **_style(result, method))
    axes.set(xlabel="segment length (m)", ylabel="translation error (%)")
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])


def _draw_distance(axes: Axes, result: DriveResult) -> None:
    truth = result.main.truth
    t = truth.t - truth.t[0]
    _truth_line(axes, t, truth.travelled_m())
    for method, comparison in result.methods.items():
        if method != INTEGRATION:
            _line(axes, t, comparison.estimate.travelled_m(), **_style(result, method))
    axes.set(xlabel="time (s)", ylabel="distance driven (m)")
