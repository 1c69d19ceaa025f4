"""An archive's debug records, which lead from its generated code back to the lines that the user wrote."""

import re
from bisect import bisect_right
from operator import index
from typing import Any

from inspector.errors import InspectorError
from inspector.formats.pickles import unpickle
from inspector.ir.graph import SourceLocation

_MOST_LINES = 200_000
_LOOK_AHEAD = 64
_NO_FILE = ("", "<string>")
# A trace keeps a Python stack in place of source: `path(line): function` for each frame, innermost first.
_STACK_FRAME = re.compile(r"(.+)\((\d{1,6})\): \S+")


class SourceFiles:
    """The records hold single functions. They are put back at their own lines, with the gaps left blank."""

    def __init__(self) -> None:
        self._pieces: dict[str, dict[int, str]] = {}

    def add(self, file: str, line: int, text: str) -> None:
        self._pieces.setdefault(file, {})[line] = text

    def texts(self) -> dict[str, str]:
        return {file: _assembled(pieces) for file, pieces in self._pieces.items()}


def _assembled(pieces: dict[int, str]) -> str:
    lines = {
        number: line
        for first, text in sorted(pieces.items())
        for number, line in enumerate(text.removesuffix("\n").split("\n"), first)
    }
    return "".join(f"{lines.get(number, '')}\n" for number in range(1, max(lines) + 1))


class DebugRecords:
    """They are a convenience: a model whose records are missing or damaged opens without them."""

    def __init__(self, data: bytes, sources: SourceFiles) -> None:
        self._sources = sources
        self._texts: dict[int, bytes] = {}
        self._strings: list[str] = []
        self._records: list[Any] = []
        self._offsets: list[int] = []
        try:
            records = unpickle(data)
            if records and isinstance(records[0], str):
                _, self._strings, records = records
            self._records, self._offsets = records, [int(record[0]) for record in records]
        except (InspectorError, ArithmeticError, LookupError, TypeError, ValueError):
            pass

    def locate(self, offset: int, or_next: bool = False) -> SourceLocation | None:
        """With `or_next`, code that has no place of its own takes that of the code after it."""
        first = max(bisect_right(self._offsets, offset) - 1, 0)
        try:
            for _, (source, start, _), *_ in self._records[first : first + (_LOOK_AHEAD if or_next else 1)]:
                if found := self._location(source, start):
                    return found
        except (AttributeError, LookupError, TypeError, ValueError):
            pass
        return None

    def _location(self, source: Any, start: int) -> SourceLocation | None:
        text, file, first_line = source
        if self._strings:
            file = self._strings[file]
        if file in _NO_FILE or type(file) is not str or not 0 <= index(first_line) < _MOST_LINES:
            return None
        is_new = id(source) not in self._texts
        if is_new:
            text = text if isinstance(text, str) else "".join(self._strings[piece] for piece in text)
            self._texts[id(source)] = text.encode()
        data = self._texts[id(source)]
        if data.startswith(f"{file}({first_line}): ".encode()):
            return _in_stack(data.decode())
        if is_new:
            self._sources.add(file, max(first_line, 1), text)
        line_start = data.rfind(b"\n", 0, start) + 1
        return SourceLocation(file, max(first_line, 1) + data.count(b"\n", 0, start), max(start - line_start, 0))


def _in_stack(stack: str) -> SourceLocation | None:
    """The innermost frame of a traced call."""
    frame = _STACK_FRAME.match(stack)
    return SourceLocation(frame[1], int(frame[2])) if frame else None
