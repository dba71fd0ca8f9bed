"""The inputs and settings that a command line asks for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from typing_extensions import Self

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Start
from formerreckoning_ros.core.migrations import without_retired
from formerreckoning_ros.recordings import Recording, find_recordings, open_recording
from formerreckoning_ros.recordings.kitti import oxts_folder
from formerreckoning_ros.recordings.sources import recording_name
from formerreckoning_ros.recordings.truth_files import TRUTH_SUFFIXES
from reckoning_common.cli import parse_overrides
from reckoning_common.params_file import read_params_file

NODE_NAME = "odom_node"
READING_OPTIONS = ("imu_topic", "wheel_topic", "command_topic", "truth", "units", "columns")


@dataclass(frozen=True)
class Request:
    """`chosen` holds only the settings that the user gave, to be laid over a preset."""

    paths: list[Path]
    chosen: dict[str, Any]
    reading: dict[str, str]
    from_truth: bool
    params_file: Path | None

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
        return [Path(source), *(Path(source, name) for name in names)] if source else []

    def open(self, path: Path, config: Config, stored_twists: bool = False) -> Recording:
        """Open one of the inputs."""
        frame = config.base_link_frame
        return open_recording(path, base_frame=frame, stored_twists=stored_twists, **self.reading)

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
