"""`formerreckoning train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from formerreckoning_ros.commands.request import Request
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.training.teacher import within_limit
from reckoning_common.cli import require_training_packages
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import refuse_existing


def train_model(request: Request, out: Path, options: Mapping[str, Any]) -> None:
    """Train on the inputs. `options` are fields of TrainOptions; None keeps a default."""
    refuse_existing(out)
    if options["minutes"] is not None and not options["minutes"] > 0:
        raise ReckoningError("--minutes must be positive")
    config = Config.build(request.chosen)
    recordings = within_limit(request.open(p, config, stored_twists=True) for p in request.paths)
    require_training_packages()
    from formerreckoning_ros.training.train import TrainOptions, train

    given = {name: value for name, value in options.items() if value is not None}
    print(*train(recordings, request.chosen, out, TrainOptions(**given)).lines(), sep="\n")
