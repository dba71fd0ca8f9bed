"""The two functions that the package and its tests call, for clouds of x, y and z."""

from array import array

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

FIELDS = [
    PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
    for index, name in enumerate("xyz")
]


def create_cloud_xyz32(header: Header, points: np.ndarray) -> PointCloud2:
    cloud = PointCloud2(header=header, height=1, width=len(points), fields=FIELDS)
    cloud.point_step, cloud.row_step = 12, 12 * len(points)
    cloud.data = array("B", points.astype("<f4").tobytes())
    return cloud


def read_points(cloud: PointCloud2) -> np.ndarray:
    return np.frombuffer(cloud.data, [(field.name, "<f4") for field in cloud.fields])
