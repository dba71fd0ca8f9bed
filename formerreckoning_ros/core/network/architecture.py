"""The sizes and prompts of a FormerReckoning network, as its model file records them."""

from pydantic import Field

from reckoning_common.settings import Settings

KIND, RECURRENT = "formerreckoning", "gated integrators"  # as a model file names them
INTEGRATORS = 3  # of the recurrent network
MAX_CELL = 50.0  # an LSTM's cell can count without end; this is far into its tanh's flat
SPEEDS = 768  # mean speeds that the network weighs, LOG_STEP apart: a range of 46 to 1


class Architecture(Settings):
    """The three prompts can be switched off, for ablations."""

    kind: str = KIND
    lowest_speed: float = Field(gt=0)
    width: int = Field(32, ge=8, le=512, multiple_of=8)
    bands: int = Field(8, ge=1, le=50)
    mixtures: int = Field(16, ge=1, le=128)
    templates: int = Field(6, ge=1, le=64)
    calibrated_prompt: bool = True
    covariance_prompt: bool = True
    distance_prompt: bool = True
