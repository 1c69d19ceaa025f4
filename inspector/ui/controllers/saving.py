"""Saving the investigation, bringing a saved one back, and asking before edits are lost."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from inspector.ui.canvas.widget import Canvas
from inspector.ui.controllers.blame import blamed, checked
from inspector.ui.session.scratch import Scratch
from inspector.ui.session.session import Notice, Session
from inspector.ui.session.task import Task
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.sites import node_at
from inspector.workspace.jobs.messages import Failed, Job
from inspector.workspace.overlays.colouring import OVERLAYS

if TYPE_CHECKING:
    from inspector.ui.export.pictures import Shown
    from inspector.workspace.recordings.view import View

Button = QMessageBox.StandardButton
_PICTURES = "PNG image (*.png);;SVG image (*.svg);;Graphviz (*.dot)"


class Saving(QObject):
    """Writes recordings, pictures and reports, restores a saved view, and guards unsaved edits.

    The worker writes every file. It waits for the passes to finish, and for no other job.
    """

    saved = Signal(object)
    """With the path of a recording that has been written."""

    def __init__(self, window: QWidget, session: Session, canvas: Canvas, scratch: Scratch) -> None:
        super().__init__(window)
        self._window, self._session, self._canvas, self._scratch = window, session, canvas, scratch
        self._work: Investigation | None = None
        self._target: Path | None = None
        self._folder: Path | None = None
        self._writing: dict[Path, Task] = {}
        """The last task that was asked to write each file."""
        self._after_writing: Callable[[], object] | None = None
        self._lacks_view = self._lacks_results = False
        self._session.opened.connect(self._begin)
        self._session.timeline_changed.connect(self._restore)

    # Writing

    @property
    def is_writing(self) -> bool:
        return bool(self._writing)

    def save(self) -> bool:
        """Whether the saving has begun."""
        work = self._session.work
        target = self._target or (
            work.path if work.source.is_recording and not self._scratch.holds(self._session.work.path) else None
        )
        return self.save_to(target) if target else self.save_as()

    def save_as(self) -> bool:
        from inspector.workspace.recordings.saving import SUFFIX

        path = self._choose("Save the investigation", SUFFIX, f"Recordings (*{SUFFIX})")
        return path is not None and self.save_to(path)

    def save_to(self, path: Path) -> bool:
        from inspector.workspace.recordings.saving import save

        def note_saved() -> None:
            self._target, self._session.has_unsaved_edits = path, False
            self.saved.emit(path)

        results = self._session.results.findings()
        self._write("Saving", path, partial(save, path=path, view=self._view(), results=results), note_saved)
        return True

    def export_graph(self, suffix: str) -> None:
        from inspector.ui.export.pictures import export

        kind = next(kind for kind in _PICTURES.split(";;") if suffix in kind)
        if path := self._choose("Export the graph", suffix, kind):
            path = path if path.suffix.lower() in (".png", ".svg", ".dot") else path.with_name(path.name + suffix)
            position = self._session.work.journal.position
            self._write("Exporting", path, partial(export, path=path, position=position, shown=_shown(self._canvas)))

    def export_slide(self, as_seen: bool, before: tuple[int, Canvas] | None = None) -> None:
        """What is in view, or else the step on show. `before` is the left pane's position, and that pane."""
        from inspector.ui.export.pictures import export, framing_of

        work, canvas = self._session.work, self._canvas
        if (path := self._choose("Export a slide", ".png", _PICTURES.rpartition(";;")[0])) and canvas.scene:
            canvas.settle()
            window = canvas.camera.clear_window(canvas.scene.bounds) if as_seen else None
            framing = replace(framing_of(work), window=window, before=before and (before[0], _shown(before[1])))
            job = partial(export, path=path, position=work.journal.position, shown=_shown(canvas), framing=framing)
            self._write("Exporting", path, job)

    def export_report(self) -> None:
        from inspector.ui.export.report import export_report

        if path := self._choose("Export a report of the check", ".html", "Web page (*.html)"):
            found = checked(self._session)
            self._write("Reporting", path, partial(export_report, path=path, found=found and found.report))

    def _choose(self, title: str, suffix: str, kinds: str) -> Path | None:
        opened = self._session.work.path.absolute()
        folder = self._folder or (Path.cwd() if self._scratch.holds(self._session.work.path) else opened.parent)
        name, _ = QFileDialog.getSaveFileName(self._window, title, str(folder / (opened.stem + suffix)), kinds)
        if not name:
            return None
        path = Path(name)
        self._folder = path.parent
        # The dialog has asked about replacing the name as typed, and no other.
        completed = path.with_name(path.name + suffix)
        return path if path.suffix or completed.exists() else completed

    def _write(self, doing: str, path: Path, job: Job, done: Callable[[], object] = lambda: None) -> None:
        def conclude(outcome: object) -> None:
            if self._writing.get(path) is task:
                del self._writing[path]
            if isinstance(outcome, Failed):
                self._after_writing = None
                self._session.tell(Notice(f"{task.title} failed: {outcome.message}", "error", outcome.details))
                return
            done()
            self._session.tell(Notice(f"Saved {path}."))
            if self._after_writing and not self._writing:
                after, self._after_writing = self._after_writing, None
                QTimer.singleShot(0, self, after)

        def note_dropped() -> None:
            self._after_writing = None
            if self._writing.pop(path, None):
                notice = Notice(f"{path.name} was not saved, as the job was stopped. Any old file is whole.", "warning")
                QTimer.singleShot(0, self, partial(self._session.tell, notice))

        task = Task(f"{doing} {path.name}", job, conclude, conclude, on_dropped=note_dropped, owner=path)
        task.urgent, task.after, self._writing[path] = True, self._session.recording, task
        self._session.worker.submit(task)

    # Leaving

    def may_leave(self, retry: Callable[[], object]) -> bool:
        """Whether the investigation may be dropped now. If it is being saved first, `retry` is called after that."""
        if self._session.is_open and self._session.has_unsaved_edits and not self._writing:
            answer = self._ask()
            if answer == Button.Discard:
                return True
            if answer != Button.Save or not self.save():
                return False
        if self._writing:
            self._after_writing = retry
        return not self._writing

    def _ask(self) -> Button:
        question = f"Save your edits to {self._session.work.path.name} in a recording?"
        buttons = Button.Save | Button.Discard | Button.Cancel
        box = QMessageBox(QMessageBox.Icon.Question, "Unsaved edits", question, buttons, self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setInformativeText("They are lost otherwise. The file that you opened is never changed by an edit.")
        box.setDefaultButton(Button.Save)
        answer = Button(box.exec())
        box.deleteLater()
        return answer

    # The view and the results

    def _view(self) -> View:
        from inspector.workspace.recordings.view import View

        work, canvas = self._session.work, self._canvas
        canvas.settle()
        camera = canvas.camera.x, canvas.camera.window[1], canvas.camera.zoom
        folding = deepcopy(canvas.diagram.folding) if canvas.diagram else None
        place = work.journal.position, work.anchor, work.selection.site
        return View(*place, work.request.overlay, camera, folding, list(canvas.pins))

    def _begin(self) -> None:
        work = self._session.work
        is_new, self._work = work is not self._work, work
        self._lacks_results = any(work.source.saved_state(work.request))
        self._lacks_view = is_new and self._lacks_results and work.request.step is None
        if is_new:
            self._target = None

    def _restore(self) -> None:
        """Both are about the saved steps, and so wait for the last of them."""
        session, work = self._session, self._work
        if work is None or not work.is_recorded:
            return
        view, results = work.source.saved_state(work.request)
        if self._lacks_results and results:
            from inspector.workspace.recordings.findings import restored

            session.results.restore(restored(results))
        if self._lacks_view and view and not work.journal.position:
            if blamed(session):
                session.show_panel("blame")
            from inspector.workspace.recordings.view import View

            self._show(View.from_json(view))
        self._lacks_view = self._lacks_results = False

    def _show(self, view: View) -> None:
        session, canvas, program = self._session, self._canvas, self._session.work.program
        session.seek(view.position)
        session.set_anchor(view.anchor)
        if node_at(program, view.selection):
            session.select(view.selection)
        if view.folding:
            canvas.set_folding(view.folding)
        canvas.set_pins(pin for pin in view.pins if node_at(program, pin))
        if view.overlay in OVERLAYS and not session.work.request.overlay:
            session.set_overlay(view.overlay)
        if view.camera:
            canvas.look_at(*view.camera)


def _shown(canvas: Canvas) -> Shown:
    from inspector.ui.export.pictures import Shown

    diagram, look = canvas.diagram, canvas.look
    assert diagram
    boxes = deepcopy(diagram.folding), diagram.only, diagram.alone
    return Shown(look.theme.name, look.overlay, look.labels, canvas.step, *boxes, look.names_all)
