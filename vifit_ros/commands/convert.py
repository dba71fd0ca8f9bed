"""`vifit convert` and `vifit simulate`."""

from pathlib import Path

from reckoning_common.cli import progress
from reckoning_common.outputs import refuse_existing
from reckoning_common.parallel import in_parallel
from vifit_ros.commands.request import Request
from vifit_ros.recordings.convert import write_recording
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.sources import refuse_clashes
from vifit_ros.recordings.variations import drop_frames, hide_ids
from vifit_ros.recordings.walks import write_walks


def convert_all(request: Request, out: Path, keep_every: int) -> None:
    """Write one recording to `out`, or several as a tree of bags beneath it."""
    sources = request.sources(out)
    refuse_clashes(sources)
    targets = [out] if len(sources) == 1 else [out / source.place for source in sources]
    for target in targets:
        refuse_existing(target)

    def convert(place: int) -> str:
        return save(drop_frames(request.open(sources[place]), keep_every), targets[place])

    for line in in_parallel(convert, range(len(sources))):
        print(line, flush=True)


def simulate_walkers(
    out: Path,
    anonymous: bool,
    seed: int,
    duration_s: float,
    phones: int,
    passers_by: int,
    frame_rate_hz: float,
) -> None:
    """Write a simulated recording."""
    from vifit_ros.recordings.simulator import simulate  # scipy is slow to import

    refuse_existing(out)
    recording = simulate(seed, duration_s, phones, passers_by, frame_rate_hz)
    print(save(hide_ids(recording, seed) if anonymous else recording, out))


def save(recording: Recording, path: Path) -> str:
    """Write a walks npz if the name says so, or else a bag; return a line that says so."""
    if path.suffix == ".npz":
        write_walks(recording, path)
    else:
        with progress(recording.name, recording.frame_count) as advance:
            write_recording(recording, path, advance)
    return f"{recording.name}: {recording.frame_count} frames -> {path}"
