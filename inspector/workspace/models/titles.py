"""Shortening a step's title, which reads `what · where`, without losing the number of its layer."""

import re
from collections.abc import Callable, Iterator
from itertools import takewhile

_SEPARATOR = " · "


def abbreviated(title: str, fits: Callable[[str], bool]) -> str:
    """The fullest form that fits, or else the shortest."""
    form = title
    for form in _forms(title):
        if fits(form):
            break
    return form


def _has_no_number(part: str) -> bool:
    return not re.search(r"\d", part)


def _forms(title: str) -> Iterator[str]:
    what, separator, where = title.rpartition(_SEPARATOR)
    parts = where.split(".")

    def joined() -> str:
        return what + separator + re.sub(r"\.?…(\.…)*\.?", "…", ".".join(parts))

    yield title
    if not re.fullmatch(r"[\w.]+", where):  # It is no module's path.
        return
    # Words in front of the first number, such as `model.layers`, are the same for every layer.
    for index, _ in enumerate(takewhile(_has_no_number, parts[:-1])):
        parts[index] = "…"
        yield joined()
    while len(what) > 7:
        what = what[:-2] + "…"
        yield joined()
    what = separator = ""
    yield joined()
    for index, part in enumerate(parts[:-1]):
        for length in range(len(part) - 2, -1, -1) if _has_no_number(part) else ():
            parts[index] = f"{part[:length]}…"
            yield joined()
    for index, part in enumerate(parts[:-1]):
        parts[index] = re.sub(r"^(\D)\D+(?=\d)", r"\1", part)
        yield joined()
    name = parts[-1].rstrip("0123456789")
    number = parts[-1][len(name) :]
    for length in range(len(name) - 2, 0, -1):
        parts[-1] = f"{name[:length]}…{number}"
        yield joined()
