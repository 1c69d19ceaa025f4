"""A typed question for the worker, which knows whether its answer is pending, failed or out of date."""

from collections.abc import Callable
from functools import partial
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from PySide6.QtCore import QObject, Signal

from inspector.ui.session.task import Task
from inspector.ui.session.worker import Worker
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Failed, Report

A = TypeVar("A")
P = ParamSpec("P")


class Query(QObject, Generic[A]):
    """Holds the last question that was asked, and its outcome. A question is a job together with its arguments.

    A newer question supersedes an older one. `Results.query` makes a query that is forgotten whenever the steps or
    the inputs change, so no answer outlives them.
    """

    changed = Signal()
    answered = Signal(object)
    """With the worker's answer to the last question."""
    reported = Signal(object)
    """With a part of that answer, sent ahead of the rest."""

    def __init__(self, worker: Worker, title: str, quiet: bool = False) -> None:
        super().__init__(worker)
        self._worker, self._title, self._quiet = worker, title, quiet
        self.latest: A | None = None
        """The last answer that came, which may be to an earlier question."""
        self.failure: Failed | None = None
        """Why the last question has no answer."""
        self.was_stopped = False
        """The last question was cancelled, or lost with the worker."""
        self.is_stale = False
        """What the last question was about has changed since it was asked."""
        self._question: object = None
        self._pending: list[Task] = []
        """The tasks whose outcome is still wanted. The last question's is last."""

    @property
    def is_pending(self) -> bool:
        return bool(self._pending)

    @property
    def answer(self) -> A | None:
        """The answer to the last question, once it has come."""
        return None if self._pending or self.was_stopped or self.is_stale else self.latest

    @property
    def has_outcome(self) -> bool:
        """Whether any question has been answered, or has failed, since the query was last forgotten."""
        return self.latest is not None or self.failure is not None

    def ask(self, job: Callable[Concatenate[Investigation, Report, P], A], *args: P.args, **kwargs: P.kwargs) -> None:
        """Ask, unless this is the last question already. So a panel may ask each time that it refreshes."""
        if self.is_stale or (job, args, kwargs) != self._question:
            self.ask_afresh(job, *args, **kwargs)

    def ask_afresh(
        self, job: Callable[Concatenate[Investigation, Report, P], A], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        task = Task(self._title, partial(_call, job, args, kwargs), owner=self, quiet=self._quiet)
        task.on_done = task.on_failed = partial(self._conclude, task)
        task.on_partial, task.on_dropped = partial(self._report, task), partial(self._drop, task)
        self._question, self.failure = (job, args, kwargs), None
        self.was_stopped = self.is_stale = False
        self._pending = [*(older for older in self._pending if older in self._worker.tasks), task]
        self._worker.submit(task)
        self.changed.emit()

    def rephrase(
        self, job: Callable[Concatenate[Investigation, Report, P], A], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """The last question can also be put like this, so asking this needs no job."""
        self._question = job, args, kwargs

    def put(self, answer: A | None) -> None:
        """Hold an answer that came from elsewhere, such as a recording, in place of any question."""
        self._question, self._pending, self.latest, self.failure = None, [], answer, None
        self.was_stopped = self.is_stale = False
        self.changed.emit()

    def outdate(self) -> None:
        """Keep `latest` for display, but no longer as the answer."""
        self.is_stale = True
        self.changed.emit()

    def forget(self) -> None:
        self.put(None)

    def _conclude(self, task: Task, outcome: A | Failed) -> None:
        if task not in self._pending:
            return
        del self._pending[: self._pending.index(task) + 1]
        self.latest = None if isinstance(outcome, Failed) else outcome
        self.failure = outcome if isinstance(outcome, Failed) and not self._pending else None
        self.changed.emit()
        if isinstance(outcome, Failed) and outcome.details:
            self._worker.failed.emit(task, outcome)
        elif self.answer is not None:
            self.answered.emit(outcome)

    def _report(self, task: Task, part: object) -> None:
        if task in self._pending:
            self.reported.emit(part)

    def _drop(self, task: Task) -> None:
        if task in self._pending[-1:]:
            self._pending, self.was_stopped = [], True
            if self._quiet:
                # It may be asked again, but a refresh at once would start the very job that was stopped.
                self._question = None
            else:
                self.changed.emit()


def _call(
    job: Callable[..., A], args: tuple[Any, ...], kwargs: dict[str, Any], work: Investigation, report: Report
) -> A:
    return job(work, report, *args, **kwargs)
