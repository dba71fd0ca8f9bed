"""Every setting of the reconstruction. ROS parameters, YAML and `--set` all come from here."""

from typing import Literal

from pydantic import Field

from reckoning_common.settings import Device, Settings


class Config(Settings):
    """Settings of a Reconstructor. The defaults need no calibration."""

    model: str = Field("", description="Model file; empty for the shipped one.")
    device: Device = Field(
        "auto",
        description="Where the network runs and trains.",
    )

    camera_rate: float = Field(
        0.0,
        ge=0,
        le=60,
        description="Of the output, Hz. 0: that of camera_info or the detections; 10 if those "
        "are under 2.5 Hz.",
    )
    image_width: int = Field(
        0,
        ge=0,
        le=16384,
        description="Pixels. 0: from camera_info, else guessed from the boxes.",
    )
    image_height: int = Field(0, ge=0, le=16384, description="Likewise.")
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
        description="The FTM responder's place in access_point_frame, m.",
    )
    access_point_frame: Literal["camera", "fixed"] = Field(
        "camera",
        description="camera: level axes that go with it, x forward, z up. fixed: odom_frame, "
        "with z from the ground.",
    )

    use_imu: bool = Field(True, description="Use accelerometers and gyroscopes.")
    use_compass: bool = Field(True, description="Use magnetometers.")
    use_ftm: bool = Field(True, description="Use Wi-Fi ranges.")
    use_depth: bool = Field(True, description="Use the detections' depth.")

    associate: bool = Field(True, description="Bind tracks to phones by motion and range.")
    bind_probability: float = Field(0.98, gt=0.5, lt=1, description="How sure a binding must be.")

    max_wait: float = Field(
        1.0,
        ge=0,
        le=10,
        description="Longest wait for a slow detector, s. Later detections still correct the "
        "following frames.",
    )
    reorder_window: float = Field(
        0.0,
        ge=0,
        le=10,
        description="Wait of every frame for input that is out of order, s.",
    )
    smoothing_delay: float = Field(
        0.0,
        ge=0,
        le=30,
        description="Hold frames back for later detections to refine, s.",
    )
    clock_tolerance: float = Field(
        0.75,
        ge=0,
        description="A phone's stamps this near their arrival are trusted, s; batches may be "
        "1.25 s older. Others get an estimated offset.",
    )
    phone_timeout: float = Field(
        2.0, gt=0, le=60, description="A phone's silence that ends its track, s."
    )
    max_position_sigma: float = Field(
        5.0,
        gt=0,
        le=100,
        description="Deviation gained while unseen that ends a track, m.",
    )
    max_prediction: float = Field(
        3.5,
        ge=0,
        le=30,
        description="How long someone with no phone is filled, s; half that once a real frame "
        "lacks them.",
    )
    max_phones: int = Field(
        128, ge=1, le=1024, description="Phones followed at once; more are ignored."
    )

    request_iou: float = Field(
        0.5,
        ge=0,
        le=1,
        description="Request a frame before a box's expected IoU falls to this.",
    )
    search_interval: float = Field(
        3.0,
        ge=0.5,
        description="Time between requests for a phone's unseen owner, s.",
    )
