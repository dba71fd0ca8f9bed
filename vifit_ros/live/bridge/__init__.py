"""The phone bridge without ROS: server.py takes HTTP, phones.py the limits, push.py the JSON."""
