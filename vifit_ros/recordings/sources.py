"""Tell the kinds of recording apart, and find them in a tree of folders."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from reckoning_common.bags import is_bag
from reckoning_common.errors import ReckoningError
from vifit_ros.recordings.bag import read_bag
from vifit_ros.recordings.config import MessageConfig
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.vifi_raw import is_raw, read_raw
from vifit_ros.recordings.vifi_sync import is_synchronised, read_synchronised
from vifit_ros.recordings.walks import read_walks

Kind = Literal["walks", "synchronised", "raw", "bag"]
KINDS = "a bag, a walks npz, or a Vi-Fi sequence (with sync_ts16_*, or with GND and IMU)"


class Source(NamedTuple):
    """A recording on disk. `place` is where it lies in the tree that was searched, less suffix."""

    path: Path
    kind: Kind
    place: Path

    def open(self, config: MessageConfig | None = None, **bag_options: Any) -> Recording:
        """Open it. The config and the options, those of `read_bag`, matter to bags only."""
        if self.kind == "bag":
            return read_bag(self.path, self.place.name, config or MessageConfig(), **bag_options)
        readers = {"walks": read_walks, "synchronised": read_synchronised, "raw": read_raw}
        return readers[self.kind](self.path)


def find_sources(root: Path, skip: Path | None = None) -> list[Source]:
    """Return the recording at `root`, or else all those beneath it and outside `skip`."""
    if not root.exists():
        raise ReckoningError(f"{root}: no such file or folder")
    root = root.parent if root.name == "metadata.yaml" else root
    sources = []
    for path, kind in _walk(root, {skip.resolve()} if skip else set()):
        place = Path(root.resolve().name) if path == root else path.relative_to(root)
        sources.append(Source(path, kind, place if path.is_dir() else place.with_suffix("")))
    if not sources:
        fault = "no recording in this folder" if root.is_dir() else "not a recording"
        cure = ". A MOTChallenge file goes through `vifit convert` first" * (root.suffix == ".txt")
        raise ReckoningError(f"{root}: {fault}; expected {KINDS}{cure}")
    return sources


def find_source(root: Path) -> Source:
    """Return the one recording at or beneath `root`."""
    first, *others = find_sources(root)
    if others:
        raise ReckoningError(
            f"{root} holds {len(others) + 1} recordings; name one, such as {first.path}"
        )
    return first


def refuse_clashes(sources: list[Source]) -> None:
    """Stop before any work is done if two recordings' results would have one name."""
    first: dict[Path, Source] = {}
    for source in sources:
        if (other := first.setdefault(source.place, source)) is not source:
            raise ReckoningError(
                f"{other.path} and {source.path} are both called {source.place}; "
                "give them in separate commands"
            )


def _walk(path: Path, visited: set[Path]) -> Iterator[tuple[Path, Kind]]:
    if path.is_file():
        if path.suffix.lower() == ".npz":
            yield path, "walks"
        elif is_bag(path):
            yield path, "bag"
    elif (path / "metadata.yaml").is_file():
        yield path, "bag"
    elif is_synchronised(path):
        yield path, "synchronised"
    elif is_raw(path):
        yield path, "raw"
    elif path.is_dir() and path.resolve() not in visited:  # links may form a loop
        visited.add(path.resolve())
        for child in sorted(path.glob("[!.]*")):
            yield from _walk(child, visited)
