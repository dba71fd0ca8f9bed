"""Each command's peak memory on a recording of 3 phones, and on one that is ten times as long."""

from collections.abc import Iterator
from pathlib import Path
from shutil import rmtree

from measure import Row, command_cost

from vifit_ros.recordings.convert import write_recording
from vifit_ros.recordings.simulator import simulate
from vifit_ros.recordings.walks import write_walks

MINUTES = (3, 30)
SPARSE = "--keep-every 29 --out {out}"
COMMANDS = {
    "`fill`, npz to npz": f"fill {{npz}} {SPARSE}",
    "`fill`, bag to bag": f"fill {{bag}} {SPARSE}",
    "`fill`, bag to MOT": f"fill {{bag}} {SPARSE} --format mot",
    "`eval`, npz": f"eval {{npz}} {SPARSE}",
    "`convert`, npz to bag": "convert {npz} --out {out}/bag",
    "`convert`, bag to npz": "convert {bag} --out {out}/walk.npz",
    "`play`, bag": "play {bag} --rate 1000",
}


def measure(scratch: Path) -> Iterator[Row]:
    files = [{"npz": scratch / f"{n}.npz", "bag": scratch / f"{n}"} for n in MINUTES]
    for minutes, paths in zip(MINUTES, files, strict=True):
        recording = simulate(duration_s=60 * minutes)
        write_walks(recording, paths["npz"])
        write_recording(recording, paths["bag"])
    for what, command in COMMANDS.items():
        costs = []
        for paths in files:
            words = [word.format(out=scratch / "out", **paths) for word in command.split()]
            costs.append(command_cost("vifit", *words, repeats=1))
            rmtree(scratch / "out", ignore_errors=True)
        short, long = costs
        yield Row(
            f"{what}, {MINUTES[1]} minutes",
            f"{long}: {long.peak_mb / short.peak_mb:.2f} times the memory",
            f"{short} for {MINUTES[0]} minutes",
        )
