"""`vifit eval`."""

from datetime import datetime
from pathlib import Path

from reckoning_common.report import refuse_existing_report
from vifit_ros.commands.request import Request
from vifit_ros.commands.stages import stages
from vifit_ros.evaluation.report import evaluate, summary_table


def evaluate_all(request: Request, out: Path | None, keep_every: int, smooth: bool) -> None:
    """Score the recordings, print the table and write the report."""
    out = out or Path("reports", f"{datetime.now():%Y-%m-%d_%H-%M-%S}")
    refuse_existing_report(out)
    recordings = [request.open(source) for source in request.sources()]
    with stages() as report_progress:
        result = evaluate(recordings, request.config, out, keep_every, smooth, report_progress)
    print(summary_table(result))
    print(f"report: {out / 'report.html'}")
