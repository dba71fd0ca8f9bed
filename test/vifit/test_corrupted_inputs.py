"""Whatever comes in, every number that goes out is finite, and good input is served again."""

from math import inf, isfinite, nan

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.inputs import CameraFrame, ImuSample, MagSample
from vifit_ros.core.phone import FIELD, INERTIAL, MAX_ROWS
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.recordings.simulator import simulate
from vifit_ros.recordings.variations import drop_frames, hide_ids

RECORDING = simulate(seed=5, duration_s=6, phones=2, passers_by=1)
NAMED, NUMBERED = (list(drop_frames(r, 3).inputs()) for r in (RECORDING, hide_ids(RECORDING)))
NASTY = [nan, inf, -inf, 0.0, -1.0, 1e-30, 2.5, 60.0, -250.0, 9000.0, 1e12, 1e300]


def corrupt(item, rng):
    def nasty(value):
        return NASTY[rng.integers(len(NASTY))] if rng.random() < 0.4 else value

    if rng.random() < 0.2:
        return item._replace(
            t=item.t + rng.choice([nan, inf, -0.3, -1.5, -30, 0.5, 4, 20, 1e9, -item.t])
        )
    if isinstance(item, CameraFrame):
        spoiled = [
            d._make([rng.choice([d.id, "", "phone_0"]).item(), *map(nasty, d[1:])])
            for d in item.detections or ()
        ]
        return item._replace(detections=spoiled * int(rng.integers(3)))
    fields = [
        list(map(nasty, part)) if isinstance(part, tuple) else nasty(part) for part in item[2:]
    ]
    return item._make([*item[:2], *fields])


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**31),
    share=st.sampled_from([0.003, 0.03, 0.3]),
    inputs=st.sampled_from([0, 1]),
    delay_s=st.sampled_from([0, 1]),
    known=st.booleans(),
    timed=st.booleans(),
)
def test_corrupted_streams_give_finite_boxes_and_recover(
    seed, share, inputs, delay_s, known, timed
):
    rng, frames = np.random.default_rng(seed), []
    reconstructor = Reconstructor(
        Config(smoothing_delay=delay_s), RECORDING.camera if known else Camera()
    )
    for item in (NAMED, NUMBERED)[inputs]:
        chance = share * (10 if isinstance(item, CameraFrame) else 1)
        for _ in range(rng.choice([0, 2]) if rng.random() < share else 1):
            spoiled = corrupt(item, rng) if rng.random() < chance else item
            frames += reconstructor.add(spoiled, item.t if timed else None)
    assert np.isfinite(reconstructor.camera.intrinsics).all()
    for item in NAMED:
        frames += reconstructor.add(item._replace(t=item.t + 500), item.t + 500 if timed else None)
    frames += reconstructor.flush()
    for track in (track for frame in frames for track in frame.tracks):
        assert isfinite(sum((*track[2:6], *track.covariance, track.expected_iou, track.unseen_s)))
        if not track.seen:
            xx, xy, yy = track.covariance
            assert (
                min(track.width, track.height, track.depth_m, xx) > 0 and xx * yy >= 0.999 * xy**2
            )
    assert {track.phone for track in frames[-2].tracks if not track.seen} > {"phone_0", "phone_1"}


def test_queues_are_bounded_when_time_stands_still():
    reconstructor = Reconstructor(Config())
    reconstructor.add(CameraFrame(0.0, []))
    for count in range(2 * MAX_ROWS):
        reconstructor.add(ImuSample(count * 1e-9, "a", (0, 0, 9.8), (0, 0, 0)))
        reconstructor.add(MagSample(count * 1e-9, "a", (20, 0, -40)))
    phone = reconstructor._phones.by_name["a"]
    assert len(phone._inertial) / INERTIAL.size == len(phone._fields) / FIELD.size == MAX_ROWS
