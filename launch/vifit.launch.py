"""Start the ViFiT node."""

from launch import LaunchDescription

from reckoning_common.ros.launching import describe
from vifit_ros.live.launching import VIFIT_ARGUMENTS, vifit


def generate_launch_description() -> LaunchDescription:
    return describe(VIFIT_ARGUMENTS, vifit)
