"""Several recordings on several cores."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import nullcontext, redirect_stderr
from io import StringIO
from threading import Thread
from typing import Any, NoReturn, TypeVar

from reckoning_common.cli import progress
from reckoning_common.errors import ReckoningError

MOST_WORKERS = 8  # Each holds a working set, so memory would otherwise grow with the cores.

Item = TypeVar("Item")
Result = TypeVar("Result")

_job: Callable[[int], Any]  # set in a worker only


def in_parallel(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    uses_gpu: bool = False,
    with_bar: bool = True,
) -> Iterator[Result]:
    """Yield `work(item)` for each item in order, after whatever it wrote to stderr.

    Workers are forked, so `work` may be a closure, and they share the kernels that were loaded
    before. Only results are pickled. CUDA does not survive a fork: work that `uses_gpu` is done
    here, as is a single item. An error or an interrupt unwinds every worker before it goes on.
    """
    workers = 1 if uses_gpu else min(len(items), _cores(), MOST_WORKERS)
    if workers < 2:
        yield from map(work, items)
        return
    others = set(multiprocessing.active_children())
    forking = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers, forking, _begin, (lambda k: work(items[k]),)) as pool:
        try:
            futures = [pool.submit(_do, index) for index in range(len(items))]
            while futures:
                done = f"{len(items) - len(futures)} of {len(items)} done"
                with progress(done, None) if with_bar else nullcontext():
                    said, result, error = futures.pop(0).result()
                sys.stderr.write(said)
                if error:
                    raise error
                yield result
        except BrokenProcessPool:
            raise ReckoningError(
                "a worker was killed, perhaps for lack of memory; give fewer recordings at a time"
            ) from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def _begin(job: Callable[[int], Any]) -> None:
    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent, which tells us.
    signal.signal(signal.SIGTERM, _unwind)
    Thread(target=_end_with_parent, daemon=True).start()


def _unwind(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit(1)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _do(index: int) -> tuple[str, Any, Exception | None]:
    with redirect_stderr(StringIO()) as said:
        try:
            result, error = _job(index), None
        except (ReckoningError, OSError) as expected:
            result, error = None, expected
        except SystemExit:  # The pool would report it, and hand this worker the next item.
            os._exit(1)
    return said.getvalue(), result, error
