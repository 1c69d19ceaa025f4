"""A cursor over text, shared by the parsers of IR text and of schemas."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

from inspector import limits
from inspector.errors import TextError

T = TypeVar("T")

_SPACE = re.compile(r"(?:\s+|#[^\n]*)*+")
_NUMBER = r"(?:(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?|(?:inf|nan)(?=j?\b))"
_REAL = re.compile(rf"[-+]?{_NUMBER}")
_COMPLEX = re.compile(rf"[-+]?{_NUMBER}[-+]{_NUMBER}j")
_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*+)"')
_ESCAPE = re.compile(rb"\\([./0][)-0]{2}|[0-7]{1,3}|.)")
ESCAPES = {"\a": "a", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", "\v": "v"}
_UNESCAPES = {letter.encode(): character.encode() for character, letter in ESCAPES.items()}


class Scanner:
    """Every method leaves the cursor on the next token, past white space and `#` comments."""

    def __init__(self, text: str, start: int = 0) -> None:
        self.text = text
        self.position = self.token_end = start
        self._depths = Counter[int]()
        self.advance(start)

    def advance(self, position: int) -> None:
        space = _SPACE.match(self.text, position)
        assert space is not None
        self.token_end, self.position = position, space.end()

    def sees(self, token: str | tuple[str, ...]) -> bool:
        return self.text.startswith(token, self.position)

    def take(self, token: str) -> bool:
        found = self.text.startswith(token, self.position)
        if found:
            self.advance(self.position + len(token))
        return found

    def expect(self, token: str) -> None:
        if not self.take(token):
            self.expected(f"'{token}'")

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.position)
        if found:
            self.advance(found.end())
        return found

    def require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        return self.match(pattern) or self.expected(what)

    def items(self, closer: str, item: Callable[[], T]) -> list[T]:
        """Comma-separated items, up to and including `closer`."""
        found: list[T] = []
        while not self.take(closer):
            found.append(item())
            if not self.take(",") and not self.sees(closer):
                self.expected(f"',' or '{closer}'")
        return found

    def scalar(self) -> Any:
        """A number or a quoted string."""
        if found := self.match(_STRING):
            return _ESCAPE.sub(_unescape, found[1].encode(errors="replace")).decode(errors="replace")
        if found := self.match(_COMPLEX):
            return complex(found[0])
        start, digits = self.position, self.require(_REAL, "a value")[0]
        if not digits.lstrip("+-").isdigit():
            return float(digits)
        if len(digits) > 40 or not -(1 << 63) <= int(digits) < 1 << 64:
            self.fail("this integer does not fit in 64 bits", start)
        return int(digits)

    @contextmanager
    def nested(self, limit: int = limits.NESTING) -> Iterator[None]:
        """Levels are counted apart for each limit."""
        self._depths[limit] += 1
        if self._depths[limit] > limit:
            self.fail(f"the text is nested more than {limit} levels deep")
        yield
        self._depths[limit] -= 1

    def expected(self, what: str) -> NoReturn:
        rest = self.text[self.position : self.position + 24].split("\n")[0]
        self.fail(f"expected {what} but found {repr(rest) if rest else 'the end of the text'}")

    def fail(self, problem: str, position: int | None = None) -> NoReturn:
        position = self.position if position is None else position
        line = self.text.count("\n", 0, position) + 1
        raise TextError(problem, line, position - self.text.rfind("\n", 0, position))


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    if len(code) == 1 and code not in b"01234567":
        return _UNESCAPES.get(code, code)
    # PyTorch takes a byte over 127 for a negative number, and prints its octal digits as the signs below `0`.
    return bytes([sum((digit - ord("0")) * 8**power for power, digit in enumerate(reversed(code))) & 0xFF])
