"""The translation between ROS messages and the core, which the node and the bags share."""

import math
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reckoning_common.bags import BagReader, write_bag
from reckoning_common.errors import ReckoningError
from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import CameraFrame, Detection, ImuSample, MagSample, RangeSample
from vifit_ros.core.outputs import Frame, Track
from vifit_ros.evaluation.overlay import BLANK, colour_of, draw_overlay
from vifit_ros.recordings import message_types as types
from vifit_ros.recordings.camera_pose import camera_transform
from vifit_ros.recordings.config import MessageConfig
from vifit_ros.recordings.convert import TYPES, to_message, write_recording
from vifit_ros.recordings.detections import detection, from_yolo
from vifit_ros.recordings.intake import SECOND_CAMERA, Intake
from vifit_ros.recordings.results import OPTICAL_FRAME, filled_detections, track_array
from vifit_ros.recordings.simulator import simulate
from vifit_ros.recordings.sources import find_source
from vifit_ros.recordings.walks import gather

HEAD = types.header(5.0, OPTICAL_FRAME)
FILLED = Track("7", "ann", 300, 200, 40, 120, 6.0, (25, 1, 9), 0.7, -1, 1.5, (6, 0), 6.5)
# A change here makes every bag that users have recorded unplayable.
TYPE_HASHES = {
    types.FTM_RANGE: "3adde2d9b3f6d0e50adb806de3d0ffc6c5f8b59ce49326659defb562a978b07f",
    types.TRACKS: "8a37693a3d9aa4608015f0c5b3ac3ea92eb2f03b5ddc902e2f912f0efbf40a1c",
    types.DETECTIONS: "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
}


def message_of(item):
    topic, data = to_message(item)
    return types.decode(data, TYPES[topic])


def array_of(*detections):
    message = types.build(types.DETECTIONS, HEAD, list(detections))
    return types.decode(types.encode(message, types.DETECTIONS), types.DETECTIONS)


@pytest.mark.parametrize("name", TYPE_HASHES)
def test_message_types_never_change(name):
    assert types.typestore().hash_rihs01(name) == f"RIHS01_{TYPE_HASHES[name]}"


def test_a_bag_gives_back_the_recording(tmp_path):
    recording = simulate(duration_s=5, passers_by=1)
    write_recording(recording, tmp_path / "bag")
    before, after = gather(recording), gather(find_source(tmp_path / "bag").open())
    assert after.camera[:2] == before.camera[:2]
    assert after.camera[2:] == pytest.approx(before.camera[2:])
    assert after.frame_t == pytest.approx(before.frame_t)
    for name, subject in after.subjects.items():
        for field, values in vars(subject).items():
            assert np.allclose(values, vars(before.subjects[name])[field], 0, 1e-6, equal_nan=True)
    with BagReader(tmp_path / "bag") as bag:
        field = next(bag.messages(["/imu/mag"]))[2].magnetic_field
    assert 20e-6 < math.hypot(field.x, field.y, field.z) < 80e-6  # tesla


@pytest.mark.parametrize("little_endian", [True, False])
@pytest.mark.parametrize("name", ["a", "007", "four", "Zoë's 電話"])
def test_inertial_bytes_agree_with_the_full_codec(name, little_endian):
    imu, mag = ImuSample(1.5e9, name, (1, 2, 3), (4, 5, 6)), MagSample(0.25, name, (7, 8, 9))
    intake, message = Intake(MessageConfig()), message_of(imu)
    assert (message.linear_acceleration.z, message.angular_velocity.x) == (3, 4)
    assert (message.orientation.w, message.orientation_covariance[0]) == (1, -1)

    def sent(message):
        kind = message.__msgtype__
        return bytes(types.typestore().serialize_cdr(message, kind, little_endian=little_endian))

    assert intake.imu(sent(message)) == imu
    t, phone, field_ut = intake.mag(sent(message_of(mag)))
    assert (t, phone, field_ut) == (0.25, name, pytest.approx(mag.field_ut))
    message.linear_acceleration_covariance = np.full(9, -1.0)
    assert intake.imu(sent(message)) is None


def test_a_cut_imu_message_names_its_topic(tmp_path):
    with write_bag(tmp_path / "bag", types.definitions()) as bag:
        bag.add_topic("/imu", types.IMU)
        bag.write_raw("/imu", 1, to_message(ImuSample(1, "ann", (0, 0, 9.8), (0, 0, 0)))[1][:-9])
        bag.write("/detections", 2, array_of())
    with pytest.raises(ReckoningError, match="on /imu is truncated"):
        gather(find_source(tmp_path / "bag").open())


def test_a_robot_s_imu_in_the_same_bag_must_be_told_apart(tmp_path):
    with write_bag(tmp_path / "bag", types.definitions()) as bag:
        for topic, name in (("/imu", "imu_link"), ("/vifit/imu", "ann")):
            bag.write(topic, 1, message_of(ImuSample(1, name, (0, 0, 9.8), (0, 0, 0))))
        for topic in ("/vifit/detections", "/vifit/detections_filled"):
            bag.write(topic, 2, array_of())
    source = find_source(tmp_path / "bag")
    with pytest.raises(ReckoningError, match="--imu-topic"):
        source.open()
    assert list(gather(source.open(imu_topics=["/vifit/imu"])).subjects) == ["ann"]


@given(st.floats(0.2, 30), st.floats(-0.6, 1.3), st.floats(-0.7, 0.7), st.booleans())
def test_tf_carries_the_camera_s_pose_either_way_round(height_m, pitch_rad, roll_rad, inverse):
    camera, intake = Camera(None, None, height_m, pitch_rad, roll_rad), Intake(MessageConfig())
    intake.transforms(
        types.decode(camera_transform(camera, 0, "map", OPTICAL_FRAME, inverse), types.TF)
    )
    intake.detections(array_of())
    assert intake.camera[2:] == pytest.approx(camera[2:], abs=1e-9)


@pytest.mark.parametrize(
    ("quaternion", "height_m", "found"),
    [
        ((-0.5, 0.5, -0.5, 0.5), 2.0, (2, 0, 0)),
        ((0, 0, 0, 1), 2.0, None),
        ((-0.5, 0.5, -0.5, 0.5), 0.0, None),
    ],
)
def test_only_an_optical_frame_above_the_ground_is_believed(quaternion, height_m, found):
    message = types.decode(camera_transform(Camera(), 0, "map", OPTICAL_FRAME, False), types.TF)
    transform, intake = message.transforms[0].transform, Intake(MessageConfig())
    transform.rotation = Fields(**dict(zip("xyzw", quaternion, strict=True)))
    transform.translation.z = height_m
    intake.detections(array_of())
    intake.transforms(message)
    assert intake.camera[2:] == (pytest.approx(found) if found else Camera()[2:])
    assert bool(intake.warnings()) == (found is None)


def info_of(head=HEAD, k=(0, 0, 0, 0), p=(0, 0, 0, 0), binning=0, roi=(0, 0, 0, 0)):
    return Fields(
        header=head,
        width=1280,
        height=720,
        k=[k[0], 0, k[2], 0, k[1], k[3], 0, 0, 1],
        p=[p[0], 0, p[2], 0, 0, p[1], p[3], 0, 0, 0, 1, 0],
        binning_x=binning,
        binning_y=binning,
        roi=Fields(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))),
    )


K, P = (600, 602, 650, 350), (500, 502, 640, 360)


@pytest.mark.parametrize(
    ("fields", "camera"),
    [
        ({}, Camera((1280, 720))),
        ({"k": K}, Camera((1280, 720), K)),
        ({"k": K, "p": P}, Camera((1280, 720), P)),
        ({"p": P, "binning": 2}, Camera((640, 360), (250, 251, 320, 180))),
        ({"p": P, "roi": (200, 100, 800, 600)}, Camera((800, 600), (500, 502, 440, 260))),
        (
            {"p": P, "roi": (200, 100, 800, 600), "binning": 2},
            Camera((400, 300), (250, 251, 220, 130)),
        ),
    ],
)
def test_camera_info_describes_the_rectified_cropped_and_binned_image(fields, camera):
    intake = Intake(MessageConfig())
    intake.camera_info(info_of(**fields))
    assert intake.camera == camera


def test_of_two_cameras_on_one_topic_the_first_is_kept_until_it_stops():
    intake, taken = Intake(MessageConfig()), []
    for t in range(20):
        for name, k in [("right", K), ("left", P)] if t < 5 else [("right", K)]:
            intake.camera_info(info_of(types.header(t, name), k))
        for name in ("left", "right")[t >= 5 :]:
            if intake.detections(types.build(types.DETECTIONS, types.header(t, name), [])):
                taken.append((t, name, intake.camera.intrinsics))
    assert taken[1:5] == [(t, "left", P) for t in range(1, 5)]
    assert taken[5:] == [(t, "right", K) for t in range(14, 20)]
    assert intake.dropped == {SECOND_CAMERA: 14}


def test_ranges_of_several_responders_are_not_mixed():
    def heard(intake):
        messages = [message_of(RangeSample(1, "ann", metres)) for metres in (-0.2, 9.0, 3.0)]
        for message, responder in zip(messages, ["AA:01", "aa:02", "aa:01"], strict=True):
            message.responder = responder
        return [sample.range_m for sample in map(intake.ftm, messages) if sample]

    unsure, told = Intake(MessageConfig()), Intake(MessageConfig(ftm_responder="aa:01"))
    assert (heard(unsure), heard(told)) == ([-0.2], [-0.2, 3.0])
    assert "ftm_responder" in unsure.warnings()[0]
    assert not told.warnings()


def test_a_failed_range_is_not_a_range():
    message = message_of(RangeSample(1, "ann", 4.0))
    message.status = 1
    assert math.isnan(Intake(MessageConfig()).ftm(message).range_m)


def test_all_detections_pass_through_but_only_people_are_followed():
    person = detection(HEAD, "3", (10, 20, 30, 40), 4.0, 0.8, "Person")
    person.bbox.center.theta, person.results[0].pose.pose.position.x = 0.1, -1.5
    sent = [detection(HEAD, "4", (1, 2, 3, 4), math.nan, 0.9, "chair"), person]
    taken = Intake(MessageConfig()).detections(array_of(*sent))
    assert taken.detections == [Detection("3", 10, 20, 30, 40, 4.0)]
    seen = FILLED._replace(id="3", detection=0)
    data = filled_detections(Frame(5, [seen, FILLED], True, False, taken.source), HEAD)
    added = detection(HEAD, "7", (300, 200, 40, 120), 6.0, 0.7)
    assert data == types.encode(array_of(*sent, added), types.DETECTIONS)


def test_an_id_that_everyone_shares_is_no_track():
    intake = Intake(MessageConfig())
    frames = (["0", "0"], ["0"], ["0", "1"], ["0"])
    arrays = (array_of(*(detection(HEAD, i, (9, 9, 4, 8), 0) for i in ids)) for ids in frames)
    read = [[each.id for each in intake.detections(array).detections] for array in arrays]
    assert read == [["", ""], [""], ["0", "1"], ["0"]]


def test_nothing_that_is_not_finite_goes_out():
    boxes = [Detection("a", 1, 2, 3, 4), Detection("b", math.inf, 2, 3, 4)]
    message = array_of(*message_of(CameraFrame(5, boxes)).detections)
    message.detections[0].results[0].pose.pose.position.z = math.nan
    taken = Intake(MessageConfig()).detections(message)
    frame = Frame(5, [FILLED._replace(depth_m=math.nan)], True, False, taken.source)
    filled = types.decode(filled_detections(frame, HEAD), types.DETECTIONS)
    assert [each.id for each in filled.detections] == ["a", "7"]
    text = str(filled) + str(types.decode(track_array(frame, HEAD), types.TRACKS))
    assert "nan," not in text and "inf" not in text


@pytest.mark.parametrize(
    ("frame_of_3d_box", "depth_m"), [(OPTICAL_FRAME, 4.5), ("base_link", None)]
)
def test_yolo_s_detections_are_read(frame_of_3d_box, depth_m):
    bbox = Fields(center=Fields(position=Fields(x=10.0, y=20.0)), size=Fields(x=30.0, y=40.0))
    bbox3d = Fields(frame_id=frame_of_3d_box, center=Fields(position=Fields(z=4.5)))
    one = Fields(class_id=0, class_name="person", score=0.9, id="12", bbox=bbox, bbox3d=bbox3d)
    (found,) = Intake(MessageConfig()).detections(from_yolo(Fields(header=HEAD, detections=[one])))[
        1
    ]
    assert found[:5] == ("12", 10, 20, 30, 40)
    assert found.depth_m == depth_m if depth_m else math.isnan(found.depth_m)


@pytest.mark.parametrize(("index", "least", "most"), [(0, 1.0, 1.0), (-1, 0.4, 0.7)])
def test_seen_boxes_are_solid_and_reconstructed_ones_dashed(index, least, most):
    frame = Frame(5, [FILLED._replace(detection=index)], index == 0, False)
    pixels = np.asarray(draw_overlay(frame, Camera((640, 480))))
    assert least <= (pixels[145:255, 280] == colour_of("ann")).all(axis=1).mean() <= most
    assert tuple(pixels[240, 300]) == BLANK


def test_a_box_filled_with_no_phone_is_dotted_and_grey():
    def strokes(phone):
        frame = Frame(5, [FILLED._replace(phone=phone)], False, False)
        edge = np.asarray(draw_overlay(frame, Camera((640, 480))))[145:255, 280]
        return np.count_nonzero(np.diff((edge == colour_of(phone)).all(axis=1)))

    assert strokes("") > 2 * strokes("ann") > 0
