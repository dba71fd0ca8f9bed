"""The sizes of a FormerReckoning network, as its model file records them."""

from pydantic import Field

from reckoning_common.settings import Settings

KIND = "formerreckoning 2"  # as a model file names it
MATCHED_FILTER = "matched_filter"  # the part of the model that has a graph of its own
SPAN = 16  # steps in one call of an exported graph: longer ones spare little, and cost more live
SPEEDS = 768  # mean speeds that the matched filter weighs, LOG_STEP apart: a range of 46 to 1


class Architecture(Settings):
    """Attention and the LSTM's memory can be switched off, for ablations."""

    kind: str = KIND
    width: int = Field(96, ge=8, le=512, multiple_of=8)
    unit_mps: float = Field(1.0, gt=0)  # the scale of the speeds that it expects
    attention: bool = True
    memory: bool = True
    # The matched filter knows one vehicle's vibration. Without a lowest speed there is none.
    lowest_speed: float | None = Field(None, gt=0)
    bands: int = Field(8, ge=1, le=50)
    mixtures: int = Field(16, ge=1, le=128)
    templates: int = Field(6, ge=1, le=64)
    format_1_weight: float | None = None  # see format_1.py
