"""Settings and fixtures for every test."""

import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# For `studies`, which is not installed. Last, so that the sources hide no installed package.
sys.path.append(str(Path(__file__).parents[1]))

os.environ["OMP_NUM_THREADS"] = "1"
os.environ["MPLBACKEND"] = "Agg"
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
# Without it, an int given to a float64 field is sent as garbage.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
# Away from a developer's robots, and from other runs of this suite.
os.environ["ROS_DOMAIN_ID"] = str(50 + os.getpid() % 50)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def ieee_floats():
    """Training flushes subnormal numbers to zero for the whole process, and Hypothesis objects."""
    if "torch" in sys.modules:
        sys.modules["torch"].set_flush_denormal(False)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real recordings, which are not part of the repository."""
    folder = os.environ.get("RECKONING_DATA")
    if not folder:
        pytest.skip("RECKONING_DATA does not name the folder of real recordings")
    assert Path(folder).is_dir(), f"RECKONING_DATA names {folder}, which is not a folder"
    return Path(folder).resolve()
