"""A job for the worker, with the callbacks that receive its outcome."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from inspector.workspace.jobs.messages import Failed, Job


@dataclass(eq=False)
class Task:
    """One submission of a job. Tasks are compared by identity, and the title is only for the user to read."""

    title: str
    job: Job
    on_done: Callable[[Any], object] | None = None
    on_failed: Callable[[Failed], object] | None = None
    """Without one, the failure goes to the banner."""
    on_partial: Callable[[Any], object] | None = None
    on_dropped: Callable[[], object] | None = None
    """It was cancelled, or lost with its process. A task that a newer one replaces is not told."""
    owner: object = None
    """A task replaces the waiting one of the same owner, and never runs beside the running one."""
    quiet: bool = False
    """The user did not ask for it. The status bar does not show it, and it overtakes the jobs that they asked for."""
    urgent: bool = False
    """It overtakes any job, as saving does."""
    after: Task | None = None
    """It does not start until that one has ended."""

    def may_overtake(self, running: Task) -> bool:
        return self.urgent or (self.quiet and not running.quiet)
