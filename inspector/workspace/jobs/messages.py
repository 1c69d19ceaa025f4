"""What the window and its worker say to each other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.plugins.watching import Death

if TYPE_CHECKING:
    from inspector.passes.driver import Event


class Progress(NamedTuple):
    """How far a job has got. A total of 0 is an unknown one."""

    text: str
    done: int = 0
    total: int = 0


class Recorded(NamedTuple):
    """The passes, steps and refusals that were made since the last such message."""

    events: list[Event]


class Partial(NamedTuple):
    """A part of a job's result, sent ahead of the rest."""

    result: Any


class Running(NamedTuple):
    """The node that the worker is computing, and the position of its program. Between runs it has no site."""

    position: int = 0
    site: tuple[int, ...] | None = None
    operator: str = ""


class Done(NamedTuple):
    """The result of a job."""

    result: Any


class Failed(NamedTuple):
    """Why a job has no result. `details` is a traceback, and is empty for an error that the user can mend."""

    message: str
    details: str = ""
    site: tuple[int, ...] | None = None
    death: Death | None = None
    """If a plugin hung or crashed, and took the worker with it."""


Report = Callable[[Progress | Recorded | Partial], None]
Job = Callable[[Investigation, Report], Any]
"""A function at the top of a module, or a `functools.partial` of one, so that it can be named to the worker."""


def relaying(report: Report) -> Callable[[str, int, int], None]:
    """What long work is given to tell its progress to."""
    return lambda text, done, total: report(Progress(text, done, total))


class Opening(NamedTuple):
    """The first message, which names the file. `first_free_id` shows whether the same program was read."""

    request: Request
    copy: Path
    folder: Path
    notes: Path
    """Where this process notes which plugin it is running."""
    first_free_id: int


class Order(NamedTuple):
    """A job to run. The worker answers with any number of reports, then `Done` or `Failed`."""

    request: Request
    job: Job
    events: Sequence[Event] = ()
    """The part of the timeline that the process lacks, as another process made it."""
