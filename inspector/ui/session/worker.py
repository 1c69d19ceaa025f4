"""The queue of tasks, and the choice of the process that runs each."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from inspector.ui.session.lane import Lane
from inspector.ui.session.task import Task
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Done, Failed, Progress
from inspector.workspace.worker.transport import Wire

if TYPE_CHECKING:
    from inspector.passes.driver import Event

_PATIENCE_MS = 700
"""Starting a second process takes about this long, so a job that is over sooner is waited for."""


class Worker(QObject):
    """Runs tasks in order on the main lane. While a long one holds it, those that may overtake use the side lane.

    The side lane's process starts only when that first happens, so most sessions have one worker process.
    """

    changed = Signal()
    """A task was added, made progress or ended."""
    recorded = Signal(object)
    """With the events that the timeline has just gained."""
    failed = Signal(object, object)
    """With a task and its `Failed`, if the task does not deal with it or the process died."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.main, self.side = self._lanes = Lane(self, "main"), Lane(self, "side")
        self._waiting: list[Task] = []
        self._events: list[Event] = []
        self._patience = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._patience.timeout.connect(self._advance)
        for lane in self._lanes:
            lane.progressed.connect(self.changed)
            lane.recorded.connect(self.add_events)
            lane.ended.connect(self._conclude)
            lane.died.connect(self._recover)

    def attach(self, work: Investigation, folder: Path) -> None:
        """Work on this investigation from now on. `folder` is where the processes share files."""
        self.cancel()
        self._events, wire = [], Wire(work.program, folder)
        for lane in self._lanes:
            lane.attach(work, folder, wire)

    @property
    def tasks(self) -> list[Task]:
        """Those that are running, then those that wait."""
        return [*(lane.task for lane in self._lanes if lane.task), *self._waiting]

    def progress_of(self, task: Task) -> Progress:
        return next((lane.progress for lane in self._lanes if lane.task is task), Progress(""))

    def submit(self, task: Task) -> Task:
        self._waiting = [other for other in self._waiting if task.owner is None or other.owner != task.owner]
        self._waiting.append(task)
        self._advance()
        return task

    def add_events(self, events: list[Event]) -> None:
        self._events += events
        self.recorded.emit(events)

    def start_over(self) -> None:
        """The passes are about to run again. An idle main process is kept, since running them clears its steps."""
        if self.tasks:
            self.cancel()
        self.side.stop()
        self._events, self.main.known_events = [], 0

    def cancel(self) -> None:
        """Kill the processes and drop every task. What they have sent so far is kept."""
        tasks, self._waiting = self.tasks, []
        for lane in self._lanes:
            lane.stop()
        self._drop(tasks)

    def renew(self) -> None:
        """The plugins have changed, so the next processes know nothing of the old ones."""
        self.cancel()
        for lane in self._lanes:
            lane.forget_plugins()

    def _advance(self) -> None:
        if not self.main.task and (task := next(iter(self._ready()), None)):
            self._patience.start()
            self._run(task, self.main)
        holder = self.main.task
        if holder and not self.side.task and (self.side.process or not self._patience.isActive()):
            overtaking = [task for task in self._ready() if task.may_overtake(holder)]
            if overtaking:
                self._run(max(overtaking, key=lambda task: task.urgent), self.side)
        self.changed.emit()

    def _ready(self) -> list[Task]:
        tasks, busy = self.tasks, [lane.task.owner for lane in self._lanes if lane.task and lane.task.owner]
        return [task for task in self._waiting if task.after not in tasks and task.owner not in busy]

    def _run(self, task: Task, lane: Lane) -> None:
        self._waiting.remove(task)
        lane.run(task, self._events)

    def _conclude(self, task: Task, outcome: Done | Failed) -> None:
        try:
            if isinstance(outcome, Done):
                if task.on_done:
                    task.on_done(outcome.result)
            elif task.on_failed:
                task.on_failed(outcome)
            else:
                self.failed.emit(task, outcome)
        finally:
            self._advance()

    def _recover(self, task: Task | None, failure: Failed) -> None:
        """A plugin's crash loses only the task that ran it. Any other may come again, so its lane's queue goes."""
        if task and failure.death:
            self._conclude(task, failure)
        elif task:
            lost = [task] if self.main.task else [task, *self._waiting]
            self._waiting = [other for other in self._waiting if other not in lost]
            self._drop(lost)
            self.failed.emit(min(lost, key=lambda each: each.quiet), failure)

    def _drop(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            if task.on_dropped:
                task.on_dropped()
        self.changed.emit()
