"""Run a recording through a Reconstructor, as the node would."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from vifit_ros.core.architecture import Model
from vifit_ros.core.config import Config
from vifit_ros.core.inputs import CameraFrame
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.core.tracks import Frame
from vifit_ros.evaluation.metrics import Method, Schedule, Tables, always
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.variations import drop_frames
from vifit_ros.recordings.walks import Walks, gather, save_arrays, subject_keys

SMOOTHING_DELAY_S = 6.0  # Two gaps of the paper's protocol.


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
    return Reconstructor(config, recording.camera, model)


def fill(
    recording: Recording,
    config: Config,
    keep_every: int = 1,
    smooth: bool = False,
    model: Model | None = None,
) -> Iterator[Frame]:
    """Yield every frame, having shown the Reconstructor one in `keep_every`."""
    reconstructor = _open(recording, config, keep_every, smooth, model)
    for item, received_s in drop_frames(recording, keep_every).timed_inputs():
        yield from reconstructor.add(item, received_s)
    yield from reconstructor.flush()


def frame_index(walks: Walks, t: float) -> int | None:
    """Return which of the recording's frames has this time, if any."""
    index = int(walks.frame_t.searchsorted(t - 1e-3))
    return index if index < len(walks.frame_t) and walks.frame_t[index] < t + 1e-3 else None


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
        reconstructor = _open(recording, config.changed(smoothing_delay=0, max_wait=0), model=model)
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
    walks = gather(recording)
    if not recording.frame_rate_hz:  # Frames may be missing from it, so the rows are those put out.
        frames = list(frames)
        walks.frame_t = np.unique([frame.t for frame in frames])
    tables = tabulate(walks, frames)
    arrays = {"frame_t": walks.frame_t, "names": np.array(list(tables), str)}
    for key, table in zip(subject_keys(list(tables)), tables.values(), strict=True):
        arrays[f"boxes_{key}"] = table[:, :5]
    save_arrays(arrays, path)
