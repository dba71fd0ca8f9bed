"""Play a bag through the odometry node, and stop when it ends."""

from pathlib import Path

from launch import Action, LaunchDescription

from formerreckoning_ros.live.launching import ODOMETRY_ARGUMENTS, odometry
from reckoning_common.ros.launching import Arguments, Values, command, describe, is_true, once_ready

ARGUMENTS: Arguments = {
    "bag": (None, "The bag to play; `formerreckoning convert` makes one from a KITTI drive."),
    "rate": ("1.0", "Speed of playing, as a multiple of real time."),
    "loop": ("false", "Play again and again."),
    "init": ("rest", "rest, or truth for a drive that begins on the move, as KITTI's do."),
    **ODOMETRY_ARGUMENTS,
    "imu_topic": ("/imu", "The bag's sensor_msgs/Imu topic."),
    "shared_tf": ("true", "Use the global /tf, where the bag's transforms are."),
    "use_sim_time": ("true", "Follow the player's /clock."),
}


def actions(values: Values) -> list[Action]:
    if values["init"] not in ("rest", "truth"):
        raise ValueError(f"init must be rest or truth, not {values['init']!r}")
    bag = str(Path(values["bag"]).expanduser().absolute())
    start = bag if values["init"] == "truth" else ""
    imu, odom = (f"/{values[name].lstrip('/')}" for name in ("imu_topic", "odom_topic"))
    # A robot's own odometry and transforms, recorded with its IMU, would fight the node's.
    play = ["play", bag, "--rate", values["rate"], "--wait-for", imu]
    play += ["--exclude", odom, "--exclude", "/tf"]
    if is_true(values, "loop"):
        play.append("--loop")
    nodes = odometry(
        {**values, "imu_topic": imu}, reliable_input=True, show_truth=True, initial_state_from=start
    )
    player = command("formerreckoning", play, ends_launch=not is_true(values, "rviz"))
    return [*once_ready(nodes[0], player), *nodes]


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, actions)
