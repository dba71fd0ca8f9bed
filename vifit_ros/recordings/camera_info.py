"""What a sensor_msgs/CameraInfo says of the images that the detector sees."""

import math
from typing import Any

from vifit_ros.core.camera import Camera

LARGEST_IMAGE_PX = 16384  # as Config has it


def read_camera_info(message: Any) -> Camera:
    """Return the size and intrinsics of the rectified image, as cropped and binned.

    The message describes the whole sensor. An uncalibrated camera's matrices are all zeros.
    """
    roi, bin_x, bin_y = message.roi, max(1, message.binning_x), max(1, message.binning_y)
    size = (int(roi.width or message.width) // bin_x, int(roi.height or message.height) // bin_y)
    p, k = (message.p, message.k) if hasattr(message, "k") else (message.P, message.K)  # ROS 1
    intrinsics = None
    for fx, fy, cx, cy in ((p[0], p[5], p[2], p[6]), (k[0], k[4], k[2], k[5])):
        if min(fx, fy) > 1 and math.isfinite(fx + fy + cx + cy):
            cx, cy = cx - roi.x_offset, cy - roi.y_offset
            intrinsics = (
                float(fx / bin_x),
                float(fy / bin_y),
                float(cx / bin_x),
                float(cy / bin_y),
            )
            break
    return Camera(size if all(0 < side <= LARGEST_IMAGE_PX for side in size) else None, intrinsics)
