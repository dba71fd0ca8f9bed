"""The player of vifit_replay.launch.py: the `vifit` command, for which Ctrl-C is no failure."""

from reckoning_common.ros.replay import run_player
from vifit_ros.cli import app


def main() -> None:
    """The `vifit_player` executable."""
    run_player(app)
