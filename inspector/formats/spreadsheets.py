"""A table of names and numbers, as spreadsheets save it and people type it."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from inspector.errors import InspectorError

_SEPARATORS = "\t;,|"
_DECLARED = re.compile(r'"?sep=(.)"?[\t;,]*', re.IGNORECASE)
_GROUP_SPACE = re.compile(r"(?<=[0-9])[ '’](?=[0-9]{3}\b)")


def _numeral(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:\{group}[0-9]{{3}})+|[0-9]+)"
    return re.compile(rf"[+-]?(?:{whole}(?:\{decimal}[0-9]*)?|\{decimal}[0-9]+)(?:[eE][+-]?[0-9]+)?|[+-]?(?i:inf|nan)")


_NUMERALS = {".": _numeral(".", ","), ",": _numeral(",", ".")}

Row = list[str]


def read_table(text: str) -> list[dict[str, str | float]]:
    """One record a row, by heading. Without headings, the second column's is empty and the others are numbered."""
    lines = text.strip("\r\n").splitlines()
    declared = _DECLARED.fullmatch(lines[0].strip(" ")) if lines else None
    tables = {each: _rows(lines[bool(declared) :], each) for each in (declared[1] if declared else _SEPARATORS)}
    separator = max(tables, key=lambda each: sum(map(_has_figures, tables[each])))
    rows = tables[separator]
    start = next((index for index, row in enumerate(rows) if _has_figures(row)), None)
    if start is None:
        return []
    # A title or a note has one cell, or an empty row after it.
    blocks = [list(block) for _, block in groupby(range(start), lambda index: _filled(rows[index]) > 1)]
    heading = next((block[0] for block in reversed(blocks) if _filled(rows[block[0]]) > 1), None)
    if heading is None and start and not rows[start - 1][0] and any(rows[start - 1]):  # The names have no heading.
        heading = start - 1
    body = [row for row in rows[start if heading is None else heading + 1 :] if _filled(row) > 1]
    width = Counter(map(len, body)).most_common(1)[0][0]
    headings = ["key", "", *map(str, range(3, width + 1))] if heading is None else rows[heading]
    if long := next((row for row in body if any(row[len(headings) :])), None):
        raise InspectorError(
            f"the row of {long[0][:60]} has more cells than there are columns; "
            "if its numbers have decimal commas, put them in quotes or separate the cells with ;"
        )
    decimal = _decimal_mark([_plain(cell) for row in body for cell in row[1:]], separator)
    return [{name: _value(cell, decimal) for name, cell in zip(headings, row, strict=False)} for row in body]


def _rows(lines: Sequence[str], separator: str) -> list[Row]:
    try:
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
    except csv.Error as error:
        raise InspectorError(f"it is not valid CSV: {error}") from None
    rows = [row if row and not row[0].startswith("#") else [""] for row in rows]
    while any(map(any, rows)) and not any(row[0] for row in rows):  # The table does not start in the first column.
        rows = [row[1:] or [""] for row in rows]
    return rows


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _has_figures(row: Row) -> bool:
    return _filled(row) > 1 and any(numeral.fullmatch(_plain(cell)) for cell in row for numeral in _NUMERALS.values())


def _plain(cell: str) -> str:
    return _GROUP_SPACE.sub("", unicodedata.normalize("NFKC", cell)).replace("−", "-")


def _decimal_mark(cells: Sequence[str], separator: str) -> str:
    """A number that can be read in only one way decides for all of them."""
    fitting = {cell: [mark for mark, numeral in _NUMERALS.items() if numeral.fullmatch(cell)] for cell in cells}
    decided = {marks[0]: cell for cell, marks in fitting.items() if len(marks) == 1}
    if len(decided) > 1:
        raise InspectorError(f"{decided['.']} has a decimal point and {decided[',']} a decimal comma; use one of them")
    doubtful = [
        cell for cell, marks in fitting.items() if marks and ("," in cell or ("." in cell and separator == ";"))
    ]
    if doubtful and not decided:
        raise InspectorError(f"{doubtful[0]} may be a fraction or thousands; write it without a thousands separator")
    return next(iter(decided), ".")


def _value(cell: str, decimal: str) -> str | float:
    plain = _plain(cell)
    if not _NUMERALS[decimal].fullmatch(plain):
        return cell
    return Figure(plain.replace("," if decimal == "." else ".", "").replace(",", "."), cell)


class Figure(float):
    """A number that prints as it was written, since `0.10` may turn out to be the name of a module."""

    text: str

    def __new__(cls, number: str, text: str) -> "Figure":
        figure = super().__new__(cls, number)
        figure.text = text
        return figure

    def __str__(self) -> str:
        return self.text
