"""The parts of the odometry node, and the commands that listen to a running robot."""
