"""npz arrays, KITTI folders, CSV logs and truth files all become the same Recording."""

import subprocess
from datetime import datetime, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from formerreckoning_ros.recordings import find_recordings, open_recording
from formerreckoning_ros.recordings.ordering import stream_imu
from formerreckoning_ros.recordings.start import start_from_truth
from formerreckoning_ros.recordings.truth_files import read_truth_file
from reckoning_common.errors import ReckoningError

DEG, G = np.pi / 180, 9.80665
SI = [1] * 7


def imu_rows(count=200, start_s=1_710_496_800.0):
    noise = np.random.default_rng(0).normal(0, 0.3, (count, 6))
    return np.column_stack([start_s + np.arange(count) / 100, noise + np.eye(6)[5] * G])


def save_csv(path, header, rows):
    np.savetxt(path, rows, "%.17g", ",", header=header, comments="", encoding="utf-8")
    return path


def save_npz(path, rows, **more):
    np.savez(path, t=rows[:, 0], gyro=rows[:, 1:4], accel=rows[:, 4:], **more)
    return path


def assert_imu(recording, rows):
    np.testing.assert_allclose(recording.load().imu, rows, rtol=0, atol=1e-6)


def ordered(rows, block=1000):
    blocks = (rows[first : first + block] for first in range(0, len(rows), block))
    return np.concatenate(list(stream_imu(blocks, "log")))


@given(st.integers(0, 2**32 - 1), st.integers(500, 9000))
def test_streams_come_out_sorted_finite_and_without_repeats(seed, block):
    rng, clean = np.random.default_rng(seed), imu_rows(10_000)
    rows = np.concatenate([clean, clean[rng.integers(0, len(clean), 50)], clean[::999] * np.nan])
    arrival = np.nan_to_num(rows[:, 0], nan=clean[5000, 0]) + rng.uniform(0, 0.5, len(rows))
    np.testing.assert_array_equal(ordered(rows[arrival.argsort()], block), clean)


@pytest.mark.parametrize("count", [500, 12_000])
def test_a_loop_is_read_once_and_a_clock_that_is_set_back_keeps_its_order(count):
    rows = imu_rows(count)
    np.testing.assert_array_equal(ordered(np.concatenate([rows, rows])), rows)
    for back_s in (2.0, 1e5):
        stepped = rows.copy()
        stepped[count // 2 + 130 :, 0] -= back_s
        np.testing.assert_allclose(ordered(stepped), rows, rtol=0, atol=1e-4)
    np.testing.assert_array_equal(ordered(np.roll(rows, 200, axis=0), count), rows)


def test_wild_stamps_and_a_lone_first_sample_are_dropped():
    rows = imu_rows(12_000)
    rows[[0, 100, 11_000, 300], 0] = rows[0, 0] - 1.9, 0, 0, 2e9
    np.testing.assert_array_equal(ordered(rows), np.delete(rows, [0, 100, 11_000, 300], axis=0))


@pytest.mark.parametrize(
    ("header", "scales", "options"),
    [
        ("t,gx,gy,gz,ax,ay,az", SI, {}),
        ("", SI, {}),
        (
            "#timestamp [ns],"
            + ",".join(f"w_RS_S_{a} [rad s^-1]" for a in "xyz")
            + "".join(f",a_RS_S_{a} [m s^-2]" for a in "xyz"),
            [1e9, *SI[1:]],
            {},
        ),
        (
            "TIME (ms),Gyro X (°/s),Gyro Y,Gyro Z,Acc X (g),Acc Y (g),Acc Z (g)",
            [1e3, *[1 / DEG] * 3, *[1 / G] * 3],
            {},
        ),
        (
            "micros,gyro_x_dps,gyro_y_dps,gyro_z_dps,accel_x_mg,accel_y_mg,accel_z_mg",
            [1e6, *[1 / DEG] * 3, *[1000 / G] * 3],
            {},
        ),
        ("time,wx,wy,wz,ax,ay,az", [1e3, *[1 / DEG] * 3, *[1 / G] * 3], {"units": "g,deg/s"}),
        ("a,b,c,d,e,f,g", SI, {"columns": "t,gx,gy,gz,ax,ay,az"}),
    ],
)
def test_csv_units_and_names(tmp_path, header, scales, options):
    path = save_csv(tmp_path / "imu.csv", header, imu_rows() * scales)
    assert_imu(open_recording(path, **options), imu_rows())


def test_csv_with_accelerometer_first_newest_first(tmp_path):
    path = save_csv(tmp_path / "imu.csv", "", imu_rows()[::-1, [0, 4, 5, 6, 1, 2, 3]])
    assert_imu(open_recording(path), imu_rows())


def test_csv_of_a_ros_message_goes_by_its_header_stamp(tmp_path):
    rows = imu_rows()
    names = [f"{s}.{a}" for s in ("angular_velocity", "linear_acceleration") for a in "xyz"]
    header = ",".join(["time,header.stamp.sec,header.stamp.nanosec,orientation.x", *names])
    seconds, fraction = divmod(rows[:, 0], 1)
    table = np.column_stack([rows[:, 0] + 5, seconds, fraction * 1e9, seconds * 0, rows[:, 1:]])
    assert_imu(open_recording(save_csv(tmp_path / "imu.csv", header, table)), rows)


@pytest.mark.parametrize("date", ["%Y-%m-%dT", "%d.%m.%Y ", "%m/%d/%Y ", "%d %b %Y "])
def test_csv_with_dates(tmp_path, date):
    lines = [
        ";".join([f"{datetime.fromtimestamp(t, timezone.utc):{date}%H:%M:%S.%f}", *map(str, rest)])
        for t, *rest in imu_rows().tolist()
    ]
    (tmp_path / "imu.csv").write_text("\n".join(["Time;gx;gy;gz;ax;ay;az", *lines]))
    assert_imu(open_recording(tmp_path / "imu.csv"), imu_rows())


@pytest.mark.parametrize(
    ("header", "scales", "message"),
    [
        ("t,gx,gy,gz,ax,ay,az", [1, 1, 1, 1, *[1000 / G] * 3], "other units need --units"),
        ("t,gx,gy,gz,ax,ay,az", [1, *[1 / DEG] * 3, 1, 1, 1], "--units deg/s"),
        ("t,gx,gy,gz,ax,ay,az", [0, *SI[1:]], "too few digits"),
        ("t,gx,gy,gz,ax,ay,mz", SI, "no accel z column"),
        ("t,gx [rpm],gy,gz,ax,ay,az", SI, "unknown unit"),
    ],
)
def test_doubtful_csv_is_refused(tmp_path, header, scales, message):
    with pytest.raises(ReckoningError, match=message):
        open_recording(save_csv(tmp_path / "imu.csv", header, imu_rows() * scales))


def test_euroc_folder_with_its_truth(tmp_path):
    rows = imu_rows()
    for sensor in ("imu0", "state_groundtruth_estimate0"):
        (tmp_path / "mav0" / sensor).mkdir(parents=True)
    save_csv(tmp_path / "mav0/imu0/data.csv", "", rows * [1e9, *SI[1:]])
    half_yaw = np.linspace(0, 0.5, len(rows))
    quaternion = np.column_stack([np.cos(half_yaw), 0 * half_yaw, 0 * half_yaw, np.sin(half_yaw)])
    names = ["#timestamp", *(f"p_RS_R_{a} [m]" for a in "xyz"), *(f"q_RS_{a} []" for a in "wxyz")]
    table = np.column_stack([rows[:, 0] * 1e9, rows[:, 1:4], quaternion])
    save_csv(tmp_path / "mav0/state_groundtruth_estimate0/data.csv", ", ".join(names), table)
    truth = open_recording(tmp_path).truth()
    np.testing.assert_allclose(truth.t, rows[:, 0], rtol=0, atol=1e-6)
    np.testing.assert_allclose(truth.quaternion, quaternion[:, [1, 2, 3, 0]])


def test_tum_truth_from_a_spreadsheet_gives_the_start(tmp_path):
    lines = [f"{t / 10};{t / 5};1;0;0;0;{t / 1000};1".replace(".", ",") for t in range(30)]
    (tmp_path / "drive.tum").write_bytes("\r\n".join(["Mocap export", "", *lines]).encode())
    path = save_npz(tmp_path / "drive.npz", imu_rows(start_s=0.25))
    start = start_from_truth(open_recording(path, truth=str(tmp_path)))
    np.testing.assert_allclose([start.position, start.velocity], [[0.5, 1, 0], [2, 0, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 0 0 0 0 1 0 0 0 0 1 0\n" * 3, "12 columns are not stamped poses"),
        ("0 1 2 3 4 5 6 7\n1 1 2 3 4 5 6 7\n", "quaternion of length"),
        ("t,lat,lon,alt\n0,4906.1,824.4,100\n1,4906.2,824.4,100\n", "not in decimal degrees"),
    ],
)
def test_other_tables_are_not_taken_for_truth(tmp_path, text, message):
    (tmp_path / "poses.txt").write_text(text)
    with pytest.raises(ReckoningError, match=message):
        read_truth_file(tmp_path / "poses.txt")


def test_npz_wheels_are_read_only_when_asked_for(tmp_path):
    wheels = {"wheel_t": [0.5, 0.2], "wheel_speed": [2, 1], "wheel_yaw_rate": [4, 3]}
    path = save_npz(tmp_path / "drive.npz", imu_rows(start_s=0), **wheels)
    assert not len(open_recording(path).load().wheel)
    assert open_recording(path, wheel_topic="w").load().wheel[:, :3].tolist() == [
        [0.2, 1, 3],
        [0.5, 2, 4],
    ]


def test_bad_npz_is_named_and_never_unpickled(tmp_path):
    path = tmp_path / "drive.npz"
    for arrays, message in (
        ({"x": [1]}, "no array 't'; it has x"),
        ({"t": [1, 2], "gyro": np.zeros((3, 2)), "accel": np.zeros((2, 3))}, "gyro has shape"),
        ({"t": np.array([{}]), "gyro": [], "accel": []}, "not numeric"),
    ):
        np.savez(path, **arrays)
        with pytest.raises(ReckoningError, match=message):
            open_recording(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ReckoningError, match="truncated"):
        open_recording(path)


def test_kitti_folder_saved_on_windows(tmp_path):
    data = tmp_path / "2011_09_26/drive_sync/oxts/data"
    data.mkdir(parents=True)
    stamps = [f"2011-09-26 13:08:2{i // 10}.{i % 10}00000001" for i in range(12)]
    (data.parent / "timestamps.txt").write_bytes(
        ("\ufeff" + "\r\n".join(stamps) + "\r\n\r\n").encode()
    )
    for index in range(12):
        text = " ".join(str(column + index / 100) for column in range(30))
        saved = text.replace(" ", ";").replace(".", ",") if index % 2 else text
        (data / f"{index:010d}.txt").write_text(saved)
    (path,) = find_recordings([tmp_path])
    imu = open_recording(path).load().imu
    np.testing.assert_allclose(
        imu[3], [1317042500.3, 17.03, 18.03, 19.03, 11.03, 12.03, 13.03], 1e-15
    )
    (data / "0000000011.txt").unlink()
    with pytest.raises(ReckoningError, match=r"12 stamps in timestamps.txt, 11 data files"):
        open_recording(path)


def test_a_blank_kitti_stamp_loses_only_its_own_sample(tmp_path):
    (tmp_path / "oxts/data").mkdir(parents=True)
    stamps = ["" if i in (3, 9) else f"2011-09-26 13:08:20.{i}00000000" for i in range(10)]
    (tmp_path / "oxts/timestamps.txt").write_text("\n".join(stamps) + "\n")
    for index in range(10):
        (tmp_path / f"oxts/data/{index:010d}.txt").write_text(f"{index} " * 30)
    imu = open_recording(tmp_path).load().imu
    assert imu[:, 1].tolist() == (10 * (imu[:, 0] % 1)).round().tolist() == [0, 1, 2, 4, 5, 6, 7, 8]


def test_real_kitti_folders_equal_the_arrays(tmp_path, shared_data):
    subprocess.run(["tar", "xf", shared_data / "kitti/raw_layout.tar.xz"], cwd=tmp_path, check=True)
    sync, extract = map(open_recording, find_recordings([tmp_path]))
    arrays = open_recording(shared_data / "kitti/train/2011_09_29_drive_0071.npz")
    imu = extract.load().imu
    np.testing.assert_allclose(imu - imu[0, 0] * np.eye(7)[0], arrays.load().imu, atol=1e-5)
    for field in ("position", "quaternion", "velocity"):
        own, expected = (getattr(each.truth(), field) for each in (extract, arrays))
        np.testing.assert_allclose(own, expected, atol=1e-4)
    assert np.median(np.diff(sync.load().imu[:, 0])) == pytest.approx(0.1, abs=0.005)


def test_the_start_needs_only_the_first_true_state(tmp_path):
    first = {
        "truth_position": [[1, 2, 3]],
        "truth_rpy": [[0, 0, np.pi]],
        "truth_velocity": [[4, 5, 6]],
    }
    path = save_npz(tmp_path / "drive.npz", imu_rows(start_s=0), truth_t=[0], **first)
    start = start_from_truth(open_recording(path))
    np.testing.assert_allclose([start.position, start.velocity], [[1, 2, 3], [4, 5, 6]])
    np.testing.assert_allclose(start.quaternion, [0, 0, 1, 0], atol=1e-12)


def test_npz_stamps_in_milliseconds_are_refused(tmp_path):
    with pytest.raises(ReckoningError, match="stamps are 10 apart"):
        open_recording(save_npz(tmp_path / "drive.npz", imu_rows(start_s=0) * [1e3, *SI[1:]]))
