"""Run one of the two commands in this process."""

import signal

import pytest

from reckoning_common.cli import run_app


def run_command(app, *arguments):
    """Return the exit status."""
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as stopped:
        run_app(app, [str(argument) for argument in arguments])
    signal.signal(signal.SIGTERM, handler)
    return stopped.value.code
