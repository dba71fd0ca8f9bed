"""Time both products through the library, the command line and the live node: scripts/benchmark."""

import os
import platform
import re
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

# Each module has `measure(scratch folder)`, which yields measure.Row.
SUITES = sorted(
    path.stem
    for product in ("odometry", "vifit")
    for path in Path(__file__).parent.glob(f"{product}_*.py")
)


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f} at the start"
    )


def main(prefixes: list[str]) -> int:
    if unknown := [p for p in prefixes if not any(name.startswith(p) for name in SUITES)]:
        print(f"error: no suite {unknown[0]!r}; there are {', '.join(SUITES)}", file=sys.stderr)
        return 1
    print(machine())
    for name in SUITES:
        if prefixes and not name.startswith(tuple(prefixes)):
            continue
        print(f"\n## {name}\n\n| What | Measured | Beside |\n| --- | --- | --- |", flush=True)
        with TemporaryDirectory() as scratch:
            for row in import_module(name).measure(Path(scratch)):
                print("| " + " | ".join(row) + " |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
