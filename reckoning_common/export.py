"""Turn a torch module into a model file, and a model file's weights back into a module."""

import logging
import warnings
from collections.abc import Sequence
from copy import deepcopy

import torch

from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelCard, ModelFile


def export_graph(module: torch.nn.Module, example: Sequence[torch.Tensor], batched: bool) -> bytes:
    """Return `module.forward` as ONNX. If batched, axis 0 of every input may have any size.

    A batched example needs at least two rows, or the exporter takes the size for a constant.
    """
    batch = torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            deepcopy(module).cpu().eval(),
            tuple(tensor.cpu() for tensor in example),
            dynamic_shapes=tuple({0: batch} for _ in example) if batched else None,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    # The exporter's notes hold stack traces, and with them the paths of whoever trained the model.
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    return bytes(proto.SerializeToString())


def pack_model(
    module: torch.nn.Module, card: ModelCard, example: Sequence[torch.Tensor], batched: bool = False
) -> ModelFile:
    """Bundle a module's weights with its exported graph."""
    weights = {name: w.detach().cpu().numpy().copy() for name, w in module.state_dict().items()}
    return ModelFile(card, weights, export_graph(module, example, batched))


def load_weights(module: torch.nn.Module, model: ModelFile) -> None:
    """Fill a module, built from `model.card.architecture`, with the file's weights."""
    try:
        module.load_state_dict({k: torch.tensor(model.weights[k]) for k in module.state_dict()})
    except (RuntimeError, KeyError):
        raise ReckoningError("the model's weights do not fit its architecture") from None
