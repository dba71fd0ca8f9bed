"""IMU samples in, odometry out. The node, the commands and every figure go through this."""

import numpy as np

from formerreckoning_ros.core import kernel, relocation
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import (
    ESTIMATE_WIDTH,
    IMU_WIDTH,
    LONG_STEP_S,
    Mount,
    Start,
    Status,
)
from formerreckoning_ros.core.geometry import from_rpy
from formerreckoning_ros.core.health import check_start, status_of
from formerreckoning_ros.core.speed_source import SpeedSource, open_speed_source
from formerreckoning_ros.core.state import WHEEL_QUEUE, new_state, settings_record
from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile

SLOWEST_PERIOD_S = 0.05  # assumed until two samples have come
IDENTITY = (0.0, 0.0, 0.0, 1.0)


class Estimator:
    """Causal, streaming odometry. The result does not depend on how the rows are chunked."""

    def __init__(
        self,
        config: Config,
        model: ModelFile | SpeedSource | None = None,
        mount: Mount | None = None,
        start: Start | None = None,
    ) -> None:
        """`mount` is the one from TF; the settings win over it. `start` wins over the settings."""
        if start is not None:
            config = config.changed(
                initial_position=start.position.tolist(),
                initial_orientation=start.quaternion.tolist(),
                initial_velocity=start.velocity.tolist(),
            )
        check_start(config)
        self.config = config
        self._settings = settings_record(config)
        self._mount = mount
        self._time_resets = 0
        self.source: SpeedSource | None = None
        if isinstance(model, ModelFile):
            self.source = open_speed_source(config, model) if config.use_network else None
        else:
            self.source = model
        self.reset()
        # Load the compiled code now, not on the first sample.
        self.update(np.empty((0, IMU_WIDTH)))

    def reset(self) -> None:
        """Forget everything but the mounting, and begin again as at first."""
        records = new_state()
        self._state, self.state = records.view(np.ndarray), records[0]
        self._held: np.ndarray | None = None
        s, config = self.state, self.config
        s.period_s = SLOWEST_PERIOD_S
        s.attitude = s.published_attitude = IDENTITY
        if config.initial_velocity is not None:
            s.velocity, s.aligned = config.initial_velocity, 1
        self._apply_mount()
        if self.source:
            self.source.reset(s)

    def update(self, imu: np.ndarray) -> np.ndarray:
        """Return one estimate row for each IMU row that is finite and newer than the last."""
        imu = np.ascontiguousarray(imu, np.float64)
        if imu.ndim != 2 or imu.shape[1] != IMU_WIDTH:
            raise ReckoningError(f"IMU rows must have shape (n, {IMU_WIDTH}), not {imu.shape}")
        out = np.empty((len(imu), ESTIMATE_WIDTH))
        read = written = 0
        while True:
            read, written, event = kernel.advance(
                self._state, self._settings, imu, out, read, written
            )
            if event == kernel.DONE:
                return out[:written]
            if event == kernel.TIME_WENT_BACK:
                read += self._go_back(imu[read : read + 1])
            elif self.source:
                self.source.step(self._state, self._settings)

    def add_wheel(self, wheel: np.ndarray) -> None:
        """Queue wheel rows until the IMU's time reaches them. A full queue loses its oldest."""
        s = self.state
        rows = wheel[np.isfinite(wheel[:, :2]).all(axis=1)][-WHEEL_QUEUE:]
        s.wheel_queue[(s.wheel_written + np.arange(len(rows))) % WHEEL_QUEUE] = rows
        s.wheel_written += len(rows)
        s.wheel_read = max(s.wheel_read, s.wheel_written - WHEEL_QUEUE)

    def set_mount(self, mount: Mount) -> None:
        """Take a mounting from TF. If it is news, start afresh from the published pose."""
        s = self.state
        before = s.mount_rotation.copy(), s.lever_arm.copy()
        self._mount = mount
        self._apply_mount()
        if s.samples and not np.allclose(np.r_[before], np.r_[s.mount_rotation, s.lever_arm]):
            pose = s.published_position.copy(), s.published_attitude.copy()
            self.reset()
            self.state.aligned = 0
            self.state.published_position, self.state.published_attitude = pose

    def set_pose(self, position: np.ndarray, quaternion: np.ndarray) -> None:
        """Declare base_link's position and heading in odom. Speed and calibration are kept."""
        relocation.set_pose(self.state, np.asarray(position, float), np.asarray(quaternion, float))

    def status(self) -> Status:
        """Report faults, counters and what has been learned."""
        status = status_of(self.state, self.config)
        status.values["resets: time went back"] = self._time_resets
        return self.source.report(self.state, status) if self.source else status

    def _apply_mount(self) -> None:
        s, config, mount = self.state, self.config, self._mount or Mount()
        s.mount_known = self._mount is not None or config.imu_mount_rpy is not None
        s.mount_rotation = from_rpy(*(config.imu_mount_rpy or mount.rpy))
        s.lever_arm, s.mount_guessed = config.imu_mount_xyz or mount.xyz, 0

    def _go_back(self, sample: np.ndarray) -> int:
        """Start again, as when a bag loops, and return how many rows that has used up.

        A zero stamp may be a driver's slip or a recording's first sample: the next one tells.
        """
        if sample[0, 0] == 0.0:
            self._held = sample.copy()
            self.state.not_newer += 1
            return 1
        held = self._held
        self.reset()
        self._time_resets += 1
        if held is not None and sample[0, 0] < LONG_STEP_S:
            self.update(held)
        return 0
