"""Model files, settings and outputs that appear whole."""

import hashlib
import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelCard, ModelFile
from reckoning_common.outputs import atomic_output

CARD = ModelCard(product="p", architecture={"n": 1}, sample_rate_hz=5, recordings=["a"], terms="t")
MODEL = ModelFile(CARD, {"w": np.arange(6, dtype="f4").reshape(2, 3).T}, b"graph")


@pytest.fixture
def saved(tmp_path):
    MODEL.save(tmp_path / "model")
    return tmp_path / "model"


def test_a_part_has_its_own_graph_and_weights(tmp_path):
    weights = {"w": np.zeros(1, "f4"), "part.w": np.ones(1, "f4")}
    ModelFile(CARD, weights, b"whole", {"part": b"its own"}).save(tmp_path / "model")
    model = ModelFile.load(tmp_path / "model", "p")
    part = model.part("part")
    assert (model.graph, part.graph, part.weights) == (b"whole", b"its own", {"w": 1.0})
    with pytest.raises(ReckoningError, match="lacks the graph of its other"):
        model.part("other")


def test_format_1_opens_whole(tmp_path):
    """Spelled out, so that it goes on standing for the files that users have."""
    tensors = {"weights/w": np.ones(2, "f4"), "graph": np.frombuffer(b"onnx", "u1")}
    header = {
        "format_version": 1,
        "sha256": hashlib.sha256(b"graphonnxweights/w" + b"\0\0\x80?" * 2).hexdigest(),
        "product": "p",
        "architecture": {"n": 1},
        "sample_rate_hz": 5.0,
        "recordings": ["a"],
        "terms": "t",
        "settings": {"max_speed": 2.0},
        "training": {"seed": 0},
    }
    save_file(tensors, tmp_path / "model", {"reckoning": json.dumps(header)})
    model = ModelFile.load(tmp_path / "model", "p")
    assert model.card.model_dump().items() <= header.items()
    assert (model.graph, model.weights["w"].tolist()) == (b"onnx", [1, 1])


def test_a_model_comes_back_as_saved_and_is_never_overwritten(saved):
    model = ModelFile.load(saved, "p")
    assert (model.card, model.graph) == (CARD, b"graph")
    np.testing.assert_array_equal(model.weights["w"], MODEL.weights["w"])
    with pytest.raises(ReckoningError, match="already exists"):
        MODEL.save(saved)


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda data: data[:-3], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data[:-1] + b"?", "checksum"),
        (lambda data: data.replace(b'version\\": 2', b'version\\": 9'), "format 9"),
        (lambda data: data.replace(b"reckoning", b"elsewhere"), "was not written by"),
    ],
)
def test_a_bad_model_names_its_fault(saved, damage, fault):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ReckoningError, match=fault):
        ModelFile.load(saved, "p")


def test_a_missing_model_or_another_products_is_refused(saved):
    with pytest.raises(ReckoningError, match="is for p, not q"):
        ModelFile.load(saved, "q")
    with pytest.raises(ReckoningError, match="no such file"):
        ModelFile.load(saved.with_name("other"), "p")


def test_an_interrupted_output_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_output(tmp_path / "out") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
