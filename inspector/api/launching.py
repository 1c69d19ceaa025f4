"""The window and pictures, made in another process. Qt would stay in the caller's, and want its event loop."""

import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from inspector.cli.display import has_display
from inspector.errors import InspectorError

_PREFIX = "pass-inspector-"


def open_window(save: Callable[[Path], None], name: str) -> "subprocess.Popen[bytes]":
    if not has_display():
        raise InspectorError(
            "no window can open, as neither DISPLAY nor WAYLAND_DISPLAY is set. "
            "Save the timeline with .save(path), and open that file elsewhere"
        )
    path = Path(tempfile.mkdtemp(prefix=_PREFIX), f"{name}.recording")
    try:
        save(path)
    except BaseException:
        shutil.rmtree(path.parent, ignore_errors=True)
        raise
    # In a session of its own, or on Windows a process group, the window is not ended by the caller's Ctrl-C.
    command, group = [sys.executable, "-m", __name__, str(path)], getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    window = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, creationflags=group)
    threading.Thread(target=window.wait, daemon=True).start()
    return window


def svg(save: Callable[[Path], None]) -> str:
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder:
        recording, picture = Path(folder, "program.recording"), Path(folder, "program.svg")
        save(recording)
        command = [sys.executable, "-m", "inspector", "render", str(recording), "-o", str(picture)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise InspectorError(done.stderr.strip().removeprefix("inspector: "))
        return picture.read_text(encoding="utf-8")


def _window_then_tidy(path: Path) -> int:
    """The recording goes with the window, unless the user has saved their work to it."""
    from inspector.cli.main import main

    written = path.stat().st_mtime_ns
    try:
        return main([str(path)])
    finally:
        if path.exists() and path.stat().st_mtime_ns == written:
            path.unlink()
        if not any(path.parent.iterdir()):
            path.parent.rmdir()


if __name__ == "__main__":
    sys.exit(_window_then_tidy(Path(sys.argv[1])))
