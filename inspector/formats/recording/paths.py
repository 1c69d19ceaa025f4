"""Taking the folders of the user's machine out of what is meant to be sent to others."""

import re
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
_ROOT = r"(?:[A-Za-z]:[\\/]|\\\\|/)"
_IN_TEXT = re.compile(
    rf'(?<=File "){_ROOT}[^"\n]+(?=")|(?<![\w.:/\\)\]]){_ROOT}(?:[\w.@+~-]+[\\/])+[\w.+-]*\.[A-Za-z]\w*'
)
_LIBRARIES = ("site-packages", "dist-packages")


class ShortPaths:
    """A library's file is named from its package down, and any other by as little as tells it from the rest."""

    def __init__(self) -> None:
        self._short: dict[str, str] = {}
        self._taken: set[str] = set()

    def __call__(self, path: str) -> str:
        if path not in self._short:
            parts = re.split(r"[\\/]", path)
            names = ("/".join(parts[start:]) for start in range(_first_part(path, parts), -1, -1))
            self._short[path] = next((name for name in names if name not in self._taken), f"{path}'")
            self._taken.add(self._short[path])
        return self._short[path]

    def within(self, text: str) -> str:
        """A message or a traceback, with the files that it names shortened."""
        return _IN_TEXT.sub(lambda found: self(found[0]), text) if "/" in text or "\\" in text else text


def _first_part(path: str, parts: list[str]) -> int:
    if not re.match(_ROOT, path):
        return 0
    if Path(path).is_relative_to(_PACKAGE):
        return len(_PACKAGE.parts) - 1
    return max((index + 1 for index, part in enumerate(parts[:-1]) if part in _LIBRARIES), default=len(parts) - 1)
