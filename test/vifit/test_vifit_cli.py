"""The `vifit` command, as a user meets it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command_line import run_command

import vifit_ros
from reckoning_common.bags import BagReader, stamp_seconds
from vifit_ros.cli import app


def vifit(*arguments):
    return run_command(app, *arguments)


@pytest.fixture(autouse=True)
def walks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert vifit("simulate", "--out", "walks/yard/00.npz", "--duration", 10) == 0


def boxes(path, subject=0):
    with np.load(path) as arrays:
        return arrays[f"boxes_{subject}"]


def bag_boxes(path):
    with BagReader(Path(path)) as bag:
        return {
            round(stamp_seconds(message.header.stamp) * 10): (t.center_x, t.center_y, t.size_x)
            for _, _, message in bag.messages(["/tracks"])
            for t in message.tracks
            if t.phone == "phone_0"
        }


def test_fill_mirrors_a_tree_and_keeps_the_shown_frames():
    assert vifit("fill", "walks", "--out", "filled", "--keep-every", 29) == 0
    truth, filled = boxes("walks/yard/00.npz"), boxes("filled/yard/00.npz")
    assert np.allclose(filled[::29, :2], truth[::29, :2], equal_nan=True)
    assert 0 < np.nanmedian(abs(filled - truth)[:, 0]) < 60
    assert "keep_every" in Path("filled/yard/00.params.yaml").read_text()


def test_a_bag_that_lacks_frames_is_filled_as_the_npz_is():
    assert vifit("convert", "walks", "--out", "sparse", "--keep-every", 29) == 0
    assert vifit("fill", "sparse", "--out", "filled") == 0
    assert vifit("fill", "walks", "--out", "filled", "--keep-every", 29) == 0
    found, expected = bag_boxes("filled/sparse_filled"), boxes("filled/yard/00.npz")[:, [0, 1, 3]]
    found = {index: box for index, box in found.items() if index < len(expected)}
    assert len(found) > 50
    assert np.allclose([*found.values()], expected[[*found]], atol=0.01)
    assert vifit("fill", "sparse", "--out", "arrays", "--format", "npz") == 0
    assert np.isfinite(boxes("arrays/sparse.npz")[:, 0]).sum() > 50


@pytest.mark.parametrize("source", ["walks/yard/00.npz", "00"])
def test_mot_rows_are_the_same_boxes_by_frame_number(source):
    assert vifit("convert", "walks", "--out", "00", "--keep-every", 29) == 0
    keep = ["--keep-every", 29 if source.endswith("npz") else 1]
    assert vifit("fill", source, "--out", "filled", "--format", "mot", *keep) == 0
    assert vifit("fill", "walks", "--out", "filled", "--keep-every", 29) == 0
    rows = np.loadtxt("filled/00.txt", delimiter=",")
    assert rows.shape[1] == 10 and len(np.unique(rows[:, :2], axis=0)) == len(rows)
    x, y, _, width, height = boxes("filled/yard/00.npz").T
    expected = np.c_[np.arange(len(x)) + 1, x - width / 2, y - height / 2, width, height]
    expected = expected[np.isfinite(x)]
    first = rows[abs(rows[:, [0, 2, 3, 4, 5]] - expected[0]).sum(axis=1).argmin()]
    own = rows[(rows[:, 1] == first[1]) & (rows[:, 0] <= len(x))]
    assert np.allclose(own[:, [0, 2, 3, 4, 5]], expected, atol=0.02)
    assert (own[(own[:, 0] - 1) % 29 > 0, 6] < 1).all()


def test_fill_replaces_only_what_the_same_run_made(capsys):
    run = ["fill", "walks", "--out", "walks/filled", "--keep-every"]
    assert vifit(*run, 29) == vifit(*run, 29) == 0
    first = boxes("walks/filled/yard/00.npz")
    assert vifit(*run, 5) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert np.array_equal(boxes("walks/filled/yard/00.npz"), first, equal_nan=True)
    assert vifit(*run, 5, "--overwrite") == 0
    assert not np.array_equal(boxes("walks/filled/yard/00.npz"), first, equal_nan=True)


def test_fill_never_writes_over_its_input(capsys):
    before = Path("walks/yard/00.npz").read_bytes()
    assert vifit("fill", "walks", "--out", "walks", "--overwrite") == 1
    assert "is an input" in capsys.readouterr().err
    assert Path("walks/yard/00.npz").read_bytes() == before


def test_one_bad_file_does_not_stop_the_others(capsys):
    Path("walks/a.npz").write_text("not an archive")
    assert vifit("fill", "walks", "--out", "filled") == 1
    assert "a.npz" in capsys.readouterr().err
    assert [path.name for path in Path("filled").rglob("*.npz")] == ["00.npz"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fill nowhere --out x", "no such file"),
        ("fill empty --out x", "no recording in this folder"),
        ("fill notes.txt --out x", "not a recording"),
        ("fill cut.mcap --out x", "truncated or damaged"),
        ("fill walks --out x --model notes.txt", "notes.txt"),
        ("fill walks --out x --set max_wiat=1", "did you mean 'max_wait'"),
        ("train walks --out x --set window=-1", "window"),
        ("convert walks --out empty", "already exists"),
        ("simulate --out x --duration 1e9", "at most"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(arguments, cause, capsys):
    Path("empty").mkdir()
    Path("notes.txt").write_text("notes")
    Path("cut.mcap").write_bytes(b"\x89MCAP0\r\n")
    assert vifit(*arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and cause in line
    assert not Path("x").exists()


def test_real_bags_of_other_things_list_their_topics(shared_data, capsys):
    assert vifit("fill", shared_data / "bags/tb3_real_sqlite3_v5", "--out", "x") == 1
    assert "/imu (sensor_msgs/Imu)" in capsys.readouterr().err


def test_the_vifi_layout_sample_converts_and_evaluates(shared_data):
    assert vifit("convert", shared_data / "walks/vifi_layout", "--out", "sample") == 0
    assert vifit("eval", "sample", "--out", "report") == 0
    scores = json.loads(Path("report/metrics.json").read_text())["methods"]
    assert max(method["overall"]["iou"] for method in scores.values()) > 0.4
    assert Path("report/report.html").is_file()


def test_help_imports_no_heavy_library():
    code = "import sys, vifit_ros.cli; print(*{'numpy', 'rosbags', 'pydantic'} & {*sys.modules})"
    root = Path(vifit_ros.__file__).parents[1]
    assert not subprocess.check_output([sys.executable, "-c", code], cwd=root).strip()
