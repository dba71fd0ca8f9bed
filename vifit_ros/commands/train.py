"""`vifit train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reckoning_common.cli import format_table, parse_overrides, require_training_packages
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import refuse_existing
from vifit_ros.commands.request import Request
from vifit_ros.commands.stages import stages
from vifit_ros.training.options import TrainingOptions

FIGURES = {"iou": "mean IoU", "ap50": "IoU >= 0.5"}


def train_model(options: Mapping[str, Any], out: Path) -> None:
    """`--set` takes training options as well as the node's settings."""
    assignments = options["assignments"] or ()
    of_training = [
        a for a in assignments if set(parse_overrides([a])) <= {*TrainingOptions.model_fields}
    ]
    named = {name: options[name] for name in ("seed", "steps", "resume", "terms") if options[name]}
    if options["from_scratch"] and options["model"]:
        raise ReckoningError("give --model to fine-tune it, or --from-scratch, but not both")
    if options["from_scratch"] or options["model"]:
        named["start"] = str(options["model"] or "scratch")
    training = TrainingOptions.build(named, parse_overrides(of_training))
    others = [each for each in assignments if each not in of_training]
    request = Request.from_options({**options, "assignments": others, "model": None})
    refuse_existing(out)
    recordings = [request.open(source) for source in request.sources()]
    require_training_packages()
    from vifit_ros.training.train import train

    with stages() as report_progress:
        result = train(recordings, out, training, report_progress, request.config)
    print(
        f"Trained on {result['trained_s']} s of walking; scored on {result['set_aside_s']} s more:"
    )
    rows = [
        [when, *(f"{result[when][name]:.3f}" for name in FIGURES)]
        for when in ("before", "after")
        if result[when]
    ]
    if rows:
        print(format_table(["", *FIGURES.values()], rows))
    print(f"model: {out}")
