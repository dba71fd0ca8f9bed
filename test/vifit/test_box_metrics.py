"""Our metrics against the reference scorer, and the shipped model against its promises."""

import json
import runpy
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from reckoning_common.errors import ReckoningError
from studies.vifit.experiments import at_interval
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.inputs import CameraFrame, Detection
from vifit_ros.core.outputs import Frame, Track
from vifit_ros.evaluation.animation import save_animation
from vifit_ros.evaluation.baselines import BASELINES, INTERPOLATION
from vifit_ros.evaluation.fill import blank_tables, fill, streaming_method, write_boxes
from vifit_ros.evaluation.metrics import required_frames, score, summarise
from vifit_ros.evaluation.report import Comparison, evaluate, summary_table
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.simulator import simulate, simulate_walks
from vifit_ros.recordings.variations import withhold
from vifit_ros.recordings.walks import load_walks


@pytest.fixture(scope="module")
def test_walks(shared_data):
    return [load_walks(path) for path in sorted(shared_data.glob("walks/test/*/*.npz"))]


def test_figures_equal_the_reference_scorers(shared_data, tmp_path):
    scorer = runpy.run_path(str(shared_data.parent / "score" / "score_boxes.py"))
    source = shared_data / "walks/train/outdoor_a/01.npz"
    walks = load_walks(source)
    write_boxes(walks.recording(), fill(walks.recording(), Config(), 29), tmp_path / "01.npz")
    theirs = scorer["summarise"](scorer["score_sequence"](source, tmp_path / "01.npz", 29))
    ours = at_interval([walks], streaming_method(Config()), 29)
    assert [ours[key] for key in ("iou", "ap50", "ap10", "depth_error_m")] == pytest.approx(
        theirs[:4]
    )


def test_changing_ids_are_written_one_table_at_a_time(tmp_path):
    def inputs():
        return (CameraFrame(k / 10, [Detection(str(k // 5), k, 2, 3, 4)]) for k in range(2000))

    frames = (
        Frame(t, [Track(name, "", *box, (0, 0, 0), 1, 0, 0, (0, 0), 0)], True, False)
        for t, [(name, *box)], _ in inputs()
    )
    tracemalloc.start()
    write_boxes(Recording("ids", Camera(), inputs), frames, tmp_path / "ids.npz")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 3e6  # The 400 tables come to 32 MB.
    with np.load(tmp_path / "ids.npz") as arrays:
        assert arrays["names"][7] == "7" and arrays["boxes_7"].shape == (2000, 5)
        assert np.flatnonzero(arrays["boxes_7"][:, 0] > 0).tolist() == [35, 36, 37, 38, 39]


def test_simple_baselines_score_as_published_with_the_data(test_walks):
    methods = (BASELINES["Broadcast"], BASELINES["Constant velocity"], INTERPOLATION)
    assert [at_interval(test_walks, m, 29)["iou"] for m in methods] == pytest.approx(
        [0.16, 0.31, 0.62], abs=0.006
    )


def test_the_shipped_model_keeps_its_accuracy(test_walks):
    causal = at_interval(test_walks, streaming_method(Config()), 29)
    assert causal["iou"] >= 0.6 and 0.9 <= causal["inside_95"] <= 0.99
    assert at_interval(test_walks, streaming_method(Config(), smooth=True), 29)["iou"] >= 0.75


def test_zeros_count_and_shown_frames_do_not():
    walks = simulate_walks(0, 1, 1)
    walks.subjects["phone_0"].boxes[:] = (100, 100, 5, 20, 40)
    tables = blank_tables(walks)
    tables["phone_0"][:7, :5] = (
        110,
        100,
        6,
        20,
        40,
    )  # A third overlaps; frames 7 to 9 are missing.
    figures = summarise(score(walks, tables, np.arange(10) % 5 == 0))
    assert figures["iou"] == pytest.approx(5 / 3 / 8) and figures["ap10"] == 5 / 8
    assert (figures["ap50"], figures["distance_px"], figures["depth_error_m"]) == (0, 10, 1)
    assert figures["diou"] == pytest.approx((5 * (2 / 3 + 100 / 2500) + 3 * 2) / 8)


def test_a_frame_is_required_only_after_a_poor_window():
    walks = simulate_walks(0, 6, 1)
    boxes = walks.subjects["phone_0"].boxes
    boxes[:], boxes[21:, 0] = (100, 100, 5, 20, 40), 500
    assert required_frames(walks, BASELINES["Broadcast"], 10) == (2, 6)


def test_the_summary_gives_the_gap_in_seconds_and_the_learned_camera(tmp_path):
    truth = simulate(3, 7, 2, frame_rate_hz=3)
    result = evaluate([withhold(truth, pose=True)], Config(), tmp_path, keep_every=9)
    (camera,) = result["cameras"]
    assert camera["learned"] == ["height_m", "pitch_rad"]
    assert camera["height_m"] == pytest.approx(truth.camera.height_m, rel=0.15)
    for text in (summary_table(result), (tmp_path / "report.html").read_text()):
        assert "a gap of 3.0 s" in text and f"{camera['height_m']:.3f}*" in text


def test_a_long_recording_is_scored_in_pieces_to_the_same_figures(monkeypatch):
    def held(comparison):
        comparison.add(simulate(3, 6.1, 2))
        figures = comparison.result()["methods"]["Broadcast"]["overall"]
        return [figures["iou"], figures["distance_px"], comparison.result()["scored_frames"]]

    whole = held(Comparison(Config(), 10, False))
    monkeypatch.setattr("vifit_ros.evaluation.report.PIECE_S", 2.0)
    monkeypatch.setattr("vifit_ros.evaluation.report.MOST_PLOTTED", 50)
    assert held(pieces := Comparison(Config(), 10, False)) == pytest.approx(whole)
    assert len(pieces.records()["ViFiT"]) == 50


def test_the_report_and_the_animation(tmp_path):
    recording = replace(simulate(3, 7, 2, 1), name="<b>$x$")
    result = evaluate([recording], Config(), tmp_path, smooth=True)
    overlaps = {name: figures["overall"]["iou"] for name, figures in result["methods"].items()}
    assert max(overlaps, key=overlaps.get) == "ViFiT, smoothed" and len(overlaps) == 8
    assert json.loads((tmp_path / "metrics.json").read_text())["scored_frames"] > 100
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == 3 and "<b>" not in page
    with pytest.raises(ReckoningError, match="exists"):
        evaluate([recording], Config(), tmp_path)
    short = simulate(3, 1, 1)
    save_animation(short, fill(short, Config(), 5), tmp_path / "walk.gif")
    with Image.open(tmp_path / "walk.gif") as animation:
        assert animation.n_frames >= 10
