"""Telling the kinds of recording apart, and finding them in folders."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from formerreckoning_ros.recordings.imu_table import open_imu_table
from formerreckoning_ros.recordings.kitti import open_kitti, oxts_folder
from formerreckoning_ros.recordings.npz import open_npz
from formerreckoning_ros.recordings.options import ReadOptions
from formerreckoning_ros.recordings.recording import Recording, Truth
from formerreckoning_ros.recordings.truth_files import TRUTH_SUFFIXES, read_truth_file
from reckoning_common.errors import ReckoningError
from reckoning_common.logs.sensors import TABLE_SUFFIXES, sensor_files

BAG_SUFFIXES = (".bag", ".mcap", ".db3")
EUROC_IMU = Path("mav0/imu0/data.csv")
EUROC_TRUTH = Path("mav0/state_groundtruth_estimate0/data.csv")
KINDS = "a bag, a KITTI drive (the folder with oxts in it), a CSV log or an npz file"


def open_recording(path: Path | str, **options: Any) -> Recording:
    """Open a drive of any kind. The options are the fields of ReadOptions."""
    path, asked = Path(path), ReadOptions(**options)
    name = recording_name(path)
    source, topic = with_topic(asked.truth or "")
    truth_file = _truth_file(source, name)
    if truth_file is None and (path / EUROC_TRUTH).is_file():
        truth_file = path / EUROC_TRUTH
    recording = _open(path, name, replace(asked, truth=None) if truth_file else asked)
    if truth_file is None:
        return recording
    recording = replace(recording, truth_offset=None)
    return recording.with_truth(lambda: read_truth_file(truth_file, topic))


def with_topic(source: Path | str) -> tuple[str, str | None]:
    """Split 'FILE:/topic' into its two parts; anything else has no topic."""
    parts = re.fullmatch(r"(.+):(/[\w/]+)", str(source))
    return (parts[1], parts[2]) if parts and Path(parts[1]).exists() else (str(source), None)


def read_poses(path: Path, name: str) -> Iterator[Truth]:
    """Yield parts of saved poses: a TUM file, a folder that holds NAME.tum, or a bag's odometry."""
    source, topic = with_topic(path)
    path = Path(source)
    if _is_bag(_existing(path)):
        from formerreckoning_ros.recordings.bag_truth import read_bag_poses

        return read_bag_poses(path, topic)
    return map(Truth.from_rows, read_truth_file(_file_for(path, name), topic))


def recording_name(path: Path) -> str:
    """Return the stem that a recording's results are named after."""
    path = path.resolve() if path.name in ("", "..") else path.absolute()
    if path.name in ("oxts", "metadata.yaml"):
        path = path.parent
    return path.name if path.is_dir() and path.suffix not in BAG_SUFFIXES else path.stem


def find_recordings(paths: Iterable[Path], distinct_names: bool = True) -> list[Path]:
    """Replace each folder of recordings with the recordings in it."""
    found: list[Path] = []
    for path in paths:
        if not path.is_dir() or _is_recording(path):
            found.append(_existing(path))
            continue
        inside = [each for each in sorted(path.iterdir()) if _is_recording(each)]
        inside = inside or sorted(oxts.parent for oxts in path.glob("*/*/oxts"))  # KITTI's dates
        if not inside:
            raise ReckoningError(f"{path}: no recording in this folder; expected {KINDS}")
        found += inside
    found = list({path.resolve(): path for path in found}.values())
    name, count = Counter(map(recording_name, found)).most_common(1)[0]
    if count > 1 and distinct_names:
        clashing = " and ".join(str(path) for path in found if recording_name(path) == name)
        raise ReckoningError(f"{clashing} are both called {name}; give them in separate commands")
    return found


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ReckoningError(f"{path}: no such file or folder")
    return path


def _is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix in BAG_SUFFIXES or path.name == "metadata.yaml"
    # A recorder that was killed leaves no metadata, only NAME_0.mcap, NAME_1.mcap and so on.
    files = [each for each in path.iterdir() if not each.name.endswith(("-wal", "-shm"))]
    kinds = {(re.sub(r"_\d+$", "", each.stem), each.suffix) for each in files}
    one_bag = len(kinds) == 1 and kinds.pop()[1] in (".mcap", ".db3")
    is_split = any(each.stem == f"{path.resolve().name}_0" for each in files)
    return (path / "metadata.yaml").is_file() or (one_bag and (len(files) == 1 or is_split))


def _is_recording(path: Path) -> bool:
    if path.name.startswith("."):
        return path.name == ".." and _is_recording(path.resolve())
    if path.is_dir():
        return _is_bag(path) or oxts_folder(path) is not None or _holds_tables(path)
    return path.suffix.lower() in (".npz", ".csv", ".tsv", *BAG_SUFFIXES)


def _holds_tables(folder: Path) -> bool:
    return (folder / EUROC_IMU).is_file() or bool(sensor_files(folder))


def _open(path: Path, name: str, options: ReadOptions) -> Recording:
    suffix = _existing(path).suffix.lower()
    is_table = _holds_tables(path) if path.is_dir() else suffix in TABLE_SUFFIXES
    if (options.units or options.columns) and not is_table:
        raise ReckoningError(f"{path}: --units and --columns are for CSV logs")
    if _is_bag(path):
        from formerreckoning_ros.recordings.bag import open_bag  # rosbags is slow to import

        return open_bag(path, name, options)
    if options.truth:
        raise ReckoningError(f"--truth {options.truth}: no such file, and {path} is not a bag")
    if suffix == ".npz" and path.is_file():
        return open_npz(path, name, options)
    oxts = oxts_folder(path)
    if not (oxts or is_table):
        raise ReckoningError(f"{path}: not a recording; expected {KINDS}")
    if options.wheel_topic or options.command_topic:
        raise ReckoningError(f"{path}: wheels and commands are read from bags and npz files only")
    if oxts:
        return open_kitti(oxts, name)
    return open_imu_table(path / EUROC_IMU if (path / EUROC_IMU).is_file() else path, name, options)


def _truth_file(truth: str | None, name: str) -> Path | None:
    """Return the file that --truth stands for, or None if it names a topic or a frame."""
    path = Path(truth or "")
    return _file_for(path, name) if truth and (path.exists() or path.suffix) else None


def _file_for(path: Path, name: str) -> Path:
    if not path.is_dir():
        return _existing(path)
    for suffix in TRUTH_SUFFIXES:
        if (path / f"{name}{suffix}").is_file():
            return path / f"{name}{suffix}"
    raise ReckoningError(f"{path}: holds no {name}.tum")
