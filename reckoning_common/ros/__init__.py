"""What both nodes need from ROS 2. Only nodes and commands that go live import this."""
