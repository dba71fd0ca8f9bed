"""Settings from the command line and from YAML files."""

import pytest

from reckoning_common.cli import parse_overrides
from reckoning_common.errors import ReckoningError
from reckoning_common.params_file import params_file_text, read_params_file


def read(tmp_path, text):
    (tmp_path / "p.yaml").write_bytes(text.encode())
    return read_params_file(tmp_path / "p.yaml", "node")


def test_overrides_are_yaml():
    parsed = parse_overrides(["a=[1, 2.5]", "b:=false", "c=x=y"])
    assert parsed == {"a": [1, 2.5], "b": False, "c": "x=y"}


@pytest.mark.parametrize("assignment", ["a", "=1", "a=[1", "a=!!python/name:os.system"])
def test_bad_overrides_are_named(assignment):
    with pytest.raises(ReckoningError, match="--set"):
        parse_overrides([assignment])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffa: 1\r\n\r\nb: [2, 3]\r\n",
        "/**:\n  ros__parameters: {a: 0, use_sim_time: true, b: [2, 3]}\n"
        "other:\n  ros__parameters: {c: 4}\n"
        "robot1:\n  node:\n    ros__parameters: {a: 1}\n",
        "renamed:\n  ros__parameters: {a: 1, b: [2, 3]}\n",
        params_file_text({"a": 1, "b": [2, 3], "unset": None}, "node"),
    ],
)
def test_flat_and_ros_files(tmp_path, text):
    assert read(tmp_path, text) == {"a": 1, "b": [2, 3]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2\n", "line 2: not valid YAML: a is given twice"),
        ("a:\n\tb: 1\n", "line 2"),
        ("a=1", "name: value"),
        ("x: {ros__parameters: {}}\ny: {ros__parameters: {}}", "no section for node"),
    ],
)
def test_bad_files_are_named(tmp_path, text, message):
    with pytest.raises(ReckoningError, match=message):
        read(tmp_path, text)
