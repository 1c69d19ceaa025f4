"""What every command does first: read the program, and run the passes on it."""

import sys
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

from inspector.errors import InspectorError, counted
from inspector.formats.loading import reading
from inspector.ir.journal import Status
from inspector.ir.program import Program
from inspector.passes.driver import Listener
from inspector.runtime.runnable import require_runnable
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.plugins.loading import with_kernels
from inspector.workspace.plugins.watching import earlier_deaths


class Opened(Investigation):
    """Notices are held back, so that a command that fails prints its one message alone."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.notices = list(self.program.notices)
        self.request = with_kernels(self.request)

    def run_passes(self, passes: Sequence[str], listen: Listener | None = None, stop: int | None = None) -> None:
        """If a plugin's pass ended an earlier try at this command, the passes now end just before, in a failed step."""
        death = next((death for death in earlier_deaths() if death.place.pass_name), None)
        if death is None or (stop is not None and stop <= death.place.position):
            super().run_passes(passes, listen, stop)
        elif passes:
            super().run_passes(passes, listen, death.place.position)
            self.take(death.events(self.journal))
            self.journal.seek(len(self.journal.steps))

    def read_stage(self, path: Path) -> Program:
        """The commands take several files only to run them."""
        stage = super().read_stage(path)
        self.notices += [notice for notice in stage.notices if notice not in self.notices]
        with reading(path):
            require_runnable(stage, self.request.settings.executor)
        return stage

    def run_to_step(self, to_the_end: bool = False) -> None:
        """Leave the program at the request's step. With `to_the_end`, the later steps are in the journal too."""
        request, journal = self.request, self.journal
        stop = None if to_the_end else request.step
        self.add_stages()
        self.run_passes(request.passes, stop=stop)
        last_skip = max(request.skip, default=0) if stop is None else 0
        for flag, number in (("--step", request.step or 0), ("--skip", last_skip)):
            if number > len(journal.steps):
                made = counted(len(journal.steps), "rewrite")
                raise InspectorError(f"{flag} {number} is past the end: the passes make {made}")
        journal.seek(len(journal.steps) if request.step is None else request.step)
        tracebacks = set()
        for number, step in enumerate(journal.steps, 1):
            if step.status is Status.FAILED:
                last_line = step.reason.strip().rpartition("\n")[2]
                self.notices.append(f"Step {number} failed: {last_line}")
                if request.plugins and last_line != step.reason and step.reason not in tracebacks:
                    tracebacks.add(step.reason)
                    self.notices.append(indent(step.reason.rpartition("\n")[0], "  "))
        named = {part.partition("@")[0] for text in request.passes for part in text.split("+")}
        own = catalogue(request.plugins).passes.keys() - catalogue().passes.keys()
        if own and named.isdisjoint(own):
            self.notices.append(f"No pass of a plugin was run. Name one with -p: {', '.join(sorted(own))}.")

    def save(self, path: Path, position: int, **found: Any) -> None:
        """As a recording that opens at `position`, with whatever else `saving.save` takes."""
        from inspector.workspace.recordings.saving import save
        from inspector.workspace.recordings.view import View

        save(self, lambda progress: None, path, View(position), **found)
        self.notices.append(f"Saved {path}")

    def tell_notices(self) -> None:
        """Standard output is for the result alone."""
        for notice in self.notices:
            print(notice, file=sys.stderr)
