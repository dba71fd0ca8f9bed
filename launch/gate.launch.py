"""Start the gate, on the camera's side: it forwards only the frames that ViFiT asks for."""

from launch import Action, LaunchDescription

from reckoning_common.ros.launching import (
    NODE_ARGUMENTS,
    Arguments,
    Values,
    describe,
    node,
    parameters_of,
)

ARGUMENTS: Arguments = {
    "input_topic": ("frames", "Every frame of the camera."),
    "output_topic": ("frames_gated", "The frames that were asked for."),
    "request_topic": ("frame_request", "The ViFiT node's requests."),
    "message_type": ("", "The frames' type; sensor_msgs/msg/Image by default."),
    **{name: argument for name, argument in NODE_ARGUMENTS.items() if "rviz" not in name},
}


def actions(values: Values) -> list[Action]:
    topics = {
        "frames": values["input_topic"],
        "frames_gated": values["output_topic"],
        "frame_request": values["request_topic"],
    }
    parameters = parameters_of("frame_gate", values, {"message_type": values["message_type"]})
    return [node("frame_gate", values, parameters, topics)]


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, actions)
