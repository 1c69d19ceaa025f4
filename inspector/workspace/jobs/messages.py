"""What the window and its worker say to each other."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from inspector.passes.driver import Event
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.plugins.watching import Death


class Progress(NamedTuple):
    """A total of 0 is an unknown one."""

    text: str
    done: int = 0
    total: int = 0


class Recorded(NamedTuple):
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
    result: Any


class Failed(NamedTuple):
    """`details` is a traceback, and is empty for an error that the user can mend."""

    message: str
    details: str = ""
    site: tuple[int, ...] | None = None
    death: Death | None = None
    """If a plugin hung or crashed, and took the worker with it."""


Report = Callable[[Progress | Recorded | Partial], None]
Job = Callable[[Investigation, Report], Any]
"""A function at the top of a module, or a `functools.partial` of one, so that it can be named to the worker."""


class Opening(NamedTuple):
    """The first message. `first_free_id` lets the worker see that it has read the same program."""

    request: Request
    copy: Path
    folder: Path
    first_free_id: int


class Order(NamedTuple):
    """The worker answers with any number of reports, then `Done` or `Failed`."""

    request: Request
    job: Job
