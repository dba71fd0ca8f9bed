"""`vifit convert` of a MOTChallenge file and the phones' exports."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from command_line import run_command
from phone_exports import UNIX_S, mot_file, phyphox, sensor_logger

from reckoning_common.errors import ReckoningError
from vifit_ros.cli import app
from vifit_ros.core.config import Config
from vifit_ros.recordings import phone_exports
from vifit_ros.recordings.joining import find_offsets
from vifit_ros.recordings.mot_boxes import read_boxes
from vifit_ros.recordings.phone_exports import Export, read_export
from vifit_ros.recordings.simulator import simulate
from vifit_ros.recordings.walks import gather, load_walks

SIZE = Config(image_width=1280, image_height=720)


@pytest.fixture(scope="module")
def walks():
    return gather(simulate(seed=1, duration_s=40, phones=2, passers_by=1))


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def owner(walks, k=0, from_s=0.0):
    subject = walks.subjects[f"phone_{k}"]
    later = subject.imu_t >= from_s
    return replace(subject, imu_t=subject.imu_t[later], imu=subject.imu[later])


def convert(*arguments):
    return run_command(app, "convert", *arguments)


@pytest.mark.parametrize(
    "export",
    [
        lambda s: sensor_logger(Path("a"), s),
        lambda s: sensor_logger(Path("a"), s, platform="ios"),
        lambda s: sensor_logger(Path("a/inner"), s).parent,
        lambda s: shutil.make_archive("b", "zip", sensor_logger(Path("a"), s, platform="ios")),
        lambda s: shutil.make_archive(
            "b", "zip", ".", phyphox(Path("a"), s, [("START", 0, UNIX_S)])
        ),
        lambda s: phyphox(Path("a"), s, [("START", 0.0, UNIX_S + 0.0)], separator=";", mark=","),
    ],
)
def test_every_kind_of_export_gives_the_same_samples(walks, export):
    subject = owner(walks)
    read = read_export(Path(export(subject)))
    assert np.allclose(read.t - read.t[0], subject.imu_t - subject.imu_t[0], atol=1e-3)
    assert np.allclose(read.imu, subject.imu, atol=1e-3) and read.in_unix_time


def test_a_pause_in_phyphox_is_a_gap_and_a_missing_magnetometer_is_no_fault(walks):
    events = [("START", 0, UNIX_S), ("PAUSE", 10, UNIX_S + 10), ("START", 10, UNIX_S + 15)]
    folder = phyphox(Path("a"), owner(walks), events)
    (folder / "Magnetometer.csv").write_text('"Time (s)","X (µT)","Y (µT)","Z (µT)"\n')
    read = read_export(folder)
    assert np.diff(read.t).max() == pytest.approx(5, abs=0.05) and np.isnan(read.imu[:, 6:]).all()


def test_columns_may_come_in_any_order_and_a_magnetometer_that_is_no_use_is_named(walks, caplog):
    folder = sensor_logger(Path("a"), owner(walks))
    clean = read_export(folder)
    for file in folder / "Gravity.csv", folder / "Magnetometer.csv":
        rows = (",".join(line.split(",")[::-1]) for line in file.read_text().splitlines())
        file.write_text("\n".join(rows))
    assert np.array_equal(read_export(folder).imu, clean.imu) and not caplog.text
    (folder / "Magnetometer.csv").write_text("time,x,y,z\n0.0,1,2,3\n0.1,1,2,3\n")
    assert np.isnan(read_export(folder).imu[:, 6:]).all()
    assert "Magnetometer.csv is left out" in caplog.text


def test_a_zip_that_unpacks_to_too_much_is_refused(walks, monkeypatch):
    monkeypatch.setattr(phone_exports, "LARGEST_UNPACKED", 1000)
    with pytest.raises(ReckoningError, match="when unpacked"):
        read_export(Path(shutil.make_archive("b", "zip", phyphox(Path("a"), owner(walks)))))


def test_phones_are_put_on_the_videos_clock_and_fill_can_be_scored(walks, capsys):
    mot_file(Path("seq/det/boxes.txt"), walks)
    Path("seq/seqinfo.ini").write_text("[Sequence]\nframeRate=10\nimWidth=1280\nimHeight=720\n")
    sensor_logger(Path("1"), owner(walks, 0, 3.0), ahead_s=1234.5, platform="ios")
    phyphox(Path("bo"), owner(walks, 1, 7.0))
    for out in "joined", "joined.npz":
        assert convert("seq/det/boxes.txt", "--phone", "1", "--phone", "Bo=bo", "--out", out) == 0
    began = dict(re.findall(r"(\w+): began (\S+) s from frame 1 \(by its", capsys.readouterr().out))
    assert {name: float(t) for name, t in began.items()} == pytest.approx(
        {"phone_1": 3, "Bo": 7}, abs=0.11
    )
    first = next(iter(load_walks(Path("joined.npz")).subjects.values()))
    assert first.imu_t[0] == pytest.approx(3, abs=0.11)
    assert run_command(app, "fill", "joined", "--format", "mot", "--out", "filled") == 0
    given, filled = (
        np.loadtxt(p, delimiter=",") for p in ("seq/det/boxes.txt", "filled/joined.txt")
    )
    assert {*map(tuple, given)} <= {*map(tuple, filled)}
    assert filled[:, 0].max() == given[:, 0].max()


def test_boxes_without_ids_show_the_offset_too(walks):
    boxes = read_boxes(mot_file(Path("a.txt"), walks, tracked=False), 10, SIZE)
    subject = owner(walks)
    found = find_offsets(boxes, {"a": Export(subject.imu_t + 50, subject.imu)}, {})
    assert found["a"].seconds == pytest.approx(-50, abs=0.11)


def test_a_phone_that_shows_nothing_gets_no_estimate_but_may_share_a_clock(walks):
    boxes, subject = read_boxes(mot_file(Path("a.txt"), walks), 10, SIZE), owner(walks, 0, 4.0)
    still = np.random.default_rng(0).normal([0, 0, 9.8, 0, 0, 0], 0.02, (len(subject.imu), 6))
    exports = {
        "walks": Export(subject.imu_t + UNIX_S, subject.imu),
        "lies": Export(subject.imu_t + UNIX_S, still),
        "own clock": Export(subject.imu_t, still),
    }
    found = find_offsets(boxes, exports, {})
    assert found["lies"].seconds == pytest.approx(-UNIX_S, abs=0.3) and found["lies"].source
    assert found["own clock"] == (-subject.imu_t[0], "")
    assert (
        find_offsets(boxes, exports, {"own clock": 2.5})["own clock"].seconds
        == 2.5 - subject.imu_t[0]
    )


def frames_of(text):
    Path("a.txt").write_text(text)
    frames = read_boxes(Path("a.txt"), 10, SIZE).frames()
    return [None if seen is None else [(d.id, d.x) for d in seen] for seen in frames]


def test_ground_truths_other_classes_are_left_out_and_skipped_frames_are_dropped_ones():
    truth = "2,1,10,10,20,50,1,1,0.9\n2,2,10,10,20,50,0,7,1\n"
    truth += "1,3,30,10,20,50,1,3,1\n3,1,11,10,20,50,1,1,1\n"
    assert frames_of(truth) == [[], [("1", 20)], [("1", 21)]]
    sparse = "frame;id;x;y;w;h\n1;-1;10,5;10;20;50\n3;-1;12;10;20;50\n7;-1;14;10;20;50\n"
    assert frames_of(sparse) == [[("", 20.5)], None, [("", 22)], None, [], None, [("", 24)]]


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("1,1,10,10,20,50\n", "", "--fps"),
        ("1,1,10,10,20,50\n", "--fps 0", "--fps"),
        ("1,2,3\n", "--fps 10", "not a MOTChallenge file"),
        ("frame,id,x1,y1,x2,y2\n1,1,10,10,20,50\n", "--fps 10", "not a MOTChallenge file"),
        ("1,1,10,10,20,50\n2.5,1,10,10,20,50\n", "--fps 10", "line 2"),
        ("1,1,10,10,20,50\n1,1,12,10,20,50\n", "--fps 10", "same id"),
        ("1,1,0.1,0.1,0.2,0.5\n", "--fps 10", "pixels"),
        ("1767225600,1,10,10,20,50\n", "--fps 10", "the most"),
        ("1,-1,10,10,20,50\n", "--fps 10 --out x.npz", "write a bag"),
        ("1,1,10,10,20,50\n", "--fps 10 --phone nowhere", "nowhere"),
        ("1,1,10,10,20,50\n", "--fps 10 --phone a.txt", "export it as CSV"),
        ("1,1,10,10,20,50\n", "--fps 10 --phone a=.", "Gyroscope.csv"),
        ("1,1,10,10,20,50\n", "--phone a=. --phone a=.", "two phones"),
        ("1,1,10,10,20,50\n", "--phone a=. --offset b=1", "the phones are a"),
        ("1,1,10,10,20,50\n", "folder", "--phone PATH"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(text, arguments, cause, capsys):
    Path("a.txt").write_text(text)
    assert convert("a.txt", "--out", "x", *arguments.split()) == 1
    assert cause in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["a.txt"]
