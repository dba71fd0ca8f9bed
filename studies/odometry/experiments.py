"""The experiments behind the results page. Models that they train are kept in a work folder."""

from collections.abc import Callable
from functools import cached_property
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
from formerreckoning_ros.training.train import TrainOptions, train
from formerreckoning_ros.training.trainer import Trainer
from reckoning_common.model_file import ModelFile
from studies.odometry.fleet import drives_of
from studies.odometry.shipped import RECIPES, trained, trainer_for

FOLDS = 4
SCORED_FROM_S = {"08": 114.0}  # its truth jumps before that; KITTI's sequence starts after
SOUND_M, SOUND_GAPS, GAP_S = 300.0, 10, 0.025
SHORT_STEPS = 4_000  # of the robot networks that are compared with each other
SPINNING_MPS = 0.02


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
    """`data` holds the folders kitti, fleet, rc_car and city_car, each with train and test."""

    def __init__(self, data: Path, work: Path, bfloat16: bool = False) -> None:
        self.data, self._work, self._bfloat16 = data, work, bfloat16
        self.config, self.model = load_config({"preset": "kitti"})

    def _kept(self, name: str, make: Callable[[], ModelFile]) -> ModelFile:
        path = self._work / f"{name}.safetensors"
        if not path.exists():
            make().save(path)
        return ModelFile.load(path, PRODUCT)

    @cached_property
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

    @cached_property
    def _kitti_trainer(self) -> Trainer:
        return trainer_for("kitti", [self.data / "kitti/train"], RECIPES["kitti"].mixture)

    @cached_property
    def _robot_trainer(self) -> Trainer:
        return trainer_for(
            "robot", sorted((self.data / "fleet/train").iterdir()), RECIPES["robot"].mixture
        )

    def fold_model(self, k: int) -> ModelFile:
        """A KITTI model that has not seen the training drives whose index is k modulo FOLDS."""

        def make() -> ModelFile:
            trainer = self._kitti_trainer
            return trained(trainer, RECIPES["kitti"], range(k, len(trainer.drives), FOLDS))

        return self._kept(f"fold_{k}", make)

    def spins(self, fold: int) -> list[Recording]:
        """One half of the Husky's drives that only turn on the spot."""
        drives = drives_of(self.data / "fleet/train/husky_boreal")
        return [d for d in drives if abs(d.load().wheel[:, 1]).max() < SPINNING_MPS][fold::2]

    def short_model(self, fold: int = 0, without: str = "") -> ModelFile:
        """A briefly trained robot model, without one half of the spins and perhaps one part."""

        def make() -> ModelFile:
            trainer, recipe = self._robot_trainer, RECIPES["robot"]
            names = {drive.name for drive in self.spins(fold)}
            recipe = recipe._replace(
                sizes=recipe.sizes.changed(**({without: False} if without else {})),
                schedule=recipe.schedule._replace(steps=SHORT_STEPS, bfloat16=self._bfloat16),
            )
            return trained(
                trainer, recipe, [k for k, d in enumerate(trainer.drives) if d.name in names]
            )

        return self._kept(f"robot_{fold}{without}", make)

    def trained_on(self, folder: str, preset: str) -> tuple[Config, ModelFile | None]:
        """What `formerreckoning train` makes of a folder of drives, with its defaults."""
        path = self._work / f"{folder.replace('/', '_')}.safetensors"
        if not path.exists():
            train(drives_of(self.data / folder), {"preset": preset}, path, TrainOptions())
        return load_config({"model": str(path)})
