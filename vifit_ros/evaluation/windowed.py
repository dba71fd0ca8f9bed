"""Run a network in the paper's setting: one box and a whole window of phone data at a time."""

import numpy as np

from vifit_ros.core.architecture import SHIPPED, Model
from vifit_ros.core.attitude import GRAVITY
from vifit_ros.core.config import Config
from vifit_ros.evaluation.baselines import Extrapolation, window_by_window
from vifit_ros.evaluation.fill import streaming_method
from vifit_ros.evaluation.metrics import Method
from vifit_ros.recordings.walks import Subject, Walks

LSTM_BASELINE = SHIPPED.with_name("lstm_baseline.safetensors")


def frame_readings(subject: Subject, frame_t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the IMU and FTM readings nearest to each frame, scaled as the authors scale them."""

    def nearest(stamps: np.ndarray, values: np.ndarray) -> np.ndarray:
        good = np.isfinite(values[:, 0])
        if not good.any():
            return np.zeros((len(frame_t), values.shape[1]), np.float32)
        rows = np.interp(frame_t, stamps[good], np.arange(good.sum()))
        return np.nan_to_num(values[good][rows.round().astype(int)], posinf=0, neginf=0).astype(
            np.float32
        )

    imu = nearest(subject.imu_t, subject.imu)
    imu[:, :3] /= GRAVITY
    imu[:, 6:] /= np.linalg.norm(imu[:, 6:], axis=1, keepdims=True) + 1e-9
    return imu, 1000 * nearest(subject.ftm_t, subject.ftm)


def method_of(model: Model, config: Config, smooth: bool = False) -> Method:
    """Return a model of either setting as a method to be scored."""
    if model.architecture.setting == "ground":
        return streaming_method(config, smooth, model)
    return windowed_method(model)


def windowed_method(model: Model) -> Method:
    """Past its window's end, the model goes on from its own last box."""
    window = model.architecture.window

    def prepare(walks: Walks) -> Extrapolation:
        readings = {id(s): frame_readings(s, walks.frame_t) for s in walks.subjects.values()}
        chains: dict[int, tuple[int, list[np.ndarray]]] = {}

        def extrapolate(subject: Subject, seen: list[int], first: int, end: int) -> np.ndarray:
            if first == seen[-1]:
                chains[id(subject)] = (first, [np.nan_to_num(subject.boxes[first], nan=8.0)])
            start, boxes = chains[id(subject)]
            while start + len(boxes) < end:
                frames = (start + len(boxes) - 1 + np.arange(window)).clip(
                    max=len(walks.frame_t) - 1
                )
                phone = (values[None, frames] for values in readings[id(subject)])
                boxes += list(model.run(boxes[-1][None].astype(np.float32), *phone)[0][0, 1:])
            return np.array(boxes[first - start : end - start])

        return extrapolate

    return window_by_window(prepare)
