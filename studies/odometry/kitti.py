"""KITTI's tables and its picture."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from formerreckoning_ros.core.config import Config, without_network
from formerreckoning_ros.evaluation.methods import FILTER, WHOLE, DriveResult
from formerreckoning_ros.evaluation.metrics import Scores
from formerreckoning_ros.evaluation.plots import draw_paths
from studies.odometry.experiments import FOLDS, Studies, drives_in, is_sound, scored

LONG_DRIVES = ("00", "01", "02", "05")
# AI-IMU's released code and weights under the same metric, and the FormerReckoning paper's table.
PEERS = {
    "AI-IMU, released weights": (1.19, 1.30, 1.13, 1.41, 1.44, 1.67),
    "the paper, as printed": (0.31, 0.77, 0.66, 1.11, 0.65, 0.80),
}
AI_IMU_ON_LONG_DRIVES = (6.96, 2.05, 4.11, 2.92)


def _row(label: str, values: Sequence[float]) -> list[str]:
    return [label, *(f"{value:.2f}" for value in values), f"**{np.mean(values):.2f}**"]


def test_table(studies: Studies) -> Iterator[Sequence[str]]:
    """Translation errors on the test sequences, with and without predicting over the IMU's lag."""
    results, late = studies.test_drives, studies.config.changed(imu_latency=0)
    yield "Translation, %", *(result.name for result in results), "mean"
    for method in results[0].methods:
        yield _row(method, [each.methods[method].scores.translation_percent for each in results])
    drives = drives_in(studies.data / "kitti/test")
    yield _row(
        "the same, `imu_latency: 0`",
        [scored(d, late, studies.model).translation_percent for d in drives],
    )
    yield from (_row(name, values) for name, values in PEERS.items())


def ablation_table(studies: Studies) -> Iterator[Sequence[str]]:
    """Means over the test sequences, with one part changed at a time."""
    drives, config = drives_in(studies.data / "kitti/test"), studies.config
    variants: dict[str, Config] = {
        "shipped": config,
        "no matched filter": config.changed(network_match_weight=0),
        "transformer on": config.changed(network_speed_weight=0.3),
        "filter alone, `imu_latency: 0`": without_network(config).changed(imu_latency=0),
    }
    yield "Variant", "Translation, %", "Rotation, °/100 m", "RMSE, m"
    for label, settings in variants.items():
        scores = [scored(drive, settings, studies.model) for drive in drives]
        means = np.mean(
            [(s.translation_percent, s.rotation_deg_per_100m, s.rmse_m) for s in scores], 0
        )
        yield label, *(f"{mean:.{digits}f}" for mean, digits in zip(means, (2, 3, 1), strict=True))


def validation_table(studies: Studies) -> Iterator[Sequence[str]]:
    """The training drives, each under a network that has not seen it."""
    models = [*map(studies.fold_model, range(FOLDS))]
    drives = drives_in(studies.data / "kitti/train")
    whole = [scored(d, studies.config, models[k % FOLDS]) for k, d in enumerate(drives)]
    alone = [scored(d, without_network(studies.config), None) for d in drives]
    sound = np.array([is_sound(d, s) for d, s in zip(drives, whole, strict=True)])
    long = np.array([drive.name in LONG_DRIVES for drive in drives])

    def row(label: str, scores: list[Scores]) -> list[str]:
        percent = np.array([each.translation_percent for each in scores])
        means = percent[long].mean(), np.nanmean(percent[~long]), percent[sound].max()
        return [label, *(f"{value:.2f}" for value in means)]

    yield "Translation, %", ", ".join(LONG_DRIVES), "Others", "Worst sound"
    yield from (row(FILTER, alone), row(WHOLE, whole))
    yield "AI-IMU", f"{np.mean(AI_IMU_ON_LONG_DRIVES):.2f}", "", ""


def overview_figure(results: list[DriveResult]) -> Figure:
    """Draw several drives side by side, three to a row."""
    rows = -(-len(results) // 3)
    figure = Figure(figsize=(13, 4.2 * rows), layout="constrained")
    for index, result in enumerate(results):
        draw_paths(figure.add_subplot(rows, 3, index + 1), result)
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="lower center", ncols=6, frameon=False)
    figure.supxlabel(" ", fontsize="xx-large")  # Jazzy's matplotlib makes no room for the legend
    return figure
