"""Start both nodes. The robot's IMU is on `imu`, and the phones' on `vifit/imu`."""

from launch import Action, LaunchDescription

from formerreckoning_ros.live.launching import ODOMETRY_ARGUMENTS, odometry
from reckoning_common.ros.launching import NODE_ARGUMENTS, Arguments, Values, describe
from reckoning_common.ros.names import resolved
from vifit_ros.live.launching import VIFIT_ARGUMENTS, vifit

VIFIT_NAMESPACE = "vifit"
# Both nodes have a model and an IMU topic.
RENAMED = {"model": "vifit_model", "imu_topic": "phone_imu_topic"}
ARGUMENTS: Arguments = {
    **{RENAMED.get(name, name): argument for name, argument in VIFIT_ARGUMENTS.items()},
    **ODOMETRY_ARGUMENTS,
    **NODE_ARGUMENTS,
}


def actions(values: Values) -> list[Action]:
    inner = resolved(values["namespace"], VIFIT_NAMESPACE)
    robot_imu = resolved(values["namespace"], values["imu_topic"])
    if robot_imu == resolved(inner, values["phone_imu_topic"]):
        raise ValueError(f"the robot's IMU and the phones' would share {robot_imu}")
    of_vifit = {name: values[RENAMED.get(name, name)] for name in VIFIT_ARGUMENTS}
    return [*odometry(values), *vifit(of_vifit | {"namespace": inner, "shared_tf": "true"})]


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, actions)
