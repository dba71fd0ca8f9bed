"""`vifit convert` and `vifit simulate`."""

import logging
import re
import shlex
from pathlib import Path

from reckoning_common.cli import progress
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import refuse_existing
from reckoning_common.parallel import in_parallel
from vifit_ros.commands.request import Request
from vifit_ros.recordings.convert import write_recording
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.sources import refuse_clashes
from vifit_ros.recordings.variations import drop_frames, hide_ids
from vifit_ros.recordings.walks import PHONE_PREFIX, write_walks

BOX_SUFFIXES = (".txt", ".csv", ".tsv")

log = logging.getLogger(__name__)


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


def convert_boxes(
    request: Request,
    out: Path,
    keep_every: int,
    phones: list[str],
    offsets: list[str],
    rate_hz: float | None,
    units: str | None,
) -> None:
    """Join a MOTChallenge file with the phones' exports, and say how their clocks were set."""
    # scipy is slow to import
    from vifit_ros.recordings.joining import find_offsets, join
    from vifit_ros.recordings.mot_boxes import read_boxes
    from vifit_ros.recordings.phone_exports import read_export

    path, *others = request.inputs
    if others or path.suffix.lower() not in BOX_SUFFIXES:
        raise ReckoningError(
            "--phone, --fps, --offset and --units go with one MOTChallenge file (.txt or .csv); "
            "give each phone as --phone PATH"
        )
    refuse_existing(out)
    paths = _phone_paths(phones)
    given_s = _given_offsets_s(offsets, list(paths))
    boxes = read_boxes(path, rate_hz, request.config)
    if out.suffix == ".npz" and not boxes.tracked:
        raise ReckoningError(f"{path}: an npz needs a track id on every box; write a bag instead")
    exports = {name: read_export(each, units) for name, each in paths.items()}
    found = find_offsets(boxes, exports, given_s)
    recording = join(boxes, exports, {name: each.seconds for name, each in found.items()})
    for name, (seconds, source) in found.items():
        began = f"began {exports[name].t[0] + seconds:+.2f} s from frame 1"
        if source:
            print(f"{name}: {began} ({source})")
        else:
            cure = f"give --offset {shlex.quote(f'{name}=SECONDS')}"
            log.warning(
                "%s: no clock offset is clear, so it is assumed that it %s; %s", name, began, cure
            )
    print(save(drop_frames(recording, keep_every), out))


def _phone_paths(phones: list[str]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for text in phones:
        name, _, place = (
            ("", "", text) if Path(text).exists() or "=" not in text else text.partition("=")
        )
        path = Path(place).expanduser()
        if not name:
            name = path.resolve().name if path.is_dir() else path.stem
            # A phone is bound at once to the track of its name, which a folder must not cause.
            name = PHONE_PREFIX * name.isdigit() + name
        if name in paths:
            raise ReckoningError(
                f"two phones are called {name}; name them, as in --phone ann={path}"
            )
        paths[name] = path
    return paths


def _given_offsets_s(offsets: list[str], names: list[str]) -> dict[str, float]:
    given_s = {}
    for text in offsets:
        name, _, seconds = text.rpartition("=")
        if name not in names or not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", seconds):
            raise ReckoningError(
                f"--offset {text}: write NAME=SECONDS; the phones are {', '.join(names) or 'none'}"
            )
        given_s[name] = float(seconds)
    return given_s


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
