"""Finding the step that broke the program, and what can be done about it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from inspector.debug.check import Blame, CheckOptions, Point
from inspector.ui.session.session import Notice, Session
from inspector.ui.session.worker import Task
from inspector.workspace.engine.request import Request
from inspector.workspace.jobs import checking
from inspector.workspace.jobs.checking import Checked

BLAMING, REDUCING = "Looking for a bad step", "Reducing"


def find_bad_step(session: Session, scan: bool = False, hunt: bool = False) -> None:
    """Fills `work.results` under "blame" and, as they come, "points"."""
    results = session.work.results
    points: dict[int, Point] = dict(results.get("points", {}))

    def plot(point: Point) -> None:
        if session.work.results is results:
            points[point.position] = point
            session.keep("points", points)

    options = CheckOptions(scan=scan, hunt=hunt, tolerance=session.work.request.tolerance)
    job = partial(checking.find_bad_step, options=options)
    results.pop("blame", None)
    session.compute("blame", Task(BLAMING, job, lambda _: go_to_blame(session), on_partial=plot))
    session.show_panel("blame")


def checked(session: Session) -> Checked | None:
    found = session.work.results.get("blame") if session.is_open else None
    return found if isinstance(found, Checked) else None


def blamed(session: Session) -> Blame | None:
    return found.report.first_bad if (found := checked(session)) else None


def go_to_blame(session: Session) -> None:
    if blame := blamed(session):
        session.seek(blame.step)
        if blame.evidence.site:
            session.select(blame.evidence.site)


def blames_a_rule(session: Session) -> bool:
    """A step from one file to the next can neither be left out nor be made again on a smaller program."""
    blame = blamed(session)
    return bool(blame and session.work.journal.step(blame.step).rule_source)


def leave_out(session: Session) -> None:
    """Run the passes without the guilty rewrite, and check them in the same way again."""
    if (found := checked(session)) and found.report.first_bad:
        session.seek(found.report.first_bad.step)
        session.toggle_skip()
        find_bad_step(session, hunt=found.options.hunt)


def use_hunted_inputs(session: Session) -> None:
    """Make the awkward inputs that showed the bug those of every run."""
    if found := checked(session):
        session.set_inputs(replace(session.work.request.inputs, awkward=found.report.inputs))
        find_bad_step(session)


def reduce(session: Session, parent: QWidget) -> None:
    found = checked(session)
    suggestion = f"{session.work.path.stem}-reduced.recording"
    name, _ = QFileDialog.getSaveFileName(parent, "Save the reproducer", suggestion, "Recordings (*.recording)")
    if not (name and found):
        return

    def tell(summary: str) -> None:
        request = Request((Path(name),), plugins=session.work.request.plugins)
        offer = "Open it", partial(session.file_wanted.emit, request)
        session.tell(Notice(f"{summary}, and saved the reproducer as {name}.", offer=offer))

    session.worker.submit(Task(REDUCING, partial(checking.save_reduced, found=found.report, path=Path(name)), tell))
