"""CPU time and memory of calls, commands and running nodes. Linux only."""

import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import NamedTuple

from reckoning_common.ros.processes import executable

REPEATS = 3
# Linux carries a process's peak memory over fork and exec, so a small go-between starts it.
GO_BETWEEN = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, time.perf_counter() - began, used.ru_maxrss * 1024e-6)
"""


class Row(NamedTuple):
    """A line of the table."""

    what: str
    measured: str
    beside: str = ""


class Cost(NamedTuple):
    """Of one command."""

    cpu_s: float
    wall_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.cpu_s:.2f} s, {self.peak_mb:.0f} MB"


def call_cpu_s(call: Callable[[], object], repeats: int = REPEATS) -> float:
    """The least CPU time of several calls."""
    times = []
    for _ in range(repeats):
        began = process_time()
        call()
        times.append(process_time() - began)
    return min(times)


def command_cost(
    name: str,
    *arguments: object,
    repeats: int = REPEATS,
    before: Callable[[], object] = lambda: None,
) -> Cost:
    """The least cost of several runs of an installed command; `before` clears its output."""
    command = [sys.executable, "-c", GO_BETWEEN, sys.executable, executable(name), *arguments]
    costs = []
    for _ in range(repeats):
        before()
        costs.append([*map(float, subprocess.check_output([*map(str, command)]).split())])
    return Cost(*map(min, zip(*costs, strict=True)))


def process_cpu_s(pid: int) -> float:
    """CPU time so far, over all of a process's live threads."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) * 1e-9


def process_mb(pid: int, peak: bool = False) -> float:
    """Resident memory now, or at its highest."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)[0]) * 1024e-6
