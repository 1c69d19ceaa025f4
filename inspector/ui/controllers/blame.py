"""Finding the step that broke the program, and what can be done about it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog, QWidget

from inspector.ui.session.session import Notice, Session
from inspector.ui.session.task import Task
from inspector.workspace.engine.request import Request

if TYPE_CHECKING:
    from inspector.debug.check import Blame
    from inspector.workspace.engine.checking import Checked

_SCRIPTS = "PyTorch scripts for a bug report (*.py)"


def find_bad_step(session: Session, scan: bool = False, hunt: bool = False) -> None:
    from inspector.debug.check import CheckOptions
    from inspector.workspace.jobs import checking

    if (later := session.work.from_runnable_entry()) and session.open(later.request):
        session.tell(Notice(later.program.notices[-1]))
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
        session.step_wanted.emit()


def blames_a_rule(session: Session) -> bool:
    blame = blamed(session)
    return bool(blame and session.work.journal.step(blame.step).is_rewrite)


def leave_out(session: Session) -> None:
    """Run the passes without the guilty rewrite, and check them in the same way again."""
    if (found := checked(session)) and found.report.first_bad:
        session.seek(found.report.first_bad.step)
        session.toggle_skip()
        find_bad_step(session, hunt=found.options.hunt)


def use_hunted_inputs(session: Session) -> None:
    """Make the edge-case inputs that showed the bug those of every run."""
    if found := checked(session):
        session.set_inputs(replace(session.work.request.inputs, edge_case=found.report.inputs))
        find_bad_step(session)


def reduce(session: Session, parent: QWidget) -> None:
    from inspector.workspace.recordings.saving import is_script, save_reduced

    found = checked(session)
    suggestion = f"{session.work.path.stem}-reduced.recording"
    kinds = f"Recordings (*.recording);;{_SCRIPTS}"
    name, kind = QFileDialog.getSaveFileName(parent, "Save the reproducer", suggestion, kinds)
    if not (name and found):
        return
    path = Path(name)
    if kind == _SCRIPTS and not is_script(path):  # Not every system's dialog changes the suffix with the kind.
        path = path.with_suffix(".py")
        if path.exists():
            session.tell(Notice(f"{path} exists. To replace it, give that name in full.", "warning"))
            return

    def tell(summary: str) -> None:
        request = Request((path,), plugins=session.work.request.plugins)
        offer = None if is_script(path) else ("Open it", partial(session.file_wanted.emit, request))
        session.tell(Notice(f"{summary}, and saved the reproducer as {path}.", offer=offer))

    session.worker.submit(Task("Reducing", partial(save_reduced, found=found.report, path=path), tell))
