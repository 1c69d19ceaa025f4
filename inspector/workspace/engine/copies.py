"""The window's own copy of the open file.

Weights are mapped, so saving over the file would take them away, and a later worker would read another program.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

_LARGEST_COPY = 256 << 20


def new_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="pass-inspector-", ignore_cleanup_errors=True)


def private_copy(data: memoryview, path: Path) -> Path | None:
    """`path` with the data written to it, unless that is huge or there is no room."""
    if len(data) > _LARGEST_COPY:
        return None
    try:
        path.write_bytes(data)
    except OSError:
        path.unlink(missing_ok=True)
        return None
    return path
