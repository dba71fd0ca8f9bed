"""What both products need: settings, model files, bags, reports and ROS plumbing."""

import os

# ONNX Runtime stores a device id and queues uploads unless this is set before it is imported.
# Set here, it also covers the exporter's import of it, and child processes.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
