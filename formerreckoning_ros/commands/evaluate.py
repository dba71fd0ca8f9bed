"""`formerreckoning eval`."""

import logging
from datetime import datetime
from pathlib import Path

import numpy as np

from formerreckoning_ros.commands.request import Request
from formerreckoning_ros.core.config import Config, load_config
from formerreckoning_ros.core.start import SPEED_STD
from formerreckoning_ros.evaluation.methods import DriveResult, evaluate_drive, evaluate_saved
from formerreckoning_ros.evaluation.offline import estimate_each
from formerreckoning_ros.evaluation.summary import (
    DriveSummary,
    picture_path,
    score_table,
    summarised,
    write_report,
)
from formerreckoning_ros.recordings.sources import read_poses, recording_name
from reckoning_common.cli import format_table, progress
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import refuse_existing, refuse_inputs
from reckoning_common.parallel import in_parallel
from reckoning_common.report import REPORT_FILES, refuse_existing_report

log = logging.getLogger(__name__)


def evaluate_all(
    request: Request, out: Path | None, saved: Path | None, score_from: list[str], overwrite: bool
) -> None:
    """Print the scores of every input and write their report."""
    out = out or Path("reports", datetime.now().strftime("%Y-%m-%d_%H-%M-%S"))
    names = [recording_name(path) for path in request.paths]
    from_s = _seconds_by_name(score_from, names)
    written = [*(out / name for name in REPORT_FILES), *(picture_path(out, n) for n in names)]
    refuse_inputs(written, request.files_read() + request.pose_files(saved))
    if not overwrite:
        _refuse_existing(out, names)
    if saved and saved.is_file() and len(names) > 1:
        raise ReckoningError("--estimate: several recordings need a folder with a NAME.tum each")
    config, model = (Config.build(request.chosen), None) if saved else load_config(request.chosen)

    def evaluate(path: Path) -> DriveSummary:
        recording, name = request.open(path, config), recording_name(path)
        if saved:
            return summarised(evaluate_saved(recording, read_poses(saved, name), from_s[name]))
        start = request.start(recording)
        with progress(name, recording.samples) as advance:
            result = evaluate_drive(recording, config, model, start, from_s[name], advance)
        _warn_of_unfit_settings(result, config, request.from_truth)
        return summarised(result)

    if saved:
        summaries = list(in_parallel(evaluate, request.paths))
    else:
        summaries = list(estimate_each(evaluate, request.paths, config, model))
    print(format_table(*score_table({each.name: each.figures for each in summaries}), labels=2))
    described = request.provenance(*request.paths) | {"score_from": score_from}
    if saved:
        conditions = f"The poses in {saved}, scored against each recording's truth."
        described |= {"estimate": saved.resolve()}
    else:
        conditions = _conditions(request, config)
        described |= {"settings": config.model_dump(mode="json")}
    print(f"\nreport: {write_report(summaries, out, conditions, described, overwrite)}")


def _refuse_existing(out: Path, names: list[str]) -> None:
    try:
        refuse_existing_report(out)
        for name in names:
            refuse_existing(picture_path(out, name))
    except ReckoningError as error:
        raise ReckoningError(f"{error}, or give --overwrite") from None


def _seconds_by_name(entries: list[str], names: list[str]) -> dict[str, float]:
    seconds = dict.fromkeys(names, 0.0)
    for entry in entries:
        name, _, number = entry.rpartition("=")
        if (name and name not in names) or not number.replace(".", "", 1).isdecimal():
            raise ReckoningError(
                f"--score-from {entry}: give SECONDS, or NAME=SECONDS for one of {', '.join(names)}"
            )
        seconds |= dict.fromkeys([name] if name else names, float(number))
    return seconds


def _conditions(request: Request, config: Config) -> str:
    others = [f"the {name}s" for name in ("wheel", "command") if f"{name}_topic" in request.reading]
    sensors = " and ".join(["the IMU", *others]) if others else "the IMU alone"
    start = "the first true pose and velocity" if request.from_truth else "rest"
    model = f"the model {Path(config.model).name}" if config.model else "its own model"
    network = model if config.use_network else "no network"
    return f"Preset {config.preset} with {network}, on {sensors}, started from {start}."


def _warn_of_unfit_settings(result: DriveResult, config: Config, from_truth: bool) -> None:
    """Say so where the truth shows that a poor score is down to the options."""
    truth = result.main.truth
    speed = np.diff(truth.travelled_m()) / np.diff(truth.t)
    if np.quantile(speed, 0.75) > config.max_speed:
        log.warning(
            "%s: the vehicle is faster than the preset %s allows (max_speed %g m/s); "
            "choose another with --preset",
            *(result.name, config.preset, config.max_speed),
        )
    elif not from_truth and truth.quaternion is not None and speed[0] > SPEED_STD[config.car]:
        log.warning("%s: starts at %.1f m/s; --init truth would say so", result.name, speed[0])
