"""Track ids that name no phone."""

import numpy as np
import pytest

from studies.vifit.experiments import association_study
from vifit_ros.core.association import match_probabilities
from vifit_ros.core.config import Config
from vifit_ros.evaluation.fill import fill
from vifit_ros.recordings.simulator import simulate, simulate_walks
from vifit_ros.recordings.variations import edit_frames, hide_ids


def edited(recording, edit):
    return edit_frames(recording, lambda: lambda frame: frame._replace(detections=edit(frame)))


def test_phones_find_their_owners_among_passers_by():
    scenes = [simulate_walks(seed, 15, phones=3, passers_by=3) for seed in (201, 202, 203)]
    counts = association_study(scenes, Config(), occlude=True)
    assert counts["phones"] == 9 and counts["bound"] >= 8 and counts["wrong"] == 0


def test_a_phone_whose_owner_is_elsewhere_stays_unbound():
    scene = simulate(204, 20, phones=2, passers_by=3)
    strangers = edited(scene, lambda f: [d for d in f.detections if d.id not in scene.phones])
    assert not any(t.phone for frame in fill(hide_ids(strangers), Config()) for t in frame.tracks)


def test_a_new_id_after_occlusion_inherits_the_phone():
    def retrack(frame):
        return (
            []
            if 10 < frame.t < 11.5
            else [d._replace(id=str(frame.t > 10)) for d in frame.detections]
        )

    frames = list(fill(edited(simulate(205, 14, phones=1), retrack), Config()))
    assert [(t.id, t.phone, t.seen) for t in frames[110].tracks] == [("False", "phone_0", False)]
    assert [(t.id, t.phone, t.seen) for t in frames[125].tracks] == [("True", "phone_0", True)]


def test_a_detector_without_ids_works():
    nameless = edited(
        simulate(205, 12, phones=1), lambda f: [d._replace(id="") for d in f.detections]
    )
    assert [track.phone for track in list(fill(nameless, Config()))[-2].tracks] == ["phone_0"]


def test_two_equally_good_tracks_share_the_probability():
    assert match_probabilities(np.full((2, 1), 10.0)) == pytest.approx(0.5, abs=0.01)
    assert match_probabilities(np.array([[10.0, 10.0], [-20.0, 20.0]]))[0, 0] > 0.99
