"""Finding out where a plugin was when it hung or crashed.

Neither can be caught from inside, so the process notes in a file what it is about to run, and `faulthandler` writes the
stack and ends it. The process that started it reads both.
"""

from __future__ import annotations

import faulthandler
import json
import mmap
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from traceback import FrameSummary, StackSummary, extract_tb, format_exception_only
from typing import NamedTuple

from inspector.errors import InspectorError
from inspector.ir.graph import SourceLocation
from inspector.ir.journal import Journal, PassRun, Status, Step

_PLACE, _STACK, _DEATHS = "plugin-place", "plugin-stack", "plugin-deaths"
_PLACE_BYTES = 1 << 16
_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_ESCAPE = re.compile(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U([0-9a-f]{8}))")
_MOST_FRAMES = 8


class PluginError(InspectorError):
    """A plugin cannot be loaded, or its kernel or overlay failed."""

    @property
    def brief(self) -> str:
        """Without the traceback in its middle."""
        first, *rest = str(self).split("\n")
        return " ".join([first, *rest[-1:]])


class PluginCall(NamedTuple):
    """The code of a plugin that is running. The rest is for a pass: the steps made so far, and the rule at work."""

    what: str
    file: str
    line: int
    seconds: float
    pass_name: str = ""
    position: int = 0
    rule: str = ""
    subject: int | None = None
    title: str = ""

    def failure(self, reason: str) -> Step:
        name, source = self.rule or self.pass_name, SourceLocation(self.file, self.line)
        return Step(name, self.title or name, reason, self.subject, Status.FAILED, rule_source=source)


class Death(NamedTuple):
    """A call of a plugin that ended its process, by a crash or a timeout."""

    place: PluginCall
    story: str
    """The traceback, whose last line is the cause."""

    @property
    def error(self) -> PluginError:
        return PluginError(f"{self.place.what} failed.\n{self.story}")

    def events(self, journal: Journal) -> list[PassRun | Step]:
        """The failed step that ends a journal which holds the steps up to this death."""
        name, end = self.place.pass_name, len(journal.steps)
        is_listed = journal.passes and journal.passes[-1].name == name
        return [*([] if is_listed else [PassRun(name, end, end)]), self.place.failure(self.story)]


class _Watch:
    def __init__(self, folder: Path) -> None:
        self.deaths = deaths_in(folder)
        self.stack = (folder / _STACK).open("w")
        with (folder / _PLACE).open("w+b") as file:
            file.truncate(_PLACE_BYTES)
            self._place = mmap.mmap(file.fileno(), _PLACE_BYTES)
        faulthandler.enable(self.stack)

    def note(self, place: PluginCall | None) -> None:
        text = json.dumps(place).encode()[: _PLACE_BYTES - 1] + b"\0"
        self._place[: len(text)] = text


# In the process that runs the plugins

_watch: _Watch | None = None
_running: list[PluginCall] = []


def begin(folder: Path) -> None:
    """From now on a plugin that hangs ends this process, whose parent must look in `folder`."""
    global _watch
    _watch = _watch or _Watch(folder)


def end() -> None:
    """For a forked process, whose deaths are not those of the one that is watched."""
    global _watch
    _watch = None


def is_watched() -> bool:
    return _watch is not None


def is_in_plugin() -> bool:
    return bool(_running)


def earlier_deaths() -> list[Death]:
    return _watch.deaths if _watch else []


@contextmanager
def watched(place: PluginCall) -> Iterator[None]:
    """Run a plugin's code. What ended an earlier process is not run again; a pass is, since its program may differ."""
    for death in earlier_deaths():
        if death.place[:2] == place[:2] and not place.pass_name:
            raise death.error
    is_timed = _watch and not _running and place.seconds > 0
    if _watch and is_timed:
        faulthandler.dump_traceback_later(min(place.seconds, 1e6), exit=True, file=_watch.stack)
    _running.append(place)
    note(place)
    try:
        with redirect_stdout(sys.stderr):  # Standard output is for a command's result.
            yield
    finally:
        _running.pop()
        note(_running[-1] if _running else None)
        if is_timed:
            faulthandler.cancel_dump_traceback_later()


def note(place: PluginCall | None) -> None:
    if _watch:
        _watch.note(place)


def story(frames: Iterable[FrameSummary], file: str, cause: str) -> str:
    """A traceback that begins where the plugin's file comes in."""
    frames = list(frames)
    first = next((index for index, frame in enumerate(frames) if frame.filename == file), len(frames))
    own = [frame for frame in frames[first:] if Path(frame.filename).parent != Path(__file__).parent]
    own[_MOST_FRAMES // 2 : -_MOST_FRAMES // 2] = []
    lines = (
        f"{Path(frame.filename).name}, line {frame.lineno}, in {frame.name}\n    {frame.line or ''}".rstrip()
        for frame in own
    )
    return "\n".join([*lines, cause])


def told(error: BaseException, file: str) -> str:
    return story(extract_tb(error.__traceback__), file, "".join(format_exception_only(error)).strip())


# In the process that started it


def autopsy(folder: Path) -> Death | None:
    """Why the process that has just ended did so, if it was in a plugin. The next process in `folder` hears of it."""
    try:
        noted = json.loads((folder / _PLACE).read_bytes().partition(b"\0")[0])
        dump = (folder / _STACK).read_text(errors="replace")
    except (OSError, ValueError):
        return None
    (folder / _PLACE).unlink()
    if noted is None:
        return None
    place = PluginCall(*noted)
    if dump.startswith("Timeout"):
        cause = f"Stopped after {place.seconds:.3g} s, as it may never end. TIME_LIMIT in the plugin allows more."
    else:
        how = re.match(r"(?:Fatal Python error|Windows fatal exception): (.*)", dump)
        cause = f"The process crashed: {how[1]}." if how else "The process exited or was killed."
    python_stacks = dump.partition("C stack trace")[0]  # From Python 3.14 on, that comes after them.
    main_thread = python_stacks.rpartition("most recent call first")[2]
    main_thread = _ESCAPE.sub(lambda found: chr(int(found[found.lastindex or 0], 16)), main_thread)
    rows = [(file, int(line), name, None) for file, line, name in reversed(_FRAME.findall(main_thread))]
    frames = StackSummary.from_list(rows or [(place.file, place.line, place.rule or place.what, None)])
    death = Death(place, story(frames, place.file, cause))
    (folder / _DEATHS).write_text(json.dumps([*deaths_in(folder), death]))
    return death


def deaths_in(folder: Path) -> list[Death]:
    path = folder / _DEATHS
    return [Death(PluginCall(*place), text) for place, text in json.loads(path.read_text())] if path.exists() else []


def forget_deaths(folder: Path) -> None:
    for name in (_PLACE, _DEATHS):
        (folder / name).unlink(missing_ok=True)
