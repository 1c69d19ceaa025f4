"""Calling an object's methods in a forked process, so that a crash or a hang costs one call.

Forking lets the passes be closures and lambdas, which could not be sent to a new process. Where the system cannot fork,
the calls are made in this one.
"""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from time import process_time
from typing import Any, NoReturn

from inspector.errors import InspectorError
from inspector.workspace.plugins import watching

CAN_FORK = hasattr(os, "fork")
_MOST_BYTES = 3 << 30
"""The data that the process may add, on Linux. Libraries do not count: those of a CUDA build of torch map more."""
_WALL_TIMES = 6
"""A call may wait, or share its processor, for this many times its limit."""


class Died(Exception):
    """The process ended during a call. The text says how."""

    has_hung = False


class Sandbox:
    def __init__(self, target: object, prepare: Callable[[], object] = lambda: None) -> None:
        """`prepare` runs in each new process."""
        self._target, self._prepare = target, prepare
        self._child: tuple[int, Connection] | None = None
        self.last_seconds = 0.0
        """The processor time of the last call that returned."""

    def call(self, seconds: float, method: str, *arguments: Any) -> Any:
        """`seconds` limits the processor time, and 0 is no limit."""
        if not CAN_FORK:
            return getattr(self._target, method)(*arguments)
        try:
            message = pickle.dumps((seconds, method, arguments))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InspectorError(f"the program holds what cannot be copied: {error}") from None
        child, pipe = self._child = self._child or self._start()
        try:
            pipe.send_bytes(message)
            result, problem, self.last_seconds = pipe.recv()
        except (EOFError, OSError):
            self._child = None
            pipe.close()
            raise _death(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), seconds) from None
        if problem:
            raise InspectorError(problem)
        return result

    def close(self) -> None:
        if self._child:
            (child, pipe), self._child = self._child, None
            pipe.close()
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)

    def _start(self) -> tuple[int, Connection]:
        ours, theirs = Pipe()
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if not child:
            ours.close()
            self._serve(theirs)
        theirs.close()
        return child, ours

    def _serve(self, pipe: Connection) -> NoReturn:
        """It ends when the parent does, and by a timer's signal if it hangs, even inside C++."""
        try:
            _detach()
            self._prepare()
            while True:
                seconds, method, arguments = pickle.loads(pipe.recv_bytes())
                signal.setitimer(signal.ITIMER_PROF, seconds)
                signal.setitimer(signal.ITIMER_REAL, seconds * _WALL_TIMES)
                start, result, problem = process_time(), None, ""
                try:
                    result = getattr(self._target, method)(*arguments)
                except Exception as error:
                    problem = str(error) if isinstance(error, InspectorError) else _own_fault(error)
                signal.setitimer(signal.ITIMER_REAL, 0)
                pipe.send((result, problem, process_time() - start))
        finally:
            os._exit(1)


def _own_fault(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"a fault in Pass Inspector, {type(error).__name__} in {frame.name} of {Path(frame.filename).name}: {error}"


def _detach() -> None:
    """Leave the parent's objects, signals and output alone."""
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)  # A program's objects then die young, in one collection.
    watching.end()
    faulthandler.disable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for timer in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(timer, signal.SIG_DFL)
    # What a pass prints or warns of would come once for each program.
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    for descriptor in (1, 2):
        os.dup2(sys.stdout.fileno(), descriptor)
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (held + _MOST_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def _death(status: int, seconds: float) -> Died:
    if -status in (signal.SIGPROF, signal.SIGALRM):
        hang = Died(f"it was stopped after {seconds:.3g} s, as it may never end")
        hang.has_hung = True
        return hang
    return Died(f"it crashed: {signal.strsignal(-status)}" if status < 0 else "it ended its process")
