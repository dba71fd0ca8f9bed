"""Measure the tables of the results page: python -m studies.odometry.results --help."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from reckoning_common.cli import markdown_table, new_app, run_app
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output
from reckoning_common.report import png_bytes
from studies.odometry import fleet, kitti, simulated, training
from studies.odometry.experiments import Studies

DOCS = Path(__file__).parents[2] / "docs"
PAGE, PICTURE = "odometry-results.md", "images/kitti-test.png"
# Each yields a header and rows, for the table that follows <!--its name--> on the page.
TABLES: dict[str, Callable[[Studies], Iterator[Sequence[str]]]] = {
    "inputs": lambda studies: fleet.inputs_table(studies.data),
    "imu": lambda studies: fleet.imu_table(studies.data),
    "kitti": kitti.test_table,
    "kitti-ablations": kitti.ablation_table,
    "parked": lambda _: simulated.parked_table(),
    "slip": lambda _: simulated.slip_table(),
    # These train models.
    "kitti-validation": kitti.validation_table,
    "trained": training.trained_table,
    "parts": training.parts_table,
    "spins": training.spins_table,
}

app = new_app("Measure the tables of the odometry results page.")


@app.command()
def regenerate(
    data: Annotated[Path, typer.Argument(help="Folder of the data sets.")],
    work: Annotated[Path, typer.Option(help="Folder that keeps the models that are trained.")],
    table: Annotated[list[str] | None, typer.Option(help=f"Only: {', '.join(TABLES)}.")] = None,
    docs: Annotated[Path, typer.Option(help="Folder of the page.")] = DOCS,
    bfloat16: Annotated[bool, typer.Option(help="Quicker where the processor has it.")] = False,
) -> None:
    """Replace each table as soon as it is measured; the text around it stays."""
    if unknown := set(table or ()) - set(TABLES):
        raise ReckoningError(f"no table {min(unknown)!r}; there are {', '.join(TABLES)}")
    studies = Studies(data, work, bfloat16)
    for name in table or TABLES:
        header, *rows = TABLES[name](studies)
        marker = f"<!--{name}-->\n"
        before, after = re.split(rf"{marker}(?:\|.*\n)*", (docs / PAGE).read_text("utf-8"))
        with atomic_output(docs / PAGE, overwrite=True) as draft:
            draft.write_text(f"{before}{marker}{markdown_table(header, rows)}\n{after}", "utf-8")
        if name == "kitti":
            with atomic_output(docs / PICTURE, overwrite=True) as draft:
                draft.write_bytes(png_bytes(kitti.overview_figure(studies.test_drives)))


if __name__ == "__main__":
    run_app(app)
