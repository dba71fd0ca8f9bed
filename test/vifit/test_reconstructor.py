"""The streaming object, on simulated walkers and with the shipped model."""

import subprocess
import sys
from dataclasses import replace
from math import nan

import numpy as np
import pytest

from studies.vifit.experiments import at_interval
from vifit_ros.core.boxes import iou
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.inputs import CameraFrame, Detection, ImuSample, MagSample, RangeSample
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.evaluation.baselines import BASELINES
from vifit_ros.evaluation.fill import fill, fill_on_request, streaming_method, tabulate
from vifit_ros.evaluation.metrics import mean
from vifit_ros.recordings.simulator import simulate_walks
from vifit_ros.recordings.variations import drop_frames, withhold

WALKS = simulate_walks(seed=101, duration_s=30, phones=2, passers_by=1)
FULL = list(WALKS.recording().inputs())
# As a node sees them: dropped frames leave no trace.
SPARSE = [i for i in drop_frames(WALKS.recording(), 29).inputs() if i[1] is not None]


def run(inputs, camera=WALKS.camera, **settings):
    """Inputs may be (input, time of arrival) pairs."""
    reconstructor, frames = Reconstructor(Config(**settings), camera), []
    for item in inputs:
        frames += reconstructor.add(*item) if type(item) is tuple else reconstructor.add(item)
    return frames + reconstructor.flush(), reconstructor


def boxes(frames):
    tables = tabulate(WALKS, frames)
    return np.stack([tables["phone_0"], tables["phone_1"]])


def overlap(frames, first=0):
    truth = np.stack([WALKS.subjects[f"phone_{k}"].boxes for k in (0, 1)])[:, first:]
    return iou(truth, boxes(frames)[:, first:])[np.isfinite(truth[..., 0])].mean()


def delayed(inputs, delay_of):
    return sorted(
        ((item, round(item.t + delay_of(item), 6)) for item in inputs), key=lambda pair: pair[1]
    )


@pytest.fixture(scope="module")
def reference():
    return run(SPARSE)[0]


def test_every_frame_comes_out_and_beats_constant_velocity(reference):
    np.testing.assert_allclose([frame.t for frame in reference][:300], WALKS.frame_t, atol=1e-9)
    assert [frame.real for frame in reference[:300]] == [i % 29 == 0 for i in range(300)]
    rival = at_interval([WALKS], BASELINES["Constant velocity"], 29)["iou"]
    assert overlap(reference) > max(0.6, 1.5 * rival)


def test_fill_gives_the_same_boxes_as_a_stream_with_frames_missing(reference):
    np.testing.assert_allclose(
        boxes(fill(WALKS.recording(), Config(), 29)), boxes(reference), atol=0.01
    )


@pytest.mark.parametrize("delay_s", [0.0, 2.0])
def test_nothing_stamped_later_changes_a_frame(delay_s):
    def spoil(item):
        if isinstance(item, CameraFrame):
            return item._replace(detections=[d._replace(x=d.x + 90) for d in item.detections])
        return item._replace(**{item._fields[2]: np.multiply(item[2], 0.7).tolist()})

    cut_s = 14.45
    whole = boxes(run(SPARSE, smoothing_delay=delay_s)[0])
    other = boxes(run([spoil(i) if i.t > cut_s else i for i in SPARSE], smoothing_delay=delay_s)[0])
    before = WALKS.frame_t < cut_s - delay_s
    assert np.isfinite(whole[:, before]).mean() > 0.5
    np.testing.assert_array_equal(whole[:, before], other[:, before])
    assert np.nanmax(np.abs(whole - other)[:, np.flatnonzero(~before)[:2]]) > 1


def test_order_of_arrival_within_the_reorder_window_changes_nothing(reference):
    def delay_of(item):  # Late detections, and phones that send a batch every 0.25 s.
        return 0.3 if isinstance(item, CameraFrame) else 0.25 - (item.t + len(item) / 9) % 0.25

    np.testing.assert_allclose(
        boxes(run(delayed(SPARSE, delay_of), reorder_window=0.4)[0]), boxes(reference), atol=0.01
    )


def test_detections_later_than_the_wait_pass_through_and_still_correct(reference):
    frames, _ = run(delayed(SPARSE, lambda i: 0.7 * isinstance(i, CameraFrame)), max_wait=0.1)
    assert [f.t for f in frames if f.late] == [i.t for i in SPARSE if isinstance(i, CameraFrame)]
    settled = np.arange(300) % 29 > 8
    assert np.nanmedian(np.abs(boxes(frames) - boxes(reference))[:, settled, 0]) < 2


def test_each_phone_may_have_its_own_clock(reference):
    shifts = {"phone_0": 3.2, "phone_1": -86400.0}
    frames, reconstructor = run(
        (i if isinstance(i, CameraFrame) else i._replace(t=i.t - shifts[i.phone]), i.t + 0.01)
        for i in SPARSE
    )
    assert reconstructor.status().clock_offsets_s == pytest.approx(shifts, abs=0.02)
    assert overlap(frames) > overlap(reference) - 0.03


def test_a_second_pass_equals_the_first(reference):
    frames, reconstructor = run(SPARSE + SPARSE)
    np.testing.assert_array_equal(boxes(frames[len(reference) :]), boxes(reference))
    assert reconstructor.status().counts["resets"] == 1


def test_detections_pass_through_unchanged_even_with_no_area():
    odd = [Detection("", 5.5, 6.5, 0.0, 0.0), Detection("7", 400.25, 300.0, 50.0, 120.0, 6.0)]
    frames, _ = run([CameraFrame(0.0, odd, "message")])
    assert [track[2:6] for track in frames[0].tracks] == [d[1:5] for d in odd]
    assert (frames[0].source, frames[0].tracks[1].depth_m) == ("message", 6.0)
    assert all(track.seen and not track.phone for track in frames[0].tracks)


def without(name, start_s, end_s):
    return [
        i._replace(detections=[d for d in i.detections if d.id != name])
        if isinstance(i, CameraFrame) and start_s < i.t < end_s
        else i
        for i in FULL
    ]


def test_someone_hidden_in_a_real_frame_is_filled():
    frames, _ = run(without("phone_0", 10, 12))
    (track,) = [track for track in frames[115].tracks if track.phone == "phone_0"]
    assert frames[115].real and not track.seen and track.unseen_s == pytest.approx(1.5)
    assert iou(WALKS.subjects["phone_0"].boxes[115], boxes(frames)[0, 115]) > 0.5


def test_no_box_is_invented_for_a_phone_never_seen():
    frames, _ = run(without("phone_0", -1, 99))
    assert not any(track.phone == "phone_0" for frame in frames for track in frame.tracks)


def test_a_track_ends_when_its_phone_falls_silent_or_it_is_too_uncertain():
    hidden = without("phone_0", 10, 99)
    silent, reconstructor = run([i for i in hidden if i[1] != "phone_0" or i.t < 10])
    assert np.flatnonzero(np.isfinite(boxes(silent)[0, :, 0]))[-1] in range(115, 122)
    assert reconstructor.status().phones == ["phone_1"]
    unsure, _ = run(hidden, max_position_sigma=0.3)
    assert np.flatnonzero(np.isfinite(boxes(unsure)[0, :, 0]))[-1] in range(102, 180)


@pytest.mark.parametrize("missing", [MagSample, RangeSample])
def test_a_missing_sensor_is_ordinary(missing):
    assert overlap(run([i for i in SPARSE if not isinstance(i, missing)])[0], 29) > 0.55


def test_the_imu_is_what_fills_the_gaps(reference):
    assert overlap(run(SPARSE, use_imu=False)[0]) < overlap(reference) - 0.1


def test_an_unknown_camera_is_learned_without_depth():
    flat = withhold(WALKS.recording(), pose=True, depth=True)
    camera = run(flat.inputs(), flat.camera)[1].camera
    assert camera.pitch_rad == pytest.approx(WALKS.camera.pitch_rad, abs=0.03)
    assert camera.height_m == pytest.approx(WALKS.camera.height_m, rel=0.12)
    assert overlap(fill(replace(flat, camera=Camera()), Config(), 29), 58) > 0.5


def test_the_access_point_may_stand_elsewhere():
    def moved(item):
        return item._replace(range_m=item.range_m + 30) if isinstance(item, RangeSample) else item

    _, told = run(map(moved, FULL), access_point_xyz=(-30, 0, 0))
    _, untold = run(map(moved, FULL))
    surprises = [
        np.abs(r.tracks[0].history.rows["range_innovation"]).mean() for r in (told, untold)
    ]
    assert surprises[0] < 0.5 and surprises[0] < surprises[1]


@pytest.mark.parametrize("rate_hz", [3, 30])
def test_the_frame_rate_is_learned(rate_hz):
    walks = simulate_walks(101, 12, 1, frame_rate_hz=rate_hz)
    inputs = [i for i in walks.recording().inputs() if not isinstance(i, CameraFrame) or i.t < 9]
    frames, reconstructor = run(inputs)
    assert reconstructor.status().frame_rate_hz == pytest.approx(rate_hz)
    gap = walks.frame_t >= 9
    assert (
        iou(walks.subjects["phone_0"].boxes, tabulate(walks, frames)["phone_0"])[gap].mean() > 0.5
    )


def test_smoothing_is_better_and_the_region_is_honest():
    causal, smoothed = (
        at_interval([WALKS], streaming_method(Config(), s), 29) for s in (False, True)
    )
    assert smoothed["iou"] > causal["iou"] + 0.05
    assert causal["inside_95"] > 0.85


def test_a_higher_bar_asks_for_more_frames():
    shares = [mean(fill_on_request(WALKS, Config(request_iou=bar))[1]) for bar in (0.4, 0.7)]
    assert 0 < shares[0] < shares[1] < 0.2


def test_wrong_units_and_too_many_phones_are_reported():
    inputs = [ImuSample(t / 50, p, (0, 0, 1.0), (0, 0, 0)) for t in range(200) for p in "abc"]
    status = run([*inputs, RangeSample(4.0, "a", nan)], max_phones=2)[1].status()
    assert status.phones == ["a", "b"] and "m/s^2" in status.warnings[0]
    assert status.counts == {
        "dropped: samples from phones beyond max_phones": 200,
        "failed ranges": 1,
    }


def edited(inputs, edit):
    return [edit(i) if isinstance(i, CameraFrame) else i for i in inputs]


def scaled(frame):
    boxes = [Detection(d.id, *np.divide(d[1:5], (1280, 720) * 2)) for d in frame.detections]
    return frame._replace(detections=boxes)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda frame: frame._replace(t=frame.t - 6), "detections come 6.0 s after"),
        (lambda frame: frame._replace(t=frame.t + round(frame.t * 10) % 2 * 900), "keep jumping"),
        (scaled, "not scaled to 0-1"),
    ],
)
def test_input_that_stops_all_filling_is_named_while_it_lasts(spoil, cause):
    reconstructor = run(edited([i for i in FULL if i.t < 10], spoil))[1]
    (warning,) = reconstructor.status().warnings
    assert cause in warning
    for item in FULL:
        if 10 <= item.t < 20:
            reconstructor.add(item)
    assert not reconstructor.status().warnings


def test_a_replay_that_loops_is_no_fault_but_phones_far_behind_the_camera_are():
    opening = [i for i in FULL if i.t < 3]
    status = run(opening * 3)[1].status()
    assert not status.warnings and not any(name.startswith("late") for name in status.counts)
    counts = run(edited(opening, lambda frame: frame._replace(t=frame.t + 6)))[1].status().counts
    assert any(name.startswith("late samples") for name in counts)


@pytest.mark.parametrize(
    ("x", "frames", "size"),
    [
        (650, range(5, 90), (640, 480)),  # A tracker follows someone past the border.
        (700, [50], (640, 480)),
        (3000, [0], (640, 480)),
        (700, [50, 51, 52], (1280, 720)),
    ],
)
def test_strays_do_not_enlarge_the_guessed_image(x, frames, size):
    inside, outside = Detection("1", 300, 200, 40, 100), Detection("2", x, 200, 40, 100)
    inputs = [CameraFrame(k / 10, [inside, outside][: 1 + (k in frames)]) for k in range(90)]
    assert run(inputs, Camera())[1].camera.image_size == size


def test_the_cpu_path_never_imports_torch(tmp_path):
    script = (
        "import sys; from vifit_ros.core.reconstructor import Config, Reconstructor;"
        "Reconstructor(Config(device='cpu')).warm_up(); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 0
