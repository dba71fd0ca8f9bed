"""Regenerate the odometry results page: python -m formerreckoning_ros.training.results --help."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from formerreckoning_ros.core.config import Config, load_config, without_network
from formerreckoning_ros.evaluation.methods import FILTER, WHOLE, DriveResult
from formerreckoning_ros.evaluation.metrics import Scores
from formerreckoning_ros.evaluation.plots import overview_figure
from formerreckoning_ros.evaluation.robot_figures import robot_tables
from formerreckoning_ros.training.studies import FOLDS, Studies, drives_in, is_sound, scored
from reckoning_common.cli import markdown_table, new_app, run_app
from reckoning_common.model_file import ModelFile
from reckoning_common.outputs import atomic_output
from reckoning_common.report import png_bytes

PICTURE = "images/kitti-test.png"
LONG_DRIVES = ("00", "01", "02", "05")
# AI-IMU's released code and weights under the same metric, and the FormerReckoning paper's table.
PEERS = {
    "AI-IMU, released weights": (1.19, 1.30, 1.13, 1.41, 1.44, 1.67),
    "FormerReckoning as printed (no code)": (0.31, 0.77, 0.66, 1.11, 0.65, 0.80),
}
CHEAP_IMUS = (("rc_car", "robot", 1.47), ("city_car", "car", 2.99))  # the last is AI-IMU's error
ABLATIONS = {
    "no prompts (also stands for CTIN)": None,
    "calibrated IMU only": "calibrated_prompt",
    "side and up covariance only": "covariance_prompt",
    "the filter's distance only": "distance_prompt",
}
INTRODUCTION = """# Odometry results

This page is generated, and does not depend on the hardware beyond rounding:

```bash
python -m formerreckoning_ros.training.results DATA --work /tmp/odometry-studies
```

It takes about 15 minutes of one core, and reuses the models that it finds in `--work`. `DATA`
holds `kitti`, `rc_car` and `city_car`, each with `train` and `test` folders of npz drives, and
`fleet` and `bags`. None of it is in the repository; see
[the model cards](odometry-models.md). Every figure is of the causal, continuous pose that the node
publishes.

## KITTI test sequences

A run starts from the true pose and velocity, then sees only the IMU. Translation and rotation
errors are KITTI's: means over segments of 100 to 800 m. Sequence 08 is scored from 114 s on, as its
truth jumps before that. The filter alone has its own tuning. These drives were never trained or
tuned on."""

app = new_app("Regenerate the odometry results page.")


def _row(label: str, values: Sequence[float], digits: int = 2) -> list[str]:
    return [label, *(f"{v:.{digits}f}" for v in values), f"**{np.mean(values):.{digits}f}**"]


def _test_section(results: list[DriveResult]) -> Iterator[str]:
    def table(title: str, rows: list[list[str]]) -> str:
        return markdown_table([title, *(result.name for result in results), "mean"], rows)

    def row(label: str, method: str, figure: str, digits: int = 2) -> list[str]:
        return _row(label, [getattr(r.methods[method].scores, figure) for r in results], digits)

    peers = [_row(name, values) for name, values in PEERS.items()]
    ours = [row(method, method, "translation_percent") for method in results[0].methods]
    yield table("Translation error, %", [*ours, *peers])
    yield table(
        "Whole system",
        [
            row("rotation error, deg/100 m", WHOLE, "rotation_deg_per_100m", 3),
            row("RMSE, m", WHOLE, "rmse_m", 1),
            row("velocity inside the 95 % region, %", WHOLE, "velocity_inside_95_percent", 1),
            row("position inside the 95 % region, %", WHOLE, "position_inside_95_percent", 1),
        ],
    )
    alone, whole = (
        np.mean([r.methods[m].scores.translation_percent for r in results]) for m in (FILTER, WHOLE)
    )
    yield f"The network removes {100 * (1 - whole / alone):.0f} % of the filter's error."
    yield f"![The six test sequences, estimated and true]({PICTURE})"


def _ablation_section(studies: Studies) -> Iterator[str]:
    drives, config = drives_in(studies.data / "kitti/test"), studies.config

    def errors(config: Config, model: ModelFile | None) -> tuple[float, float]:
        scores = [scored(drive, config, model) for drive in drives]
        return tuple(np.mean([(s.translation_percent, s.rmse_m) for s in scores], axis=0))

    rows = {label: errors(config, studies.with_prompt(only)) for label, only in ABLATIONS.items()}
    rows["all prompts (shipped)"] = whole = errors(config, studies.model)
    rows["all prompts, `imu_latency: 0`"] = late = errors(
        config.changed(imu_latency=0), studies.model
    )
    rows["filter alone, `imu_latency: 0`"] = errors(
        without_network(config).changed(imu_latency=0), None
    )
    yield "## Ablations"
    yield (
        "Each network is trained like the shipped one, once, and run with the same filter settings "
        "on the test sequences."
    )
    cells = ([label, f"{percent:.3f}", f"{rmse:.1f}"] for label, (percent, rmse) in rows.items())
    yield markdown_table(["Variant", "Translation error, %", "RMSE, m"], cells)
    gain = np.mean(PEERS["AI-IMU, released weights"]) - whole[0]
    yield (
        f"KITTI's IMU lags its attitude by 60 ms. Predicting over that is worth "
        f"{late[0] - whole[0]:.2f} points, {100 * (late[0] - whole[0]) / gain:.0f} % of the gain "
        "over AI-IMU."
    )


def _validation_section(studies: Studies) -> Iterator[str]:
    models, drives = studies.fold_models(), drives_in(studies.data / "kitti/train")
    whole = [scored(d, studies.config, models[k % FOLDS]) for k, d in enumerate(drives)]
    alone = [scored(d, without_network(studies.config), None) for d in drives]
    sound = np.array([is_sound(d, s) for d, s in zip(drives, whole, strict=True)])
    long = np.array([drive.name in LONG_DRIVES for drive in drives])

    def row(label: str, scores: list[Scores]) -> list[str]:
        percent = np.array([each.translation_percent for each in scores])
        others = np.nanmean(percent[~long]), percent[sound & ~long].mean(), percent[sound].max()
        return [*_row(label, percent[long].tolist()), *(f"{value:.2f}" for value in others)]

    yield "## KITTI training drives, cross-validated"
    yield (
        f"Translation error in %, each drive under a network that has not seen it ({FOLDS} folds). "
        "The filter's settings were tuned on these drives. 00, 02 and 05 have gaps of up to 1.9 s. "
        "A sound drive covers 300 m and has at most 10 gaps over 25 ms."
    )
    header = ["Method", *LONG_DRIVES, "mean", "other drives", "other sound drives", "worst sound"]
    peer = [*_row("AI-IMU", (6.96, 2.05, 4.11, 2.92)), "", "", ""]
    yield markdown_table(header, [row(FILTER, alone), row(WHOLE, whole), peer])


def _cheap_section(studies: Studies) -> Iterator[str]:
    rows = []
    for vehicle, preset, peer_m in CHEAP_IMUS:
        drives = drives_in(studies.data / vehicle / "test")
        set_ups = load_config({"preset": preset}), studies.trained_on(vehicle, preset)
        errors = [np.mean([scored(d, *each).piece_error_m for d in drives]) for each in set_ups]
        rows.append([f"{vehicle} (`{preset}`)", *(f"{error:.2f}" for error in (*errors, peer_m))])
    yield "## Consumer IMUs"
    yield (
        "RMS error in metres of 50 m pieces of the test drives, each turned and shifted onto the "
        "RTK track but never scaled. IMU only, with no truth at the start; AI-IMU was given the "
        "starting speed and the resting gyro bias. rc_car weaves on purpose, which flatters it."
    )
    yield markdown_table(["Vehicle", "Preset as shipped", "After `train`", "AI-IMU"], rows)


@app.command()
def regenerate(
    data: Annotated[Path, typer.Argument(help="Folder of the data sets.")],
    work: Annotated[Path, typer.Option(help="Folder for the models that the studies train.")],
    docs: Annotated[Path, typer.Option(help="Where the page goes.")] = Path("docs"),
) -> None:
    """Run every study, and replace the page and its picture."""
    studies = Studies(data, work)
    results = studies.test_drives()
    parts = [INTRODUCTION, *_test_section(results), *_validation_section(studies)]
    parts += [*_ablation_section(studies), *_cheap_section(studies)]
    parts += ["## Default settings", *map(str.strip, robot_tables(data))]
    with atomic_output(docs / PICTURE, overwrite=True) as draft:
        draft.write_bytes(png_bytes(overview_figure(results)))
    with atomic_output(docs / "odometry-results.md", overwrite=True) as draft:
        draft.write_text("\n\n".join(parts) + "\n")


if __name__ == "__main__":
    run_app(app)
