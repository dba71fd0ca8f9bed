"""The inputs and settings that a command line asks for."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from typing_extensions import Self

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import (
    ACCEL_UNITS,
    GYRO_UNITS,
    Start,
)
from formerreckoning_ros.core.migrations import without_retired
from formerreckoning_ros.recordings import Recording, find_recordings, open_recording
from formerreckoning_ros.recordings.kitti import oxts_folder
from formerreckoning_ros.recordings.sources import recording_name, with_topic
from formerreckoning_ros.recordings.truth_files import TRUTH_SUFFIXES
from reckoning_common.cli import parse_overrides
from reckoning_common.params_file import read_params_file

NODE_NAME = "odom_node"
READING_OPTIONS = ("imu_topic", "wheel_topic", "command_topic", "truth", "units", "columns")
UNIT_SETTINGS = ("gyro_unit", "accel_unit")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """`chosen` holds only the settings that the user gave, to be laid over a preset."""

    paths: list[Path]
    chosen: dict[str, Any]
    reading: dict[str, str]
    from_truth: bool
    params_file: Path | None
    converts_from: Config | None = None  # if recordings are opened in SI, the settings that say how

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """Lay `--set` over the named options, and those over the parameter file."""
        inputs = [Path(each) for each in options.get("inputs") or ()]
        # Only `train` writes nothing that is named after its inputs.
        paths = find_recordings(inputs, distinct_names="resume" not in options) if inputs else []
        chosen: dict[str, Any] = {}
        params_file = Path(options["params_file"]) if options.get("params_file") else None
        if params_file:
            chosen |= read_params_file(params_file, NODE_NAME)
        if options.get("preset"):
            chosen["preset"] = options["preset"]
        if options.get("model"):
            chosen["model"] = str(options["model"])
        if options.get("no_network"):
            chosen["use_network"] = False
        chosen = without_retired(chosen | parse_overrides(options.get("assignments")))
        if paths and not chosen.get("model") and all(map(oxts_folder, paths)):
            chosen.setdefault("preset", "kitti")
        Config.build(chosen)
        reading = {name: options[name] for name in READING_OPTIONS if options.get(name)}
        return cls(paths, chosen, reading, options.get("init") == "truth", params_file)

    def files_read(self) -> list[Path]:
        """Everything that the options name as an input, and that no output may replace."""
        named = [self.params_file, self.chosen.get("model")]
        files = [*self.paths, *(Path(name).expanduser() for name in named if name)]
        return files + self.pose_files(self.reading.get("truth"))

    def pose_files(self, source: Path | str | None) -> list[Path]:
        """The files that a file or folder of poses stands for."""
        names = [recording_name(path) + end for path in self.paths for end in TRUTH_SUFFIXES]
        source = source and with_topic(source)[0]
        return [Path(source), *(Path(source, name) for name in names)] if source else []

    def in_si(self) -> Self:
        """Convert units as recordings are read, for work that does not go through the Estimator."""
        chosen = {name: value for name, value in self.chosen.items() if name not in UNIT_SETTINGS}
        return replace(self, chosen=chosen, converts_from=Config.build(self.chosen))

    def open(self, path: Path, config: Config, stored_twists: bool = False) -> Recording:
        """Open one of the inputs."""
        stated = self.converts_from or config
        gyro, accel = GYRO_UNITS[stated.gyro_unit], ACCEL_UNITS[stated.accel_unit]
        units = ({"gyro": gyro} if gyro != 1.0 else {}) | ({"accel": accel} if accel else {})
        options = {"base_frame": config.base_link_frame, "imu_units": units, **self.reading}
        recording = open_recording(path, stored_twists=stored_twists, **options)
        if recording.mount_advice and not config.imu_mount_rpy:
            log.warning("%s: %s", recording.name, recording.mount_advice)
        return recording.in_si(stated) if self.converts_from else recording

    def start(self, recording: Recording) -> Start | None:
        """Return the state that `--init` asks for; None is rest."""
        if not self.from_truth:
            return None
        from formerreckoning_ros.recordings.start import start_from_truth  # scipy is slow to import

        return start_from_truth(recording)

    def provenance(self, *paths: Path) -> dict[str, Any]:
        """Return what, besides the settings, decides a result."""
        inputs = [str(path.resolve()) for path in paths]
        return {"inputs": inputs, "init": "truth" if self.from_truth else "rest", **self.reading}
