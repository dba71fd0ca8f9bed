"""What both commands share: one-line errors, `--set`, progress and plain tables.

This module imports little, so that `--help` is quick. Commands import their work when they run.
"""

import logging
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from reckoning_common.errors import ReckoningError


def valued(metavar: str, description: str) -> Any:
    """Declare an option that takes a value, and whose help needs no default."""
    return typer.Option(metavar=metavar, help=description, show_default=False)


ParamsFile = Annotated[Path | None, valued("YAML", "Settings, flat or as ROS parameters.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="Seed of the random numbers.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=YAML_VALUE", help="Change one setting; may be repeated."),
]


class _EachWarningOnce(logging.Handler):
    """A recording is read in several passes, each of which would repeat its warnings."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := self.format(record)) not in self._shown:
            self._shown.add(text)
            print(text, file=sys.stderr)  # looked up now: a progress bar redirects it


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("formerreckoning_ros"))
        raise typer.Exit


def _group_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def new_app(description: str, versioned: bool = False) -> typer.Typer:
    """Return a command group with plain help and plain tracebacks; `versioned` adds --version."""
    return typer.Typer(
        help=description,
        callback=_group_options if versioned else None,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def run_app(app: typer.Typer, arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input ends it with one line on stderr and exit status 1."""
    # Unwinding, unlike the default action, lets unfinished outputs remove themselves.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    logging.basicConfig(format="warning: %(message)s", handlers=[_EachWarningOnce()])
    try:
        app(args=arguments)
    except (ReckoningError, OSError) as error:
        print_error(error)
        sys.exit(1)


def print_error(error: ReckoningError | OSError) -> None:
    """Print an error as one line on stderr."""
    named = isinstance(error, OSError) and error.filename
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else error
    print("error:", " ".join(str(text).splitlines()), file=sys.stderr)


@contextmanager
def needing_ros(job: str) -> Iterator[None]:
    """Wrap imports of ROS, so that its absence is a one-line error."""
    try:
        yield
    except ImportError as error:
        raise ReckoningError(f"{job} needs ROS 2; source its setup file first ({error})") from None


def require_training_packages() -> None:
    """Say what to install if the `train` extra is missing."""
    if missing := [name for name in ("torch", "onnx", "onnxscript") if find_spec(name) is None]:
        raise ReckoningError(f"training needs more packages: pip install {' '.join(missing)}")


def parse_overrides(assignments: Iterable[str] | None) -> dict[str, Any]:
    """Turn the KEY=YAML_VALUE texts of `--set` into settings. ROS's KEY:=VALUE works too."""
    import yaml

    overrides = {}
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        key = key.strip().removesuffix(":")
        if not (key and equals):
            _refuse(assignment, "write it as KEY=VALUE")
        try:
            overrides[key] = yaml.safe_load(text)
        except yaml.YAMLError:
            _refuse(assignment, "the value is not YAML; a list is written [1, 2, 3]")
    return overrides


def _refuse(assignment: str, reason: str) -> NoReturn:
    raise ReckoningError(f"--set {assignment}: {reason}")


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal's stderr, and yield the function that advances it by an amount."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """Align columns: the first `labels` to the left, the figures after them to the right."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < labels else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table for the docs."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
