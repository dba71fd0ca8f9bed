"""Replay walkers through the live ViFiT node, print the IoU and animate it: scripts/demo."""

import math
from collections.abc import Container
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Header
from typer import Argument, Option

from formerreckoning_ros.msg import TrackArray
from reckoning_common.bags import stamp_seconds
from reckoning_common.cli import SetOption, new_app, parse_overrides, run_app
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output
from reckoning_common.ros.probe import open_probe, wait_until
from reckoning_common.ros.processes import node_process
from vifit_ros.commands.play import play_recording
from vifit_ros.core.outputs import Frame, Track
from vifit_ros.evaluation.animation import save_animation
from vifit_ros.evaluation.fill import tabulate
from vifit_ros.evaluation.metrics import score, summarise
from vifit_ros.live.config import NodeConfig
from vifit_ros.recordings.convert import write_recording
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.results import SOURCE_SEEN
from vifit_ros.recordings.simulator import simulate
from vifit_ros.recordings.sources import find_source
from vifit_ros.recordings.walks import gather

SIMULATED_S = 40.0
# Sped up, topics overtake each other.
REPLAY = {"reliable_input": True, "use_sim_time": True, "reorder_window": 3.0}
app = new_app("Replay walkers through the live ViFiT node.")


@app.command()
def demo(
    path: Annotated[
        Path | None, Argument(help="A bag, npz or Vi-Fi sequence; by default simulated walkers.")
    ] = None,
    out: Annotated[Path, Option(help="Folder for the animation.")] = Path("demo_output"),
    keep_every: Annotated[int, Option(min=2, help="Play one camera frame in so many.")] = 29,
    rate: Annotated[float, Option(help="Multiple of real time.")] = 5.0,
    assignments: SetOption = None,
) -> None:
    """Replay walkers through the live ViFiT node, print the IoU and animate it."""
    chosen = parse_overrides(assignments)
    config = NodeConfig.build(chosen)
    recording = find_source(path).open(config) if path else simulate(duration_s=SIMULATED_S)
    walks = gather(recording)
    settings = {"camera_rate": min(walks.recording().frame_rate_hz, 60.0)} | REPLAY
    settings |= config.model_dump(mode="json", include=set(chosen))
    print(f"{recording.name}: {keep_every - 1} of {keep_every} frames dropped, at {rate:g}x speed")
    frames = _through_the_node(recording, settings, keep_every, rate, walks.frame_t[-1])
    # A bag's frames, and so the ones that the node fills in, need not be evenly spaced.
    frames = [frame._replace(t=_nearest(walks.frame_t, frame.t)) for frame in frames]
    shown = np.arange(len(walks.frame_t)) % keep_every == 0
    records = score(walks, tabulate(walks, frames), shown)
    if len(records):
        figures = summarise(records)
        print(
            f"mean IoU {figures['iou']:.3f} over {len(records)} hidden boxes; "
            f"{figures['ap50']:.0%} at 0.5 or more"
        )
    else:
        print(
            "No box's id names a phone, so there is no IoU here; `vifit eval` matches them first."
        )
    picture = out / f"{recording.name}.gif"
    with atomic_output(picture, overwrite=True) as draft:
        save_animation(recording, frames, draft)
    print(f"animation: {picture}")


def _nearest(stamps: np.ndarray, t: float) -> float:
    return float(stamps[round(np.interp(t, stamps, np.arange(len(stamps))))])


def _through_the_node(
    recording: Recording, settings: dict[str, Any], keep_every: int, rate: float, last_t: float
) -> list[Frame]:
    with TemporaryDirectory() as folder:
        write_recording(recording, Path(folder, "walkers"))
        with node_process("vifit_node", settings) as node, open_probe() as probe:
            heard, asked = (
                probe.collect(TrackArray, "tracks"),
                probe.collect(Header, "frame_request"),
            )

            def reached(t: float) -> bool:
                if node.poll() is not None:
                    raise ReckoningError("the node stopped; its log is above")
                return bool(heard) and stamp_seconds(heard[-1].header.stamp) >= t

            # The node reports only once it knows of a reader, and so of the two above.
            reports = probe.collect(DiagnosticArray, "/diagnostics")
            wait_until(lambda: reached(0) or reports, "the node")
            inputs = ["/imu", "/detections"]
            played = play_recording(Path(folder, "walkers"), keep_every, rate, wait_for=inputs)
            wait_until(lambda: reached(last_t - 0.5 / settings["camera_rate"]), "the last frame")
    print(f"{played.sent['/detections']} frames in, {len(heard)} frames out, over DDS")
    requests = {stamp_seconds(header.stamp) for header in asked}
    return [frame_of(message, requests) for message in heard]


def frame_of(message: Any, requests: Container[float] = ()) -> Frame:
    """Read a TrackArray, given the stamps at which a frame was asked for."""
    tracks = []
    for place, each in enumerate(message.tracks):
        box = (each.center_x, each.center_y, each.size_x, each.size_y, each.depth or math.nan)
        xx, xy, _, yy = each.center_covariance
        detection = place if each.source == SOURCE_SEEN else -1
        state = (each.expected_iou, detection, each.unseen_for)
        unknown = ((math.nan, math.nan), math.nan)
        tracks.append(Track(each.id, each.phone, *box, (xx, xy, yy), *state, *unknown))
    t = stamp_seconds(message.header.stamp)
    return Frame(t, tracks, message.frame_received, t in requests)


if __name__ == "__main__":
    run_app(app)
