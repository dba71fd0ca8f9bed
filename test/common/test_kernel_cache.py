"""Compiled code is kept on disk, but not past an edit to what it calls."""

import subprocess
import sys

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
