"""No wheel has sensor_msgs_py. Only where ROS comes from the wheels, scripts/env adds this."""
