"""`formerreckoning run`."""

import math
from pathlib import Path

import numpy as np

from formerreckoning_ros.commands.request import NODE_NAME, Request
from formerreckoning_ros.core.config import Config, load_config
from formerreckoning_ros.core.estimate import POSITION, STAMP
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation.offline import (
    STARTING,
    estimate_each,
    stream_estimates,
    warn_of_faults,
)
from formerreckoning_ros.recordings.results import result_path, write_results
from formerreckoning_ros.recordings.sources import recording_name
from reckoning_common.cli import print_error, progress
from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile
from reckoning_common.outputs import refuse_inputs
from reckoning_common.run_record import recorded_run


def run_all(request: Request, out: Path, kinds: list[str], overwrite: bool) -> bool:
    """Run every input, going on past bad ones. Return whether all succeeded."""
    config, model = load_config(request.chosen)

    def run(path: Path) -> str | None:
        try:
            return _run_one(request, path, config, model, out, kinds, overwrite)
        except (ReckoningError, OSError) as error:
            print_error(error)
            return None

    succeeded = True
    for line in estimate_each(run, request.paths, config, model):
        if line:
            print(line, flush=True)
        succeeded &= bool(line)
    return succeeded


def _run_one(
    request: Request,
    path: Path,
    config: Config,
    model: ModelFile | None,
    out: Path,
    kinds: list[str],
    overwrite: bool,
) -> str:
    name = recording_name(path)
    results = [result_path(out, name, kind) for kind in kinds]
    record, origin = out / f"{name}.params.yaml", request.provenance(path)
    refuse_inputs([*results, record], request.files_read())
    with recorded_run(results, record, origin, config, NODE_NAME, overwrite):
        recording = request.open(path, config).begun()
        with progress(STARTING, None):
            estimator = Estimator(config, model, recording.mount, request.start(recording))
        count, first, last = 0, np.empty(0), np.empty(0)
        with (
            progress(name, recording.samples) as advance,
            write_results(out, name, kinds, config, overwrite=True) as write,
        ):
            for rows in stream_estimates(estimator, recording):
                write(rows)
                advance(len(rows))
                first, last = first if count else rows[0], rows[-1]
                count += len(rows)
    warn_of_faults(estimator, name)
    return (
        f"{name}: {count} poses over {last[STAMP] - first[STAMP]:.1f} s, ending "
        f"{math.dist(first[POSITION], last[POSITION]):.2f} m from the start -> "
        + ", ".join(map(str, results))
    )
