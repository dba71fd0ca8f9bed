"""The shape of a network, and opening one without torch."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import Field

from reckoning_common.inference import Runner, open_runner
from reckoning_common.model_file import ModelFile
from reckoning_common.settings import Device, Settings

if TYPE_CHECKING:
    import torch

PRODUCT = "vifit"
GAIT = "gait"  # The part of the network that has a graph of its own.
SHIPPED = Path(__file__).parents[1] / "models" / "vifit.safetensors"
Setting = Literal["ground", "paper"]


class Architecture(Settings):
    """`ground` is causal and corrects the filter; `paper` maps a whole window to raw pixels."""

    setting: Setting = "ground"
    encoder: Literal["transformer", "lstm"] = "transformer"
    window: int = Field(16, ge=2, le=512)  # Tokens of 0.2 s on the ground; frames in the paper.
    width: int = Field(48, ge=4, le=1024)
    heads: int = Field(2, ge=1, le=16)
    layers: int = Field(3, ge=1, le=16)
    use_imu: bool = True
    use_ftm: bool = True
    use_vision: bool = True  # These two say whether the decoder reads the vision and IMU encoders.
    use_motion: bool = True


# The authors' sizes: 151,205 parameters, as one block serves all four layers of an encoder.
PAPER: dict[str, Any] = {"setting": "paper", "window": 30, "width": 72, "heads": 4, "layers": 4}
LSTM: dict[str, Any] = {"setting": "paper", "encoder": "lstm", "window": 30, "width": 32}


class Model(NamedTuple):
    """A network ready to run."""

    run: Runner  # The decoder; in the paper's setting, all of it.
    gait: Runner  # The IMU encoder.
    architecture: Architecture
    noise: dict[str, float]


def open_model(path: str | Path, device: Device) -> Model:
    """Open a model file, or the shipped one if the path is empty. Each is loaded only once."""
    file = Path(path or SHIPPED).expanduser()
    return _open(file, device, file.stat().st_mtime_ns if file.is_file() else 0)


@lru_cache(4)
def _open(path: Path, device: Device, _modified_ns: int) -> Model:
    return prepare_model(ModelFile.load(path, PRODUCT), device)


def prepare_model(file: ModelFile, device: Device) -> Model:
    """Make a loaded model file ready to run."""
    architecture = Architecture.build(file.card.architecture)

    def build() -> "torch.nn.Module":
        from vifit_ros.core.network import build_network

        return build_network(architecture)

    if architecture.setting == "paper":
        decoder = gait = open_runner(file, device, build)
    elif GAIT in file.graphs:
        decoder = open_runner(file, device, build)
        gait = open_runner(file.part(GAIT), device, lambda: build().get_submodule(GAIT))
    else:
        from vifit_ros.core.format_1 import Format1Decoder, Format1Gait

        decoder, gait = Format1Decoder(file), Format1Gait(file)
    return Model(decoder, gait, architecture, file.card.settings)
