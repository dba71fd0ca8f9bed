"""How the core is compiled with numba."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from reckoning_common import vectors
from reckoning_common.kernel_cache import cached_kernel

# The cache is keyed on this folder and on the kernel's name, and kernels also call `vectors`.
_VECTORS_DIGEST = f"_{zlib.crc32(Path(vectors.__file__).read_bytes()):08x}"


def compiled(**options: Any) -> Callable[[Any], Any]:
    """Return an `njit` with these options, whose machine code is kept on disk."""

    def decorate(function: Any) -> Any:
        function.__qualname__ += _VECTORS_DIGEST
        return cached_kernel(Path(__file__).parent, **options)(function)

    return decorate
