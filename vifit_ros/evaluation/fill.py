"""Run a recording through a Reconstructor, as the node would."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from vifit_ros.core.architecture import Model, open_model
from vifit_ros.core.config import Config
from vifit_ros.core.inputs import CameraFrame, ImuSample, RangeSample
from vifit_ros.core.outputs import Frame
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.evaluation.metrics import Method, Schedule, Tables, always
from vifit_ros.recordings.buckets import Buckets
from vifit_ros.recordings.npz import save_arrays
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.variations import drop_frames
from vifit_ros.recordings.walks import Walks, subject_keys

SMOOTHING_DELAY_S = 6.0  # Two gaps of the paper's protocol.
SAME_FRAME_S = 1e-3


def _open(
    recording: Recording,
    config: Config,
    keep_every: int = 1,
    smooth: bool = False,
    model: Model | None = None,
) -> Reconstructor:
    rate_hz = config.camera_rate or min(recording.frame_rate_hz, 60)
    delay_s = config.smoothing_delay
    if smooth and not delay_s:
        delay_s = min(30, max(SMOOTHING_DELAY_S, keep_every / (rate_hz or 10)))
    config = config.changed(camera_rate=rate_hz, smoothing_delay=delay_s)
    return Reconstructor(config, recording.camera, model, in_order=not recording.arrivals)


def for_workers(config: Config, recordings: int) -> Config:
    """Return the config with which so many recordings each get a core, and load what they share.

    A GPU would serve them one after another, so it is used only if it was asked for by name.
    """
    if recordings > 1 and config.device != "cuda":
        config = config.changed(device="cpu")
        model = open_model(config.model, config.device)
        if model.architecture.setting == "ground":
            Reconstructor(config, model=model).warm_up()
    return config


def fill(
    recording: Recording,
    config: Config,
    keep_every: int = 1,
    smooth: bool = False,
    model: Model | None = None,
    warn: Callable[[str], None] | None = None,
) -> Iterator[Frame]:
    """Yield every frame, having shown the Reconstructor one in `keep_every`.

    At the end, `warn` is told of each fault that the node's diagnostics would then show.
    """
    reconstructor = _open(recording, config, keep_every, smooth, model)
    for item, received_s in drop_frames(recording, keep_every).timed_inputs():
        if received_s is not None and (frames := reconstructor.advance(received_s)):
            yield from frames
        if frames := reconstructor.add(item, received_s):
            yield from frames
    yield from reconstructor.flush()
    if warn:
        for warning in reconstructor.status().warnings:
            warn(warning)


def frame_index(walks: Walks, t: float) -> int | None:
    """Return which of the recording's frames has this time, if any."""
    index = int(walks.frame_t.searchsorted(t - SAME_FRAME_S))
    return index if index < len(walks.frame_t) and walks.frame_t[index] < t + SAME_FRAME_S else None


def blank_tables(walks: Walks) -> Tables:
    """Return for each subject a row of NaN for each frame.

    Columns: x, y, depth, width, height, covariance xx, xy, yy, and expected IoU.
    """
    return {name: np.full((len(walks.frame_t), 9), np.nan) for name in walks.subjects}


def tabulate(walks: Walks, frames: Iterable[Frame], tables: Tables | None = None) -> Tables:
    """Enter each track under its id and its phone, in new tables or in those given."""
    tables = blank_tables(walks) if tables is None else tables
    for frame in frames:
        if frame.tracks and (index := frame_index(walks, frame.t)) is not None:
            for track in frame.tracks:
                box = (track.x, track.y, track.depth_m, track.width, track.height)
                for name in {track.id, track.phone} & tables.keys():
                    tables[name][index] = (*box, *track.covariance, track.expected_iou)
    return tables


def streaming_method(config: Config, smooth: bool = False, model: Model | None = None) -> Method:
    """Return the Reconstructor as a method to be scored."""

    def method(walks: Walks, stride: int, schedule: Schedule) -> Tables:
        recording, tables, index = walks.recording(), blank_tables(walks), 0
        if schedule is always:
            return tabulate(walks, fill(recording, config, stride, smooth, model))
        reconstructor = _open(
            recording, config.changed(smoothing_delay=0, reorder_window=0), model=model
        )
        for item in recording.inputs():
            if isinstance(item, CameraFrame):
                item = (
                    item
                    if index % stride == 0 and schedule(index, tables)
                    else CameraFrame(item.t, None)
                )
                index += 1
            tabulate(walks, reconstructor.add(item), tables)
        return tabulate(walks, reconstructor.flush(), tables)

    return method


def fill_on_request(
    walks: Walks, config: Config, model: Model | None = None
) -> tuple[Tables, np.ndarray]:
    """Show only the frames that are asked for, as the gate would; also return which they were."""
    recording, tables, shown, asked = walks.recording(), blank_tables(walks), [], False
    reconstructor = _open(recording, config, model=model)
    for item in recording.inputs():
        if isinstance(item, CameraFrame):
            shown.append(asked)
            item, asked = item if asked else CameraFrame(item.t, None), False
        if frames := reconstructor.add(item):
            asked |= any(frame.request for frame in frames)
            tabulate(walks, frames, tables)
    return tabulate(walks, reconstructor.flush(), tables), np.array(shown)


def write_boxes(recording: Recording, frames: Iterable[Frame], path: Path) -> None:
    """Write an npz with `frame_t`, the subjects' `names`, and each one's `boxes_k`."""
    camera_t, put_out_t, boxes = array("d"), array("d"), Buckets(6)
    ids, phones = dict.fromkeys(recording.phones), dict[str, None]()
    for item in recording.inputs():
        if isinstance(item, CameraFrame):
            camera_t.append(item.t)
            ids |= dict.fromkeys(detection.id for detection in item.detections or ())
        elif isinstance(item, ImuSample | RangeSample):
            phones[item.phone] = None
    known = ids | phones
    for frame in frames:
        put_out_t.append(frame.t)
        for track in frame.tracks:
            row = (frame.t, track.x, track.y, track.depth_m, track.width, track.height)
            for name in {track.id, track.phone} & known.keys():
                boxes.add(name, row)
    # With no rate, frames may be missing from the recording, so the rows are those put out.
    frame_t = np.array(camera_t) if recording.frame_rate_hz else np.unique(put_out_t)
    bounds_t = np.append(frame_t, np.inf)

    def arrays() -> Iterator[tuple[str, np.ndarray]]:
        names = list(known)
        yield from (("frame_t", frame_t), ("names", np.array(names, str)))
        for key, name in zip(subject_keys(names), names, strict=True):
            table = np.full((len(frame_t), 5), np.nan)
            for rows in boxes.blocks(name):
                index = frame_t.searchsorted(rows[:, 0] - SAME_FRAME_S)
                on_a_frame = bounds_t[index] < rows[:, 0] + SAME_FRAME_S
                table[index[on_a_frame]] = rows[on_a_frame, 1:]
            yield f"boxes_{key}", table

    save_arrays(arrays(), path)
