"""What makes the odometry's shipped models and its results page. None of it is installed."""
