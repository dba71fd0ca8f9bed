"""Run a model: its exported graph on the CPU, or its torch module on a GPU."""

from collections.abc import Callable
from ctypes.util import find_library
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from reckoning_common import gpu_trial
from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile
from reckoning_common.settings import Device

if TYPE_CHECKING:
    import torch

SLOW_FUSIONS = {"SkipLayerNormFusion", "BiasGeluFusion"}  # At our widths they cost a quarter more.
GPU_ERRORS = (RuntimeError, AssertionError)  # torch raises both for a missing GPU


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

    Batches of `least_gpu_rows` or more go to the GPU; None means that none does. `fault` says why
    the GPU was left, and is empty otherwise: being the slower is no fault.
    """

    def __init__(self, model: ModelFile) -> None:
        """Begin on the CPU."""
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # in case the caller imported it before us
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(
                model.graph, options, ["CPUExecutionProvider"], disabled_optimizers=SLOW_FUSIONS
            )
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
            cause = str(error).splitlines()[0]
            raise ReckoningError(f"the model's graph cannot be loaded: {cause}") from None
        inputs = self._session.get_inputs()
        self._inputs = [entry.name for entry in inputs]
        self._outputs = [entry.name for entry in self._session.get_outputs()]
        self.batched = not isinstance(inputs[0].shape[0], int)
        self.shapes = [tuple(n if isinstance(n, int) else 1 for n in each.shape) for each in inputs]
        self._on_gpu: gpu_trial.Forward | None = None
        self.least_gpu_rows: int | None = None
        self.fault = ""

    @property
    def device(self) -> str:
        """Where its largest batches run now: "cpu" or "cuda"."""
        return "cpu" if self.least_gpu_rows is None else "cuda"

    def try_gpu(self, module: "torch.nn.Module", only_if_quicker: bool) -> None:
        """Take the GPU if the module there answers as the CPU does. Nothing is left to warm up."""
        from reckoning_common.cuda_graphs import GraphedModule

        trials = gpu_trial.trial_inputs(self.shapes, self.batched)
        try:
            gpu = GraphedModule(module, self.shapes, self.batched)
            if not gpu_trial.agrees(gpu, self._on_cpu, trials):
                raise RuntimeError("its answers differ from the CPU's")
            least = (
                gpu_trial.least_winning_rows(gpu, self._on_cpu, trials) if only_if_quicker else 1
            )
        except GPU_ERRORS as error:
            self._leave_gpu(error)
        else:
            self._on_gpu, self.least_gpu_rows = gpu if least else None, least

    def blank_inputs(self) -> list[np.ndarray]:
        """Zeros for each input; a batch has one row."""
        return [np.zeros(shape, np.float32) for shape in self.shapes]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """Return the outputs of the module's `forward`, as a list."""
        if self._on_gpu and self.least_gpu_rows and len(inputs[0]) >= self.least_gpu_rows:
            try:
                return self._on_gpu(*inputs)
            except GPU_ERRORS as error:
                self._leave_gpu(error)
        return self._on_cpu(*inputs)

    def _on_cpu(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return list(self._session.run(self._outputs, dict(zip(self._inputs, inputs, strict=True))))

    def _leave_gpu(self, error: Exception) -> None:
        self._on_gpu = self.least_gpu_rows = None
        self.fault = str(error).partition("\n")[0] or type(error).__name__


def open_runner(model: ModelFile, device: Device, build: "Callable[[], torch.nn.Module]") -> Runner:
    """Return a runner on the device that the setting asks for; `auto` takes the quicker.

    `build` makes the empty module, which only a GPU needs.
    """
    runner = Runner(model)
    if resolve_device(device) == "cuda":
        from reckoning_common.export import load_weights

        module = build()
        load_weights(module, model)
        runner.try_gpu(module, only_if_quicker=device == "auto")
    return runner
