"""The live baseline: an empty rclpy node on the default executor, Imu in and Odometry out."""

from contextlib import suppress

import rclpy
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import Imu

from reckoning_common.ros import qos

if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("relay")
    odom = node.create_publisher(Odometry, "odom", qos.OUTPUT)
    node.create_subscription(
        Imu, "imu", lambda m: odom.publish(Odometry(header=m.header)), qos.SENSOR
    )
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
