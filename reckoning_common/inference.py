"""Run a model: its exported graph on the CPU, or its torch module on a GPU."""

from collections.abc import Callable
from ctypes.util import find_library
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile
from reckoning_common.settings import Device

if TYPE_CHECKING:
    import torch


def cuda_present() -> bool:
    """Whether torch can use a GPU. Without a driver, torch is not even imported."""
    if find_spec("torch") is None or find_library("cuda") is None:
        return False
    import torch

    return torch.cuda.is_available()


def resolve_device(device: Device) -> str:
    """Return "cpu" or "cuda"; `auto` takes a GPU where there is one."""
    if device != "cpu" and cuda_present():
        return "cuda"
    if device == "cuda":
        raise ReckoningError("device is cuda, but torch with a usable CUDA GPU was not found")
    return "cpu"


class Runner:
    """Calls a model on float32 arrays. If the GPU fails, it carries on with the CPU.

    `device` is where it runs now; `fault` says why it left the GPU, and is empty otherwise.
    """

    def __init__(
        self,
        model: ModelFile,
        device: str = "cpu",
        build: "Callable[[], torch.nn.Module] | None" = None,
    ) -> None:
        """`device` is "cpu" or "cuda". `build` makes the empty module; only a GPU needs it."""
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # in case the caller imported it before us
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(
                model.graph, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
            cause = str(error).splitlines()[0]
            raise ReckoningError(f"the model's graph cannot be loaded: {cause}") from None
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._outputs = [entry.name for entry in self._session.get_outputs()]
        self.device, self.fault = device, ""
        if device != "cpu":
            from reckoning_common.cuda_graphs import GraphedModule
            from reckoning_common.export import load_weights

            assert build
            module = build()
            load_weights(module, model)
            self._on_gpu = GraphedModule(module)

    def blank_inputs(self) -> list[np.ndarray]:
        """Zeros for each input of a graph whose shapes are fixed."""
        return [np.zeros(entry.shape, np.float32) for entry in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """Return the outputs of the module's `forward`, as a list."""
        if self.device != "cpu":
            try:
                return self._on_gpu(*inputs)
            except (RuntimeError, AssertionError) as error:  # torch raises both for a missing GPU
                self.device, self.fault = "cpu", str(error).splitlines()[0]
        return list(self._session.run(self._outputs, dict(zip(self._inputs, inputs, strict=True))))


def open_runner(model: ModelFile, device: Device, build: "Callable[[], torch.nn.Module]") -> Runner:
    """Return a runner on the device that the setting asks for."""
    return Runner(model, resolve_device(device), build)
