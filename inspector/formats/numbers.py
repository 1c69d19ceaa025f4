"""The user's own numbers, such as timings or errors, from JSON or CSV. Each has a key that names part of a program."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspector import limits
from inspector.errors import InspectorError
from inspector.formats.archive import map_file
from inspector.formats.loading import reading
from inspector.formats.spreadsheets import read_table
from inspector.formats.text import decode

_FORMS = 'give JSON such as {"layer1.0.conv1": 0.4}, or CSV with a column of names and a column of numbers'

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Numbers:
    title: str
    by_key: dict[str, float]


def read_numbers(path: Path, column: str | None = None) -> Numbers:
    """One column of a file; by default its first column of numbers."""
    columns = read_columns(path)
    if column is not None and column not in columns:
        choices = f"choose from {', '.join(columns)}" if any(columns) else "it has no named columns"
        raise InspectorError(f"{path}: there is no column of numbers called {column}; {choices}")
    return columns[next(iter(columns)) if column is None else column]


def read_columns(path: Path) -> dict[str, Numbers]:
    """Every column of numbers, by its heading, which may be empty. The numbers of a repeated key are added up."""
    with reading(path):
        data = map_file(path)
        text = decode(bytes(data)) if len(data) <= limits.TEXT_BYTES else None
        if text is None:
            raise InspectorError(f"this is not a text file of numbers; {_FORMS}")
        is_json = text.lstrip().startswith(("{", "["))
        columns = _columns(_from_json(text) if is_json else list(_keyed(read_table(text))))
    return {name: Numbers(name or path.stem, by_key) for name, by_key in columns.items()}


def _from_json(text: str) -> list[tuple[str, Record]]:
    try:
        found = json.loads(text)
    except ValueError as error:
        raise InspectorError(f"it is not valid JSON: {error}") from None
    if isinstance(found, dict):
        return [(key, held if isinstance(held, dict) else {"": held}) for key, held in found.items()]
    if all(isinstance(record, dict) for record in found):
        return list(_keyed(found))
    if all(isinstance(pair, list) and len(pair) == 2 for pair in found):
        return [(str(key), {"": held}) for key, held in found]
    raise InspectorError(f"the numbers have no names; {_FORMS}")


def _keyed(records: Sequence[Record]) -> Iterator[tuple[str, Record]]:
    """The keys are in the first column that has words and no numbers; or, as modules may be numbered, the first."""
    names = list(records[0]) if records else []
    wordy = (name for name in names if all(_number(record.get(name)) is None for record in records))
    key = next(wordy, names[0] if names else "")
    for record in records:
        yield str(record.get(key, "")), {name: held for name, held in record.items() if name != key}


def _columns(records: Sequence[tuple[str, Record]]) -> dict[str, dict[str, float]]:
    columns: dict[str, dict[str, float]] = {}
    flaws: dict[str, str] = {}
    for spelled, record in records:
        key = spelled.strip()
        for name, held in record.items():
            if (number := _number(held)) is not None:
                by_key = columns.setdefault(name.strip(), {})
                by_key[key] = by_key.get(key, 0) + number
            elif held not in (None, ""):
                flaws.setdefault(name.strip(), f"{str(held)[:40]!r}, given for {key[:60]}, is not a number")
    sound = {name: by_key for name, by_key in columns.items() if name not in flaws}
    if not sound:
        raise InspectorError(flaws[next(iter(columns))] if columns else f"there are no numbers in it; {_FORMS}")
    return sound


def _number(held: Any) -> float | None:
    try:
        return None if isinstance(held, bool) else float(held)
    except (TypeError, ValueError, OverflowError):
        return None
