"""The menu of the passes that would change something at the step on show."""

from functools import partial

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QMenu, QWidget

from inspector.errors import InspectorError, counted
from inspector.passes.table import PASSES
from inspector.ui.session.session import Notice, Session
from inspector.ui.session.task import Task
from inspector.ui.widgets.markup import tooltip
from inspector.workspace.engine.navigation import beyond_end
from inspector.workspace.jobs.messages import Failed


class NextPassMenu(QMenu):
    """Tries each pass at the step on show, and lists those that would change something."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent, toolTipsVisible=True)
        self._session = session
        self._asked = 0

    def offer(self, point: QPoint) -> None:
        self.clear()
        self.addAction("Trying each pass here…").setEnabled(False)
        self.popup(point)
        self._ask()

    def _ask(self) -> None:
        from inspector.workspace.models import pipeline_editor

        session = self._session
        self._asked += 1
        job = partial(pipeline_editor.try_passes, position=session.work.journal.position, names=list(self._summaries()))
        session.worker.submit(Task("Trying the passes", job, partial(self._list, self._asked), self._fail, owner=self))

    def _summaries(self) -> dict[str, str]:
        return self._session.offer.passes | {name: row.summary for name, row in PASSES.items()}

    def _list(self, asked: int, found: dict[str, int | None]) -> None:
        from inspector.workspace.models import pipeline_editor

        if asked != self._asked:
            return
        self.clear()
        for name, steps in found.items():
            effect = (
                "fails"
                if steps is None
                else counted(steps, "rewrite") + " or more" * (steps >= pipeline_editor.MOST_COUNTED)
            )
            action = self.addAction(f"{name}\t{effect}", partial(self._apply, name))
            action.setToolTip(tooltip(self._summaries().get(name, "")))
        if found:
            self.setActiveAction(self.actions()[0])
        else:
            self.addAction("No pass would change anything here").setEnabled(False)

    def _fail(self, failure: Failed) -> None:
        if failure.death and failure.death.place.pass_name:
            self._ask()  # The next worker knows which pass to leave out.
        else:
            self.close()
            self._session.tell(Notice(f"The passes cannot be tried: {failure.message}", "error", failure.details))

    def _apply(self, name: str) -> None:
        from inspector.workspace.models import pipeline_editor

        session, work = self._session, self._session.work
        try:
            passes = pipeline_editor.continued(work, name)
        except InspectorError as error:
            session.tell(Notice(f"Cannot apply {name} here: {error}.", "warning"))
            return
        skip = frozenset(number for number in work.request.skip if number <= work.journal.position)
        session.has_unsaved_edits = True
        session.rerun(beyond_end(work.journal), passes=passes, skip=skip)
