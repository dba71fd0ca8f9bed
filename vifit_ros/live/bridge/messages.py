"""A phone's samples as serialized messages."""

from vifit_ros.core.inputs import ImuSample, MagSample, RangeSample
from vifit_ros.live.bridge.phones import Sample
from vifit_ros.recordings.convert import ftm_message
from vifit_ros.recordings.inertial_messages import pack


def serialized(phone: str, sample: Sample) -> tuple[str, bytes]:
    """Return a sample's topic and message."""
    if isinstance(sample, ImuSample):
        return "imu", pack(phone, sample)
    if isinstance(sample, MagSample):
        return "imu/mag", pack(phone, sample)
    ranged = RangeSample(sample.t, phone, sample.range_m, sample.deviation_m)
    return "ftm", ftm_message(ranged, sample.responder, sample.rssi_dbm)
