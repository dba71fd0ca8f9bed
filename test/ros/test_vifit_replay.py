"""Recordings played to the installed ViFiT node give what `vifit fill` gives."""

import subprocess
import sys

import numpy as np
import pytest
from command_line import run_command
from PIL import Image
from ros_harness import ROOT, running
from vifit_feed import stamp

from formerreckoning_ros.msg import TrackArray
from vifit_ros.cli import app
from vifit_ros.recordings.walks import load_walks

WAIT_FOR = ("--wait-for", "/imu", "--wait-for", "/detections")


def vifit(*arguments):
    assert run_command(app, *arguments) == 0


@pytest.fixture(params=["simulated", "walks/test"])
def npz(request, tmp_path):
    if request.param != "simulated":
        return request.getfixturevalue("shared_data") / "walks/test/outdoor_a/00.npz"
    vifit("simulate", "--out", tmp_path / "00.npz", "--duration", 20, "--passers-by", 1)
    return tmp_path / "00.npz"


def test_the_live_node_gives_the_boxes_of_fill_to_half_a_pixel(npz, tmp_path):
    vifit("convert", npz, "--out", tmp_path / "bag")
    vifit("fill", npz, "--out", tmp_path / "filled", "--keep-every", 29)
    walks, expected = load_walks(npz), dict(np.load(tmp_path / "filled/00.npz"))
    parameters = {
        "reliable_input": True,
        "reorder_window": 10.0,
        "use_sim_time": True,
        "clock_tolerance": 60.0,
    }
    with running("vifit_node", parameters, namespace="/") as node:
        heard = node.probe.collect(TrackArray, "tracks")
        node.wait(lambda: "ready:" in node.log(), "the node to be ready")
        node.status()  # Now the node knows of the reader above, too.
        vifit("play", tmp_path / "bag", "--keep-every", 29, "--rate", 15, *WAIT_FOR)
        node.wait(lambda: heard and stamp(heard[-1]) > walks.frame_t[-1] - 0.01, "the last frame")
    frames = heard[: len(walks.frame_t)]
    assert [stamp(frame) for frame in frames] == pytest.approx(walks.frame_t, abs=1e-5)
    assert [frame.frame_received for frame in frames] == [i % 29 == 0 for i in range(len(frames))]
    live = {name: np.full((len(frames), 4), np.nan) for name in walks.subjects}
    for index, frame in enumerate(frames):
        for track in frame.tracks:
            live[track.id][index] = track.center_x, track.center_y, track.size_x, track.size_y
    assert sum(np.isfinite(boxes[:, 0]).sum() for boxes in live.values()) > 200
    for k, name in enumerate(expected["names"]):
        assert np.allclose(
            live[name], expected[f"boxes_{k}"][:, [0, 1, 3, 4]], 0, 0.5, equal_nan=True
        )


def test_the_demo_prints_the_iou_and_saves_an_animation(tmp_path):
    vifit("simulate", "--out", tmp_path / "walk.npz", "--duration", 7)
    demo = [sys.executable, ROOT / "vifit_ros/demo.py", tmp_path / "walk.npz", "--out", tmp_path]
    printed = subprocess.check_output(demo, text=True)
    assert 0.2 < float(printed.partition("mean IoU ")[2].split()[0]) < 1
    assert Image.open(tmp_path / "walk.gif").n_frames > 60
