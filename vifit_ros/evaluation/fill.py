"""Run a recording through a Reconstructor, as the node would."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from vifit_ros.core.architecture import Model
from vifit_ros.core.config import Config
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.core.tracks import Frame
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.variations import drop_frames
from vifit_ros.recordings.walks import Walks, gather, save_arrays, subject_keys

SMOOTHING_DELAY_S = 6.0  # Two gaps of the paper's protocol; a third adds nothing measurable.


def fill(
    recording: Recording,
    config: Config,
    keep_every: int = 1,
    smooth: bool = False,
    model: Model | None = None,
) -> Iterator[Frame]:
    """Yield every frame, having shown the Reconstructor one in `keep_every`."""
    rate_hz = config.camera_rate or min(recording.frame_rate_hz, 60)
    delay_s = config.smoothing_delay
    if smooth and not delay_s:
        delay_s = min(30, max(SMOOTHING_DELAY_S, keep_every / (rate_hz or 10)))
    config = config.changed(camera_rate=rate_hz, smoothing_delay=delay_s)
    reconstructor = Reconstructor(config, recording.camera, model)
    shown = drop_frames(recording, keep_every)
    for item, received_s in (
        shown.arrivals() if shown.arrivals else ((i, None) for i in shown.inputs())
    ):
        yield from reconstructor.add(item, received_s)
    yield from reconstructor.flush()


def tabulate(walks: Walks, frames: Iterable[Frame]) -> dict[str, np.ndarray]:
    """Return for each subject, by id or by phone, a row for each of the recording's frames.

    Columns: x, y, depth, width, height, covariance xx, xy, yy, expected IoU; NaN with no box.
    """
    tables = {name: np.full((len(walks.frame_t), 9), np.nan) for name in walks.subjects}
    for frame in frames:
        index = int(np.searchsorted(walks.frame_t, frame.t - 1e-3))
        if index < len(walks.frame_t) and walks.frame_t[index] < frame.t + 1e-3:
            for track in frame.tracks:
                box = (track.x, track.y, track.depth_m, track.width, track.height)
                for name in {track.id, track.phone} & tables.keys():
                    tables[name][index] = (*box, *track.covariance, track.expected_iou)
    return tables


def write_boxes(recording: Recording, frames: Iterable[Frame], path: Path) -> None:
    """Write an npz with `frame_t`, the subjects' `names`, and each one's `boxes_k`."""
    walks = gather(recording)
    tables = tabulate(walks, frames)
    arrays = {"frame_t": walks.frame_t, "names": np.array(list(tables), str)}
    for key, table in zip(subject_keys(list(tables)), tables.values(), strict=True):
        arrays[f"boxes_{key}"] = table[:, :5]
    save_arrays(arrays, path)
