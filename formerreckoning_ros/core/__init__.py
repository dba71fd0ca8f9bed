"""The odometry method: filter, vehicle model, network and Estimator. No ROS, no recordings."""
