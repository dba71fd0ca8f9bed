"""Model files: safetensors that hold weights, their exported graph and where they came from.

Tensors `weights/<state_dict key>`, the ONNX graph as the byte tensor `graph`, and one metadata
entry, `reckoning`, with the JSON of `format_version`, `sha256` and the ModelCard. Format 2 adds
`graphs/<submodule>`, for the parts of a network that run at a rate of their own.
"""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output

FORMAT_VERSION = 2
WEIGHTS, GRAPHS = "weights/", "graphs/"


class ModelCard(BaseModel):
    """Everything about a model but its numbers. Normalisation constants are among the weights."""

    model_config = ConfigDict(frozen=True)

    product: str
    architecture: dict[str, Any]
    sample_rate_hz: float
    recordings: list[str]
    terms: str
    settings: dict[str, Any] = {}
    training: dict[str, Any] = {}


@dataclass(frozen=True)
class ModelFile:
    """A trained network. Loading one runs no code and does not import torch."""

    card: ModelCard
    weights: dict[str, np.ndarray]
    graph: bytes
    graphs: dict[str, bytes] = field(default_factory=dict)

    def part(self, name: str) -> "ModelFile":
        """The submodule of this name, as a model of its own."""
        if name not in self.graphs:
            raise ReckoningError(f"the model lacks the graph of its {name}")
        return ModelFile(self.card, _under(f"{name}.", self.weights), self.graphs[name])

    def save(self, path: Path, overwrite: bool = False) -> None:
        """Write the file whole or not at all."""
        tensors = {WEIGHTS + name: np.array(w, order="C") for name, w in self.weights.items()}
        tensors["graph"] = np.frombuffer(self.graph, np.uint8)
        tensors |= {GRAPHS + name: np.frombuffer(g, np.uint8) for name, g in self.graphs.items()}
        header = {"format_version": FORMAT_VERSION, "sha256": _digest(tensors)}
        text = json.dumps(header | self.card.model_dump(mode="json"))
        with atomic_output(path, overwrite) as draft:
            draft.write_bytes(save(tensors, {"reckoning": text}))

    @classmethod
    def load(cls, path: Path, product: str) -> "ModelFile":
        """Read a model of the named product, or say what is wrong with the file."""
        if not path.is_file():
            raise ReckoningError(f"model {path}: no such file")
        try:
            with safe_open(path, "numpy") as file:
                text = (file.metadata() or {}).get("reckoning")
                if text is None:
                    raise ReckoningError(f"model {path} was not written by `{product} train`")
                header = json.loads(text)
                if header["format_version"] > FORMAT_VERSION:
                    raise ReckoningError(
                        f"model {path} has format {header['format_version']} and this release "
                        f"reads up to {FORMAT_VERSION}; upgrade formerreckoning_ros"
                    )
                names = file.keys()
                tensors = {name: file.get_tensor(name) for name in names}
            if header["sha256"] != _digest(tensors):
                raise ValueError("its checksum does not match")
            card, graph = ModelCard.model_validate(header), tensors.pop("graph").tobytes()
        except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
            cause = str(error).splitlines()[0]
            raise ReckoningError(f"model {path} is damaged or not a model: {cause}") from None
        if card.product != product:
            raise ReckoningError(f"model {path} is for {card.product}, not {product}")
        graphs = {name: each.tobytes() for name, each in _under(GRAPHS, tensors).items()}
        return cls(card, _under(WEIGHTS, tensors), graph, graphs)


def _under(prefix: str, tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _digest(tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()
