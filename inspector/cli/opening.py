"""What every command does first: read the program, and run the passes on it."""

import sys
from collections.abc import Sequence
from functools import cached_property

from inspector.errors import InspectorError, counted
from inspector.formats.inputs import Inputs, argument_types, choose_inputs
from inspector.formats.loading import load
from inspector.ir.journal import Journal, Status
from inspector.ir.types import Type
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from inspector.workspace.request import Request


def notify(message: str) -> None:
    """Standard output is for the result alone, so notices go to standard error."""
    print(message, file=sys.stderr)


class Opened:
    """The request's first file. Notices are held back, so that a command that fails prints its one message alone."""

    def __init__(self, request: Request) -> None:
        self.request, self.path = request, request.files[0]
        self.program = load(self.path, request.entry, request.training)
        self.journal = Journal(self.program)
        self.notices = list(self.program.notices)

    @cached_property
    def inputs(self) -> Inputs:
        return choose_inputs(self.program, self.path, self.request.inputs)

    def argument_types(self) -> list[Type]:
        return argument_types(self.program, self.path, self.request.inputs)

    def run_passes(self, passes: Sequence[str], to_the_end: bool = False) -> None:
        """Leave the program at the request's step. With `to_the_end`, the later steps are in the journal too."""
        request, journal = self.request, self.journal
        stop = None if to_the_end else request.step
        options = Options(
            request.skip, stop, request.faults, request.settings, lambda: self.inputs.values, self.argument_types
        )
        run_pipeline(journal, passes, options)
        for flag, number in (
            ("--step", request.step or 0),
            ("--skip", max(request.skip, default=0) if stop is None else 0),
        ):
            if number > len(journal.steps):
                raise InspectorError(
                    f"{flag} {number} is past the end: the passes make {counted(len(journal.steps), 'rewrite')}"
                )
        journal.seek(len(journal.steps) if request.step is None else request.step)
        for number, step in enumerate(journal.steps, 1):
            if step.status is Status.FAILED:
                self.notices.append(f"Step {number} failed: {step.reason.strip().splitlines()[-1]}")

    def tell_notices(self) -> None:
        for notice in self.notices:
            notify(notice)
