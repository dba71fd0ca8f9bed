"""Fill numba's cache of the installed package, so that a node's first start is quick."""

from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
from vifit_ros.core.config import Config
from vifit_ros.core.reconstructor import Reconstructor

Reconstructor(Config(device="cpu")).warm_up()
for preset in ("robot", "kitti"):
    Estimator(*load_config({"preset": preset, "device": "cpu"}))
