"""The phone bridge node: the Sensor Logger app's HTTP push in, the phones' topics out."""

from collections import Counter

from sensor_msgs.msg import Imu, MagneticField

from formerreckoning_ros.msg import FtmRange
from reckoning_common.ros import qos
from reckoning_common.ros.diagnostics import WAITING, Diagnostics, Health
from reckoning_common.ros.parameters import SettingsNode
from reckoning_common.ros.spin import run_node
from vifit_ros.live.bridge.access import listen, token_for, urls
from vifit_ros.live.bridge.config import BridgeConfig
from vifit_ros.live.bridge.messages import serialized
from vifit_ros.live.bridge.phones import Phones, Sample
from vifit_ros.live.bridge.server import PushServer

OUTPUTS = {"imu": Imu, "imu/mag": MagneticField, "ftm": FtmRange}


class PhoneBridge(SettingsNode):
    """Each message has its phone's name as header.frame_id, and that phone's own stamp."""

    def __init__(self) -> None:
        super().__init__("phone_bridge")
        config = BridgeConfig.build(self.chosen_settings(BridgeConfig))
        self.declare_settings(config)
        self._outputs = {
            topic: self.create_publisher(kind, topic, qos.BATCHES)
            for topic, kind in OUTPUTS.items()
        }
        self._sent = dict.fromkeys(OUTPUTS, 0)
        self._reported: Counter[str] = Counter()
        self._phones = Phones(config, self._publish)
        listener = listen(config)
        token = token_for(listener, config.token_file)
        self._server = PushServer(config, listener, token, self._phones, self._note_test)
        Diagnostics(self, self._each_second)
        for url in urls(listener, token):
            print(f"Push URL: {url}", flush=True)  # Not logged: anyone may read /rosout.
        if not token:
            self.get_logger().info("only this machine can push; for phones, set address to 0.0.0.0")

    def _publish(self, phone: str, sample: Sample) -> None:
        topic, data = serialized(phone, sample)
        self._outputs[topic].publish(data)
        self._sent[topic] += 1

    def _note_test(self, phone: str) -> None:
        self.get_logger().info(f"phone {phone!r} reaches the bridge; start a recording")

    def _each_second(self) -> Health:
        phones, refused = self._phones.heard(), Counter(dict(self._server.refused))
        recent, self._reported = refused - self._reported, refused
        sessions = {name: phone.session for name, phone in phones.items() if phone.session}
        health = Health(warnings=[] if phones else [f"{WAITING} a phone"])
        health.warnings += [
            f"refused: {cause} ({n} in the last second)" for cause, n in recent.items()
        ]
        health.warnings += [
            f"phone {name!r}: the sign of its acceleration is a guess; switch on Orientation"
            for name, session in sessions.items()
            if session.sign_is_guessed
        ]
        health.values = {
            "phones": ", ".join(phones),
            **{f"sent: {topic}": count for topic, count in self._sent.items()},
            **{f"refused: {cause}": count for cause, count in refused.items()},
            "dropped: no gyroscope or gravity": sum(each.unmatched for each in sessions.values()),
        }
        return health

    def destroy_node(self) -> None:
        """Stop the server first: its thread publishes."""
        self._server.close()
        super().destroy_node()


def main() -> int:
    """The `phone_bridge` executable."""
    return run_node(PhoneBridge)
