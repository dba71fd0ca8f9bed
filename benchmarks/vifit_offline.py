"""The Reconstructor and the `vifit` command, on simulated walkers."""

from collections.abc import Iterator
from pathlib import Path

from measure import Row, call_cpu_s, command_cost

from reckoning_common.inference import cuda_present
from vifit_ros.core.architecture import PAPER, Architecture
from vifit_ros.core.config import Config
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.simulator import simulate
from vifit_ros.recordings.variations import drop_frames, hide_ids

SUBJECTS, WALK_S = 32, 30


def frame_ms(recording: Recording, **settings: object) -> str:
    """CPU time a frame, with the taking in of every sample."""
    inputs = list(recording.inputs())
    reconstructor = Reconstructor(Config.build({"device": "cpu"}, settings), recording.camera)
    reconstructor.warm_up()

    def run() -> None:
        reconstructor.reset()
        for item in inputs:
            reconstructor.add(item)
        reconstructor.flush()

    return f"{1e3 * call_cpu_s(run) / recording.frame_count:.2f} ms"


def paper_ms() -> str:
    """One forward pass of the network as published, for a window of each subject."""
    import torch

    from vifit_ros.core.network import build_network, example_inputs

    torch.set_num_threads(1)
    shape = Architecture.build(PAPER)
    network = build_network(shape).eval()
    batch = [torch.cat([example[:1]] * SUBJECTS) for example in example_inputs(shape)]
    with torch.inference_mode():
        return f"{1e3 * call_cpu_s(lambda: network(*batch), repeats=10):.1f} ms"


def measure(scratch: Path) -> Iterator[Row]:
    crowd = simulate(duration_s=WALK_S, phones=SUBJECTS)
    sparse, what = drop_frames(crowd, 29), f"`Reconstructor`, CPU a frame, {SUBJECTS} subjects"
    yield Row(f"{what}, one frame in 29", frame_ms(sparse), f"the paper's network: {paper_ms()}")
    yield Row("the same, every frame", frame_ms(crowd))
    yield Row("the same, every frame, tracker's ids", frame_ms(hide_ids(crowd)))
    yield Row("the same, one frame in 29, smoothed", frame_ms(sparse, smoothing_delay=3.0))
    if cuda_present():
        yield Row("the same, one frame in 29, on CUDA", frame_ms(sparse, device="cuda"))
    yield Row("3 subjects, one frame in 29", frame_ms(drop_frames(simulate(), 29)))
    yield Row("`--help`, wall time", f"{command_cost('vifit', '--help').wall_s:.2f} s")
