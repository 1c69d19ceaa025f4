"""The window's end of one worker process."""

from __future__ import annotations

import os
import pickle
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QProcess, QProcessEnvironment, QTimer, Signal

from inspector.ui.session.task import Task
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Done, Failed, Opening, Order, Partial, Progress, Recorded, Running
from inspector.workspace.plugins import watching
from inspector.workspace.worker.transport import Wire, framed, take_frame

if TYPE_CHECKING:
    from inspector.passes.driver import Event

_SECONDS_A_TURN = 0.015
_LOG_BYTES = 4000


class Lane(QObject):
    """Runs one task at a time in a process of its own, which starts with the first task and again after `stop`."""

    progressed = Signal()
    recorded = Signal(object)
    """With the events that the passes have just made."""
    ended = Signal(object, object)
    """With the task, and its `Done` or `Failed`."""
    died = Signal(object, object)
    """With the task that was running or None, and a `Failed` that says why."""

    def __init__(self, parent: QObject, name: str) -> None:
        super().__init__(parent)
        self._name = name
        self.process: QProcess | None = None
        self.task: Task | None = None
        self.progress, self.running = Progress(""), Running()
        self.known_events = 0
        """How many of the timeline's events the process holds."""
        self._received, self._log = bytearray(), b""
        self._more = QTimer(self, singleShot=True, interval=0)
        self._more.timeout.connect(self._read)

    def attach(self, work: Investigation, folder: Path, wire: Wire) -> None:
        self._work, self._folder, self._wire = work, folder, wire
        self._notes = folder / f"{self._name} lane"
        self._notes.mkdir(exist_ok=True)

    def run(self, task: Task, events: list[Event]) -> None:
        """`events` is the whole timeline. The process is sent the part that it lacks."""
        self.task, self.progress, self.running = task, Progress(""), Running()
        if self.process is None:
            self._start()
        if self.process and self.task is task:
            missing, self.known_events = events[self.known_events :], len(events)
            self.process.write(self._wire.pack(Order(self._work.request, task.job, missing)))

    def stop(self) -> None:
        """Kill the process, without a signal."""
        if process := self.process:
            self.process = None
            process.blockSignals(True)
            process.kill()
            process.waitForFinished()
            process.deleteLater()
        self.task, self.known_events = None, 0
        self._received.clear()

    def forget_plugins(self) -> None:
        watching.forget_deaths(self._notes)

    def _start(self) -> None:
        work, process = self._work, QProcess(self)
        self.process, self._log = process, b""
        # The worker imports what this process would, and nothing from the folder that it happens to run in.
        environment = QProcessEnvironment.systemEnvironment()
        environment.insert("PYTHONPATH", os.pathsep.join(filter(None, sys.path)))
        process.setProcessEnvironment(environment)
        process.readyReadStandardOutput.connect(self._read)
        process.readyReadStandardError.connect(self._keep_log)
        process.finished.connect(self._report_exit)
        process.errorOccurred.connect(self._check_start)
        process.start(sys.executable, ["-P", "-m", "inspector.workspace.worker.main"])
        if self.process is process:
            opening = Opening(work.request, work.copy, self._folder, self._notes, work.first_free_id)
            process.write(framed(pickle.dumps(opening)))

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
            self.progressed.emit()
        elif isinstance(message, Running):
            self.running = message
        elif isinstance(message, Partial):
            if self.task and self.task.on_partial:
                self.task.on_partial(message.result)
        elif isinstance(message, Recorded):
            self.known_events += len(message.events)
            self.recorded.emit(message.events)
        elif task := self.task:
            self.task = None
            self.ended.emit(task, message)

    def _keep_log(self) -> None:
        if self.process:
            printed = bytes(self.process.readAllStandardError().data())
            self._log = (self._log + printed)[-_LOG_BYTES:]
            if self._work.request.plugins and sys.stderr:  # A plugin's author may be debugging with `print`.
                sys.stderr.write(printed.decode(errors="replace"))

    def _check_start(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart and self.process:
            self._die(self._loss(f"the worker process could not start ({self.process.errorString()})"))

    def _report_exit(self, code: int, status: QProcess.ExitStatus) -> None:
        self._keep_log()
        self._read(float("inf"))
        last_words = self._log.decode(errors="replace").strip().rpartition("\n")[2]
        if self.task and (death := watching.autopsy(self._notes)):
            self._die(Failed(death.error.brief, str(death.error), death=death))
        elif status == QProcess.ExitStatus.CrashExit:
            self._die(self._loss("the worker process crashed"))
        else:
            self._die(self._loss(f"the worker process stopped ({last_words or f'with status {code}'})"))

    def _loss(self, cause: str) -> Failed:
        message = f"{cause}. The steps so far are kept, and the next job starts a new one"
        return Failed(message, self._log.decode(errors="replace"), self.running.site)

    def _die(self, failure: Failed) -> None:
        task = self.task
        self.stop()
        self.died.emit(task, failure)
