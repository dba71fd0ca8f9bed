"""When frames come out, on a simulated clock that ticks as the node's does."""

from math import ceil

import numpy as np
import pytest

from vifit_ros.core.config import Config
from vifit_ros.core.inputs import CameraFrame
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.evaluation.fill import fill
from vifit_ros.live.silence import PERIOD_S, Silence
from vifit_ros.recordings.simulator import simulate_walks

WALKS = simulate_walks(seed=101, duration_s=12, phones=1)
# The camera drops out from 6 s to 9 s.
INPUTS = [i for i in WALKS.recording().inputs() if type(i) is not CameraFrame or not 6 < i.t < 9]


def prompt(t):
    return 0.004


def live(detector_s, phone_s=prompt, clock_s=0.0, **settings):
    """Return each frame with its delay, and the Reconstructor. With None, no phone is heard."""
    events = [(t, None) for t in np.arange(0.001, 12, PERIOD_S).tolist()]
    for item in INPUTS:
        if delay_of := detector_s if isinstance(item, CameraFrame) else phone_s:
            events.append((item.t + delay_of(item.t), item))
    reconstructor, out = Reconstructor(Config(**settings), WALKS.camera), []
    for now, item in sorted(events, key=lambda event: event[0]):
        at = now + clock_s
        frames = reconstructor.advance(at) if item is None else reconstructor.add(item, at)
        out += [(frame, now - frame.t) for frame in frames if 2 < frame.t < 10]
    return out, reconstructor


def batches(t):
    """A post each second, which takes another second."""
    return ceil(t) - t + 1.0


@pytest.mark.parametrize("clock_s", [0, 1e6])
@pytest.mark.parametrize("phone_s", [prompt, batches, None])
def test_real_frames_go_at_once_and_filled_ones_when_due(phone_s, clock_s):
    out, reconstructor = live(lambda t: 0.01, phone_s, clock_s)
    assert [frame.t for frame, _ in out] == pytest.approx(np.arange(21, 100) / 10)
    assert [delay for frame, delay in out if frame.real] == pytest.approx([0.01] * 50)
    assert max(delay for frame, delay in out if not frame.real) < 0.06
    status = reconstructor.status()
    assert not any(status.clock_offsets_s.values())
    assert not status.warnings and not any(name.startswith("late") for name in status.counts)


@pytest.mark.parametrize("phone_s", [prompt, batches, None])
@pytest.mark.parametrize("slowest_s", [0.1, 0.7])
def test_a_slow_detector_s_frames_are_not_filled_and_sent_again(slowest_s, phone_s):
    rng = np.random.default_rng(0)
    out, _ = live(lambda t: slowest_s - rng.uniform(0, 0.09), phone_s)
    assert [frame.t for frame, _ in out] == pytest.approx(np.arange(21, 100) / 10)
    assert sum(frame.real for frame, _ in out) == 50
    assert max(delay for _, delay in out) < slowest_s + 0.05


def test_a_phone_whose_batches_are_a_second_late_keeps_its_owner_s_box():
    out, _ = live(lambda t: 0.01, lambda t: batches(t) + 0.2)
    assert all(frame.tracks[0].phone for frame, _ in out if 4 < frame.t < 7.5)


def test_a_steady_stream_that_seems_a_second_late_has_a_wrong_clock():
    _, reconstructor = live(lambda t: 0.01, lambda t: 1.2)
    assert reconstructor.status().clock_offsets_s == {"phone_0": pytest.approx(1.2)}


def test_one_slow_frame_does_not_slow_the_filled_ones():
    out, _ = live(lambda t: 0.09 if t == 5 else 0.01)
    assert [frame.t for frame, _ in out if frame.late] == [5]
    assert max(delay for frame, delay in out if not frame.real) < 0.06


def test_with_no_max_wait_boxes_run_ahead_of_a_slow_detector():
    out, _ = live(lambda t: 0.35, max_wait=0)
    assert all(delay < 0.03 and frame.tracks for frame, delay in out if not frame.late)
    assert sum(frame.late for frame, _ in out) == 50


def test_a_replay_on_no_clock_is_paced_by_its_stamps_alone():
    reconstructor = Reconstructor(Config(), WALKS.camera)
    for item in INPUTS:
        assert not reconstructor.advance(1e6 + 2 * item.t)  # at half speed
        assert not any(frame.late for frame in reconstructor.add(item, 1e6 + 2 * item.t))


def test_fill_keeps_to_a_file_s_uneven_frames():
    walks = simulate_walks(seed=101, duration_s=5, phones=1)
    walks.frame_t[5::7] += 0.045
    assert [frame.t for frame in fill(walks.recording(), Config(), 3)][:50] == list(walks.frame_t)


def test_the_clock_does_not_speak_while_input_may_be_queued():
    silence = Silence(wait_s=1.0)

    def read_all(steady_s, heard):
        silence.broken = heard
        return silence.tick(steady_s, steady_s, paced=True)[0]

    ticks = [(0.02, True), (0.5, False), (0.7, True), (0.72, True), (1.0, False), (1.3, False)]
    assert [read_all(*tick) for tick in ticks] == [True, False, False, True, False, True]


def test_nothing_arrives_before_the_camera_s_latest_stamp():
    silence = Silence(wait_s=1.0)
    silence.info_t = 12.0
    assert [silence.arrival_s(now_s) for now_s in (11.0, 12.5, 2.0)] == [12.0, 12.5, 2.0]


@pytest.mark.parametrize(("speed", "paced", "ends"), [(1, True, 0), (0, True, 1), (1, False, 1)])
def test_held_frames_are_let_go_once_when_no_clock_can_free_them(speed, paced, ends):
    silence = Silence(wait_s=1.0)
    assert not silence.tick(30.0, 30.0 * speed, paced)[1]  # A stall is not the end of the input.
    times = 30 + PERIOD_S * np.arange(1, 200)
    assert sum(silence.tick(t, t * speed, paced)[1] for t in times) == ends
