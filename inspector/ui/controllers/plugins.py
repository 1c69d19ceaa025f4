"""The window's plugins: naming them, hearing from the worker what they offer, and running them again when saved."""

from __future__ import annotations

import linecache
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog, QWidget

from inspector.bundled import RESOURCES
from inspector.errors import InspectorError
from inspector.formats.outputs import replacing
from inspector.passes.notation import calls_in, map_calls, parse_pipeline, spell
from inspector.ui.controllers.view_restore import Keeper
from inspector.ui.session.file_watcher import SaveWatcher
from inspector.ui.session.session import Notice, Session
from inspector.ui.session.task import Task
from inspector.workspace.jobs.messages import Failed
from inspector.workspace.overlays.colouring import OVERLAYS
from inspector.workspace.overlays.offers import Offer, describe_plugins

_FILTER = "Python (*.py);;All files (*)"


class Plugins(QObject):
    """Loads and unloads plugins, and runs the passes again when one is saved."""

    def __init__(self, window: QWidget, session: Session, keeper: Keeper) -> None:
        super().__init__(window)
        self._window, self._session, self._keeper = window, session, keeper
        self._is_described = True
        self._is_outdated = False
        """The steps on show were made by other code than the plugins have now."""
        self.adds_passes = True
        """The passes that are new in the next offer join the pipeline."""
        self.saves = SaveWatcher(self)
        self.saves.saved.connect(self.reload)
        self._session.opened.connect(self._follow_session)

    def browse(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self._window, "Load a plugin, which runs its code", "", _FILTER)
        if name:
            self.add(Path(name))

    def start_new(self, starter: Path = RESOURCES / "plugin.py") -> None:
        title = f"Save a copy of {starter.name}, and run its code"
        name, _ = QFileDialog.getSaveFileName(self._window, title, "my_pass.py", _FILTER)
        if not name:
            return
        try:
            code = starter.read_bytes()
            with replacing(Path(name)) as file:
                file.write(code.replace(b"THIS_FILE", Path(name).name.encode()))
        except (InspectorError, OSError) as error:
            self._session.tell(Notice(f"Cannot start a plugin: {error}", "error"))
            return
        # These would be made again after the new pass, and their panel would cover the editor.
        self._session.results.check.forget()
        self._session.results.comparison.forget()
        self.add(Path(name))
        self.edit()

    def add(self, path: Path) -> None:
        others = [other for other in self._session.plugins if other != path.absolute()]
        self._use([*others, path.absolute()])

    def unload(self) -> None:
        self._use([])

    def edit(self, path: Path | None = None, line: int = 1) -> None:
        """By default, the one that was loaded last."""
        self._session.edit_plugin(path or self._session.plugins[-1], line)

    def _use(self, paths: Sequence[Path]) -> None:
        self._session.plugins = tuple(paths)
        self.reload()

    def reload(self) -> None:
        """A new worker has nothing left of the old code. The old steps stay until the new code has loaded."""
        session = self._session
        self.saves.watch(session.plugins)
        linecache.checkcache()
        self._is_described, self._is_outdated = False, True
        if session.is_open:
            session.work.request = replace(session.work.request, plugins=session.plugins)
            session.worker.renew()
            self._describe()

    def _follow_session(self) -> None:
        if self._session.plugins != self.saves.paths:
            self.saves.watch(self._session.plugins)
            self._is_described = False
        if not self._is_described:
            self._is_outdated = False
            self._describe()

    def _describe(self) -> None:
        self._session.worker.submit(
            Task("Loading the plugins", describe_plugins, self._adopt, self._tell_failure, owner=self)
        )

    def _adopt(self, offer: Offer) -> None:
        session, request = self._session, self._session.work.request
        old, session.offer, self._is_described = session.offer, offer, True
        stages, gone = parse_pipeline(request.passes) or session.work.pipeline, old.passes.keys() - offer.passes.keys()
        given, passes = spell(stages), spell(map_calls(stages, lambda call: None if call.name in gone else call))
        if self.adds_passes and not session.work.shows_own_steps:
            named = {call.name for call in calls_in(stages)}
            passes = (*passes, *(name for name in offer.passes if name not in old.passes and name not in named))
        self.adds_passes = True
        session.offer_changed.emit()
        if request.overlay and request.overlay not in OVERLAYS and request.overlay not in offer.overlays:
            session.set_overlay(None)
        if self._is_outdated:
            self._keeper.rerun(passes=passes)
        elif passes != given:
            session.rerun(request.step, passes=passes)

    def _tell_failure(self, failure: Failed) -> None:
        session, told = self._session, failure.details or failure.message
        self._is_described = True
        places = [(path, re.findall(rf'{re.escape(path.name)}"?, line (\d+)', told)) for path in session.plugins]
        path, lines = next((place for place in reversed(places) if place[1]), places[-1])
        where, cause = f", line {lines[-1]}" if lines else "", told.rpartition("\n")[2]
        offer = "Edit it", partial(self.edit, path, int(lines[-1]) if lines else 1)
        session.tell(Notice(f"Cannot load {path.name}{where}: {cause}", "error", told, offer))

    def close(self) -> None:
        self.saves.watch(())
