"""Train the shipped model, and its decoder again without each encoder.

python -m studies.vifit.shipped DATA MODELS
"""

from pathlib import Path

import torch

from reckoning_common.cli import new_app, run_app
from reckoning_common.inference import resolve_device
from vifit_ros.commands.stages import stages
from vifit_ros.core.config import Config
from vifit_ros.core.network import GroundViFiT
from vifit_ros.recordings.walks import read_walks
from vifit_ros.training.options import TrainingOptions
from vifit_ros.training.train import Training

ABLATIONS = {
    "use_vision": "The vision encoder",
    "use_ftm": "The FTM encoder",
    "use_motion": "The IMU encoder's input to the decoder",
}
TERMS = (
    "Non-commercial research only. Trained on ADVIO (CC BY-NC 4.0), OxIOD (no licence found), "
    "MOTChallenge's labels and detections (research only), Microsoft's Indoor Location Competition "
    "2.0, MotionSense and RTT-Indoor-localization-data-set (MIT), evaluation-wifi-rtt (ODC-By), "
    "and this project's simulator."
)

app = new_app(__doc__)


@app.command()
def train_all(data: Path, models: Path, resume: bool = False) -> None:
    """Write vifit.safetensors, and a file named for each switch in ABLATIONS, into MODELS."""
    options = TrainingOptions(
        start="scratch",
        steps=20_000,
        decoder_steps=6000,
        batch=48,
        films=4500,
        set_aside=0,
        phone_walks=str(data / "phone_walks"),
        people=str(data / "people" / "train"),
        resume=resume,
        terms=TERMS,
    )
    recordings = [read_walks(path) for path in sorted(data.glob("walks/train/*/*.npz"))]
    models.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    with stages() as progress:
        run = Training(recordings, models / "vifit.safetensors", options, progress, Config())
        run.complete(models / "vifit.safetensors")
        shape, gait = run.shape, run.network.get_submodule("gait")
        for switch in ABLATIONS:
            run.shape = shape.model_copy(update={switch: False})
            run.network = network = GroundViFiT(run.shape).to(resolve_device(options.device))
            network.gait.load_state_dict(gait.state_dict())
            run.fit_decoder(network)
            run.pack().save(models / f"{switch}.safetensors")
        run.loop.finish()


if __name__ == "__main__":
    run_app(app)
