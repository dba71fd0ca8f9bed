"""How the core is compiled with numba."""

from functools import partial
from pathlib import Path

from reckoning_common.kernel_cache import cached_kernel

compiled = partial(cached_kernel, Path(__file__).parent, error_model="numpy")
