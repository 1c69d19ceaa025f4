"""Programs that are not the user's own files: the bundled examples, and text that was pasted."""

from pathlib import Path
from tempfile import TemporaryDirectory

from inspector.bundled import RESOURCES


class Scratch:
    """Gives pasted text a file, and knows which files Save and the list of recent files should leave alone."""

    def __init__(self) -> None:
        self._folder: TemporaryDirectory[str] | None = None

    def write(self, text: str) -> Path:
        self._folder = self._folder or TemporaryDirectory(prefix="pass-inspector-")
        path = Path(self._folder.name) / "pasted text"
        path.write_text(text, "utf-8", "replace")
        return path

    def holds(self, path: Path) -> bool:
        return RESOURCES in path.parents or bool(self._folder and path.parent == Path(self._folder.name))

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
