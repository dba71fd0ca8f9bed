"""What both products need: settings, model files, bags, reports and ROS plumbing."""
