"""Keep each result beside the settings that made it, and never lose a different one."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output, refuse_existing
from reckoning_common.params_file import params_file_text
from reckoning_common.settings import Settings


@contextmanager
def recorded_run(
    results: Iterable[Path],
    record: Path,
    origin: Mapping[str, Any],
    config: Settings,
    node_name: str,
    overwrite: bool,
) -> Iterator[None]:
    """Check that the block may write `results`; after it, save `record` as a parameter file.

    `origin` is what decides a result besides the config. Repeating a run loses nothing, so only
    that may replace files unasked.
    """
    text = f"# {json.dumps(origin)}\n" + params_file_text(config.model_dump(mode="json"), node_name)
    repeated = record.is_file() and record.read_bytes() == text.encode()
    for output in (*results, record):
        if output.is_dir():
            refuse_existing(output)
        if output.exists() and not (overwrite or repeated):
            raise ReckoningError(f"{output} already exists; give --overwrite or another --out")
    yield
    with atomic_output(record, overwrite=True) as draft:
        draft.write_bytes(text.encode())
