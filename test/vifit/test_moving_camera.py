"""A camera's poses: between stamps, in files, and from TF."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from reckoning_common.errors import ReckoningError
from vifit_ros.core.camera_path import CameraPath
from vifit_ros.core.config import Config
from vifit_ros.core.inputs import CameraFrame, CameraPose, Detection
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.recordings import message_types as types
from vifit_ros.recordings.camera_pose import _transform
from vifit_ros.recordings.config import MessageConfig
from vifit_ros.recordings.convert import write_recording
from vifit_ros.recordings.intake import Intake
from vifit_ros.recordings.simulator import simulate_walks
from vifit_ros.recordings.sources import find_source
from vifit_ros.recordings.variations import drop_frames, hide_ids
from vifit_ros.recordings.walks import gather, load_walks, write_walks

LEVEL_OPTICAL = Rotation.from_quat((-0.5, 0.5, -0.5, 0.5))


def driving(t):
    return CameraPose(t, 2 * t, 1 - t, math.remainder(3 + t, math.tau))


def test_poses_are_interpolated_across_pi_extrapolated_briefly_and_then_held():
    path = CameraPath()
    assert path.at(0) is None and not path.fault(9)
    assert [path.add(driving(k / 10)) for k in range(11)] == [True] + [False] * 10
    for t, like_t in ((0.15, 0.15), (1.2, 1.2), (9, 1.5), (-1, 0)):
        pose, expected = path.at(t), driving(like_t)
        assert pose[:3] == pytest.approx((t, *expected[1:3]))
        assert math.remainder(pose.yaw_rad - expected.yaw_rad, math.tau) == pytest.approx(0)
    assert not path.fault(1.2) and "8.0 s older" in path.fault(9)


@pytest.mark.parametrize(
    ("pose", "restarts"),
    [
        (driving(1.0), False),
        (driving(1.9), False),
        (driving(0.5), False),
        (CameraPose(1.0, math.nan, 0, 0), False),
        (CameraPose(1.0, 0, 0, driving(1.0).yaw_rad), True),
        (driving(1.0)._replace(yaw_rad=0), True),
    ],
)
def test_only_a_jump_of_the_pose_restarts_the_tracks(pose, restarts):
    reconstructor = Reconstructor(Config())
    for k in range(10):
        reconstructor.add(driving(k / 10))
        reconstructor.add(CameraFrame(k / 10, [Detection("1", 300, 200, 40, 100)]))
    reconstructor.add(pose)
    assert len(reconstructor.tracks) == (not restarts)
    assert any("jumped" in name for name in reconstructor.status().counts) == restarts


@pytest.fixture(scope="module")
def walks():
    fixed = simulate_walks(3, 3, phones=1)
    return replace(fixed, camera_pose=np.array([driving(t)[1:] for t in fixed.frame_t]))


@pytest.mark.parametrize("mounted", [True, False])
def test_poses_survive_edits_npz_and_bags(walks, mounted, tmp_path):
    if not mounted:
        walks = replace(walks, camera=walks.camera._replace(height_m=None, pitch_rad=None))
    write_walks(hide_ids(drop_frames(walks.recording(), 5)), tmp_path / "walk.npz")
    np.testing.assert_array_equal(load_walks(tmp_path / "walk.npz").camera_pose, walks.camera_pose)
    write_recording(walks.recording(), tmp_path / "bag")
    again = gather(find_source(tmp_path / "bag").open())
    np.testing.assert_allclose(again.camera_pose, walks.camera_pose, atol=1e-5)
    assert again.camera[2:] == pytest.approx(walks.camera[2:])


@pytest.mark.parametrize("poses", [np.zeros((2, 3)), np.zeros((3, 2)), np.full((3, 3), np.inf)])
def test_a_bad_camera_pose_is_named(poses, tmp_path):
    np.savez(tmp_path / "walk.npz", frame_t=[0, 1, 2], camera_pose=poses)
    with pytest.raises(ReckoningError, match="camera_pose"):
        load_walks(tmp_path / "walk.npz")


def link(t, parent, child, xyz, rotation):
    return _transform(t, parent, child, xyz, rotation.as_quat())


def drive(intake, base_at, duration_s=10):
    """Send /tf at 200 Hz, and return every Camera that the intake held."""
    cameras = set()
    for t in np.arange(0, duration_s, 0.005):
        data = types.encode(link(t, *base_at(t)), types.TF)
        intake.moving_transforms(data, lambda data: types.decode(data, types.TF))
        cameras.add(intake.camera)
    return cameras


def wobbling(t):
    return Rotation.from_euler("ZY", [0.1 * t, 0.05 * math.sin(9 * t)])


@pytest.mark.parametrize(("footprint", "height_m"), [(False, 0.4), (True, 0.5)])
def test_a_base_that_wobbles_and_sinks_gives_poses_and_one_mount(footprint, height_m):
    intake, level = Intake(MessageConfig()), Rotation.identity()
    intake.transforms(link(0, "map", "odom", (5, 5, 0), level))
    intake.transforms(link(0, "base_link", "optical", (0, 0, 0.4), LEVEL_OPTICAL))
    if footprint:
        intake.transforms(link(0, "base_link", "base_footprint", (0, 0, -0.1), level))
    intake.follow("optical")
    (camera,) = drive(intake, lambda t: ("odom", "base_link", (t, 0, 2 - t), wobbling(t)))
    assert camera[2:] == pytest.approx((height_m, 0, 0)) and not intake.warnings()
    poses = intake.take_poses()
    assert len(poses) == 500 and not intake.take_poses()
    np.testing.assert_allclose(poses, [(p.t, p.t, 0, 0.1 * p.t) for p in poses], atol=0.025)


def test_a_camera_that_is_its_own_base_keeps_its_first_height_and_follows_a_lasting_tilt():
    def camera_at(t):
        tilt = Rotation.from_euler("Y", 0.3 * (t > 4))
        return "odom", "optical", (t, 0, 1 + t / 5), wobbling(t) * tilt * LEVEL_OPTICAL

    intake = Intake(MessageConfig())
    intake.follow("optical")
    mounts = sorted(camera[2:4] for camera in drive(intake, camera_at))
    np.testing.assert_allclose(mounts, [(1, 0), (1, 0.3)], atol=0.02)


@pytest.mark.parametrize("odom_frame", ["odom", "robot/odom"])
def test_a_camera_that_drives_in_another_frame_is_named(odom_frame):
    intake = Intake(MessageConfig(odom_frame=odom_frame))
    intake.transforms(link(0, "base_footprint", "optical", (0, 0, 1), LEVEL_OPTICAL))
    drive(intake, lambda t: ("robot/odom", "base_footprint", (t, 0, 0), wobbling(t)), 0.1)
    intake.follow("optical")
    assert len(intake.take_poses()) == (odom_frame != "odom")  # Ready for the first detections.
    drive(intake, lambda t: ("robot/odom", "base_footprint", (t, 0, 0), wobbling(t)), 1)
    assert ["set odom_frame" in text for text in intake.warnings()] == [True] * (
        odom_frame == "odom"
    )
