"""The window's end of the worker process: a queue of jobs, run one at a time."""

import os
import pickle
import sys
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QProcess, QProcessEnvironment, QTimer, Signal

from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs import steps
from inspector.workspace.jobs.messages import Done, Failed, Job, Opening, Order, Partial, Progress, Recorded, Running
from inspector.workspace.plugins import watching
from inspector.workspace.worker.transport import Wire, framed, take_frame

_SECONDS_A_TURN = 0.015
_LOG_BYTES = 4000


@dataclass(eq=False)
class Task:
    """A job, and what to do with its outcome. It takes the place of a waiting task of the same title."""

    title: str
    job: Job
    on_done: Callable[[Any], object] | None = None
    on_failed: Callable[[Failed], object] | None = None
    """Without one, the failure goes to the banner."""
    quiet: bool = False
    """The user did not ask for it, so the status bar does not show it."""
    on_partial: Callable[[Any], object] | None = None


class Worker(QObject):
    """The process starts with the first job, and again with the first after a cancel or a crash."""

    changed = Signal()
    recorded = Signal(object)
    failed = Signal(object, object)
    """A task and its `Failed`, if the task does not deal with it or the process died."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.process: QProcess | None = None
        self.progress, self.running = Progress(""), Running()
        self._current: Task | None = None
        self._waiting: deque[Task] = deque()
        self._received, self._log = bytearray(), b""
        self._more = QTimer(self, singleShot=True, interval=0)
        self._more.timeout.connect(self._read)

    def attach(self, work: Investigation, folder: Path) -> None:
        self.cancel()
        self._work, self._folder, self._wire = work, folder, Wire(work.program, folder)

    @property
    def tasks(self) -> list[Task]:
        """The one that is running, then those that wait."""
        return [self._current, *self._waiting] if self._current else list(self._waiting)

    def submit(self, task: Task) -> None:
        self._waiting = deque([*(other for other in self._waiting if other.title != task.title), task])
        self._advance()

    def cancel(self) -> None:
        """Kill the process and drop every task. What it has sent so far is kept."""
        if process := self.process:
            self.process = None
            process.blockSignals(True)
            process.kill()
            process.waitForFinished()
            process.deleteLater()
        self._current = None
        self._waiting.clear()
        self._received.clear()
        self.changed.emit()

    def renew(self) -> None:
        """The plugins have changed, so the next process knows nothing of the old ones."""
        self.cancel()
        watching.forget_deaths(self._folder)

    def _advance(self) -> None:
        if self._current is None and self._waiting:
            if self.process is None:
                self._start()
            if self.process:
                self._current, self.progress = self._waiting.popleft(), Progress("")
                self.running = Running()
                self.process.write(self._wire.pack(Order(self._work.request, self._current.job)))
        self.changed.emit()

    def _start(self) -> None:
        work, process = self._work, QProcess(self)
        self.process, self._log = process, b""
        # The worker imports what this process would, and nothing from the folder that it happens to run in.
        environment = QProcessEnvironment.systemEnvironment()
        environment.insert("PYTHONPATH", os.pathsep.join(filter(None, sys.path)))
        process.setProcessEnvironment(environment)
        process.readyReadStandardOutput.connect(self._read)
        process.readyReadStandardError.connect(self._keep_log)
        process.finished.connect(self._died)
        process.errorOccurred.connect(self._check_start)
        if work.journal.passes:
            self._waiting.appendleft(
                Task("Catching up", partial(steps.catch_up, events=list(work.events())), quiet=True)
            )
        process.start(sys.executable, ["-P", "-m", "inspector.workspace.worker.main"])
        if self.process:
            process.write(framed(pickle.dumps(Opening(work.request, work.copy, self._folder, work.first_free_id))))

    def _read(self, seconds: float = _SECONDS_A_TURN) -> None:
        if self.process:
            self._received += self.process.readAllStandardOutput().data()
        deadline = time.monotonic() + seconds
        while (payload := take_frame(self._received)) is not None:
            self._handle(self._wire.unpack(payload))
            if time.monotonic() > deadline:
                self._more.start()
                return

    def _handle(self, message: Progress | Running | Recorded | Partial | Done | Failed) -> None:
        if isinstance(message, Progress):
            self.progress = message
            self.changed.emit()
        elif isinstance(message, Running):
            self.running = message
        elif isinstance(message, Partial):
            if self._current and self._current.on_partial:
                self._current.on_partial(message.result)
        elif isinstance(message, Recorded):
            self.recorded.emit(message.events)
        elif task := self._current:
            self._current = None
            try:
                self._conclude(task, message)
            finally:
                self._advance()

    def _conclude(self, task: Task, outcome: Done | Failed) -> None:
        if isinstance(outcome, Done):
            if task.on_done:
                task.on_done(outcome.result)
        elif task.on_failed:
            task.on_failed(outcome)
        else:
            self.failed.emit(task, outcome)

    def _keep_log(self) -> None:
        if self.process:
            printed = bytes(self.process.readAllStandardError().data())
            self._log = (self._log + printed)[-_LOG_BYTES:]
            if self._work.request.plugins and sys.stderr:  # A plugin's author may be debugging with `print`.
                sys.stderr.write(printed.decode(errors="replace"))

    def _check_start(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart and self.process:
            self._give_up(f"the worker process could not start ({self.process.errorString()})")

    def _died(self, code: int, status: QProcess.ExitStatus) -> None:
        self._keep_log()
        self._read(float("inf"))
        last_words = self._log.decode(errors="replace").strip().rpartition("\n")[2]
        if (task := self._current) and (death := watching.autopsy(self._folder)):
            self._survive(task, Failed(death.error.brief, str(death.error), death=death))
        elif status == QProcess.ExitStatus.CrashExit:
            self._give_up("the worker process crashed")
        else:
            self._give_up(f"the worker process stopped ({last_words or f'with status {code}'})")

    def _survive(self, task: Task, failure: Failed) -> None:
        """Only the task that ran the plugin is lost. The others go to the next process."""
        waiting = list(self._waiting)
        self.blockSignals(True)
        self.cancel()
        self.blockSignals(False)
        self._waiting.extend(waiting)
        self._conclude(task, failure)
        self._advance()

    def _give_up(self, cause: str) -> None:
        tasks = sorted(self.tasks, key=lambda task: task.quiet)
        self.cancel()
        if tasks:
            message = f"{cause}. The steps so far are kept, and the next job starts a new one"
            self.failed.emit(tasks[0], Failed(message, self._log.decode(errors="replace"), self.running.site))
