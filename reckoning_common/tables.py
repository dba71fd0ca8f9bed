"""Tables of numbers in text files, as programs, people and spreadsheets save them.

The separator, the decimal mark, title rows and the header are found from the first lines; the rest
streams. Whatever cannot be read in exactly one way is refused with its line and value.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reckoning_common.errors import ReckoningError

SEPARATORS = (",", ";", "\t", "|", " ")  # a space stands for any run of white space
SAMPLE_LINES = 200
BLOCK_LINES = 8192
_NUMBER = re.compile(
    r"[-+\u2212]?(\d[\d.,'\u00a0\u202f]*(?<!,)|[.,]\d+)(e[-+]?\d+)?|-?nan|-?inf", re.I
)
_NO_CONTENT = re.compile(r'[\s,;|"\x1a]*')
_COMMENT = re.compile(r'[ "]*(#(?![A-Z/0]+[!?]|N/A)|%|//|```)')  # but #DIV/0! is a cell
_MISSING = ("", "na", "n/a", "#n/a", "null", "none")


@dataclass(frozen=True)
class Table:
    """The layout of a text table; its rows are read on demand."""

    path: Path
    names: tuple[str, ...]  # the header's cells, each with its cell of a units row; () if none
    width: int
    separator: str
    decimal_mark: str
    first_line: int

    def find(self, *names: str) -> int | None:
        """Return the first column with one of these names, whatever its case and punctuation."""
        keys = [column_key(name) for name in self.names]
        return next((keys.index(key) for key in map(column_key, names) if key in keys), None)

    def numbers(self, columns: Sequence[int] | None = None) -> NDArray[np.float64]:
        """Return whole columns (by default all), as (rows, columns). A missing value is NaN."""
        chosen = range(self.width) if columns is None else columns
        return np.concatenate([self.parse(*block, chosen) for block in self.blocks()])

    def text(self, column: int) -> list[str]:
        """Return a whole column as text."""
        return [row[column].strip() for _, rows in self.blocks() for row in rows]

    def blocks(self) -> Iterator[tuple[list[int], list[list[str]]]]:
        """Yield blocks of rows, as their line numbers and their cells."""
        lines = (
            (number, line)
            for number, line in text_lines(self.path)
            if number >= self.first_line and not _COMMENT.match(line)
        )
        while block := list(islice(lines, BLOCK_LINES)):
            rows = [_split(line, self.separator) for _, line in block]
            for (number, _), row in zip(block, rows, strict=True):
                if len(row) != self.width:
                    self._drop_trailing_cells(number, row)
            yield [number for number, _ in block], rows

    def parse(
        self, line_numbers: list[int], rows: list[list[str]], columns: Sequence[int]
    ) -> NDArray[np.float64]:
        """Return some columns of a block as numbers."""
        cells = [row[column] for row in rows for column in columns]
        if self.decimal_mark == ".":
            try:
                return np.array(list(map(float, cells))).reshape(len(rows), len(columns))
            except ValueError:
                pass  # look at each cell, to read its spelling or to name it
        values = [
            self._number(cell, line_numbers[index // len(columns)])
            for index, cell in enumerate(cells)
        ]
        return np.array(values).reshape(len(rows), len(columns))

    def _drop_trailing_cells(self, line_number: int, row: list[str]) -> None:
        if len(row) < self.width or "".join(row[self.width :]).strip():
            raise ReckoningError(
                f"{self.path}, line {line_number}: {len(row)} columns where the other rows have "
                f"{self.width}; mend or remove the line"
            )
        del row[self.width :]

    def _number(self, cell: str, line_number: int) -> float:
        text = cell.strip().replace("\u2212", "-")
        if text.lower() in _MISSING:
            return np.nan
        decimal = self.decimal_mark
        grouping = "," if decimal == "." else "."
        groups = rf"[-+]?[1-9]\d{{0,2}}([{grouping}' \u00a0\u202f]\d{{3}})+([{decimal}]\d*)?"
        # A lone '1,234' could be a number with the other decimal mark, so it is not a group.
        if (decimal in text or text.count(grouping) != 1) and re.fullmatch(groups, text):
            text = re.sub(rf"[{grouping}' \u00a0\u202f]", "", text)
        try:
            if grouping not in text:
                return float(text.replace(",", "."))
        except ValueError:
            pass
        advice = f" with this file's decimal mark '{decimal}'" if grouping in text else ""
        raise ReckoningError(
            f"{self.path}, line {line_number}: {cell.strip()[:40]!r} is not a number{advice}"
        )


def column_key(name: str) -> str:
    """Return a column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def open_table(path: Path) -> Table:
    """Find the layout of the table in a UTF-8 text file."""
    sample = list(islice(text_lines(path), SAMPLE_LINES))
    if any("\0" in line for _, line in sample):
        raise ReckoningError(f"{path}: not UTF-8 text; save it as CSV in UTF-8")
    body = [(n, line) for n, line in sample if not _COMMENT.match(line)]
    separator = max(SEPARATORS, key=lambda each: _fit([line for _, line in body], each))
    rows = {number: _split(line, separator) for number, line in body}
    counts = {number: sum(map(_is_number, row)) for number, row in rows.items()}
    usual = Counter(filter(None, counts.values())).most_common()
    if not usual:
        raise ReckoningError(f"{path}: holds no rows of numbers")
    typical = max(usual, key=lambda pair: (pair[1], pair[0]))[0]
    first_line = next(number for number, count in counts.items() if 2 * count > typical)
    data = [row for number, row in rows.items() if number >= first_line]
    width = Counter(map(len, data)).most_common(1)[0][0]
    above = [line for number, line in sample if number < first_line]
    padded_width = width
    while width > 1 and not any(row[width - 1].strip() for row in data if len(row) >= width):
        width -= 1  # every row ends with a separator
    cells = [cell.strip() for row in data for cell in row if _is_number(cell)]
    commas = sum(cell.rfind(",") > cell.rfind(".") for cell in cells)
    points = sum(cell.rfind(".") > cell.rfind(",") for cell in cells)
    names = _header(above, separator, width, padded_width)
    return Table(path, names, width, separator, "," if commas > points else ".", first_line)


def text_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines that hold something, with their numbers."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if not _NO_CONTENT.fullmatch(line):
                yield number, line.rstrip("\n")


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        text = line.strip() if separator == " " else line
        try:
            return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return [line]
    return line.split(None if separator == " " else separator)


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def _fit(lines: list[str], separator: str) -> int:
    """Score a separator: the numbers that it yields, less the cells that it garbles."""
    rows = [_split(line, separator) for line in lines]
    numbers = sum(_is_number(cell) for row in rows if len(row) > 1 for cell in row)
    garbled = sum(
        not _is_number(cell)
        and re.fullmatch(r"[-+\d.,e]*([\s;|]+[-+\d.,e]+)+", cell.strip()) is not None
        for row in rows
        if len(row) > 1
        for cell in row
    )
    return numbers - garbled


def _header(above: list[str], separator: str, width: int, padded_width: int) -> tuple[str, ...]:
    """Return the column names from the lines above the data: a row of names, then perhaps units."""
    rows = []
    for line in above:
        line = line.lstrip("#%/ ")
        if separator == " ":  # keep 'gx [rad/s]' together
            line = re.sub(r"\s*([\[(][^\])]*[\])])", lambda unit: "".join(unit[1].split()), line)
        row = [cell.strip().lstrip("#% ") for cell in _split(line, separator)]
        if len(row) >= width and not any(row[padded_width:]) and 2 * sum(map(bool, row)) > width:
            rows.append(row[:width])
    if not rows:
        return ()
    is_units_row = len(rows) > 1 and len(set(rows[-1])) < width
    if is_units_row:
        return tuple(
            f"{name} [{unit.strip('[]()')}]"
            if unit.strip("[]()-") and name[-1:] not in "])"
            else name
            for name, unit in zip(rows[-2], rows[-1], strict=True)
        )
    return tuple(rows[-1])
