"""Running the passes again, or opening an edited program, without the user losing their place."""

import sys
from dataclasses import replace
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, QTimer

from inspector.ir.graph import Site
from inspector.layout.folding import Folding
from inspector.ui.canvas.camera import Camera
from inspector.ui.canvas.widget import Canvas
from inspector.ui.controllers.blame import find_bad_step
from inspector.ui.session.session import Session
from inspector.workspace.engine.sites import node_at

_LONGEST_HOLD_MS = 1000
"""The old picture stays up for this long, so that a quick rerun does not flash the program as loaded."""


class _Place(NamedTuple):
    step: int
    site: Site | None
    kind: str
    camera: Camera
    was_checked: bool
    was_compared: bool


class Keeper(QObject):
    """Restores the step, selection and camera after the passes run again or the program is edited."""

    def __init__(self, session: Session, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._session, self._canvas = session, canvas
        self._place: _Place | None = None
        self._hold = QTimer(self, singleShot=True, interval=_LONGEST_HOLD_MS)
        self._hold.timeout.connect(self._release)
        self._before_edit: tuple[Camera, Folding] | None = None
        session.opened.connect(self._forget)
        session.moved.connect(self._forget_if_idle)
        session.opened.connect(self._return_after_edit)
        session.edit_coming.connect(self._note_view)
        session.pipeline_edited.connect(self._use_passes)
        session.worker.changed.connect(self._return_when_done)

    def rerun(self, **changes: Any) -> None:
        """Whoever was at the last step is at the new last step afterwards."""
        place = self._place or self._here()
        self._session.rerun(place.step, **changes)
        self._place = place
        self._canvas.setUpdatesEnabled(False)
        self._hold.start()

    def _use_passes(self, passes: tuple[str, ...]) -> None:
        self._session.has_unsaved_edits = True
        self.rerun(passes=passes, skip=frozenset())

    def _note_view(self) -> None:
        if diagram := self._canvas.diagram:
            self._canvas.settle()
            self._before_edit = replace(self._canvas.camera), diagram.folding

    def _return_after_edit(self) -> None:
        before, self._before_edit = self._before_edit, None
        if before and self._session.work.request.is_edited:
            camera, folding = before
            self._canvas.set_folding(folding)
            self._look_from(camera)

    def _look_from(self, camera: Camera) -> None:
        self._canvas.look_at(camera.x, camera.window[1], camera.zoom)

    def _here(self) -> _Place:
        work = self._session.work
        self._canvas.settle()
        position, node = work.journal.position, node_at(work.program, work.selection.site)
        step = sys.maxsize if 0 < position == len(work.journal.steps) else position
        camera = replace(self._canvas.camera)
        results = self._session.results
        site, kind = work.selection.site, node.kind if node else ""
        return _Place(step, site, kind, camera, results.check.has_outcome, results.comparison.has_outcome)

    def _forget(self) -> None:
        self._place = None
        self._release()

    def _forget_if_idle(self) -> None:
        if not self._session.work.is_recorded and not self._session.is_recording:
            self._forget()

    def _release(self) -> None:
        self._hold.stop()
        self._canvas.setUpdatesEnabled(True)

    def _return_when_done(self) -> None:
        session, place = self._session, self._place
        if place is None or session.is_recording:
            return
        if not session.is_open or not session.work.is_recorded:
            self._release()  # The place is kept, as a second save may have stopped the rerun of the first.
            return
        self._forget()
        work = session.work
        if work.journal.position == min(place.step, len(work.journal.steps)):  # Else the user has moved on.
            node = node_at(work.program, place.site)
            if node and node.kind == place.kind:
                session.select(place.site)
            self._look_from(place.camera)
        if place.was_checked:
            find_bad_step(session)
        elif place.was_compared:
            session.run()
