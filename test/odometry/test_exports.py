"""What ROS's tools, phone apps and IMU makers' programs export is read for its whole length."""

from datetime import datetime, timezone

import numpy as np
import pytest

from formerreckoning_ros.recordings import find_recordings, open_recording
from formerreckoning_ros.recordings.recording import Truth
from formerreckoning_ros.recordings.truth_files import read_truth_file
from reckoning_common.errors import ReckoningError

START_S, COUNT, G = 1_710_496_800, 400, 9.80665
NS = START_S * 10**9 + np.arange(COUNT) * 10**7
T, SEC, NANOSEC = NS / 1e9, NS // 10**9, NS % 10**9
GYRO, ACCEL = (
    np.random.default_rng(0).normal([0, 0, 0, 0, 0, G], 0.3, (COUNT, 6)).T.reshape(2, 3, -1)
)
YAW = np.linspace(0, 1, COUNT)
POSITION = np.array([20 * np.sin(YAW), 20 - 20 * np.cos(YAW), 0 * YAW])
QUATERNION = np.array([0 * YAW, 0 * YAW, np.sin(YAW / 2), np.cos(YAW / 2)])
LATITUDE, LONGITUDE = POSITION[1] / 110_574.3, 9 + POSITION[0] / 111_319.5
LATE = T + 0.5  # when the recorder got each message
ZEROS = [0.0] * 9


def save(path, head, *columns, separator=","):
    cells = (np.broadcast_to(column, COUNT).tolist() for column in columns)
    lines = [separator.join(map(str, row)) for row in zip(*cells, strict=True)]
    path.write_text("\n".join([*filter(None, [head]), *lines]) + "\n", encoding="utf-8")
    return path


def axes(*patterns, of="xyz"):
    return ",".join(pattern.format(axis) for pattern in patterns for axis in of)


def dates(spelling, t=T):
    return [datetime.fromtimestamp(each, timezone.utc).strftime(spelling)[:-3] for each in t]


def assert_whole(path, t=T, **options):
    read = open_recording(path, **options).load().imu
    np.testing.assert_allclose(read, np.vstack([t, GYRO, ACCEL]).T, rtol=0, atol=2e-6)


def ros_imu(prefix="", separator="."):
    return axes(
        *(f"{prefix}{name}{separator}{{}}" for name in ("angular_velocity", "linear_acceleration"))
    )


IMU_EXPORTS = {
    "ros2 topic echo": ("", SEC, NANOSEC, "imu", 0, 0, 0, 1, *ZEROS, *GYRO, *ZEROS, *ACCEL, *ZEROS),
    "ros2 topic echo --no-arr": (
        "WARNING: topic [/imu] does not appear to be published yet",
        *(SEC, NANOSEC, "", 0, 0, 0, 1, array := "<array type: double[9]>"),
        *(*GYRO, array, *ACCEL, array),
    ),
    "rostopic echo -p": (
        f"%time,field.header.seq,field.header.stamp,field.header.frame_id,{ros_imu('field.')}",
        *(NS + 5 * 10**8, range(COUNT), NS, "imu", *GYRO, *ACCEL),
    ),
    "rostopic echo -p, zero stamps": (
        f"%time,field.header.stamp,{ros_imu('field.')}",
        NS,
        0,
        *GYRO,
        *ACCEL,
    ),
    "bagpy": (
        f"Time,header.seq,header.stamp.secs,header.stamp.nsecs,{ros_imu()}",
        *(LATE, range(COUNT), SEC, NANOSEC, *GYRO, *ACCEL),
    ),
    "bag2csv": (
        "rosbagTimestamp,header,stamp,secs,nsecs,angular_velocity,x,y,z,"
        "angular_velocity_covariance,linear_acceleration,x,y,z",
        *(NS + 5 * 10**8, "", "", SEC, NANOSEC, "", *GYRO, '"[0.0, 0.0]"', "", *ACCEL),
    ),
    "PlotJuggler": (
        f"__time,{ros_imu('/imu/data/', '/')},"
        "/imu/data/header/stamp/nanosec,/imu/data/header/stamp/sec",
        *(LATE, *GYRO, *ACCEL, NANOSEC * 1.0, SEC * 1.0),
    ),
    "PlotJuggler, one stamp": (
        f"time,/imu/header/stamp,{ros_imu('/imu/', '/')}",
        LATE,
        T,
        *GYRO,
        *ACCEL,
    ),
    "sec and nanosec": ("sec,nanosec,gx,gy,gz,ax,ay,az", SEC, NANOSEC, *GYRO, *ACCEL),
    "date and time": (
        "Date,Time,gx,gy,gz,ax,ay,az",
        "2024-03-15",
        dates("%H:%M:%S.%f"),
        *GYRO,
        *ACCEL,
    ),
    "a zone": (
        "t,gx,gy,gz,ax,ay,az",
        [f"{x}-03:30" for x in dates("%FT%T.%f", T - 12600)],
        *GYRO,
        *ACCEL,
    ),
    "WitMotion": (
        f"time,DeviceName,ChipTime(),{axes('Acc{}(g)', 'As{}(°/s)', 'Angle{}(°)', of='XYZ')}",
        *(
            dates("%FT%T.%f"),
            "HC-06(00:0C:BF:19:3F:0D)",
            "null",
            *ACCEL / G,
            *np.degrees(GYRO),
            1,
            2,
            3,
        ),
    ),
    "WitMotion, milliseconds without zeros": (
        f"Time,Chip Time(),{axes('Acceleration {}(g)', 'Angular velocity {}(°/s)', of='XYZ')}",
        dates(" %T.%f", LATE),
        [f" 2024-3-15 10:0:{s % 60}.{n // 10**6}" for s, n in zip(SEC, NANOSEC, strict=True)],
        *(*ACCEL / G, *np.degrees(GYRO)),
    ),
    "WitMotion, in bursts": (
        "time,gx,gy,gz,ax,ay,az",
        dates("%FT%T.%f", np.repeat(T[::4], 4)),
        *GYRO,
        *ACCEL,
    ),
}


@pytest.mark.parametrize("tool", IMU_EXPORTS)
def test_imu_exports(tmp_path, tool):
    assert_whole(save(tmp_path / "imu.csv", *IMU_EXPORTS[tool]))


XSENS = axes("Gyr_{}", "Acc_{}", "FreeAcc_{}", of="XYZ")
WRAPPING = (65_400 + np.arange(COUNT)) % 65_536


@pytest.mark.parametrize(
    ("head", "clocks", "units"),
    [
        ("// Sample rate: 100.0Hz\nCounter", [WRAPPING], None),
        ("// Update Rate: 100.0Hz\nPacketCounter,SampleTimeFine", [WRAPPING, ""], None),
        ("PacketCounter,SampleTimeFine", [WRAPPING, 100 * np.arange(COUNT)], None),
        ("PacketCounter,SampleTimeFine", [1, (10_000 * np.arange(-99, COUNT - 99)) % 2**32], None),
        ("t", [range(COUNT)], "100Hz"),
        ("temperature", [21.5], "100 Hz"),
    ],
)
def test_counters_go_by_their_stated_rate_and_may_overflow(tmp_path, head, clocks, units):
    path = save(tmp_path / "imu.txt", f"{head},{XSENS}", *clocks, *GYRO, *ACCEL, 0, 0, 0)
    first_s = open_recording(path, units=units).load().imu[0, 0]
    assert_whole(path, first_s + np.arange(COUNT) / 100, units=units)


@pytest.mark.parametrize("name", ["Counter", "t", "timestamp"])
def test_a_counter_is_never_taken_for_milliseconds(tmp_path, name):
    path = save(tmp_path / "imu.csv", f"{name},gx,gy,gz,ax,ay,az", range(COUNT), *GYRO, *ACCEL)
    with pytest.raises(ReckoningError, match="give the rate with --units 100Hz"):
        open_recording(path)


def test_gps_seconds_of_the_week_are_left_as_they_are(tmp_path):
    t = 390_884 + np.arange(COUNT) / 100
    assert_whole(save(tmp_path / "a.csv", "GPST,gx,gy,gz,ax,ay,az", t, *GYRO, *ACCEL), t)


def test_a_time_of_day_passes_midnight(tmp_path):
    t = 86_398 + np.arange(COUNT) / 100
    assert_whole(
        save(tmp_path / "a.csv", "t,gx,gy,gz,ax,ay,az", dates("%T.%f", t), *GYRO, *ACCEL), t
    )


def test_plotjuggler_with_several_topics(tmp_path):
    def of(topic):
        return (
            axes(f"{topic}/pose/position/{{}}")
            + ","
            + axes(f"{topic}/pose/orientation/{{}}", of="xyzw")
        )

    groups = [ros_imu("/imu/", "/"), ros_imu("/camera/imu/", "/"), of("/mocap"), of("/odom/pose")]
    pose = np.vstack([POSITION, QUATERNION]).T
    values = [np.vstack([GYRO, ACCEL]).T, np.ones((COUNT, 6)), pose, 2 * pose]
    lines = ["__time," + ",".join(groups)]
    for row in range(COUNT):
        for k in range(4 if row >= 300 else 2):  # The poses begin late.
            cells = [",".join(str(x) * (j == k) for x in v[row]) for j, v in enumerate(values)]
            lines.append(f"{T[row] + k / 1000:.3f}," + ",".join(cells))
    (path := tmp_path / "all.csv").write_text("\n".join(lines))
    with pytest.raises(ReckoningError, match=r"more than one gyro column .* --imu-topic"):
        open_recording(path)
    assert_whole(path, imu_topic="/imu")
    with pytest.raises(ReckoningError, match="FILE:/topic"):
        read_truth_file(path)
    truth = open_recording(path, imu_topic="/imu", truth=f"{path}:/mocap").truth()
    np.testing.assert_allclose(np.c_[truth.position, truth.quaternion], pose[300:], atol=1e-12)


def test_of_two_sensors_in_a_file_one_is_read(tmp_path, caplog):
    names = np.resize(["left", "right"], COUNT)
    path = save(tmp_path / "a.csv", "t,DeviceName,gx,gy,gz,ax,ay,az", T, names, *GYRO, *ACCEL)
    np.testing.assert_allclose(open_recording(path).load().imu[:, 1], GYRO[0, ::2], atol=1e-12)
    assert "only 'left' is read" in caplog.text


def test_phyphox_sensors_with_their_own_stamps_are_joined(tmp_path):
    ramp = np.arange(COUNT) / 1000
    save(
        tmp_path / "Gyroscope.csv",
        f"Time (s),{axes('Gyroscope {} (rad/s)')}",
        20 * ramp,
        ramp,
        0,
        0,
    )
    save(
        tmp_path / "Accelerometer.csv", f"Time (s),{axes('{} (m/s^2)')}", 10 * ramp + 0.003, 0, 0, G
    )
    save(tmp_path / "Linear Accelerometer.csv", "Time (s),X,Y,Z", 10 * ramp, 0, 0, 0)
    assert find_recordings([tmp_path]) == [tmp_path]
    imu = open_recording(tmp_path).load().imu
    np.testing.assert_allclose(imu[:, 0], 10 * ramp + 0.003)
    np.testing.assert_allclose(imu[:, [1, 6]], np.c_[imu[:, 0] / 20, np.full(COUNT, G)])


@pytest.mark.parametrize(
    ("platform", "sign"), [("android,false", 1), ("ios,true", 1), ("ios,false", -1)]
)
def test_sensor_logger_adds_gravity_and_follows_the_platforms_sign(tmp_path, platform, sign):
    gravity = np.array([[0], [0], [G]])
    files = {
        "Gyroscope": GYRO,
        "Accelerometer": sign * (ACCEL - gravity),
        "Gravity": sign * gravity,
    }
    for name, values in files.items():
        save(tmp_path / f"{name}.csv", "time,seconds_elapsed,z,y,x", NS, T - START_S, *values[::-1])
    (tmp_path / "Metadata.csv").write_text(f"version,platform,standardisation\n3,{platform}\n")
    assert_whole(tmp_path)


def ros_pose(position, orientation):
    return f"{axes(position + '{}')},{axes(orientation + '{}', of='xyzw')}"


POSE, FIX = (*POSITION, *QUATERNION), (LATITUDE, LONGITUDE, 50.0)
RTKLIB = "% program   : RTKPOST\n%  {}    latitude(deg) longitude(deg)  height(m)   Q  ns"
POSE_EXPORTS = {
    "ros2 Odometry": ("", SEC, NANOSEC, "odom", "base_link", *POSE, *[0.0] * 78),
    "ros2 PoseStamped": ("", SEC, NANOSEC, "map", *POSE),
    "ros2 PoseWithCovarianceStamped": ("", SEC, NANOSEC, "map", *POSE, *[0.0] * 36),
    "ros2 TransformStamped": ("", SEC, NANOSEC, "map", "base_link", *POSE),
    "rostopic Odometry": (
        "%time,field.header.stamp,"
        + ros_pose("field.pose.pose.position.", "field.pose.pose.orientation.")
        + ","
        + axes("field.twist.twist.linear.{}"),
        *(NS + 10**8, NS, *POSE, 1, 0, 0),
    ),
    "rostopic TF": (
        "%time,field.transforms0.header.stamp,"
        + ros_pose(
            "field.transforms0.transform.translation.", "field.transforms0.transform.rotation."
        ),
        *(NS + 10**8, NS, *POSE),
    ),
    "bagpy, whose rows are shorter than its header": (
        f"Time,header.frame_id,{ros_pose('pose.', 'orientation.')},"
        + axes("linear.{}", "angular.{}"),
        *(T, "odom", *POSE, 1, 0, 0),
    ),
    "millimetres": (
        f"time,{ros_pose('', 'q')}".replace(",x", ",x (mm)"),
        T,
        *1000 * POSITION,
        *QUATERNION,
    ),
}
FIX_EXPORTS = {
    "ros2 NavSatFix": ("", SEC, NANOSEC, "gps", 2, 1, *FIX, *ZEROS, 2),
    "rostopic NavSatFix": (
        "%time,field.header.stamp,field.status.status,field.latitude,field.longitude,field.altitude",
        *(NS + 10**8, NS, 0, *FIX),
    ),
    "no height": ("time,lon,lat", T, LONGITUDE, LATITUDE),
    "phyphox": ("Time (s),Latitude (°),Longitude (°),Height (m),Velocity (m/s)", T, *FIX, 1),
    "RTKLIB": (RTKLIB.format("GPST"), dates("%Y/%m/%d %T.%f", T + 18), *FIX, 1, 9),
    "RTKLIB in UTC": (RTKLIB.format("UTC"), dates("%Y/%m/%d %T.%f"), *FIX, 1, 9),
    "RTKLIB in weeks": (RTKLIB.format("GPST"), 2305, (T - START_S + 468_018).round(3), *FIX, 1, 9),
}


@pytest.mark.parametrize("tool", POSE_EXPORTS | FIX_EXPORTS)
def test_truth_exports(tmp_path, tool):
    separator = " " if "RTKLIB" in tool else ","
    path = save(tmp_path / "truth.csv", *(POSE_EXPORTS | FIX_EXPORTS)[tool], separator=separator)
    truth = Truth.from_rows(read_truth_file(path).rows())
    np.testing.assert_allclose(truth.t, T, rtol=0, atol=2e-6)
    np.testing.assert_allclose(truth.position, POSITION.T, atol=1e-3)
    if tool in POSE_EXPORTS:
        np.testing.assert_allclose(truth.quaternion, QUATERNION.T, atol=1e-12)


def test_rows_without_a_fix_are_left_out(tmp_path):
    lost, zero = np.arange(COUNT) % 10 == 5, np.arange(COUNT) < 3
    columns = T, -1 * lost, LATITUDE * ~zero, LONGITUDE * ~zero
    truth = Truth.from_rows(
        read_truth_file(save(tmp_path / "fix.csv", "t,status.status,lat,lon", *columns)).rows()
    )
    np.testing.assert_allclose(truth.t, T[~lost & ~zero], rtol=0, atol=2e-6)
