"""Running a command in a child process, so that even a death that Python cannot catch ends in a message and status 2.

A plugin can hang or crash, a mapped model can be truncated, and OpenBLAS exits with status 1 when it lacks memory.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from inspector.cli.status import INTERRUPTED, PIPE_CLOSED, UNUSABLE, complain

_OWN = {0: 70, 1: 71, UNUSABLE: 72, INTERRUPTED: 73, PIPE_CLOSED: 74}
"""A child that finishes exits with one of these, so that any other status is known to be a death."""
_CAUSES = {
    "SIGBUS": "a file was truncated or replaced while it was in use; run the command again",
    "SIGKILL": "the command was killed, most likely by the system for lack of memory",
}
_SAME_INTERRUPT_SECONDS = 0.5


def in_fork(command: Callable[[], int]) -> int:
    """This returns in both processes. It must be called before any thread is started."""
    parent = os.getpid()
    if (child := os.fork()) == 0:
        _take_each_interrupt_once()
        return as_child(command, parent)
    signal.signal(signal.SIGINT, lambda number, frame: os.kill(child, number))
    return _status(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def with_plugins(argv: Sequence[str]) -> int:
    """After a death the command runs again. It then reports that piece of the plugin as failed, and does not run it."""
    import subprocess
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from inspector.workspace.plugins import watching

    with TemporaryDirectory(prefix="pass-inspector-") as name:
        command = [sys.executable, "-P", "-m", "inspector.cli.plugin_child", str(os.getpid()), name, *argv]
        folder, environment = Path(name), os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        while True:
            known = {death.place.what for death in watching.deaths_in(folder)}
            status = subprocess.run(command, env=environment, check=False).returncode
            if (death := watching.autopsy(folder)) is None:
                return _status(status)
            if death.place.what in known:
                raise death.error


def as_child(command: Callable[[], int], parent: int, tidy: Callable[[], object] = lambda: None) -> int:
    """Run the command, unless the parent is killed first: then `tidy` is called, and this process ends too."""

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        tidy()
        os._exit(UNUSABLE)

    if os.name == "posix":
        with suppress(RuntimeError):  # There may be no memory for a thread.
            threading.Thread(target=follow, daemon=True).start()
    return _OWN.get(command(), _OWN[UNUSABLE])


def _status(code: int) -> int:
    if (status := next((status for status, own in _OWN.items() if own == code), None)) is not None:
        return status
    if code == -signal.SIGINT:
        return INTERRUPTED
    if code == UNUSABLE:  # It has said why, as when Qt cannot start.
        return UNUSABLE
    if code >= 0:
        return complain(f"a library ended the command with status {code} before it had finished")
    name = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
    return complain(_CAUSES.get(name, f"the command was ended by {name}"))


def _take_each_interrupt_once() -> None:
    """Ctrl-C reaches this process from the terminal, and again from the parent."""
    last = -_SAME_INTERRUPT_SECONDS

    def interrupt(number: int, frame: object) -> None:
        nonlocal last
        if time.monotonic() - last > _SAME_INTERRUPT_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
