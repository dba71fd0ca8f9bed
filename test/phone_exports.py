"""Walks saved as a tracker, Sensor Logger and phyphox would save them."""

import numpy as np

UNIX_S = 1_767_225_600
G = 9.80665


def save(path, header, *columns, separator=",", mark="."):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (
        separator.join(map(str, row)) for row in zip(*(c.tolist() for c in columns), strict=True)
    )
    lines = [separator.join(header)] * bool(header) + [row.replace(".", mark) for row in rows]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def mot_file(path, walks, tracked=True):
    parts = []
    for number, subject in enumerate(walks.subjects.values(), 1):
        (frames,) = np.isfinite(subject.boxes[:, 0]).nonzero()
        x, y, _, width, height = subject.boxes[frames].T
        box = np.round([x - width / 2, y - height / 2, width, height], 2)
        parts.append([frames + 1, np.full(len(x), number if tracked else -1), *box])
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    return save(path, (), *columns, *(np.full(len(columns[0]), value) for value in (1, -1, -1, -1)))


def sensor_logger(folder, subject, ahead_s=0.0, platform="android"):
    """`ahead_s` is the phone's clock, less UNIX_S, at the video's first frame."""
    t, (accel, gyro, field) = subject.imu_t, np.hsplit(subject.imu.round(5), 3)
    sign, gravity = (
        -1 if platform == "ios" else 1,
        G * accel / np.linalg.norm(accel, axis=1)[:, None],
    )
    files = {"Gyroscope": gyro, "Magnetometer": field}
    files |= {"Accelerometer": sign * (accel - gravity), "Gravity": sign * gravity}
    for name, values in files.items():
        stamps = UNIX_S * 10**9 + np.rint((t + ahead_s) * 1e9).astype(int)
        header = ["time", "seconds_elapsed", "z", "y", "x"]
        save(folder / f"{name}.csv", header, stamps, (t - t[0]).round(4), *values.T[::-1].round(5))
    (folder / "Metadata.csv").write_text(f"version,platform,standardisation\n3,{platform},false\n")
    return folder


def phyphox(folder, subject, events=None, **style):
    """`events` are rows of meta/time.csv."""
    t = (subject.imu_t - subject.imu_t[0]).round(4)
    names = {
        "Accelerometer": "Acceleration {} (m/s^2)",
        "Gyroscope": "Gyroscope {} (rad/s)",
        "Magnetometer": "Magnetic field {} (µT)",
    }
    for (name, column), values in zip(names.items(), np.hsplit(subject.imu, 3), strict=True):
        header = ['"Time (s)"', *(f'"{column.format(axis)}"' for axis in "xyz")]
        save(folder / f"{name}.csv", header, t, *values.T.round(5), **style)
    if events:
        header = ['"event"', '"experiment time"', '"system time"', '"system time text"']
        rows = [
            (f'"{event}"', own_s, system_s, '"2026-01-01 UTC"') for event, own_s, system_s in events
        ]
        save(folder / "meta/time.csv", header, *map(np.array, zip(*rows, strict=True)), **style)
    return folder
