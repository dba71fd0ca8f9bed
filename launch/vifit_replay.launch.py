"""Play a recording through the ViFiT node with frames dropped, and stop when it ends."""

from pathlib import Path

from launch import Action, LaunchDescription

from reckoning_common.ros.launching import Arguments, Values, describe, is_true, replay
from vifit_ros.live.launching import INPUTS, VIFIT_ARGUMENTS, vifit

ARGUMENTS: Arguments = {
    "bag": (None, "What to play: a bag, a walks npz or a Vi-Fi sequence."),
    "keep_every": ("29", "Play one camera frame in so many; 1 plays them all."),
    "rate": ("1.0", "Speed of playing, as a multiple of real time."),
    "loop": ("false", "Play again and again."),
    **VIFIT_ARGUMENTS,
    "use_sim_time": ("true", "Follow the player's /clock."),
}


def actions(values: Values) -> list[Action]:
    # The bag's topics stay where they were recorded, whatever the node's namespace.
    topics = {name: f"/{values[name].lstrip('/')}" for name in INPUTS.values()}
    play = ["play", str(Path(values["bag"]).expanduser().absolute())]
    play += ["--keep-every", values["keep_every"], "--rate", values["rate"]]
    play += ["--wait-for", topics["imu_topic"], "--wait-for", topics["detections_topic"]]
    if is_true(values, "loop"):
        play.append("--loop")
    # Sped up, topics overtake each other. This is half a second of the player's time.
    rate = float(values["rate"])
    patience = {"reorder_window": min(10.0, rate / 2)} if rate > 1 else {}
    return replay(vifit({**values, **topics}, patience, reliable_input=True), "vifit_player", play)


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, actions)
