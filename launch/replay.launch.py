"""Play a bag through the odometry node, and stop when it ends."""

from pathlib import Path

from launch import Action, LaunchDescription

from formerreckoning_ros.live.launching import ODOMETRY_ARGUMENTS, odometry
from reckoning_common.ros.launching import (
    Arguments,
    Values,
    describe,
    is_true,
    parameters_of,
    replay,
)
from reckoning_common.ros.names import REPLAYED_COMMANDS, resolved

ARGUMENTS: Arguments = {
    "bag": (None, "The bag to play; `formerreckoning convert` makes one from a KITTI drive."),
    "rate": ("1.0", "Speed of playing, as a multiple of real time."),
    "loop": ("false", "Play again and again."),
    "init": ("rest", "rest, or truth for a drive that begins on the move, as KITTI's do."),
    **ODOMETRY_ARGUMENTS,
    "imu_topic": ("/imu", "The bag's sensor_msgs/Imu topic."),
    "wheel_topic": ("", "The bag's wheels; by default wheel/odom, if it has that."),
    "command_topic": ("", "The bag's velocity commands; by default cmd_vel, if it has that."),
    "shared_tf": ("true", "Use the global /tf, where the bag's transforms are."),
    "use_sim_time": ("true", "Follow the player's /clock."),
}


def actions(values: Values) -> list[Action]:
    if values["init"] not in ("rest", "truth"):
        raise ValueError(f"init must be rest or truth, not {values['init']!r}")
    bag = str(Path(values["bag"]).expanduser().absolute())
    start = bag if values["init"] == "truth" else ""
    imu = resolved("/", values["imu_topic"])
    play = [bag, f"--rate={values['rate']}", f"--imu-topic={imu}"]
    for name in ("namespace", "wheel_topic", "command_topic", "odom_topic"):
        play.append(f"--{name.replace('_', '-')}={values[name]}")
    play += [
        f"--{name.replace('_', '-')}" for name in ("loop", "shared_tf") if is_true(values, name)
    ]
    frames = parameters_of("odom_node", values, {"base_link_frame": values["base_link_frame"]})
    play.append(f"--base-link-frame={frames.get('base_link_frame', 'base_link')}")
    inputs = {"imu_topic": imu, "wheel_topic": "", "command_topic": REPLAYED_COMMANDS}
    nodes = odometry(
        {**values, **inputs}, reliable_input=True, show_truth=True, initial_state_from=start
    )
    return replay(nodes, "odom_player", play)


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, actions)
