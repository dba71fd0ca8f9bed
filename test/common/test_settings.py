"""What the base of both configs accepts, and how it refuses."""

import pytest

from reckoning_common.errors import ReckoningError
from reckoning_common.settings import Device, Settings


class Example(Settings):
    device: Device = "auto"
    frame: str = "odom"


def test_a_choice_may_be_in_any_case_and_free_text_keeps_its_own():
    assert Example.build({"device": "CPU", "frame": "Odom"}) == Example(device="cpu", frame="Odom")
    assert Example.build({"frame": "Odom"}).frame == "Odom"


def test_a_wrong_choice_is_named_with_the_right_ones():
    with pytest.raises(ReckoningError, match=r"device = 'TPU'.*'cuda'"):
        Example.build({"device": "TPU"})
