"""The torch modules, and the graph that ships in their place."""

import numpy as np
import pytest
import torch

from reckoning_common.export import load_weights
from reckoning_common.model_file import ModelFile
from vifit_ros.core.architecture import LSTM, PAPER, SHIPPED, Architecture, prepare_model
from vifit_ros.core.attitude import IMU_FEATURES
from vifit_ros.core.network import build_network, example_inputs
from vifit_ros.evaluation.windowed import LSTM_BASELINE
from vifit_ros.training.gait import CLIP, gait_loss
from vifit_ros.training.losses import decoder_loss

DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
    ),
]


def random_inputs(shape):
    torch.manual_seed(0)
    return [torch.rand(5, *example.shape[1:]) + 0.5 for example in example_inputs(shape)]


def test_the_papers_setting_has_the_authors_number_of_parameters():
    assert sum(p.numel() for p in build_network(Architecture(**PAPER)).parameters()) == 151_205


@pytest.mark.parametrize("window", [2, 16, 25])
def test_a_clip_trains_as_its_windows_run(window):
    encoder, clip = (
        build_network(Architecture(window=window)).gait.imu,
        torch.randn(2, 30, IMU_FEATURES),
    )
    windows = [encoder(clip[:, first : first + window]) for first in range(31 - window)]
    torch.testing.assert_close(encoder(clip), torch.cat(windows, 1))


@pytest.mark.parametrize(("switch", "slot"), [("use_imu", 1), ("use_ftm", 2)])
def test_a_modality_can_be_switched_off(switch, slot):
    for on in (True, False):
        shape = Architecture(**PAPER, **{switch: on})
        network, inputs = build_network(shape), random_inputs(shape)
        before = network(*inputs)
        inputs[slot] = inputs[slot] * 2
        assert torch.equal(before, network(*inputs)) != on


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("path", [SHIPPED, LSTM_BASELINE], ids=lambda path: path.stem)
def test_the_runner_agrees_with_torch(path, device):
    file = ModelFile.load(path, "vifit")
    model = prepare_model(file, device)
    network, inputs = build_network(model.architecture).eval(), random_inputs(model.architecture)
    load_weights(network, file)
    parts = [(model.run, network, inputs)]
    if path == SHIPPED:
        parts.append((model.gait, network.gait, [torch.rand(5, 16, IMU_FEATURES)]))
    for runner, module, given in parts:
        expected, outputs = module(*given), runner(*(tensor.numpy() for tensor in given))
        for ours, theirs in zip(
            outputs, expected if isinstance(expected, tuple) else [expected], strict=True
        ):
            np.testing.assert_allclose(ours, theirs.detach(), rtol=1e-2, atol=1e-2)
        assert runner.device == device


@pytest.mark.parametrize("preset", [{}, PAPER, LSTM], ids=["ground", "paper", "lstm"])
def test_no_tensor_is_tied_to_the_cpu(preset):
    shape = Architecture(**preset)
    network = build_network(shape).to("meta")
    inputs = [example.to("meta") for example in example_inputs(shape)]
    outputs = network(*inputs)
    assert outputs.device.type == "meta"
    if not preset:
        paths = torch.ones(2, CLIP, dtype=torch.complex64, device="meta")
        tokens = torch.ones(2, CLIP + shape.window, IMU_FEATURES, device="meta")
        loss = gait_loss(network.gait, tokens, paths, paths)
        truth = torch.ones(2, 5, device="meta")
        (loss + decoder_loss(network.decode(*inputs), inputs[-1], truth, "diou")).backward()
        assert all(parameter.grad.is_meta for parameter in network.parameters())
