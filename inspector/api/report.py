"""What a check found, for scripts."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, cast

from inspector.bridge.findings import AGREES_WITH_EAGER
from inspector.debug import check as checks
from inspector.debug.reporting import blame_lines
from inspector.ir.journal import Journal

Verdict = Literal["same", "lossy", "different", "broken"]


@dataclass(frozen=True)
class Report:
    """What a check found. It is true if the verdict is `same` or `lossy`, and prints as a summary for people."""

    verdict: Verdict
    reason: str
    step: int | None
    """The first bad step, counted from 1."""
    pass_name: str | None
    """The pass that made that step."""
    _text: str = field(repr=False)
    path: Path | None = None
    """For a failure that fuzzing found and saved, its reproducer."""

    def __bool__(self) -> bool:
        return self.verdict in ("same", "lossy")

    def __str__(self) -> str:
        return self._text


def report_of(journal: Journal, found: checks.Report) -> Report:
    blame, reason = found.first_bad, found.deciding.reason
    # Under a bad verdict, a reader would take it to be about the passes.
    notices = [text for text in journal.program.notices if not (found.verdict.is_bad and text == AGREES_WITH_EAGER)]
    lines = *blame_lines(journal, found), "", *notices, *found.coverage.lines()
    text = "\n".join([f"{found.verdict}: {reason}", *lines])
    step, pass_name = (blame.step, blame.pass_name) if blame else (None, None)
    return Report(cast(Verdict, str(found.verdict)), reason, step, pass_name, text)
