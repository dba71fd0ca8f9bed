"""Work on several cores: its order, its errors, and what an interrupt leaves."""

import multiprocessing
import os
import signal
import sys
from time import sleep

import pytest

from reckoning_common import parallel
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output
from reckoning_common.parallel import in_parallel


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "_cores", lambda: 2)


def test_items_run_side_by_side_and_come_back_in_order_with_their_warnings(capsys):
    meeting = multiprocessing.get_context("fork").Barrier(2)

    def work(number):
        meeting.wait(100)
        print(number, file=sys.stderr)
        return number * number

    assert list(in_parallel(work, range(4))) == [0, 1, 4, 9]
    assert capsys.readouterr().err == "0\n1\n2\n3\n"


@pytest.mark.parametrize(("count", "uses_gpu"), [(1, False), (3, True)])
def test_one_item_and_work_on_a_gpu_stay_in_this_process(count, uses_gpu):
    assert set(in_parallel(lambda _: os.getpid(), range(count), uses_gpu)) == {os.getpid()}


@pytest.mark.parametrize(
    ("ending", "raised", "cause"),
    [
        ("error", ReckoningError, "bad input"),
        ("killed", ReckoningError, "a worker was killed"),
        ("interrupt", SystemExit, "143"),
    ],
)
def test_a_bad_end_leaves_no_unfinished_output_and_no_worker(tmp_path, ending, raised, cause):
    writing = multiprocessing.get_context("fork").Event()

    def work(number):
        if number == 1:
            with atomic_output(tmp_path / "out") as draft:
                draft.write_text("half")
                writing.set()
                while True:
                    sleep(0.01)
        writing.wait(100)
        if ending == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if ending == "interrupt":
            os.kill(os.getppid(), signal.SIGUSR1)
            while True:
                sleep(0.01)
        raise ReckoningError("bad input")

    usual = signal.signal(signal.SIGUSR1, lambda *_: sys.exit(143))
    try:
        with pytest.raises(raised, match=cause):
            list(in_parallel(work, range(2)))
    finally:
        signal.signal(signal.SIGUSR1, usual)
    assert not list(tmp_path.iterdir())
    assert not multiprocessing.active_children()
