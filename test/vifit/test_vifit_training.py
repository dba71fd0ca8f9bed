"""The teacher, the split, checkpoints, and a short fine-tuning."""

import numpy as np
import pytest
import torch

from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile
from vifit_ros.core.boxes import iou
from vifit_ros.core.config import Config
from vifit_ros.evaluation.labelling import label
from vifit_ros.recordings.filming import USUAL_CAMERA, film
from vifit_ros.recordings.simulator import simulate, simulate_walks, wander
from vifit_ros.recordings.variations import hide_ids, withhold
from vifit_ros.training import loop
from vifit_ros.training.losses import overlap_and_diou
from vifit_ros.training.options import TrainingOptions, no_progress
from vifit_ros.training.teacher import segments, split
from vifit_ros.training.train import train


def test_the_teacher_recovers_the_path_from_boxes():
    rng = np.random.default_rng(0)
    truth = wander(20, rng)
    (segment,) = segments(film([truth], USUAL_CAMERA, 20, rng), 0)
    assert np.abs(segment.stroll.place - truth.place_at(segment.stroll.t)).mean() < 0.1


def test_a_walk_shown_twice_stays_on_one_side():
    scenes = [simulate_walks(seed, 6, 1) for seed in (0, 1, 2, 3, 0, 1, 2, 3)]
    taught, aside = split(
        [segment for k, w in enumerate(scenes) for segment in segments(w, k)], 0.25, 0
    )
    assert (len(taught), len(aside)) == (6, 2) and aside[0].walks + 4 == aside[1].walks


def test_numbered_tracks_are_labelled_with_their_phones():
    truth = simulate_walks(7, 15, 2, 1)
    walks = label(withhold(hide_ids(truth.recording()), pose=True), Config())
    for phone in ("phone_0", "phone_1"):
        np.testing.assert_array_equal(walks.subjects[phone].boxes, truth.subjects[phone].boxes)
    assert walks.camera.height_m == pytest.approx(2.6, abs=0.2)


def test_the_loss_and_the_metric_agree_on_overlap():
    first, second = np.random.default_rng(0).uniform(1, 4, (2, 50, 5))
    np.testing.assert_allclose(
        overlap_and_diou(torch.tensor(first), torch.tensor(second))[0], iou(first, second)
    )


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY", 5)

    def fit(progress, resume=False):
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(3, 1))
        run = loop.Loop(network, TrainingOptions(resume=resume), tmp_path / "checkpoint", progress)
        for stage in "ab":
            run.run(
                stage,
                network.parameters(),
                lambda rng: rng.random(),
                lambda drawn: network(torch.rand(3) + drawn).square().sum(),
                12,
                0.1,
            )
        run.finish()
        return network[1].weight

    def interrupt(label, done, total):
        if (label, done) == ("b", 7):
            raise KeyboardInterrupt

    unbroken = fit(no_progress)
    with pytest.raises(KeyboardInterrupt):
        fit(interrupt)
    with pytest.raises(ReckoningError, match="resume or remove"):
        fit(no_progress)
    assert torch.equal(fit(no_progress, resume=True), unbroken)
    assert not list(tmp_path.iterdir())


def test_fine_tuning_writes_a_model_that_says_where_it_came_from(tmp_path):
    out = tmp_path / "mine.safetensors"
    result = train([simulate(11, 20, 4)], out, TrainingOptions(steps=15))
    assert result["after"]["iou"] > result["before"]["iou"] - 0.03 > 0.4
    card = ModelFile.load(out, "vifit").card
    assert card.recordings[-1] == "simulated/simulated_11" and "commercial" in card.terms
    assert list(tmp_path.iterdir()) == [out]


def test_too_little_data_is_refused(tmp_path):
    with pytest.raises(ReckoningError, match="too little to train on"):
        train([simulate(0, 3, 1)], tmp_path / "model", TrainingOptions())
