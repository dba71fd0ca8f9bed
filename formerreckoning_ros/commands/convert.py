"""`formerreckoning convert` and `formerreckoning simulate`, which both write standard bags."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from formerreckoning_ros.commands.request import Request
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.recordings import Recording
from formerreckoning_ros.recordings.convert import write_recording
from formerreckoning_ros.recordings.sources import recording_name
from reckoning_common.cli import progress
from reckoning_common.outputs import refuse_existing
from reckoning_common.parallel import in_parallel


def convert_all(request: Request, out: Path) -> None:
    """Write one input to the bag `out`, or several to bags inside it."""
    config = Config.build(request.chosen)
    several = len(request.paths) > 1
    bags = [out / recording_name(path) if several else out for path in request.paths]
    for bag in bags:
        refuse_existing(bag)

    def convert(job: tuple[Path, Path]) -> str:
        path, bag = job
        recording = request.open(path, config, stored_twists=True)
        if config.imu_mount_rpy or config.imu_mount_xyz:
            recording = replace(recording, mount=config.mounting(recording.mount))
        return _write(recording, bag, config.base_link_frame)

    for line in in_parallel(convert, list(zip(request.paths, bags, strict=True))):
        print(line, flush=True)


def simulate_bag(vehicle: Any, duration_s: float, seed: int, out: Path) -> None:
    """Write a simulated drive."""
    from formerreckoning_ros.recordings.simulator import simulate  # numba is slow to import
    from formerreckoning_ros.recordings.simulator_scenario import Scenario

    refuse_existing(out)
    if vehicle == "robot":
        recording = simulate("differential", duration_s, seed, scenario=Scenario())
    else:
        recording = simulate(vehicle, duration_s, seed)
    print(_write(recording, out, Config().base_link_frame))


def _write(recording: Recording, bag: Path, base_frame: str) -> str:
    with progress(recording.name, recording.samples) as advance:
        count = write_recording(recording, bag, base_frame, advance)
    return f"{recording.name}: {count} IMU messages -> {bag}"
