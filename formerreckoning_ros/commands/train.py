"""`formerreckoning train`."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from formerreckoning_ros.commands.request import Request
from formerreckoning_ros.core.config import Config
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import refuse_existing

TRAINING_PACKAGES = ("torch", "onnx", "onnxscript")


def train_model(request: Request, out: Path, options: Mapping[str, Any]) -> None:
    """Train on the inputs. `options` are fields of TrainOptions; None keeps a default."""
    refuse_existing(out)
    if options["minutes"] is not None and not options["minutes"] > 0:
        raise ReckoningError("--minutes must be positive")
    config = Config.build(request.chosen)
    recordings = [request.open(path, config, stored_wheels=True) for path in request.paths]
    if missing := [name for name in TRAINING_PACKAGES if find_spec(name) is None]:
        raise ReckoningError(f"training needs more packages: pip install {' '.join(missing)}")
    from formerreckoning_ros.training.train import TrainOptions, train

    given = {name: value for name, value in options.items() if value is not None}
    print(*train(recordings, request.chosen, out, TrainOptions(**given)).lines(), sep="\n")
