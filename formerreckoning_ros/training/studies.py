"""The experiments behind the results page. Models that they train are kept in a work folder."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from formerreckoning_ros.core.config import PRODUCT, Config, load_config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation.methods import DriveResult, evaluate_drive, true_trajectory
from formerreckoning_ros.evaluation.metrics import Scores, compare
from formerreckoning_ros.evaluation.offline import stream_estimates
from formerreckoning_ros.evaluation.trajectory import Trajectory
from formerreckoning_ros.recordings import find_recordings, open_recording
from formerreckoning_ros.recordings.recording import Recording
from formerreckoning_ros.recordings.start import start_from_truth
from formerreckoning_ros.training.kitti import STEPS, kitti_course
from formerreckoning_ros.training.train import TrainOptions, train
from reckoning_common.model_file import ModelFile

FOLDS = 4
SCORED_FROM_S = {"08": 114.0}  # its truth jumps before that; KITTI's sequence starts after
PROMPTS = ("calibrated_prompt", "covariance_prompt", "distance_prompt")
SOUND_M, SOUND_GAPS, GAP_S = 300.0, 10, 0.025


def drives_in(folder: Path) -> list[Recording]:
    """Every recording in a folder, by name."""
    return [open_recording(path) for path in find_recordings([folder])]


def is_sound(drive: Recording, scores: Scores) -> bool:
    """Whether a drive is long enough and has few gaps."""
    gaps = (np.diff(drive.load().imu[:, 0]) > GAP_S).sum()
    return bool(scores.true_distance_m >= SOUND_M and gaps <= SOUND_GAPS)


def scored(drive: Recording, config: Config, model: ModelFile | None) -> Scores:
    """Run one drive. Only under the kitti preset does it start from the truth."""
    start = start_from_truth(drive) if config.preset == "kitti" else None
    rows = stream_estimates(Estimator(config, model, drive.mount, start), drive)
    from_s = SCORED_FROM_S.get(drive.name, 0.0)
    return compare(Trajectory.from_estimates(rows), true_trajectory(drive), from_s).scores


class Studies:
    """`data` holds the folders kitti, rc_car and city_car, each with train and test."""

    def __init__(self, data: Path, work: Path) -> None:
        self.data, self._work = data, work
        self.config, self.model = load_config({"preset": "kitti"})

    def _kept(self, name: str, make: Callable[[], ModelFile]) -> ModelFile:
        path = self._work / f"{name}.safetensors"
        if not path.exists():
            make().save(path)
        return ModelFile.load(path, PRODUCT)

    def test_drives(self) -> list[DriveResult]:
        """The shipped model and its baselines on KITTI's test sequences."""
        return [
            evaluate_drive(
                drive,
                self.config,
                self.model,
                start_from_truth(drive),
                SCORED_FROM_S.get(drive.name, 0),
            )
            for drive in drives_in(self.data / "kitti/test")
        ]

    def fold_models(self) -> list[ModelFile]:
        """Model k has not seen the training drives whose index is k modulo FOLDS."""
        course = cache(lambda: kitti_course(self.data / "kitti/train"))

        def fold_model(k: int) -> ModelFile:
            return self._kept(f"fold_{k}", lambda: course().train(STEPS, (k, FOLDS), None))

        return [fold_model(k) for k in range(FOLDS)]

    def with_prompt(self, only: str | None) -> ModelFile:
        """A model trained like the shipped one, but with one prompt or none."""
        prompts = {name: name == only for name in PROMPTS}
        folder = self.data / "kitti/train"
        return self._kept(
            only or "no_prompt",
            lambda: kitti_course(folder, "auto", **prompts).train(STEPS, None, None),
        )

    def trained_on(self, vehicle: str, preset: str) -> tuple[Config, ModelFile | None]:
        """What `formerreckoning train` makes of a vehicle's train folder, with its defaults."""
        path = self._work / f"{vehicle}.safetensors"
        if not path.exists():
            train(
                drives_in(self.data / vehicle / "train"), {"preset": preset}, path, TrainOptions()
            )
        return load_config({"model": str(path)})
