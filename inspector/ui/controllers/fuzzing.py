"""Fuzzing the pipeline, and what can be done with a failure that it finds."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog, QWidget

from inspector.ui.session.session import Notice, Session
from inspector.workspace.engine.request import Request

if TYPE_CHECKING:
    from inspector.workspace.fuzzing.campaign import Plan


def fuzz(session: Session, plan: Plan | None = None) -> None:
    from inspector.workspace.jobs import fuzzing

    session.results.fuzzed_so_far = None
    session.results.fuzzing.forget()
    session.results.fuzzing.ask(fuzzing.fuzz, plan or fuzzing.FIRST_PLAN)
    session.show_panel("fuzz")


def open_reproducer(session: Session, path: Path) -> None:
    """With the plugins that are loaded, the passes run again, so that mending one can be tried on it."""
    request = session.work.request
    passes = request.passes if request.plugins else ()
    session.file_wanted.emit(Request((path,), passes=passes, plugins=request.plugins))


def save_copy(session: Session, parent: QWidget, path: Path) -> None:
    name, _ = QFileDialog.getSaveFileName(parent, "Save the reproducer", path.name, f"*{path.suffix}")
    if name:
        try:
            shutil.copyfile(path, name)
        except OSError as error:
            session.tell(Notice(f"{name} could not be written: {error.strerror or error}."))
        else:
            session.tell(Notice(f"Saved the reproducer as {name}."))
