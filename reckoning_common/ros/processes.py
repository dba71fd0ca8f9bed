"""Run one of the installed nodes as a child process, for demos, benchmarks and tests."""

import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import yaml
from ament_index_python import get_package_prefix

PACKAGE = "formerreckoning_ros"
STOP_WAIT_S = 20.0


def executable(name: str) -> Path:
    """Where colcon installed an executable."""
    return Path(get_package_prefix(PACKAGE), "lib", PACKAGE, name)


@contextmanager
def child_process(command: Sequence[str | Path], **options: Any) -> Iterator[subprocess.Popen]:
    """Run a command for the length of a block, then stop it as Ctrl-C would."""
    # A shell's background jobs ignore SIGINT, and their children would inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, preexec_fn=heed, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(STOP_WAIT_S)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def node_process(
    name: str,
    parameters: Mapping[str, Any] | None = None,
    remap: Mapping[str, str] | None = None,
    **options: Any,
) -> Iterator[subprocess.Popen]:
    """Run an installed node. `remap` takes topics, `__ns` and `__node`; `options` go to Popen."""
    with NamedTemporaryFile("w", suffix=".yaml") as file:
        command: list[str | Path] = [sys.executable, executable(name), "--ros-args"]
        if parameters:
            yaml.safe_dump({"/**": {"ros__parameters": dict(parameters)}}, file)
            command += ["--params-file", file.name]
        for source, target in (remap or {}).items():
            command += ["-r", f"{source}:={target}"]
        with child_process(command, **options) as process:
            yield process
