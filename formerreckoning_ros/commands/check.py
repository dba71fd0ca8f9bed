"""`formerreckoning check`."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from formerreckoning_ros.commands.request import NODE_NAME, Request
from formerreckoning_ros.core.config import Config, load_config
from formerreckoning_ros.evaluation.imu_check import Findings, check_imu
from formerreckoning_ros.recordings import Recording, find_recordings
from formerreckoning_ros.recordings.bag import (
    COMMAND_TYPES,
    IMU_TYPE,
    TWIST_FLOATS,
    OtherClockError,
)
from formerreckoning_ros.recordings.bag_truth import FIX_TYPE, POSE_FLOATS, find_truth
from formerreckoning_ros.recordings.kitti import oxts_folder
from formerreckoning_ros.recordings.ordering import pace_fault
from reckoning_common.bags import BagReader, Topic, is_bag
from reckoning_common.cli import format_table, needing_ros
from reckoning_common.errors import ReckoningError
from reckoning_common.params_file import params_file_text

ABSOLUTE_TOPIC = re.compile(r"(/[A-Za-z_]\w*)+")


def check_source(request: Request, source: str | None, seconds: float) -> bool:
    """Print the findings on a recording or a live topic. Return whether the IMU is usable."""
    live = source is None or _is_topic(source)
    chosen = dict(request.chosen)
    if source and not live and oxts_folder(Path(source)):
        chosen.setdefault("preset", "kitti")
    config, _ = load_config(chosen | {"use_network": False})
    if source is None or live:
        title, findings = _check_live(source or request.reading.get("imu_topic"), seconds, config)
    else:
        title, findings = source, _check_recording(request, Path(source), config)
    print(title)
    print(format_table(findings.lines[0], findings.lines[1:], labels=3))
    usable = all(level != "FAIL" for level, _, _ in findings.lines)
    if not usable:
        print("\nMend what failed before running the odometry.")
    if usable or findings.settings:
        settings = {"preset": config.preset} | chosen | findings.settings
        print("\nSettings to use, for params_file:= or --params-file:\n")
        print(params_file_text(settings, NODE_NAME), end="")
    return usable


def _is_topic(source: str) -> bool:
    """Tell /imu/data from a mistyped path, whose first folder exists."""
    is_path = Path(source).exists() or not ABSOLUTE_TOPIC.fullmatch(source)
    return not is_path and not Path(*Path(source).parts[:2]).exists()


def _check_live(topic: str | None, seconds: float, config: Config) -> tuple[str, Findings]:
    with needing_ros("checking a live topic"):
        from formerreckoning_ros.live.listen import listen

    live = listen(topic, seconds, config.base_link_frame)
    frames = sorted(live.frame_ids)
    # The samples arrived evenly, as far as is known, over the time for which it listened.
    pace = pace_fault(live.imu[:, 0], np.linspace(0, seconds, len(live.imu)))
    drive = Recording.from_arrays(live.topic, live.imu, mount=live.mount)
    drive = replace(drive, imu_frame=frames[0] if frames else "", stamp_fault=pace)
    findings = check_imu(drive, config)
    if len(frames) > 1 or live.publishers > 1:
        text = (
            f"{live.publishers} publishers, frames {', '.join(frames)}: give each IMU its own topic"
        )
        findings.add("FAIL", "sources", text)
    return f"{live.topic}, for {seconds:g} s", findings


def _check_recording(request: Request, path: Path, config: Config) -> Findings:
    path, *others = find_recordings([path], distinct_names=False)
    if others:
        raise ReckoningError(f"{path.parent}: holds {1 + len(others)} recordings; name one of them")
    if not is_bag(path):
        return check_imu(request.open(path, config, stored_twists=True), config)
    with BagReader(path) as bag:
        imu = bag.find_topic(IMU_TYPE, name=request.reading.get("imu_topic"), option="--imu-topic")
        truth, poses = find_truth(bag, None), bag.topics_of(*POSE_FLOATS, FIX_TYPE)
        commands = [t for t in bag.topics_of(*COMMAND_TYPES) if "cmd" in t.name]
        wheels = [t for t in bag.topics_of(*TWIST_FLOATS) if t != truth and t not in commands]
    guessed = {
        option: min((t.name for t in topics), key=lambda name: ("wheel" not in name, len(name)))
        for option, topics in (("wheel_topic", wheels), ("command_topic", commands))
        if topics
    }
    reading = guessed | request.reading
    recording = replace(request, reading=reading).open(path, config)
    try:
        findings = check_imu(recording, config)
    except OtherClockError as error:
        del reading["wheel_topic"]
        findings = check_imu(replace(request, reading=reading).open(path, config), config)
        findings.add("warn", "wheels", str(error))
    findings.lines.insert(0, ("ok", "topic", f"{imu.name}, frame {recording.imu_frame!r}"))
    for subject, topics in (("wheel", wheels), ("command", commands)):
        used = reading.get(f"{subject}_topic")
        compared = f"; {used} was compared with the gyro" * bool(used)
        offer = f"for --{subject}-topic: {_names(topics)}{compared}"
        findings.add("ok", f"{subject}s", offer if topics else "none")
    offer = f"for --truth: {_names(poses)}" if poses else "none"
    findings.add("ok", "truth", truth.name if isinstance(truth, Topic) else offer)
    return findings


def _names(topics: list[Topic]) -> str:
    return ", ".join(topic.name for topic in topics)
