"""Real detectors' boxes, people who stand, people with no phone, and a camera that moves."""

from dataclasses import replace

import numpy as np
import pytest

from studies.vifit.cases import Clip, score_clips
from vifit_ros.core.architecture import open_model
from vifit_ros.core.body import PHONE_HEIGHT_M
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.detector import noise_level
from vifit_ros.core.inputs import CameraFrame, Detection, ImuSample
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.core.track_manager import MAX_PASSERS_BY
from vifit_ros.evaluation.baselines import BASELINES
from vifit_ros.evaluation.fill import fill, streaming_method, tabulate
from vifit_ros.recordings import degrading
from vifit_ros.recordings.filming import USUAL_CAMERA, film
from vifit_ros.recordings.simulator import carry_phone, simulate_walks, wander
from vifit_ros.recordings.variations import drop_frames, withhold
from vifit_ros.training.real_people import USUAL_ERRORS
from vifit_ros.training.takes import in_batches

ROBOT_CAMERA = USUAL_CAMERA._replace(height_m=0.5, pitch_rad=0.0)


def flat(walks):
    return degrading.edit_boxes(walks, lambda boxes: boxes[:, 2].fill(np.nan))


WALKS = flat(simulate_walks(301, 40, 3))


def figures(shown, truth=WALKS, stride=29, method=None):
    return score_clips([Clip(shown, truth, stride)], method or streaming_method(Config()))


def watch(recording, **settings):
    reconstructor = Reconstructor(Config(**settings), recording.camera)
    return [f for item in recording.inputs() for f in reconstructor.add(item)], reconstructor


def noisy(walks):
    rng = np.random.default_rng(0)
    return degrading.with_errors(walks, lambda count: rng.normal(size=(count, 4)) * USUAL_ERRORS)


def legless(walks):
    rng = np.random.default_rng(0)
    return degrading.with_hidden_legs(walks, 0.25, 20, lambda count: np.full(count, 0.4), rng)


@pytest.fixture(scope="module")
def clean():
    return figures(WALKS)


@pytest.mark.parametrize(("spoil", "cost"), [(noisy, 0.15), (legless, 0.08)])
def test_spoiled_boxes_cost_little_and_the_doubt_is_honest(clean, spoil, cost):
    got = figures(spoil(WALKS))
    assert got["iou"] > clean["iou"] - cost and got["too_wide"] < 0.02
    assert got["inside_95"] > 0.85 and abs(got["expected_iou"] - got["iou"]) < 0.1


def test_the_detectors_noise_is_learned_from_a_few_frames():
    levels = [
        noise_level(
            watch(drop_frames(w.recording(), 29))[1]._pipeline.manager.detector[0]["levels"]
        )
        for w in (WALKS, noisy(WALKS))
    ]
    assert levels[0] < 3 < 4 < levels[1]


def test_hidden_legs_do_not_mislead_the_learned_camera():
    camera = watch(withhold(legless(WALKS).recording(), pose=True))[1].camera
    assert camera.height_m == pytest.approx(2.6, rel=0.15)


def test_one_false_box_does_not_throw_a_track():
    def stray(boxes):
        boxes[99, :2] += 0.6 * boxes[99, 4]
        boxes[101:110] = np.nan

    def gap(boxes):
        boxes[101:110] = np.nan

    ends = [
        np.array(
            [
                (t.x / t.height)
                for t in watch(degrading.edit_boxes(WALKS, edit).recording())[0][109].tracks
            ]
        )
        for edit in (stray, gap)
    ]
    np.testing.assert_allclose(*ends, atol=0.25)


def test_someone_who_stands_stays_where_they_are():
    rng, still = np.random.default_rng(2), np.zeros(1001)
    people = [carry_phone(still, still + k, still + complex(6, k), rng) for k in (-2, 0, 2)]
    walks = flat(film(people, USUAL_CAMERA, 20, rng))
    held = figures(walks, walks, method=BASELINES["Broadcast"])
    assert figures(walks, walks)["iou"] > held["iou"] - 0.03


def test_people_with_no_phone_are_filled_as_well_as_by_a_straight_line():
    walks = degrading.without_phones(WALKS)
    line = figures(walks, walks, 10, BASELINES["Constant velocity"])
    ours = figures(walks, walks, 10)
    assert ours["iou"] > line["iou"] and ours["inside_95"] > 0.85


def passing(count, name="7"):
    return [CameraFrame(k / 10, [Detection(name, 300 + 3 * k, 350, 40, 110)]) for k in range(count)]


def filled_times(inputs, **settings):
    recording = replace(WALKS.recording(), inputs=lambda: iter(inputs))
    frames = fill(recording, Config(**settings))
    return [f.t for f in frames for track in f.tracks if not track.seen and not track.phone]


@pytest.mark.parametrize(
    ("seen", "after", "settings", "life_s"),
    [
        (10, None, {}, 3.5),
        (10, [], {}, 1.7),  # Real frames lack them.
        (1, [], {}, 0.0),  # A false box.
        (10, None, {"max_prediction": 0}, 0.0),
        (10, [Detection("8", 330, 350, 40, 110)], {}, 0.0),  # The tracker changed their id.
    ],
)
def test_a_prediction_has_a_bounded_life(seen, after, settings, life_s):
    inputs = passing(seen) + [CameraFrame(k / 10, after) for k in range(seen, 80)]
    assert len(filled_times(inputs, **settings)) / 10 == pytest.approx(life_s, abs=0.11)


def test_a_box_with_no_id_keeps_its_track_across_a_gap():
    inputs = [f if f.t < 1 or f.t > 2.5 else CameraFrame(f.t, None) for f in passing(30, "")]
    frames = fill(replace(WALKS.recording(), inputs=lambda: iter(inputs)), Config())
    assert len({track.id for frame in frames for track in frame.tracks}) == 1


def test_a_phones_owner_never_loses_a_place_to_passers_by():
    crowd = [Detection(str(k), 20 + 4 * k, 350, 40, 110) for k in range(MAX_PASSERS_BY + 5)]
    inputs = [ImuSample(k / 50, "a", (0, 0, 9.8), (0, 0, 0)) for k in range(40)]
    inputs += [
        CameraFrame(0.1, crowd),
        CameraFrame(0.3, [*crowd, Detection("a", 600, 300, 30, 80)]),
    ]
    inputs.sort(key=lambda item: item.t)
    frames = list(fill(replace(WALKS.recording(), inputs=lambda: iter(inputs)), Config()))
    assert [track.phone for track in frames[-1].tracks if track.phone] == ["a"]


def test_samples_that_come_a_second_late_still_help(clean):
    def method(walks, stride, schedule):
        return tabulate(walks, fill(in_batches(walks.recording(), 1.0), Config(), stride))

    deaf = figures(WALKS, method=streaming_method(Config(use_imu=False)))
    assert figures(WALKS, method=method)["iou"] > max(clean["iou"] - 0.08, deaf["iou"] + 0.08)


@pytest.fixture(scope="module")
def drive():
    rng, t = np.random.default_rng(3), np.arange(400) / 10
    poses = degrading.random_drive(t, 0.5, 0.4, rng) + np.array([-1, 0, 0])
    poses[:, 2] += np.pi * (1 - np.cos(2 * np.pi * np.clip((t - 30) / 6, 0, 1))) / 2  # Looks back.
    strolls = [wander(40, rng) for _ in range(3)]
    return flat(film(strolls, ROBOT_CAMERA, 40, rng, poses=poses)), strolls


def test_a_driving_camera_fills_by_its_poses(drive):
    walks = drive[0]
    ours, blind = figures(walks, walks), figures(replace(walks, camera_pose=None), walks)
    assert ours["iou"] > max(0.55, blind["iou"] + 0.2) and ours["inside_95"] > 0.85


def test_an_owner_behind_the_robot_is_still_followed_on_the_ground(drive):
    walks, strolls = drive
    frame = watch(walks.recording())[0][330]
    assert not frame.tracks and frame.pose.yaw_rad == pytest.approx(walks.camera_pose[330, 2])
    truth = {f"phone_{k}": stroll.place_at(frame.t) for k, stroll in enumerate(strolls)}
    assert len(frame.people) == 3
    for person in frame.people:
        assert abs(complex(person.x, person.y) - truth[person.phone]) < 1 and person.unseen_s > 1


def test_the_access_point_may_stand_still_while_the_camera_drives(drive):
    walks, strolls = drive
    subjects = {}
    for (name, subject), stroll in zip(walks.subjects.items(), strolls, strict=True):
        ranges = np.hypot(np.abs(stroll.place_at(subject.ftm_t) - 6j), 2 - PHONE_HEIGHT_M)
        subjects[name] = replace(subject, ftm=np.column_stack([ranges, ranges]))
    recording = replace(walks, subjects=subjects).recording()
    surprises = [
        np.mean(
            [
                np.abs(x.history.rows["range_innovation"]).mean()
                for x in watch(recording, **s)[1].tracks
            ]
        )
        for s in (
            {"access_point_frame": frame, "access_point_xyz": (0, 6, 2)}
            for frame in ("fixed", "camera")
        )
    ]
    assert surprises[0] < 0.3 * surprises[1]


def test_boxes_run_past_the_border_only_if_the_detectors_do():
    def last_filled(clip):
        boxes = [(60 - 4 * k, 60.0) for k in range(14)]
        boxes = [
            ((max(x - w / 2, 0) + x + w / 2) / 2, x + w / 2 - max(x - w / 2, 0)) if clip else (x, w)
            for x, w in boxes
        ]
        inputs = [
            CameraFrame(k / 10, [Detection("1", x, 350, w, 120)]) for k, (x, w) in enumerate(boxes)
        ]
        inputs.append(CameraFrame(1.4, None))
        recording = replace(
            WALKS.recording(), camera=Camera((1280, 720)), inputs=lambda: iter(inputs)
        )
        (track,) = list(fill(recording, Config()))[-1].tracks
        return track.x - track.width / 2

    assert last_filled(clip=False) < -10 and last_filled(clip=True) == pytest.approx(0, abs=0.01)


def test_a_model_of_format_1_runs_with_its_own_weights(shared_data, clean):
    old = open_model(shared_data / "format_1" / "vifit_fine_tuned.safetensors", "cpu")
    got = figures(WALKS, method=streaming_method(Config(), model=old))
    assert got["iou"] != clean["iou"] and got["iou"] > clean["iou"] - 0.1
