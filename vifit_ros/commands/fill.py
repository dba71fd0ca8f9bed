"""`vifit fill`."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from reckoning_common.cli import print_error, progress
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output, refuse_inputs
from reckoning_common.parallel import in_parallel
from reckoning_common.run_record import recorded_run
from vifit_ros.commands.request import NODE_NAME, Request
from vifit_ros.core.architecture import Model, open_model
from vifit_ros.core.outputs import Frame
from vifit_ros.evaluation.fill import fill, for_workers, write_boxes
from vifit_ros.recordings.mot_results import write_mot
from vifit_ros.recordings.results import write_results
from vifit_ros.recordings.sources import Source, refuse_clashes

ENDINGS = {"npz": ".npz", "bag": "_filled", "mot": ".txt"}
TABLE_WRITERS = {".npz": write_boxes, ".txt": write_mot}

log = logging.getLogger(__name__)


def fill_all(
    request: Request, out: Path, kind: str | None, keep_every: int, smooth: bool, overwrite: bool
) -> bool:
    """Fill every recording, going on past bad ones. Return whether all succeeded."""
    sources = request.sources(out)
    refuse_clashes(sources)
    config = for_workers(request.config, len(sources))
    model = open_model(config.model, config.device)  # A bad model is one error, not many.
    named = (request.params_file, config.model)
    inputs = [source.path for source in sources] + [Path(p).expanduser() for p in named if p]

    def fill_source(source: Source) -> str | None:
        written = kind or ("bag" if source.kind == "bag" else "npz")
        result = out / f"{source.place}{ENDINGS[written]}"
        try:
            refuse_inputs([result, _record_path(result)], inputs)
            counts = _fill_one(request, model, source, result, keep_every, smooth, overwrite)
        except (ReckoningError, OSError) as error:
            print_error(error)
            return None
        return (
            f"{source.place}: {counts['frames']} frames, {counts['real']} from the camera; "
            f"{counts['filled']} boxes reconstructed -> {result}"
        )

    succeeded = True
    for line in in_parallel(fill_source, sources, uses_gpu=config.device == "cuda"):
        if line:
            print(line, flush=True)
        succeeded &= bool(line)
    return succeeded


def _record_path(result: Path) -> Path:
    return result.with_name(f"{result.name.removesuffix('.npz')}.params.yaml")


def _fill_one(
    request: Request,
    model: Model,
    source: Source,
    result: Path,
    keep_every: int,
    smooth: bool,
    overwrite: bool,
) -> Counter[str]:
    origin = {"input": str(source.path.resolve()), "keep_every": keep_every, "smooth": smooth}
    record = _record_path(result)
    with recorded_run(
        [result], record, origin | request.topics, request.config, NODE_NAME, overwrite
    ):
        recording, counts = request.open(source), Counter[str]()
        with progress(str(source.place), recording.frame_count) as advance:
            warn = partial(log.warning, "%s: %s", source.place)
            filled = fill(recording, request.config, keep_every, smooth, model, warn)
            frames = _counted(filled, counts, advance)
            if result.suffix not in TABLE_WRITERS:
                write_results(frames, result)
                return counts
            # A bag may lack frames. Given no rate, the rows are the frames that come out.
            rows = replace(recording, frame_rate_hz=0.0) if source.kind == "bag" else recording
            with atomic_output(result, overwrite=True) as draft:
                TABLE_WRITERS[result.suffix](rows, frames, draft)
    return counts


def _counted(
    frames: Iterable[Frame], counts: Counter[str], advance: Callable[[float], None]
) -> Iterator[Frame]:
    for frame in frames:
        counts["frames"] += not frame.late
        counts["real"] += frame.real
        counts["filled"] += sum(not track.seen for track in frame.tracks)
        advance(1)
        yield frame
