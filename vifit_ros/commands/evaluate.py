"""`vifit eval`."""

from contextlib import nullcontext
from datetime import datetime
from functools import partial
from pathlib import Path

from reckoning_common.cli import progress
from reckoning_common.report import refuse_existing_report
from vifit_ros.commands.request import Request
from vifit_ros.evaluation.report import evaluate, summary_table


def evaluate_all(request: Request, out: Path | None, keep_every: int, smooth: bool) -> None:
    """Score the recordings, print the table and write the report."""
    out = out or Path("reports", f"{datetime.now():%Y-%m-%d_%H-%M-%S}")
    refuse_existing_report(out)
    openers = [partial(request.open, source) for source in request.sources()]
    with progress("Evaluating", None) if len(openers) == 1 else nullcontext():
        result = evaluate(openers, request.config, out, keep_every, smooth)
    print(summary_table(result))
    print(f"report: {out / 'report.html'}")
