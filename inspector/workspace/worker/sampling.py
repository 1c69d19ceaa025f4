"""Finding out which node a job is running, as a sampling profiler does. It costs the run nothing."""

import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from inspector.runtime.interpreter import running_node
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Running

_SECONDS = 0.05


def report_running_nodes(work: Investigation, send: Callable[[Running], None]) -> None:
    """Watch the calling thread from now on, so that the window knows where a run was if it is killed or crashes."""
    thread = threading.get_ident()

    def watch() -> NoReturn:
        told = Running()
        while True:
            time.sleep(_SECONDS)
            found = running_node(sys._current_frames()[thread], work.program)
            now = Running(work.journal.position, found[0], found[1].kind) if found else Running()
            if now != told:
                send(told := now)

    threading.Thread(target=watch, daemon=True).start()
