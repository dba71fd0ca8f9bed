"""IMU samples in, odometry out. The node, the commands and every figure go through this."""

import struct
from collections.abc import Callable, Sequence

import numpy as np

from formerreckoning_ros.core import ekf, pipeline, start, stream, twists
from formerreckoning_ros.core.compiled import bound
from formerreckoning_ros.core.config import Config, settings_record
from formerreckoning_ros.core.estimate import (
    ACCEL_UNITS,
    ESTIMATE_WIDTH,
    GYRO_UNITS,
    IMU_WIDTH,
    LEAP_S,
    Fault,
    Mount,
    Start,
    Status,
    TwistRow,
)
from formerreckoning_ros.core.health import check_start, history_of, status_of
from formerreckoning_ros.core.measurements.zero_velocity import presume_rest
from formerreckoning_ros.core.network.speed_source import NetworkSource, SpeedSource
from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile
from reckoning_common.vectors import compose, exp, from_rpy, norm

# The parts that outlast a restart of the filter.
INPUTS = ("stream", "faults", "wheel_rows", "command_rows")
NO_STAMP = np.full(1, np.nan)
_IMU_ROW = struct.Struct(f"{IMU_WIDTH}d")


class Estimator:
    """Causal, streaming odometry. The result does not depend on how the rows are chunked."""

    def __init__(
        self,
        config: Config,
        model: ModelFile | SpeedSource | None = None,
        mount: Mount | None = None,
        start: Start | None = None,
        replaying: bool = False,
    ) -> None:
        """`mount` is the one from TF; the settings win over it. `start` wins over the settings.

        If `replaying`, the stamps are a simulated clock's, and any step back starts afresh.
        """
        if start is not None:
            config = config.changed(
                initial_position=start.position.tolist(),
                initial_orientation=start.quaternion.tolist(),
                initial_velocity=start.velocity.tolist(),
            )
        check_start(config)
        self.config, self._settings = config, settings_record(config)
        self._mount, self._replaying = mount, replaying
        self.loops = 0
        self._known_start = False
        # Of the very same dtype object, or numba compares every field at each call.
        self._state = np.zeros(1, pipeline.STATE)
        self.state = self._state.view(np.recarray)[0]
        wheel_rows, command_rows = (self._state[name] for name in INPUTS[2:])
        self._stamp, self._newest_wheel = self._state["stream"]["stamp"], wheel_rows["newest"]
        self._twists_due = self._state["twists_due"].data.cast("B").cast("d")
        self._wheels = twists.Feeder(wheel_rows, config.wheel_scale, NO_STAMP)
        self._commands = twists.Feeder(command_rows, 1.0, self._stamp)
        # This loads the compiled code: not on the first sample, and before the network, which
        # then takes over the memory that loading needs.
        self._by_wheels(0.0)
        self._sample, self._estimates = np.zeros((1, IMU_WIDTH)), np.zeros((2, ESTIMATE_WIDTH))
        self._sample_bytes, self._first_estimate = self._sample.data, self._estimates[0].data
        self._advance_one = bound(
            pipeline.advance, self._state, self._settings, self._sample, self._estimates, 0, 0
        )
        self.source: SpeedSource | None = None
        if isinstance(model, ModelFile):
            self.source = NetworkSource(config, model) if config.use_network else None
        else:
            self.source = model
        self.reset()

    def reset(self) -> None:
        """Forget everything but the mounting, and begin again as at first."""
        self._clear(*INPUTS)
        self._begin_drive()

    def update(self, imu: np.ndarray) -> np.ndarray:
        """Return an estimate row for each IMU row that is accepted, and each wheel row in a gap."""
        imu = np.ascontiguousarray(imu, np.float64)
        if imu.ndim != 2 or imu.shape[1] != IMU_WIDTH:
            raise ReckoningError(f"IMU rows must have shape (n, {IMU_WIDTH}), not {imu.shape}")
        first = []
        while self._known_start and len(imu):
            first, imu = [self._advance(imu[:1])], imu[1:]
            if len(first[0]):
                start.begin_known(self.state.ekf, self.config, self.state.stream.reading[:3].copy())
                self.state.alignment.done, self._known_start = 1, False
                first = [pipeline.first_row(self.state, self._settings)]
        rows = self._advance(imu)
        return np.concatenate([*first, rows]) if first else rows

    def step(self, sample: Sequence[float], emit: Callable[[bytes], None]) -> None:
        """`update` for one IMU row, at the least delay: `emit` gets the bytes of each estimate row.

        It usually has its row before the network runs.
        """
        _IMU_ROW.pack_into(self._sample_bytes, 0, *sample)
        if self._known_start:
            rows = self.update(self._sample)
        else:
            read, written, event = self._advance_one()
            if read == written == 1:
                try:
                    emit(self._first_estimate.tobytes())
                finally:
                    if event != pipeline.DONE:
                        self._attend_to(event, self._sample[read:])
                return
            rows = self._finish(self._sample, self._estimates, read, written, event)
        for row in rows:
            emit(row.tobytes())

    def needs_twists(self, t: float) -> bool:
        """Whether the sample of this stamp may use wheels or commands. If not, they can wait."""
        return t >= self._twists_due[0]

    def add_wheel(self, wheel: np.ndarray | TwistRow) -> None:
        """Queue wheel rows until the IMU's time reaches them. A full queue loses its oldest."""
        self._wheels.add(wheel)

    def add_command(self, command: np.ndarray | TwistRow) -> None:
        """Queue command rows likewise. One whose stamp is NaN holds from now."""
        self._commands.add(command)

    def carry_on(self) -> np.ndarray:
        """Declare the IMU silent up to the newest wheel row, and return those rows' estimates."""
        silent = self._newest_wheel[0] > self._stamp[0] + LEAP_S or self.state.stream.silent
        return (
            self._by_wheels(np.inf)
            if silent and self.state.stream.samples
            else np.empty((0, ESTIMATE_WIDTH))
        )

    def set_mount(self, mount: Mount) -> None:
        """Take a mounting from TF. If it is news, restart the filter from the published pose."""
        before, self._mount = self._mounting(), mount
        if not self.state.stream.samples:
            self._begin_drive()
        elif self.state.faults.mount_guessed or not np.allclose(
            np.r_[before], np.r_[self._mounting()]
        ):
            self.state.stream.mount, self.state.faults.mount_guessed = self._mounting()[0], 0
            self._restart()

    def set_pose(self, position: np.ndarray, quaternion: np.ndarray) -> None:
        """Declare base_link's position and heading in odom. Speed and calibration are kept."""
        s = self.state
        start.set_pose(s.ekf, s.output, np.asarray(position, float), np.asarray(quaternion, float))

    def status(self) -> Status:
        """Report faults, counters and what has been learned."""
        status = status_of(self.state, self._settings.view(np.recarray)[0])
        status.values["resets: time went back"] = self.loops
        return self.source.report(status) if self.source else status

    def faults(self) -> list[Fault]:
        """Report all that has been amiss since the first sample, and when."""
        network = self.source.report(Status((), (), {})).warnings if self.source else ()
        return history_of(self.state) + [Fault(text) for text in network]

    def _advance(self, imu: np.ndarray) -> np.ndarray:
        out = np.empty((len(imu) + 1, ESTIMATE_WIDTH))
        return self._finish(
            imu, out, *pipeline.advance(self._state, self._settings, imu, out, 0, 0)
        )

    def _finish(
        self, imu: np.ndarray, out: np.ndarray, read: int, written: int, event: int
    ) -> np.ndarray:
        """Go on from where `pipeline.advance` has stopped, to the end of the rows."""
        parts: list[np.ndarray] = []
        while event != pipeline.DONE:
            if event == pipeline.SILENCE:
                parts += [out[:written], self._by_wheels(self.state.stream.held[0])]
                out, written = out[written:], 0
            elif event == pipeline.LOOPED:
                held = self.state.stream.held[None][: self.state.stream.holding].copy()
                self.loops += 1
                self._clear("stream", "faults")
                self._begin_drive()
                return np.concatenate([*parts, out[:written], self.update(np.r_[held, imu[read:]])])
            else:
                self._attend_to(event, imu[read:])
            read, written, event = pipeline.advance(
                self._state, self._settings, imu, out, read, written
            )
        return np.concatenate([*parts, out[:written]]) if parts else out[:written]

    def _attend_to(self, event: int, upcoming: np.ndarray) -> None:
        if event == pipeline.NETWORK_DUE and self.source:
            self.source.step(upcoming)
        elif event == pipeline.ALIGNED:
            self._level()
        elif event == pipeline.DIVERGED:
            self.state.faults.restarts += 1
            self._restart()
            lost_m = norm(self.state.output.position) + 1.0
            ekf.forget(self.state.ekf, ekf.ATTITUDE + 2, 1, 1.0)
            ekf.forget(self.state.ekf, ekf.POSITION, 3, lost_m)

    def _by_wheels(self, until: float) -> np.ndarray:
        queue = self.state.wheel_rows
        out = np.empty((queue.written - queue.read, ESTIMATE_WIDTH))
        return out[: pipeline.advance_by_wheels(self._state, self._settings, until, out)]

    def _mounting(self) -> tuple[np.ndarray, np.ndarray]:
        mount = self.config.mounting(self._mount)
        return np.array(from_rpy(*mount.rpy)), np.array(mount.xyz)

    def _clear(self, *parts: str) -> None:
        for name in parts:
            self._state[name] = np.zeros(1, pipeline.STATE[name])

    def _begin_drive(self) -> None:
        t, o, config = self.state.stream, self.state.output, self.config
        self._clear("output")
        self._known_start = config.initial_velocity is not None
        t.units.stated = GYRO_UNITS[config.gyro_unit], ACCEL_UNITS[config.accel_unit]
        t.mount, t.period_s, t.replaying = (
            self._mounting()[0],
            stream.SLOWEST_PERIOD_S,
            self._replaying,
        )
        o.attitude = config.initial_orientation if self._known_start else (0.0, 0.0, 0.0, 1.0)
        o.position = config.initial_position if self._known_start else 0.0
        self._restart()

    def _restart(self) -> None:
        """Begin a blank filter at the published pose."""
        s = self.state
        pose = s.output.position.copy(), s.output.attitude.copy()
        self._clear(*(name for name in pipeline.STATE.names or () if name not in INPUTS))
        s.output.position, s.output.attitude = pose
        s.ekf.lever_arm = self._mounting()[1]
        start.set_priors(s.ekf, s.output, self.config)
        s.wheels.report.usual_delay_s = self.config.wheel_delay
        if self.source:
            self.source.reset(self._state, self._settings)

    def _level(self) -> None:
        """Gravity is found. If it shows that an unknown mounting is not upright, look again."""
        s = self.state
        turn = start.upright_turn(s.alignment.force)
        if any(turn) and self._mount is None and self.config.imu_mount_rpy is None:
            s.stream.mount, s.faults.mount_guessed = compose(exp(turn), s.stream.mount), 1
            self._restart()
            return
        start.begin_level(s.ekf, s.output, self.config, s.alignment.force, s.vibration.shake[1])
        s.alignment.done, s.gap.blind_s = 1, 0.0
        if self.config.use_constraints and not norm(s.ekf.velocity):
            presume_rest(s.rest)
