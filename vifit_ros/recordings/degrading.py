"""The same walks as real cameras and phones give them. No function changes its argument."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vifit_ros.recordings.walks import Subject, Walks


def edit_boxes(walks: Walks, edit: Callable[[np.ndarray], None]) -> Walks:
    """Let `edit` change a copy of each subject's boxes."""
    subjects = {name: replace(s, boxes=s.boxes.copy()) for name, s in walks.subjects.items()}
    for subject in subjects.values():
        edit(subject.boxes)
    return replace(walks, subjects=subjects)


def with_errors(walks: Walks, errors: Callable[[int], np.ndarray]) -> Walks:
    """Add runs of a detector's errors: x and y in box heights, log width and log height."""

    def edit(boxes: np.ndarray) -> None:
        run = errors(len(boxes))
        boxes[:, :2] += run[:, :2] * boxes[:, 4:]
        boxes[:, 3:] *= np.exp(run[:, 2:])

    return edit_boxes(walks, edit)


def with_hidden_legs(
    walks: Walks,
    chance: float,
    spell: int,
    share: Callable[[int], np.ndarray],
    rng: np.random.Generator,
) -> Walks:
    """In spells of this many frames, each with this chance, cut a share off each box's foot."""

    def edit(boxes: np.ndarray) -> None:
        count = len(boxes) // spell + 1
        _cut(boxes, np.repeat((rng.random(count) < chance) * share(count), spell)[: len(boxes)])

    return edit_boxes(walks, edit)


def with_furniture(walks: Walks, pieces: int, rng: np.random.Generator) -> Walks:
    """Stand desks and shelves where people walk. Whoever is behind one lacks their legs."""
    seen = np.concatenate([subject.boxes for subject in walks.subjects.values()])
    seen = seen[np.isfinite(seen[:, 0])]
    x, y, _, _, height = seen[rng.integers(len(seen), size=pieces)].T if len(seen) else seen.T
    foot = y + height * rng.uniform(0.5, 0.75, len(x))
    top, reach = (
        foot - height * rng.uniform(0.3, 0.7, len(x)),
        height * rng.uniform(0.3, 1.5, len(x)),
    )

    def edit(boxes: np.ndarray) -> None:
        bottom = boxes[:, 1:2] + boxes[:, 4:] / 2
        behind = (np.abs(boxes[:, :1] - x) < reach) & (bottom < foot)
        _cut(boxes, (behind * (bottom - top) / boxes[:, 4:]).max(1, initial=0).clip(0, 0.65))

    return edit_boxes(walks, edit)


def _cut(boxes: np.ndarray, shares: np.ndarray) -> None:
    boxes[:, 1] -= shares * boxes[:, 4] / 2
    boxes[:, 4] *= 1 - shares


def with_slow_imu(walks: Walks, rate_hz: float) -> Walks:
    """Keep only the IMU sample nearest to each tick, as Vi-Fi's synchronised release does."""
    ticks = np.arange(walks.frame_t[0], walks.frame_t[-1], 1 / rate_hz)

    def slow(subject: Subject) -> Subject:
        if not len(subject.imu_t):
            return subject
        t = ticks[(ticks >= subject.imu_t[0]) & (ticks <= subject.imu_t[-1])]
        nearest = subject.imu_t.searchsorted(t)
        heard = subject.imu_t[nearest] < t + 0.2
        return replace(subject, imu_t=t[heard], imu=subject.imu[nearest[heard]])

    return replace(walks, subjects={name: slow(s) for name, s in walks.subjects.items()})


def without_phones(walks: Walks) -> Walks:
    """Make everyone a passer-by."""
    return replace(walks, subjects={name: Subject(s.boxes) for name, s in walks.subjects.items()})


def random_drive(
    frame_t: np.ndarray, speed: float, turn_rad: float, rng: np.random.Generator
) -> np.ndarray:
    """Return x, y and yaw of a base that goes to and fro at up to this speed, and turns so far."""
    swing, shuttle = np.sin(
        2 * np.pi * (frame_t - frame_t[0]) / rng.uniform([[10], [14]], [[16], [20]])
    )
    yaw = turn_rad * swing
    place = np.cumsum(-speed * shuttle * np.exp(1j * yaw) * np.gradient(frame_t))
    return np.column_stack([place.real, place.imag, yaw])


def seen_while_driving(walks: Walks, poses: np.ndarray) -> Walks:
    """Return what a fixed camera with depth would have seen from these poses, with the access
    point going along. Boxes that would touch the border are dropped."""
    size, intrinsics, _, pitch_rad, _ = walks.camera
    assert size and intrinsics and pitch_rad is not None
    focal, middle, subjects = np.array(intrinsics[:2]), np.array(intrinsics[2:]), {}
    for name, subject in walks.subjects.items():
        boxes, ftm, depth = subject.boxes.copy(), subject.ftm.copy(), subject.boxes[:, 2]
        right, down = ((boxes[:, :2] - middle) / focal).T * depth
        level = (depth + 1j * down) * np.exp(1j * pitch_rad)  # Ahead, and below.
        before = level.real - 1j * right
        after = (before - poses[:, 0] - 1j * poses[:, 1]) * np.exp(-1j * poses[:, 2])
        tilted = (after.real + 1j * level.imag) * np.exp(-1j * pitch_rad)
        boxes[:, :2] = (
            middle + focal * np.column_stack([-after.imag, tilted.imag]) / tilted.real[:, None]
        )
        boxes[:, 2], boxes[:, 3:] = tilted.real, boxes[:, 3:] * (depth / tilted.real)[:, None]
        further_m = np.hypot(np.abs(after), level.imag) - np.hypot(np.abs(before), level.imag)
        if (known := np.isfinite(further_m)).any():
            ftm[:, 0] += np.interp(subject.ftm_t, walks.frame_t[known], further_m[known])
        whole = (boxes[:, :2] >= boxes[:, 3:] / 2) & (boxes[:, :2] + boxes[:, 3:] / 2 <= size)
        boxes[~(whole.all(1) & (boxes[:, 2] > 1))] = np.nan
        subjects[name] = replace(subject, boxes=boxes, ftm=ftm)
    return replace(walks, subjects=subjects, camera_pose=poses)


def with_drift(walks: Walks, scale: float, yaw_rate: float, rng: np.random.Generator) -> Walks:
    """Give the poses an odometry's errors: of scale, of the gyro's bias in rad/s, and at random."""
    assert walks.camera_pose is not None
    (x, y, yaw), t = walks.camera_pose.T, walks.frame_t
    walk = 0.002 * np.cumsum(rng.normal(size=len(t)) * np.sqrt(np.gradient(t)))
    error = yaw_rate * (t - t[0]) + walk + scale / 2 * (yaw - yaw[0])
    place = np.cumsum(np.diff(x + 1j * y, prepend=0) * (1 + scale) * np.exp(1j * error))
    return replace(walks, camera_pose=np.column_stack([place.real, place.imag, yaw + error]))
