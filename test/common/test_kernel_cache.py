"""Compiled code is kept on disk, but not past an edit to what it calls."""

import os
import subprocess
import sys

import pytest

CALLER = """
from pathlib import Path
from constants import GAIN
from reckoning_common.kernel_cache import cached_kernel

@cached_kernel(Path(__file__).parent)
def scaled(x):
    return GAIN * x

print(scaled(2), sum(scaled.stats.cache_hits.values()))
"""


def test_a_kernel_is_cached_until_a_file_beside_it_changes(tmp_path):
    def result_and_hits(gain):
        (tmp_path / "constants.py").write_text(f"GAIN = {gain}\n")
        return subprocess.check_output([sys.executable, tmp_path / "caller.py"], text=True).split()

    (tmp_path / "caller.py").write_text(CALLER)
    assert [result_and_hits(gain) for gain in (3, 3, 50)] == [["6", "0"], ["6", "1"], ["100", "0"]]


ALLOCATING = """
import sys
from pathlib import Path
import numpy as np
from reckoning_common.kernel_cache import cached_kernel

@cached_kernel(Path(__file__).parent)
def ramp(n):
    return np.arange(n)

@cached_kernel(Path(__file__).parent)
def total(n):
    return ramp(n).sum()

print(ramp(4)[3], "numba.np.linalg" in sys.modules, total(4) if sys.argv[1:] else "-")
"""


def test_cached_code_runs_without_the_compiler_and_links_into_new_code(tmp_path):
    (tmp_path / "caller.py").write_text(ALLOCATING)
    command = [sys.executable, tmp_path / "caller.py"]
    said = [subprocess.check_output(command + more, text=True).split() for more in ([], [], ["1"])]
    assert said == [["3", "True", "-"], ["3", "False", "-"], ["3", "False", "6"]]


RELEASING = """
from pathlib import Path
from numba import njit
from reckoning_common.kernel_cache import from_cache

def pages():
    return int(Path("/proc/self/statm").read_text().split()[1])

print(pages() > from_cache(pages, "", print), njit(lambda x: 3 * x)(2))
"""


def test_loading_starts_with_less_of_llvm_in_memory_and_it_still_compiles():
    said = subprocess.check_output([sys.executable, "-c", RELEASING], text=True)
    assert said.split() == ["True", "6"]


def run(folder, before="", **variables):
    if not (folder / "caller.py").exists():  # An older numba goes by the time of writing.
        (folder / "constants.py").write_text("GAIN = 3\n")
        (folder / "caller.py").write_text(before + "\n" + CALLER)
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, folder / "caller.py"]
    return subprocess.check_output(command, text=True, env=env | variables).split()


def test_it_runs_with_nowhere_to_write(tmp_path):
    (tmp_path / "__pycache__").write_text("a file, so that not even root can write into it")
    home = str(tmp_path / "__pycache__")
    assert [run(tmp_path, HOME=home, XDG_CACHE_HOME=home) for _ in range(2)] == [["6", "0"]] * 2


def test_what_the_build_compiled_is_read_from_a_read_only_installation(tmp_path):
    before = """
import os, tempfile
def refuse(*_, **__):
    raise OSError(30, "Read-only file system")
if os.environ.get("READ_ONLY"):
    tempfile.TemporaryFile = refuse
"""
    assert [run(tmp_path, before), run(tmp_path, before, READ_ONLY="1")] == [["6", "0"], ["6", "1"]]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_file_that_a_power_cut_left_empty_is_made_again(tmp_path, suffix):
    run(tmp_path)
    (damaged,) = tmp_path.glob(f"__pycache__/*.{suffix}")
    damaged.write_bytes(b"")
    assert [run(tmp_path), run(tmp_path)] == [["6", "0"], ["6", "1"]]
