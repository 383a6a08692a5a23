"""Tables that users type or save from a spreadsheet."""

import csv
import math
import re
import unicodedata
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from steadypose_common.errors import InputError
from steadypose_common.text import parse_file

LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
LENGTHS |= {
    f"{prefix}{word}": LENGTHS[prefix[:1] + "m"]
    for prefix in ("", "centi", "milli")
    for word in ("metre", "meter")
}
PIXELS = dict.fromkeys(("px", "pixel"), 1.0)
DEGREES = dict.fromkeys(("deg", "degree", "°"), 1.0) | dict.fromkeys(("rad", "radian"), math.degrees(1))

Units = Mapping[str, float]
"""What a column's values are multiplied by, for each unit that it may state."""

_HEADING = re.compile(r"([^\W_]+)[\s_/,]*(?:in\s+)?[(\[]?\s*([^\s)\]]*)\s*[)\]]?")
_WITH_UNIT = re.compile(r"(.*\d)\s*([a-z°]+)")
_SPACED = re.compile(r"(?<=\d)[\s'](?=\d{3}(?!\d))")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


class Sheet(NamedTuple):
    rows: list[dict[str, Any]]
    stated: set[str]
    """These columns state their unit."""


def read_table(
    path: Path, texts: tuple[str, ...], numbers: Mapping[str, Units], optional: tuple[str, ...] = ()
) -> Sheet:
    """Its rows, by these columns' names. Titles and other columns are ignored.

    An `optional` column may be missing, and a row lacks it where its cell is empty.
    A unit may follow a column's name, as in `x (mm)` or `x_mm`, or stand in a row below it or in each cell.
    """
    return parse_file(path, partial(_parse, texts=texts, numbers=numbers, optional=optional), limit_mb=4)


def _parse(
    text: str, texts: tuple[str, ...], numbers: Mapping[str, Units], optional: tuple[str, ...]
) -> Sheet:
    wanted, lines = [name for name in (*texts, *numbers) if name not in optional], text.splitlines()
    titles = next(
        (n for n, line in enumerate(lines) if set(wanted) <= set(re.findall(r"[^\W_]+", line.lower()))), 0
    )
    delimiter = max(",;\t", key="".join(lines[titles : titles + 1]).count)
    try:
        cells = list(csv.reader(lines[titles:], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"not a table: {error}") from None
    rows = [
        (n, [cell.strip() for cell in row]) for n, row in enumerate(cells, titles + 1) if "".join(row).strip()
    ]
    header = rows.pop(0)[1] if rows else []
    columns, units = _columns(header, texts, numbers, wanted)
    numeric = {name: column for name, column in columns.items() if name in numbers}
    below = [_cell(rows[0][1], column) for column in numeric.values()] if rows else []
    if any(below) and not re.search(r"\d", "".join(below)):
        below = rows.pop(0)[1]
        units |= {
            name: unit for name, it in numeric.items() if (unit := _cell(below, it).strip("()[]- ").lower())
        }
    for name, column in numeric.items():
        if in_cells := _taken_unit([row for _, row in rows], column, units.get(name)):
            units[name] = in_cells
    factors = {name: _factor(name, unit, numbers[name]) for name, unit in units.items()}
    values = [_cell(row, column) for _, row in rows for column in numeric.values()]
    marks = {
        mark
        for it in values
        if not _GROUPED.fullmatch(it)
        for mark in re.findall(r"([.,])\d*(?:[eE].*)?$", it)
    }
    parsed = []
    for number, row in rows:
        if any(row[len(header) :]):
            raise InputError(
                f"line {number} has more cells than there are columns: a decimal comma needs quotes"
            )
        given = {name for name, column in columns.items() if name not in optional or _cell(row, column)}
        found: dict[str, Any] = {name: _cell(row, columns[name]) for name in texts if name in given}
        for name, column in (it for it in numeric.items() if it[0] in given):
            try:
                found[name] = _number(_cell(row, column), marks, delimiter) * factors.get(name, 1.0)
            except ValueError as error:
                raise InputError(
                    f"line {number}, column {name}: {_cell(row, column)[:40]!r} {error}"
                ) from None
        if empty := [name for name in texts if found.get(name) == ""]:
            raise InputError(f"line {number}, column {empty[0]}: it is empty")
        parsed.append(found)
    return Sheet(parsed, set(factors))


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _taken_unit(rows: list[list[str]], column: int, stated: str | None) -> str | None:
    """The unit that every cell of a column ends in, which is then cut from them."""
    cells = [_WITH_UNIT.fullmatch(_cell(row, column).lower()) for row in rows]
    if len(units := {it and it[2] for it in cells}) != 1 or (stated and units != {stated}):
        return None
    for row, cell in zip(rows, cells, strict=True):
        if cell:
            row[column] = cell[1]
    return units.pop()


def _columns(
    header: list[str], texts: tuple[str, ...], numbers: Mapping[str, Units], wanted: list[str]
) -> tuple[dict[str, int], dict[str, str]]:
    """Where each column is, and the units that the header states."""
    found: dict[str, list[tuple[int, str]]] = {}
    for column, heading in enumerate(unicodedata.normalize("NFKC", it).lower() for it in header):
        name, unit = match.groups() if (match := _HEADING.fullmatch(heading)) else ("", "")
        # Such a column as x_error is another one, but x (furlongs) is this one.
        ours = not unit or heading[-1] in ")]" or unit.removesuffix("s") in numbers.get(name, ())
        if ours and (name in texts or name in numbers):
            found.setdefault(name, []).append((column, unit))
    if wrong := [name for name in (*wanted, *found) if len(found.get(name, ())) != 1]:
        problem = "is there twice" if wrong[0] in found else "is missing"
        raise InputError(f"a row must name the columns {', '.join(wanted)}, and {wrong[0]} {problem}")
    units = {name: it[0][1] for name, it in found.items() if it[0][1] and name in numbers}
    return {name: it[0][0] for name, it in found.items()}, units


def _factor(name: str, unit: str, known: Units) -> float:
    if (factor := known.get(unit.removesuffix("s"))) is None:
        raise InputError(f"column {name} is in {unit[:20]!r}, which is not one of {', '.join(known)}")
    return factor


def _number(cell: str, marks: set[str], delimiter: str) -> float:
    """`marks` are those that the file's other numbers use for their decimals."""
    if (grouped := _GROUPED.fullmatch(cell)) and (
        marks - {grouped[1]} or (grouped[1] == delimiter and not marks)
    ):
        raise ValueError(
            "may have a mark for thousands or for decimals: write it without one, or add a digit"
        )
    cell = _SPACED.sub("", cell)
    if "." in cell and "," in cell:
        cell = cell.replace(min(".,", key=cell.rindex), "")
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("is not a number")
    return value
