"""Taking the window through a lesson. It does only what the student could do by hand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from inspector.errors import InspectorError
from inspector.ui.controllers.blame import find_bad_step
from inspector.ui.controllers.files import Files
from inspector.ui.controllers.fuzzing import fuzz
from inspector.ui.controllers.player import Player
from inspector.ui.controllers.plugins import Plugins
from inspector.ui.controllers.saving import Saving
from inspector.ui.session.file_watcher import SaveWatcher
from inspector.ui.session.query import Query
from inspector.ui.session.session import Notice, Session
from inspector.workspace.engine.request import Request

# The code behind lessons is imported when the first one begins.
if TYPE_CHECKING:
    from inspector.workspace.lessons.lesson import Lesson, Scene
    from inspector.workspace.lessons.progress import Place
    from inspector.workspace.lessons.working_out import Worked

_DECIDED = ("passes", "faults", "inputs")
"""The fields of the request that a scene decides."""


class Tutor(QObject):
    """Takes the window through a lesson: it sets up each stop, and marks answers and exercises."""

    changed = Signal()
    revised = Signal()
    """The lesson's file was saved, and has been read again without a mistake."""

    def __init__(
        self, window: QWidget, session: Session, files: Files, saving: Saving, plugins: Plugins, player: Player
    ) -> None:
        super().__init__(window)
        self._window, self._session = window, session
        self._files, self._saving, self._plugins, self._player = files, saving, plugins, player
        self.place: Place | None = None
        self._facts: Query[Worked] = session.results.query("Working out the lesson", quiet=True)
        self._facts.answered.connect(self._take)
        self._facts.changed.connect(self.changed)
        self.done: dict[int, bool] = {}
        """By stop, whether its first answer was right or its exercise has been solved."""
        for signal in (self.changed, session.opened):
            signal.connect(self._conceal_answer)
        self._must_show = False
        self._opened_panel = ""
        self._saves = SaveWatcher(self)
        self._saves.saved.connect(self._read_again)
        for signal in (self._session.timeline_changed, self._session.inputs_changed):
            signal.connect(self._ask_when_ready)

    @property
    def worked(self) -> Worked | None:
        """The facts of the scene on show. None while the worker is finding them."""
        return self._facts.answer

    @property
    def is_away(self) -> bool:
        """The student has opened some other file."""
        return bool(self.place and self._session.work.path != self.place.scene.setup.program)

    def browse(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self._window, "Open a lesson", "", "Lessons (*.toml);;All files (*)")
        if name:
            self.open(Path(name))

    def open(self, path: Path) -> None:
        if lesson := self._read(path):
            self.begin(lesson)

    def begin(self, lesson: Lesson) -> bool:
        from inspector.workspace.lessons.progress import Place

        return self._enter(Place(lesson), afresh=True)

    def go(self, index: int) -> None:
        if self.place and 0 <= index < len(self.place.lesson.stops):
            self._enter(replace(self.place, index=index, given=None))

    def turn(self, by: int) -> None:
        if self.place:
            self.go(self.place.index + by)

    def reset(self) -> None:
        """Start this stop again, on the program as it came."""
        if self.place:
            self._enter(replace(self.place, given=None), afresh=True)

    def answer(self, given: str) -> None:
        """Only what the reveal changes is changed, so the answer is about the program as the student left it."""
        assert self.place
        old, self.place = self.place.scene.setup, replace(self.place, given=given)
        new = self.place.scene.setup
        self._run(self._request(self.place), [key for key in _DECIDED if getattr(old, key) != getattr(new, key)])

    def leave(self) -> None:
        self.place = None
        self._facts.forget()
        self._saves.watch(())
        self._put_away_panel()
        self._session.close_panel("lesson")

    def copy_starter(self) -> None:
        assert self.place and self.place.lesson.starter
        self._plugins.start_new(self.place.lesson.starter)

    def _enter(self, place: Place, afresh: bool = False) -> bool:
        session, setup = self._session, place.scene.setup
        is_new = not self.place or self.place.lesson.path != place.lesson.path
        # A plugin's editor would hide the source that the stop is about.
        if not session.close_editors():
            return False
        wanted = self._request(place)
        if afresh or session.work.path != setup.program:
            if not self._saving.may_leave(partial(self._enter, place, afresh)):
                return False
            if is_new and place.lesson.starter and session.plugins:
                self._plugins.unload()
            if not self._files.open_unasked(wanted):
                return False
        self.place = place
        if is_new:
            self.done = {}
            self._saves.watch([place.lesson.path])
        session.show_panel("lesson")
        self._run(wanted, (*_DECIDED, "skip"))
        return True

    def _request(self, place: Place) -> Request:
        return place.scene.setup.request(tuple(self._session.offer.passes) if place.has_plugin else ())

    def _run(self, wanted: Request, fields: Sequence[str]) -> None:
        """Show the scene, after running the passes again if these fields of the request are not as wanted."""
        changes = {key: getattr(wanted, key) for key in fields}
        assert self.place
        self._player.stop()
        self._put_away_panel(but=self.place.scene.panel)
        self._session.set_anchor(None)
        self._must_show = True
        self._conceal_answer()
        if replace(self._session.work.request, **changes) != self._session.work.request:
            self._session.rerun(None, **{"skip": frozenset(), **changes})
            self._session.inputs_changed.emit()
        self._facts.forget()
        self._ask_when_ready()

    def _conceal_answer(self) -> None:
        place = self.place
        self._session.conceal(bool(place and place.stop.question and place.given is None and not self.is_away))

    def _ask_when_ready(self) -> None:
        session, place = self._session, self.place
        if place and session.is_open and session.work.is_recorded and not self.is_away:
            from inspector.workspace.lessons.working_out import work_out

            self._facts.ask(work_out, place.scene, place.formulas())

    def _take(self, worked: Worked) -> None:
        place = self.place
        assert place
        if (mark := place.mark(worked)) is not None:
            self.done[place.index] = self.done.get(place.index, mark) if place.stop.question else mark
        if self._must_show:
            self._must_show = False
            self._show(place.scene, worked)
        self.changed.emit()

    def _show(self, scene: Scene, worked: Worked) -> None:
        from inspector.workspace.lessons.references import refusals_of

        session = self._session
        session.select(None)
        session.set_overlay(scene.overlay)
        if worked.is_at_refusal:
            session.show_refusal(refusals_of(session.work.journal, str(scene.step))[scene.declined - 1])
        else:
            session.seek(worked.position)
        if worked.site:
            session.select(worked.site)
        session.framing_wanted.emit()
        self._opened_panel = scene.panel
        filled: dict[str, Callable[[], None]] = {"compare": session.run, "blame": partial(find_bad_step, session)}
        filled["fuzz"] = partial(fuzz, session)
        if scene.panel:
            filled.get(scene.panel, partial(session.show_panel, scene.panel))()

    def _put_away_panel(self, but: str = "") -> None:
        """One that the lesson opened, and that would otherwise crowd the later stops."""
        if self._opened_panel not in ("", but):
            self._session.close_panel(self._opened_panel)
            self._opened_panel = ""

    def _read(self, path: Path) -> Lesson | None:
        from inspector.workspace.lessons.reading import read_lesson

        try:
            return read_lesson(path)
        except InspectorError as error:
            self._session.tell(Notice(f"Cannot open {error}", "error"))
            return None

    def _read_again(self) -> None:
        """A teacher sees each save at the stop that they are writing."""
        if self.place and (lesson := self._read(self.place.lesson.path)):
            self.revised.emit()
            index = min(self.place.index, len(lesson.stops) - 1)
            self._enter(replace(self.place, lesson=lesson, index=index, given=None))
