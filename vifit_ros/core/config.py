"""Every setting of the reconstruction. ROS parameters, YAML and `--set` all come from here."""

from typing import Literal

from pydantic import Field

from reckoning_common.settings import Device, Settings


class Config(Settings):
    """Settings of a Reconstructor. The defaults need no calibration."""

    model: str = Field("", description="Model file. Empty: the shipped model.")
    device: Device = Field(
        "auto",
        description="Where the network runs. auto: on a GPU if that proves right and quicker.",
    )

    camera_rate: float = Field(
        0.0,
        ge=0,
        le=60,
        description="Frames a second to put out. 0: the rate of the recording, of camera_info "
        "or of the detections; 10 if only detections come, and less than 2.5 times a second.",
    )
    image_width: int = Field(
        0,
        ge=0,
        le=16384,
        description="Pixels. 0: from camera_info, else the smallest common size that holds "
        "the boxes, but for a few strays, from 640x480 up.",
    )
    image_height: int = Field(0, ge=0, le=16384, description="Pixels. 0: as for image_width.")
    focal_length: float = Field(
        0.0, ge=0, le=50000, description="Pixels. 0: from camera_info, else estimated."
    )
    camera_height: float = Field(
        0.0, ge=0, le=50, description="Metres above the ground. 0: from TF, else estimated."
    )
    camera_pitch: float = Field(
        -1.0,
        ge=-1,
        le=1.4,
        description="Radians below the horizon. -1: from TF, else estimated.",
    )
    access_point_xyz: tuple[float, float, float] = Field(
        (0.0, 0.0, 0.0),
        description="The FTM responder's place in metres. From the camera, it is in level axes: "
        "x where the camera faces, y left, z up.",
    )
    access_point_frame: Literal["camera", "fixed"] = Field(
        "camera",
        description="What access_point_xyz is measured from. camera: it goes where the camera "
        "goes. fixed: it stands still in the frame of the camera's poses, z above the ground.",
    )

    use_imu: bool = Field(True, description="Use accelerometers and gyroscopes.")
    use_compass: bool = Field(True, description="Use magnetometers.")
    use_ftm: bool = Field(True, description="Use Wi-Fi ranges.")
    use_depth: bool = Field(True, description="Use the depth of detections that have one.")

    associate: bool = Field(
        True, description="Match track ids that name no phone to phones, by motion and range."
    )
    bind_probability: float = Field(
        0.98, gt=0.5, lt=1, description="How sure a match must be before it is used."
    )

    max_wait: float = Field(
        1.0,
        ge=0,
        le=10,
        description="A frame waits for its detections as long as the detector has lately taken, "
        "but at most this many seconds. Later ones still correct the frames that follow.",
    )
    reorder_window: float = Field(
        0.0,
        ge=0,
        le=10,
        description="Seconds that every frame, real ones too, waits for input that comes out of "
        "order, as in a fast replay.",
    )
    smoothing_delay: float = Field(
        0.0,
        ge=0,
        le=30,
        description="Seconds to hold each frame back so that later detections can refine it. "
        "Set it to the time between real frames. 0: causal.",
    )
    clock_tolerance: float = Field(
        0.75,
        ge=0,
        description="A phone whose freshest stamps are within this many seconds of their "
        "arrival (batches may be 1.25 s older) is on the camera's clock. Any other gets an "
        "estimated offset.",
    )
    phone_timeout: float = Field(
        2.0, gt=0, le=60, description="Seconds of silence from a phone that end its track."
    )
    max_position_sigma: float = Field(
        5.0,
        gt=0,
        le=100,
        description="Metres of uncertainty, one sigma, that end a track if gained while unseen.",
    )
    max_prediction: float = Field(
        3.5,
        ge=0,
        le=30,
        description="Seconds for which someone with no phone is filled from their own motion; "
        "half as long once a real frame lacks them. 0: never.",
    )
    max_phones: int = Field(
        128, ge=1, le=1024, description="Phones followed at once; more are counted and ignored."
    )

    request_iou: float = Field(
        0.5,
        ge=0,
        le=1,
        description="Ask for a frame when a box's expected IoU is about to fall under this.",
    )
    search_interval: float = Field(
        3.0,
        ge=0.5,
        description="Seconds between requests while a phone is heard but its owner is not seen.",
    )
