"""Running the transformer on a span of steps at once, for the same answers as step by step.

A call of the graph costs far more than a step in it. No feature depends on the filter, so where
the IMU's next rows are at hand their steps are foreseen, and one call answers them all. Live, the
same graph runs at each step on the span so far: it is causal, so the answers agree to the bit.
"""

import math

import numpy as np

from formerreckoning_ros.core import stream
from formerreckoning_ros.core.compiled import entry_point, record
from formerreckoning_ros.core.estimate import IMU_WIDTH
from formerreckoning_ros.core.network import features
from reckoning_common.inference import Runner
from reckoning_common.vectors import vector

AHEAD = record(stream=stream.STREAM, features=features.FEATURES)


class Spans:
    """Answers the steps of one drive in turn. The graph's input says how long a span is."""

    def __init__(self, runner: Runner, state: np.ndarray) -> None:
        self._runner, self._ahead = runner, np.zeros(1, AHEAD)
        self._copies = [
            (self._ahead[part].view(np.uint8), state[part].view(np.uint8))
            for part in AHEAD.names or ()
        ]
        self._features, self._lever = state["features"]["rows"][0], state["ekf"]["lever_arm"][0]
        self._steps = np.zeros(runner.shapes[0][1:])
        self._begin()
        self._foresee(np.empty((0, IMU_WIDTH)))  # loads the compiled code

    def _begin(self) -> None:
        self._memory, self._place, self._steps[:] = self._runner.blank_inputs()[1:], 0, 0.0
        self._answers: list[list[float]] = []

    def answer(self, upcoming: np.ndarray) -> list[float] | None:
        """Answer the step that has ended; None, with the memory wiped, if that is not finite.

        A step that was foreseen otherwise, as after a gap that the wheels bridged, is run again.
        """
        place = self._place
        if not (self._answers and self._steps[place].tobytes() == self._features.tobytes()):
            self._steps[place] = self._features
            if len(upcoming):
                self._foresee(upcoming)
            steps = self._steps.astype(np.float32)[None]
            answers, *self._next_memory = self._runner(steps, *self._memory)
            self._answers = answers[0].tolist()
        answer, self._place = self._answers[place], place + 1
        if not math.isfinite(sum(answer)):
            self._begin()
            return None
        if self._place == len(self._answers):
            self._memory, self._answers, self._place = self._next_memory, [], 0
        return answer

    def _foresee(self, upcoming: np.ndarray) -> None:
        for copy, original in self._copies:
            copy[:] = original
        _read_ahead(self._ahead, self._lever, upcoming, self._steps, self._place + 1)


@entry_point
def _read_ahead(
    ahead: np.ndarray, lever: np.ndarray, imu: np.ndarray, steps: np.ndarray, place: int
) -> None:
    """Fill `steps` from `place` on, as far as the IMU rows reach."""
    t, b, read = ahead[0].stream, ahead[0].features, 0
    while read < len(imu) and place < len(steps):
        action = stream.admit(t, imu[read])
        if action == stream.LOOPED:
            return
        if action != stream.SKIP:
            stream.take(t)
            if features.add_reading(b, t, vector(lever)):
                for block in range(features.BLOCKS):
                    for column in range(features.WIDTH):
                        steps[place, block, column] = b.rows[block, column]
                place += 1
        read += action != stream.TAKE_HELD
