"""What the window and its worker say to each other."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from inspector.passes.driver import Event
from inspector.workspace.investigation import Investigation
from inspector.workspace.request import Request


class Progress(NamedTuple):
    """A total of 0 is an unknown one."""

    text: str
    done: int = 0
    total: int = 0


class Recorded(NamedTuple):
    events: list[Event]


class Done(NamedTuple):
    result: Any


class Failed(NamedTuple):
    """`details` is a traceback, and is empty for an error that the user can mend."""

    message: str
    details: str = ""
    site: tuple[int, ...] | None = None


Report = Callable[[Progress | Recorded], None]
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
