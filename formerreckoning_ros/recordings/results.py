"""Writing estimates as they stream: TUM poses, KITTI poses, or a bag of /odom and /tf."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import POSITION, QUATERNION, STAMP
from formerreckoning_ros.recordings.decimals import format_rows
from reckoning_common.outputs import atomic_output

SUFFIXES = {"tum": ".tum", "kitti": ".kitti", "bag": "_odom"}
POSE = slice(POSITION.start, QUATERNION.stop)
TUM_DECIMALS = (9, 6, 6, 6, 9, 9, 9, 9)  # nanoseconds, micrometres, nanoradians
KITTI_DECIMALS = (9, 9, 9, 6) * 3

Write = Callable[[np.ndarray], object]


def result_path(folder: Path, name: str, kind: str) -> Path:
    """Return where a recording's result of one format goes."""
    return folder / f"{name}{SUFFIXES[kind]}"


@contextmanager
def write_results(
    folder: Path, name: str, kinds: Collection[str], config: Config, overwrite: bool = False
) -> Iterator[Write]:
    """Yield the function that takes estimate rows. The files appear when the block succeeds."""
    with ExitStack() as stack:
        writers = []
        for kind in kinds:
            path = result_path(folder, name, kind)
            opened = _bag(path, config) if kind == "bag" else _text(path, kind, overwrite)
            writers.append(stack.enter_context(opened))
        yield lambda estimates: [write(estimates) for write in writers]


@contextmanager
def _text(path: Path, kind: str, overwrite: bool) -> Iterator[Write]:
    lines = _tum_lines if kind == "tum" else _kitti_lines
    with atomic_output(path, overwrite) as draft, draft.open("wb") as file:
        yield lambda estimates: file.write(lines(estimates))


def _tum_lines(estimates: np.ndarray) -> bytes:
    return format_rows(np.ascontiguousarray(estimates[:, : POSE.stop]), TUM_DECIMALS)


def _kitti_lines(estimates: np.ndarray) -> bytes:
    from scipy.spatial.transform import Rotation

    rotations = Rotation.from_quat(estimates[:, QUATERNION]).as_matrix()
    poses = np.concatenate([rotations, estimates[:, POSITION, None]], axis=2)
    return format_rows(poses.reshape(-1, 12), KITTI_DECIMALS)


@contextmanager
def _bag(path: Path, config: Config) -> Iterator[Write]:
    from formerreckoning_ros.recordings.bag_truth import TF_TYPE
    from formerreckoning_ros.recordings.convert import write_odometry
    from reckoning_common.bags import to_nanoseconds, write_bag, write_packed

    frames = config.odom_frame, config.base_link_frame
    with write_bag(path) as bag:
        transform = {"header": bag.header(0, frames[0]), "child_frame_id": frames[1]}
        tf = bag.message(TF_TYPE, transforms=[transform])

        def write(estimates: np.ndarray) -> None:
            t = estimates[:, STAMP]
            write_odometry(bag, "/odom", frames, t, estimates[:, STAMP + 1 :])
            if config.publish_tf:
                write_packed(bag, "/tf", tf, to_nanoseconds(t), estimates[:, POSE])

        yield write
