"""Tables of numbers in text files, as programs, people and spreadsheets save them.

The separator, the decimal mark, title rows and the header are found from the first lines, and
pandas parses the rest. What cannot be read in exactly one way is refused with its line and value.
"""

import csv
import io
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any
from unicodedata import normalize

import numpy as np

from reckoning_common.errors import ReckoningError

Place = Path | zipfile.Path  # of a file or a folder, on disk or in an archive

SEPARATORS = (",", ";", "\t", "|", " ")  # a space stands for any run of white space
SAMPLE_LINES, BLOCK_LINES = 200, 32768
OVERLAP_LINES = 2048  # that each window of a table shares with the next
_NUMBER = re.compile(r"[-+]?(\d[\d.,'\xa0\u202f]*(?<!,)|[.,]\d+)(e[-+]?\d+)?|-?nan|-?inf", re.I)
_JOINED_NUMBERS = re.compile(r"[-+\d.,e]*([\s;|]+[-+\d.,e]+)+")
_NO_CONTENT = re.compile(r'[\s,;|"\x1a]*')
_COMMENT = re.compile(r'[ "]*(#(?![A-Z/0]+[!?]|N/A)|%|//|```)')  # but #DIV/0! is a cell


@dataclass(frozen=True)
class Table:
    """The layout of a text table; its rows are read on demand."""

    path: Place
    names: tuple[str, ...]  # the header's cells, each with its cell of a units row; () if none
    width: int
    separator: str
    decimal_mark: str
    first_line: int
    first_row: tuple[str, ...]
    title: str  # all that stands above the data
    window: Mapping[int, str] | None = field(default=None, repr=False)  # if only these lines count

    def windows(self) -> Iterator["Table"]:
        """Yield overlapping stretches of the table; a short table is its only window."""
        lines, window = self._lines(), dict[int, str]()
        while more := dict(islice(lines, BLOCK_LINES - len(window))):
            yield replace(self, window=(window := window | more))
            window = dict(islice(window.items(), BLOCK_LINES - OVERLAP_LINES, None))

    def _lines(self) -> Iterator[tuple[int, str]]:
        if self.window is not None:
            return iter(self.window.items())
        return (x for x in text_lines(self.path, self.first_line) if not _COMMENT.match(x[1]))

    def numbers(self, columns: Sequence[int] | None = None) -> np.ndarray:
        """Return whole columns (by default all), as (rows, columns). A missing value is NaN."""
        return self.parse(self.cells(range(self.width) if columns is None else columns))

    def cells(self, columns: Sequence[int], ragged: bool = False) -> Any:
        """Return a DataFrame of some columns, by line number. Only `ragged` rows may be long."""
        import pandas as pd  # slow to import

        lines = self._lines()
        head, blocks = self.separator.join(map(str, range(self.width + 1))), []
        while block := dict(islice(lines, BLOCK_LINES)):
            if stray := [number for number, line in block.items() if line.count('"') % 2]:
                raise ReckoningError(f"{self.path}, line {stray[0]}: a quote is not closed")
            texts = (_squeezed(line, self.separator) for line in block.values())
            frame = pd.read_csv(
                io.BytesIO("\n".join([head, *texts]).encode()),
                sep=self.separator,
                usecols=sorted({*columns, self.width}),
                decimal=self.decimal_mark,
                na_values=["none", "na", "#n/a"],
                skipinitialspace=True,
                skip_blank_lines=False,
                index_col=False,
                low_memory=False,
            )
            blocks.append(frame.rename(columns=int).set_axis(list(block)))
        frame = pd.concat(blocks)
        if not ragged and (long := frame[self.width].first_valid_index()):
            raise ReckoningError(
                f"{self.path}, line {long}: more than the {self.width} columns of the other rows; "
                "mend or remove the line"
            )
        return frame[list(columns)]

    def parse(self, cells: Any) -> np.ndarray:
        """Return cells as numbers. A line of text among them, or a last line cut off, gives NaN."""
        values = np.empty(cells.shape)
        for k, (_, column) in enumerate(cells.items()):
            values[:, k] = column if column.dtype.kind in "fiu" else column.map(self._number)
        wrong = np.isnan(values) & cells.notna().to_numpy()
        for row, k in np.argwhere(wrong & np.isfinite(values).any(axis=1, keepdims=True))[:1]:
            text = str(cells.iat[row, k]).strip()[:40]
            mark = f" with this file's decimal mark '{self.decimal_mark}'" * _is_number(text)
            if mark or row < len(cells) - 1:
                line = cells.index[row]
                raise ReckoningError(f"{self.path}, line {line}: {text!r} is not a number{mark}")
        return values

    def _number(self, cell: str | float) -> float:
        if not isinstance(cell, str):
            return cell
        text, decimal = cell.strip(), self.decimal_mark
        other = "," if decimal == "." else "."
        mark = rf"[{other}' \xa0\u202f]"
        # A lone '1,234' could be a number with the other decimal mark, so it is not a group.
        if decimal in text or text.count(other) != 1:
            grouped = re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{decimal}]\d*)?", text)
            text = re.sub(mark, "", text) if grouped else text
        try:
            return np.nan if other in text else float(text.replace(",", "."))
        except ValueError:
            return np.nan


def open_table(path: Place) -> Table:
    """Find the layout of the table in a UTF-8 text file."""
    sample = dict(islice(text_lines(path), SAMPLE_LINES))
    if any("\0" in line for line in sample.values()):
        raise ReckoningError(f"{path}: not UTF-8 text; save it as CSV in UTF-8")
    body = {n: line for n, line in sample.items() if not _COMMENT.match(line)}
    separator = max(SEPARATORS, key=lambda each: sum(_fit(x, each) for x in body.values()))
    rows = {n: _split(line, separator) for n, line in body.items()}
    numbers = {n: found for n, row in rows.items() if (found := list(filter(_is_number, row)))}
    if not numbers:
        raise ReckoningError(f"{path}: holds no rows of numbers")
    usual, width = mode((len(numbers[n]), len(rows[n])) for n in reversed(numbers))

    def is_data(n: int) -> bool:
        sparse = len(rows[n]) == width and len(numbers[n]) > 1 and _is_number(rows[n][0])
        return sparse or 2 * len(numbers[n]) > usual  # a row may hold one topic of many

    first = next(filter(is_data, numbers))
    data, above = [rows[n] for n in numbers if n >= first], [sample[n] for n in sample if n < first]
    while not any(cell for row in data for cell in row[width - 1 : width]):
        width -= 1  # every row ends with a separator
    cells = [cell for n in numbers if n >= first for cell in numbers[n]]
    mark = "," if np.sign([c.rfind(",") - c.rfind(".") for c in cells]).sum() > 0 else "."
    names = _header(above, separator, width, rows[first])
    width = len(names) or width
    return Table(path, names, width, separator, mark, first, tuple(rows[first]), "\n".join(above))


def text_lines(path: Place, first: int = 1) -> Iterator[tuple[int, str]]:
    """Yield the lines that hold something, with their numbers."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(islice(file, first - 1, None), first):
            if not _NO_CONTENT.fullmatch(line):
                yield number, line.rstrip("\n\x1a").replace("\u2212", "-")


def _squeezed(line: str, separator: str) -> str:
    return " ".join(line.split()) if separator == " " else line


def _split(line: str, separator: str) -> list[str]:
    text = _squeezed(line, separator)[: csv.field_size_limit()]
    return [c.strip() for c in next(csv.reader([text], delimiter=separator, skipinitialspace=True))]


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _fit(line: str, separator: str) -> float:
    """Score a separator: the numbers that it yields, less the cells that it garbles."""
    row = _split(line, separator)
    weight = (len(row) > 1) * (0.6 if separator == " " else 1)  # spaces also stand inside cells
    return weight * sum(_is_number(c) or -bool(_JOINED_NUMBERS.fullmatch(c)) for c in row)


def _header(above: list[str], separator: str, width: int, data: list[str]) -> tuple[str, ...]:
    """Return the column names from the lines above the data: a row of names, then perhaps units."""
    rows = []
    for line in above:
        line = re.sub(r"^( *(#|%|//))+", "", normalize("NFKC", line)).rstrip(f"{separator} ") or "-"
        if separator == " ":  # keep 'gx [rad/s]' together
            line = re.sub(r"\s*([\[(][^\])]*[\])])", lambda unit: "".join(unit[1].split()), line)
        row = [cell.lstrip("#% ") for cell in _split(line, separator)]
        if len(row) == width - 1 > 1 and (":" in data[1] or row[0] in ("GPST", "UTC", "JST")):
            row.insert(0, "date")  # the time takes two cells
        if 2 * sum(map(bool, row)) > width and (separator != " " or len(row) == width):
            rows.append(row + [""] * (width - len(row)))
    if len(rows) > 1 and len(set(rows[-1])) < width <= len(set(rows[-2])):
        units = [unit.strip("[]()-") for unit in rows[-1]] + [""] * len(rows[-2])
        pairs = zip(rows[-2], units, strict=False)
        return tuple(f"{n} [{unit}]" if unit and n[-1:] not in "])" else n for n, unit in pairs)
    return tuple(rows[-1]) if rows else ()
