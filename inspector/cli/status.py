"""Exit statuses. Only a verdict is ever 1, so that trouble cannot be taken for one."""

import errno
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress

from inspector.errors import InspectorError

UNUSABLE, INTERRUPTED, PIPE_CLOSED = 2, 130, 141
TRACEBACK_SWITCH = "INSPECTOR_TRACEBACK"


def status_of(command: Callable[[], int]) -> int:
    """Run a command. Whatever goes wrong becomes one line on standard error, and status 2."""
    try:
        status = command()
        if sys.stdout:
            sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and not error.code:  # As after --help.
            return status_of(lambda: 0)
        _drop_unwritten_output()
        # rich answers a closed pipe by exiting with status 1.
        if _is_closed_pipe(error) or (isinstance(error, SystemExit) and _is_closed_pipe(error.__context__)):
            return PIPE_CLOSED
        if os.environ.get(TRACEBACK_SWITCH):
            traceback.print_exc()
        return complain(_cause(error))


def complain(message: str) -> int:
    if sys.stderr:
        with suppress(OSError):
            print(f"inspector: {message}", file=sys.stderr, flush=True)
    return UNUSABLE


def _cause(error: BaseException) -> str:
    if isinstance(error, InspectorError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory to finish"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot finish: {error.strerror}" + (f" ({error.filename})" if error.filename else "")
    said = " ".join(str(error).split())[:300]
    return f"an unforeseen {type(error).__name__}{said and f' ({said})'}; set {TRACEBACK_SWITCH}=1 to see where"


def _is_closed_pipe(error: BaseException | None) -> bool:
    is_windows_pipe = os.name == "nt" and isinstance(error, OSError) and error.errno == errno.EINVAL
    return isinstance(error, BrokenPipeError) or is_windows_pipe


def _drop_unwritten_output() -> None:
    """Or Python would try again as it exits, complain, and change the status."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
