"""The method: no ROS and no recordings. Start at reconstructor.py."""
