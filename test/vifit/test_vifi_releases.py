"""Vi-Fi's two releases, on files written here after their documented layouts."""

import json
import pickle
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from reckoning_common.errors import ReckoningError
from vifit_ros.core.inputs import CameraFrame
from vifit_ros.recordings.pickles import load_array
from vifit_ros.recordings.simulator import simulate_walks
from vifit_ros.recordings.sources import find_source
from vifit_ros.recordings.vifi_clocks import estimated_offset_s
from vifit_ros.recordings.walks import gather, load_walks

START = datetime(2021, 10, 4, 14, 23, 6, tzinfo=ZoneInfo("America/New_York")).timestamp()


def read(path):
    return gather(find_source(path).open())


def dump(path, content, protocol=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(content, protocol))
    return path


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("dtype", ["<f8", ">f4", "<i2"])
def test_pickled_arrays_load_in_every_protocol_and_order(tmp_path, protocol, dtype):
    values = np.arange(24).reshape(2, 3, 4).astype(dtype)
    for array in (values, np.asfortranarray(values), values[:, :0]):
        assert np.array_equal(load_array(dump(tmp_path / "a.pkl", array, protocol)), array)


def test_a_pickle_cannot_call_anything(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return (tmp_path / "made").mkdir, ()

    for content in (MakesAFolder(), [MakesAFolder()], np.array([None]), {"a": 1}):
        with pytest.raises(ReckoningError, match="not a pickled array of numbers"):
            load_array(dump(tmp_path / "a.pkl", content))
    assert not (tmp_path / "made").exists()


def test_a_pickle_cut_anywhere_names_its_file(tmp_path):
    whole = pickle.dumps(np.zeros(3))
    for length in range(len(whole)):
        (tmp_path / "cut.pkl").write_bytes(whole[:length])
        with pytest.raises(ReckoningError, match=r"cut\.pkl"):
            load_array(tmp_path / "cut.pkl")


def synchronised(root, tag="dfv4p4", indoor=False):
    """Thirty rows of two subjects. Ranges are held for three rows; phone 1 sticks from row 10."""
    folder = root / "seqs" / ("indoor/scene0" if indoor else "outdoor/scene1") / "20211004_142306"
    rng = np.random.default_rng(0)
    tables = {
        "BBX5H" if indoor else "BBX5": np.tile([700.0, 400, 5, 40, 120], (30, 2, 1, 1)),
        "IMU19": rng.normal(size=(30, 2, 1, 19)),
        "FTM": np.arange(5000.0, 5040).reshape(10, 2, 1, 2).repeat(3, axis=0),
        "BBX5_Others": np.tile([100.0, 200, 9, 20, 60], (12, 1, 1, 1)),
    }
    tables["IMU19"][10:, 1] = tables["IMU19"][10, 1]
    for name, values in tables.items():
        dump(folder / f"sync_ts16_{tag}" / f"{name}_sync_{tag}.pkl", values)
    stamps = [f"{START + row / 10:.6f}" for row in range(30)]
    (folder / f"RGBg_ts16_{tag}_ls.json").write_text(json.dumps(stamps))
    return folder, tables


@pytest.mark.parametrize("tag", ["dfv4", "dfv4p4"])
def test_a_synchronised_sequence_comes_in_metres_and_without_repeats(tmp_path, tag):
    _, tables = synchronised(tmp_path, tag)
    walks = read(tmp_path)
    first, second, passer_by = walks.subjects.values()
    assert (walks.scene, walks.name) == ("scene1", "20211004_142306")
    assert first.boxes[7].tolist() == [700, 400, 5, 40, 120]
    assert np.array_equal(first.imu, tables["IMU19"][:, 0, 0, :9])
    assert first.ftm[:2] == pytest.approx(np.array([[5.0, 5.001], [5.004, 5.005]]))
    assert first.ftm_t[:2] - START == pytest.approx([0.1, 0.4], abs=1e-5)
    assert len(second.imu) == 10
    assert not passer_by.has_phone
    assert np.isfinite(passer_by.boxes[:, 0]).sum() == 12


def test_indoor_boxes_leave_their_canvas_and_exps_limits_the_span(tmp_path):
    synchronised(tmp_path, indoor=True)
    (tmp_path / "exps/exp1").mkdir(parents=True)
    span = {"20211004_142306": {"start": f"{START + 0.5:.6f}", "end": f"{START + 2:.6f}"}}
    (tmp_path / "exps/exp1/start_end_ts16_dfv4p4_indoor.json").write_text(json.dumps(span))
    walks = read(tmp_path)
    assert walks.subjects["phone_0"].boxes[0, :2].tolist() == [250, 50]
    assert len(walks.frame_t) == 16


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("IMU19", None, "has no IMU19"),
        ("BBX5", None, "has no BBX5"),
        ("FTM", np.zeros((29, 2, 1, 2)), "expected .30 frames, 2 subjects"),
        ("IMU19", np.zeros((30, 3, 1, 19)), "expected .30 frames, 2 subjects"),
    ],
)
def test_a_wrong_synchronised_file_is_named(tmp_path, name, content, cause):
    path = synchronised(tmp_path)[0] / "sync_ts16_dfv4p4" / f"{name}_sync_dfv4p4.pkl"
    path.unlink() if content is None else dump(path, content)
    with pytest.raises(ReckoningError, match=cause):
        read(tmp_path)


def test_the_layout_sample_holds_the_boxes_that_it_was_made_from(shared_data):
    sample = read(shared_data / "walks/vifi_layout")
    source = load_walks(shared_data / "walks/test/outdoor_a/00.npz")
    for name, subject in source.subjects.items():
        assert np.allclose(sample.subjects[name].boxes, subject.boxes, equal_nan=True)
        assert np.ptp(sample.subjects[name].imu_t) == pytest.approx(np.ptp(subject.imu_t), abs=0.5)


def test_synchronised_passers_by_go_by_their_listed_ids(tmp_path):
    dump(synchronised(tmp_path)[0] / "sync_ts16_dfv4p4/Others_id_ls.pkl", ["17"])
    assert list(read(tmp_path).subjects) == ["phone_0", "phone_1", "passer_by_17"]


def test_every_real_indoor_range_is_read(tmp_path, shared_data):
    lines = (shared_data / "people/vifi_indoor/ftm_as_synchronised.txt").read_text().splitlines()
    runs = [[part.split() for part in line.split(":")] for line in lines[1:]]
    rows = np.array([[t, *reading] for reading, stamps in runs for t in stamps], float)
    tables = {"BBX5H": np.ones((len(rows), 5)), "IMUagm9": np.ones((len(rows), 9))}
    for name, values in (tables | {"FTM": rows[:, 1:]}).items():
        dump(tmp_path / f"sync_ts16_dfv4p4/{name}_sync_dfv4p4.pkl", values[:, None, None])
    (tmp_path / "RGBg_ts16_dfv4p4_ls.json").write_text(json.dumps(list(START + rows[:, 0])))
    phone = read(tmp_path).subjects["phone_0"]
    assert phone.ftm[:, 0] == pytest.approx([int(reading[0]) / 1000 for reading, _ in runs])
    assert not len(phone.imu)  # It never changes.


@pytest.fixture(scope="module")
def walks():
    return simulate_walks(3, 10, phones=1, passers_by=2)


def raw(folder, walks, clock_behind_s=0.0, separator=",", decimal=".", end="\n"):
    def line(t, *cells):
        cells = [round((START + t - clock_behind_s) * 1000), *cells]
        return separator.join(str(cell).replace(".", decimal) for cell in cells) + end

    phone, assets = next(iter(walks.subjects.values())), {}
    for index, t in enumerate(walks.frame_t):
        moment = datetime.fromtimestamp(START + t, ZoneInfo("America/New_York"))
        regions = [
            {
                "id": str(number),
                "tags": ["Subject43" if subject is phone else "Others"],
                "boundingBox": {"left": x - w / 2, "top": y - h / 2, "width": w, "height": h},
            }
            for number, subject in enumerate(walks.subjects.values())
            for x, y, _, w, h in [subject.boxes[index].tolist()]
            if np.isfinite(x)
        ]
        name = f"{moment:%Y-%m-%d%%20%H_%M_%S.%f}.png"
        assets[name] = {"asset": {"name": name}, "regions": regions}
        if index == 0:
            dump(folder / f"Depth/{moment:%Y-%m-%d %H:%M:%S.%f}.pkl", np.full((720, 1280), 7, "f2"))
            (folder / f"Depth/{moment:%Y-%m-%d %H:%M:%S.%f}.png").write_bytes(b"\x89PNG")
    imu = ["Timestamp,Type,Values".replace(",", separator) + end, line(0, "STEPCOUNT", 12)]
    for t, row in zip(phone.imu_t, phone.imu.round(4).tolist(), strict=True):
        imu += [line(t, "GYRO", *row[3:6]), line(t, "MAG", *row[6:]), line(t, "ACCEL", *row[:3])]
        imu.append(line(t, "Quaternion", 1.0, 0.0, 0.0, 0.0))
    good = np.isfinite(phone.ftm[:, 0])
    ranges = zip(phone.ftm_t[good], (phone.ftm[good] * 1000).round().astype(int), strict=True)
    files = {
        "GND/vott-json-export/labels-export.json": json.dumps({"assets": assets}),
        "IMU/Phone_Subject43.csv": "".join(imu),
        "WiFi/Phone_Subject43.csv": "".join(line(t, "ap", 0, *mm, *[1] * 6) for t, mm in ranges),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_bytes(text.encode())
    return phone


@pytest.mark.parametrize("spelling", [(",", ".", "\n"), (";", ",", "\r\n"), ("\t", ".", "\n\n")])
def test_a_raw_sequence_has_centred_boxes_unix_times_and_si_units(tmp_path, walks, spelling):
    phone = raw(tmp_path, walks, 2.5, *spelling)
    (tmp_path / "clock_offsets.json").write_text('{"Subject43": 2.5}')
    found = read(tmp_path)
    subject, box = found.subjects["phone_43"], [0, 1, 3, 4]
    assert found.frame_t - START == pytest.approx(walks.frame_t, abs=1e-5)
    assert np.allclose(subject.boxes[:, box], phone.boxes[:, box], equal_nan=True)
    assert subject.imu_t - START == pytest.approx(phone.imu_t, abs=1e-3)
    assert np.allclose(subject.imu, phone.imu, atol=1e-4)
    assert np.allclose(subject.ftm, phone.ftm[np.isfinite(phone.ftm[:, 0])], atol=1e-3)


def test_raw_passers_by_keep_their_ids_and_depth_comes_from_the_maps(tmp_path, walks):
    raw(tmp_path, walks)
    frames = [i for i in find_source(tmp_path).open().inputs() if isinstance(i, CameraFrame)]
    ids = {each.id for frame in frames for each in frame.detections}
    assert ids == {"phone_43", "passer_by_1", "passer_by_2"}
    assert {each.depth_m for each in frames[0].detections} == {7}
    assert all(np.isnan(each.depth_m) for each in frames[1].detections)


def test_regions_whose_ids_follow_nobody_get_none(tmp_path, walks):
    raw(tmp_path, walks)
    path = tmp_path / "GND/vott-json-export/labels-export.json"
    export = json.loads(path.read_text())
    for name, asset in export["assets"].items():
        for region in asset["regions"]:
            region["id"] += name
    path.write_text(json.dumps(export))
    assert set(read(tmp_path).subjects) == {"phone_43", ""}


@pytest.mark.parametrize(
    "text", ["Subject4: 9\nSubject43: 2500.0\n", "\ufeffOffsets\r\n\r\nsubject43;2500,0;\r\n"]
)
def test_the_authors_offsets_are_milliseconds_and_the_user_s_win(tmp_path, walks, text):
    phone = raw(tmp_path, walks, 2.5)
    (tmp_path / "time_offsets.txt").write_bytes(text.encode())
    for late_s in (0, 1):
        found = read(tmp_path).subjects["phone_43"]
        assert found.imu_t - START == pytest.approx(phone.imu_t + late_s, abs=1e-3)
        (tmp_path / "clock_offsets.json").write_text('{"Subject43": 3.5}')


def test_only_the_valid_frames_are_read(tmp_path, walks):
    raw(tmp_path, walks)
    span = "2021-10-04 14:23:07.500000, 2021-10-04 14:23:09.000000\n"
    (tmp_path / "valid_frame_range.txt").write_text(span)
    assert read(tmp_path).frame_t - START == pytest.approx(np.arange(15, 31) / 10, abs=1e-5)


def test_real_clocks_that_are_right_are_left_alone(shared_data):
    real = load_walks(shared_data / "people/vifi_indoor/scene0/20201223_140951.npz")
    assert [estimated_offset_s(real.frame_t, s) for s in real.subjects.values()] == [None, None]


@pytest.mark.parametrize("behind_s", [0.0, 3.0])
def test_a_raw_phone_s_clock_is_set_by_its_ranges(tmp_path, behind_s):
    phone = raw(tmp_path, simulate_walks(0, 180, phones=1), behind_s)
    found = read(tmp_path).subjects["phone_43"]
    assert found.imu_t[0] - START == pytest.approx(phone.imu_t[0], abs=0.8)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("GND/vott-json-export/labels-export.json", "{}", "lacks 'assets'"),
        ("GND/vott-json-export/labels-export.json", "{", "not JSON"),
        ("IMU/Phone_Subject43.csv", "1,GYRO,1,2,3\n2,GYRO,1,2,3", "no rows of .* ACCEL"),
        ("IMU/Phone.csv", "", "whose phone"),
        ("WiFi/Phone_Subject43.csv", "1,2\n3,4", "2 columns"),
        ("WiFi/Phone_Subject43.csv", "1,0,0,5,1\n2,0,0,5,1", "no overlap"),
        ("clock_offsets.json", "[2.5]", "seconds by subject"),
        ("time_offsets.txt", "2500", "milliseconds by subject"),
        ("time_offsets.txt", "Subject43: 2,500", "line 1"),
        ("time_offsets.txt", "Subject43: 2.5 s", "line 1"),
        ("time_offsets.txt", "Subject43: 1\nSubject43: 2", "another offset"),
        ("valid_frame_range.txt", "10, 200", "a first and a last frame"),
        ("valid_frame_range.txt", "2020-01-01 10:00:00, 2020-01-01 11:00:00", "leaves none"),
    ],
)
def test_a_wrong_raw_file_is_named(tmp_path, name, text, cause):
    raw(tmp_path, simulate_walks(0, 2, phones=1))
    (tmp_path / name).write_text(text)
    with pytest.raises(ReckoningError, match=cause):
        read(tmp_path)
