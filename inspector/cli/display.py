"""What a window needs of the system: a display and, on Linux, libraries that Qt's wheel does not bring.

`python -m inspector.cli.display` prints the Debian packages that are missing.
"""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from inspector.errors import InspectorError

_FOR_DRAWING = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libfontconfig.so.1": "libfontconfig1",
    "libfreetype.so.6": "libfreetype6",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libX11.so.6": "libx11-6",
}
_FOR_X11 = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
}


def _is_linux() -> bool:
    return sys.platform.startswith("linux")


def has_display() -> bool:
    return not _is_linux() or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))


def missing_packages() -> list[str]:
    wanted = _FOR_DRAWING | (_FOR_X11 if os.environ.get("DISPLAY") else {})
    return [package for library, package in wanted.items() if _is_linux() and not _loads(library)]


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def why_qt_failed(what_qt_said: str) -> str:
    if packages := missing_packages():
        return f"Qt lacks system libraries. On Debian or Ubuntu, run: sudo apt-get install {' '.join(packages)}"
    return f"Qt cannot start: {what_qt_said}"


@contextmanager
def qt_libraries() -> Iterator[None]:
    """Turn a failed import of Qt into a message that says what to install."""
    try:
        yield
    except ImportError as error:
        raise InspectorError(why_qt_failed(str(error))) from None


if __name__ == "__main__":
    print(*missing_packages())
