"""Turn a recording's own detections into walked paths, which is all the truth training needs."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from reckoning_common.errors import ReckoningError
from vifit_ros.core.body import X, Y
from vifit_ros.core.calibration import Calibration
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.detector import learn, new_detector
from vifit_ros.core.filter import smooth
from vifit_ros.core.initiation import CONTEXT
from vifit_ros.core.noise import pack_noise
from vifit_ros.core.state import ROW
from vifit_ros.core.track import NO_STEPS, refilter
from vifit_ros.recordings.stroll import Stroll
from vifit_ros.recordings.walks import Walks

LONGEST_GAP_S = 0.7  # Between detections, or IMU samples, within one stroll.
STROLL_S = (4.0, 45.0)
LEAD_IN_S = 3.0  # Of IMU kept from before a stroll, to fill the network's window.


class Segment(NamedTuple):
    """A stroll, and where in which recording it was seen."""

    stroll: Stroll
    walks: int
    subject: str
    frames: slice


def segments(walks: Walks, index: int) -> Iterator[Segment]:
    """Yield each stretch in which someone with a phone stays in view."""
    for name, subject in walks.subjects.items():
        if len(subject.imu_t) < 2:
            continue
        after = np.searchsorted(subject.imu_t, walks.frame_t).clip(0, len(subject.imu_t) - 1)
        heard = np.abs(subject.imu_t[after] - walks.frame_t) < LONGEST_GAP_S / 2
        seen = np.flatnonzero(np.isfinite(subject.boxes[:, 0]) & heard)
        breaks = np.flatnonzero(np.diff(walks.frame_t[seen]) > LONGEST_GAP_S) + 1
        for run in np.split(seen, breaks) if len(seen) else ():
            span_s = np.ptp(walks.frame_t[run])
            for part in (
                np.array_split(run, int(span_s // STROLL_S[1]) + 1) if span_s > STROLL_S[0] else ()
            ):
                t = walks.frame_t[part]
                poses = None if walks.camera_pose is None else walks.camera_pose[part]
                place = ground_path(t, subject.boxes[part], walks.camera, poses)
                phone = (subject.imu_t > t[0] - LEAD_IN_S) & (subject.imu_t < t[-1] + 0.2)
                stroll = Stroll(t, place, subject.imu_t[phone], subject.imu[phone], walks.scene)
                if np.isfinite(place).all():
                    yield Segment(stroll, index, name, slice(part[0], part[-1] + 1))


def ground_path(
    t: np.ndarray, boxes: np.ndarray, camera: Camera, poses: np.ndarray | None
) -> np.ndarray:
    """Return the smoothed places of one person's boxes, by the camera alone."""
    assert camera.image_size
    calibration = Calibration(camera, Config(), camera.image_size)
    noise = pack_noise({"free_time_s": 6.0})
    context, rows = np.zeros(1, CONTEXT), np.zeros(len(t), ROW)
    context["mount"], context["mount_covariance"] = calibration.mount([])
    rows["t"], rows["box"] = t, np.nan_to_num(boxes, posinf=0)
    x, y, yaw = np.zeros((3, len(t))) if poses is None else poses.T
    rows["camera"], rows["facing"], detector = x + 1j * y, np.exp(1j * yaw), new_detector()
    for first_pass in (True, False):  # The first finds how noisy the boxes are.
        rows["detector"] = detector
        refilter(rows, -np.inf, NO_STEPS, context, calibration.lens, noise)
        for row in rows if first_pass else ():
            learn(detector[0], row, calibration.lens)
    smooth(rows, noise)
    return rows["estimate"][:, X] + 1j * rows["estimate"][:, Y]


def split(found: list[Segment], share: float, seed: int) -> tuple[list[Segment], list[Segment]]:
    """Return the segments to train on and those set aside.

    A data set may show one real walk several times. Strolls that share accelerometer readings
    stay on one side, and each scene gives up about `share` of its time.
    """
    if found and not share:
        return found, []
    first_seen: dict[bytes, int] = {}
    links = {
        (index, first_seen.setdefault(before.tobytes() + after.tobytes(), index))
        for index, segment in enumerate(found)
        for before, after in pairwise(segment.stroll.imu[_inside(segment.stroll), :3])
        if (before != after).all()
    }
    groups = np.arange(len(found))
    if links:
        graph = coo_array((np.ones(len(links)), np.transpose(list(links))), shape=(len(found),) * 2)
        groups = connected_components(graph, directed=False)[1]
    seconds = np.array([np.ptp(segment.stroll.t) for segment in found])
    scenes = np.array([segment.stroll.source for segment in found])
    aside = np.zeros(len(found), bool)
    for group in np.random.default_rng(seed).permutation(np.unique(groups)):
        members = groups == group
        alike = np.isin(scenes, scenes[members])
        if seconds[alike & (aside | members)].sum() <= 1.1 * share * seconds[alike].sum():
            aside |= members
    if not aside.any() and len(set(groups)) > 1:
        aside = groups == np.bincount(groups, seconds).argmin()
    if not aside.any():
        raise ReckoningError(
            f"too little to train on: found {len(set(groups))} walks and need 2, each a person "
            f"matched to a phone with an IMU and detected in every frame for {STROLL_S[0]:g} s"
        )
    return [found[i] for i in np.flatnonzero(~aside)], [found[i] for i in np.flatnonzero(aside)]


def _inside(stroll: Stroll) -> np.ndarray:
    return (stroll.imu_t >= stroll.t[0]) & (stroll.imu_t < stroll.t[-1])


def frame_masks(all_walks: list[Walks], chosen: list[Segment]) -> list[dict[str, np.ndarray]]:
    """Return for each recording and subject which frames the chosen segments cover."""
    masks: list[dict[str, np.ndarray]] = [{} for _ in all_walks]
    for _, index, name, frames in chosen:
        masks[index].setdefault(name, np.zeros(len(all_walks[index].frame_t), bool))[frames] = True
    return masks
