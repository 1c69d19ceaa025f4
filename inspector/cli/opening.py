"""What every command does first: read the program, and run the passes on it."""

import sys
from pathlib import Path
from textwrap import indent

from inspector.errors import InspectorError, counted
from inspector.ir.journal import Status
from inspector.passes.catalogue import Catalogue
from inspector.passes.driver import Listener
from inspector.passes.notation import Stages, calls_in
from inspector.workspace.engine.catalogue import catalogue, with_kernels
from inspector.workspace.engine.checking import Checked
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.engine.sources import StepSource
from inspector.workspace.plugins.watching import earlier_deaths


class Opened(Investigation):
    """The investigation of a command. Notices are held back, so that a failure prints its one message alone."""

    def __init__(self, request: Request, copy: Path | None = None, source: StepSource | None = None) -> None:
        super().__init__(request, copy, source)
        self.notices: list[str] = []
        self.request = with_kernels(self.request)

    def run_passes(
        self, stages: Stages, listen: Listener | None = None, stop: int | None = None, own: Catalogue | None = None
    ) -> None:
        """If a plugin's pass ended an earlier try at this command, the passes now end just before, in a failed step."""
        death = next((death for death in earlier_deaths() if death.place.pass_name), None)
        if death is None or (stop is not None and stop <= death.place.position):
            super().run_passes(stages, listen, stop, own)
        elif stages:
            super().run_passes(stages, listen, death.place.position, own)
            self.take(death.events(self.journal))
            self.journal.seek(len(self.journal.steps))

    def run_to_step(self, to_the_end: bool = False, by_default: bool = False) -> None:
        """Leave the program at the request's step. With `to_the_end`, the later steps are in the journal too."""
        request, journal = self.request, self.journal
        stop = None if to_the_end else request.step
        self.make_steps(stop=stop, by_default=by_default)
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
        named = {call.name for call in calls_in(self.pipeline)}
        own = catalogue(request.plugins).passes.keys() - catalogue().passes.keys()
        if own and named.isdisjoint(own):
            self.notices.append(f"No pass of a plugin was run. Name one with -p: {', '.join(sorted(own))}.")

    def save(self, path: Path, position: int, checked: Checked | None = None) -> None:
        from inspector.workspace.recordings.saving import save_at

        save_at(self, path, position, checked)
        self.notices.append(f"Saved {path}")

    def tell_notices(self) -> None:
        """Standard output is for the result alone."""
        for notice in (*self.program.notices, *self.notices):
            print(notice, file=sys.stderr)
