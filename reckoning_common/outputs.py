"""Outputs that appear whole or not at all."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from reckoning_common.errors import ReckoningError


def refuse_existing(path: Path) -> None:
    """Stop before any work is done if writing to `path` would destroy something."""
    if path.exists():
        raise ReckoningError(f"{path} already exists; remove it or choose another output")


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Stop if an output is one of the command's own inputs, under whatever name."""
    read = [path for path in inputs if path.exists()]
    for output in outputs:
        if output.exists() and any(map(output.samefile, read)):
            raise ReckoningError(f"{output} is an input of this command; choose another --out")


@contextmanager
def atomic_output(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path of the same name; the file or folder made there becomes `path`.

    Nothing is left behind if the block raises. Only a file can be overwritten.
    """
    if not overwrite or path.is_dir():
        refuse_existing(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".partial-", dir=path.parent)
    except OSError as error:
        raise ReckoningError(f"cannot write {path}: {error.strerror}") from None
    with scratch:
        draft = Path(scratch.name, path.name)
        yield draft
        draft.replace(path)
