"""Regenerate the odometry results page: python -m formerreckoning_ros.training.results --help."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from formerreckoning_ros.core.config import Config, load_config, without_network
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation.fleet_figures import imu_error
from formerreckoning_ros.evaluation.methods import FILTER, WHOLE, DriveResult
from formerreckoning_ros.evaluation.metrics import Scores
from formerreckoning_ros.evaluation.plots import overview_figure
from formerreckoning_ros.evaluation.robot_figures import robot_tables
from formerreckoning_ros.training.studies import (
    FOLDS,
    SHORT_STEPS,
    Studies,
    drives_in,
    is_sound,
    scored,
)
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
TAUGHT_ROBOTS = ("husky_mocap", "warthog")
INTRODUCTION = """# Odometry results

This page is generated, by this command (`--bfloat16` is for processors that have it):

```bash
python -m formerreckoning_ros.training.results DATA --work /tmp/odometry-studies --bfloat16
```

It takes about an hour of one core, and reuses the models that it finds in `--work`. `DATA`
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

    model = studies.model
    whole, late = errors(config, model), errors(config.changed(imu_latency=0), model)
    rows = {
        "shipped": whole,
        "without the matched filter": errors(config.changed(network_match_weight=0), model),
        "with the transformer, as on a car": errors(
            config.changed(network_speed_weight=0.3), model
        ),
        "shipped, `imu_latency: 0`": late,
    }
    rows["filter alone, `imu_latency: 0`"] = errors(
        without_network(config).changed(imu_latency=0), None
    )
    yield "## Ablations"
    yield (
        "Each part is removed alone, and the filter's settings stay as they are. The `kitti` "
        "preset leaves the transformer off. On its test sequences:"
    )
    cells = ([label, f"{percent:.3f}", f"{rmse:.1f}"] for label, (percent, rmse) in rows.items())
    yield markdown_table(["Variant", "Translation error, %", "RMSE, m"], cells)
    gain = np.mean(PEERS["AI-IMU, released weights"]) - whole[0]
    yield (
        f"KITTI's IMU lags its attitude by 60 ms. Predicting over that is worth "
        f"{late[0] - whole[0]:.2f} points, {100 * (late[0] - whole[0]) / gain:.0f} % of the gain "
        "over AI-IMU."
    )
    platforms, (robot, shipped) = sorted((studies.data / "fleet/test").iterdir()), load_config({})
    models = {
        "shipped": shipped,
        "brief training": studies.short_model(),
        "brief training, other half of the spins": studies.short_model(1),
        "brief, without attention": studies.short_model(without="attention"),
        "brief, without the LSTM's memory": studies.short_model(without="memory"),
        "no network": None,
    }
    table = {name: [imu_error(p, robot, each) for p in platforms] for name, each in models.items()}
    yield (
        f"On real robots, in metres per 10 m [as below](#real-vehicles-imu-only). Each brief "
        f"training is one run of {SHORT_STEPS:,} steps; the first two differ only in a few "
        "training drives, and so show what is chance. The `robot` model has no matched filter "
        "until `train` gives it one."
    )
    yield markdown_table(
        ["Variant", *(p.name for p in platforms), "geometric mean"],
        (
            [name, *(f"{e:.3f}" for e in (*row, np.exp(np.log(row).mean())))]
            for name, row in table.items()
        ),
    )


def _spin_section(studies: Studies) -> Iterator[str]:
    config, shipped = load_config({})
    folds = [studies.short_model(fold) for fold in range(2)]
    variants: dict[str, Sequence[ModelFile | None]] = {
        "brief training, cross-validated": folds,
        "shipped, which trained on them": [shipped] * 2,
        "no network": [None] * 2,
    }
    rows = []
    for name, models in variants.items():
        ends = np.array(
            [
                np.hypot(*Estimator(config, model).update(drive.load().imu)[-1, 1:3])
                for fold, model in enumerate(models)
                for drive in studies.spins(fold)
            ]
        )
        rows.append(
            [
                name,
                f"{(ends <= 1).sum()} of {len(ends)}",
                f"{np.median(ends):.2f} m",
                f"{ends.max():.2f} m",
            ]
        )
    yield "## Turning on the spot"
    yield "Where the Husky's drives that never go forward end, on the IMU alone:"
    yield markdown_table(["Network", "Within 1 m", "Median", "Farthest"], rows)


def _taught_section(studies: Studies) -> Iterator[str]:
    rows = []
    for name in TAUGHT_ROBOTS:
        config, model = studies.trained_on(f"fleet/train/{name}", "robot")
        parts: tuple[dict[str, int], ...] = (
            {},
            {"network_match_weight": 0},
            {"network_speed_weight": 0},
        )
        errors = (
            imu_error(studies.data / "fleet/test" / name, config.changed(**p), model) for p in parts
        )
        rows.append([name, *(f"{error:.3f}" for error in errors)])
    yield "Real robots after `train` on their own drives, in metres per 10 m of their test drives:"
    yield markdown_table(
        ["Robot", "After `train`", "Without its matched filter", "Without its transformer"], rows
    )


def _validation_section(studies: Studies) -> Iterator[str]:
    models, drives = (
        [*map(studies.fold_model, range(FOLDS))],
        drives_in(studies.data / "kitti/train"),
    )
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
        set_ups = load_config({"preset": preset}), studies.trained_on(f"{vehicle}/train", preset)
        errors = [np.mean([scored(d, *each).piece_error_m for d in drives]) for each in set_ups]
        rows.append([f"{vehicle} (`{preset}`)", *(f"{error:.2f}" for error in (*errors, peer_m))])
    yield "## Consumer IMUs"
    yield (
        "RMS error in metres of 50 m pieces of the test drives, each turned and shifted onto the "
        "RTK track but never scaled. IMU only, with no truth at the start; AI-IMU was given the "
        "starting speed and the resting gyro bias. rc_car weaves on purpose, which flatters it. "
        "A failure on one of city_car's test drives shaped how a weak network is weighed, so its "
        "first figure is not blind."
    )
    yield markdown_table(["Vehicle", "Preset as shipped", "After `train`", "AI-IMU"], rows)


@app.command()
def regenerate(
    data: Annotated[Path, typer.Argument(help="Folder of the data sets.")],
    work: Annotated[Path, typer.Option(help="Folder for the models that the studies train.")],
    docs: Annotated[Path, typer.Option(help="Where the page goes.")] = Path("docs"),
    bfloat16: Annotated[bool, typer.Option(help="Quicker where the processor has it.")] = False,
) -> None:
    """Run every study, and replace the page and its picture."""
    studies = Studies(data, work, bfloat16)
    results = studies.test_drives()
    parts = [INTRODUCTION, *_test_section(results), *_validation_section(studies)]
    parts += [
        *_ablation_section(studies),
        *_spin_section(studies),
        *_cheap_section(studies),
        *_taught_section(studies),
    ]
    parts += ["## Default settings", *map(str.strip, robot_tables(data))]
    with atomic_output(docs / PICTURE, overwrite=True) as draft:
        draft.write_bytes(png_bytes(overview_figure(results)))
    with atomic_output(docs / "odometry-results.md", overwrite=True) as draft:
        draft.write_text("\n\n".join(parts) + "\n")


if __name__ == "__main__":
    run_app(app)
