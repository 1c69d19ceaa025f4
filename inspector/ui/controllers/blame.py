"""Finding the step that broke the program, and what can be done about it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from inspector.debug.check import Blame, CheckOptions
from inspector.ui.session.session import Notice, Session
from inspector.ui.session.task import Task
from inspector.workspace.engine.checking import Checked
from inspector.workspace.engine.request import Request
from inspector.workspace.jobs import checking


def find_bad_step(session: Session, scan: bool = False, hunt: bool = False) -> None:
    options = CheckOptions(scan=scan, hunt=hunt)
    session.results.check.forget()
    session.results.check.ask(checking.find_bad_step, options)
    session.show_panel("blame")


def checked(session: Session) -> Checked | None:
    return session.results.check.answer if session.is_open else None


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
    from inspector.workspace.recordings.saving import save_reduced

    found = checked(session)
    suggestion = f"{session.work.path.stem}-reduced.recording"
    name, _ = QFileDialog.getSaveFileName(parent, "Save the reproducer", suggestion, "Recordings (*.recording)")
    if not (name and found):
        return

    def tell(summary: str) -> None:
        request = Request((Path(name),), plugins=session.work.request.plugins)
        offer = "Open it", partial(session.file_wanted.emit, request)
        session.tell(Notice(f"{summary}, and saved the reproducer as {name}.", offer=offer))

    session.worker.submit(Task("Reducing", partial(save_reduced, found=found.report, path=Path(name)), tell))
