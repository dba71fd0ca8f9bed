"""A progress bar for work that reports (stage, done, total)."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from reckoning_common.cli import progress


@contextmanager
def stages() -> Iterator[Callable[[str, int, int], None]]:
    """Yield the function to report to. Without a terminal, it names each stage as it begins."""
    stage, shown = "", 0
    advance: Callable[[float], None]

    def report(label: str, done: int, total: int) -> None:
        nonlocal stage, shown, advance
        if label != stage:
            bar.close()
            if not sys.stderr.isatty():
                print(f"{label}...", file=sys.stderr, flush=True)
            stage, shown, advance = label, 0, bar.enter_context(progress(label, total))
        advance(done - shown)
        shown = done

    with ExitStack() as bar:
        yield report
