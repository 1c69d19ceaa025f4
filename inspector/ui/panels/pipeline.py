"""The pipeline as a list to edit: add, remove, reorder and switch off its passes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QFrame, QInputDialog, QListWidget, QListWidgetItem, QMenu, QToolButton

from inspector.errors import InspectorError
from inspector.passes.notation import PassCall, calls_in, parse_pipeline
from inspector.ui.session.session import Notice, Session
from inspector.ui.views.panel import Panel
from inspector.ui.widgets.basic import column, label, named, row
from inspector.ui.widgets.markup import sentence, tooltip
from inspector.ui.widgets.wording import native_keys
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.models import pipeline_editor
from inspector.workspace.models.pipeline_editor import Entry

_PLACE = Qt.ItemDataRole.UserRole
_REPEATS = "The bracketed passes repeat until nothing changes."


class _List(QListWidget):
    """It takes Up and Down back from the timeline."""

    def __init__(self, keys: dict[tuple[bool, int], Callable[[], None]]) -> None:
        super().__init__()
        self.setDragDropMode(QAbstractItemView.DragDropMode.InternalMove)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._keys = keys

    def event(self, event: QEvent) -> bool:
        is_claimed = isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down)
        if event.type() == QEvent.Type.ShortcutOverride and is_claimed:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if act := self._keys.get((bool(event.modifiers() & Qt.KeyboardModifier.AltModifier), event.key())):
            act()
        else:
            super().keyPressEvent(event)


class PipelinePanel(Panel):
    """An editable list of the passes to run."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.offer_changed)
        self.entries: list[Entry] = []
        self.menu = QMenu(self, toolTipsVisible=True)
        self.menu.aboutToShow.connect(self._list_choices)
        self.add = _button("Add…", "Add a pass after the chosen one (Insert or +)", self._offer_choices)
        self.up = _button("↑", "Move it up (Alt+Up), or drag it", lambda: self._move(-1))
        self.down = _button("↓", "Move it down (Alt+Down), or drag it", lambda: self._move(1))
        self.remove = _button("Remove", "Remove it (Delete). Space only switches it off", self._remove)
        keys = {
            (False, Qt.Key.Key_Insert): self._offer_choices,
            (False, Qt.Key.Key_Delete): self._remove,
            (False, Qt.Key.Key_Backspace): self._remove,  # The key that a Mac calls Delete.
            (False, Qt.Key.Key_Plus): self._offer_choices,  # A Mac has no Insert.
            (True, Qt.Key.Key_Up): self.up.click,
            (True, Qt.Key.Key_Down): self.down.click,
        }
        self.list = named(_List({(alt, int(key)): act for (alt, key), act in keys.items()}), "The pipeline's passes")
        self.empty = label("There are no passes. Add one, and it runs at once.", "muted", wrap=True)
        self.empty.setContentsMargins(10, 4, 10, 4)
        buttons = row(self.add, None, self.up, self.down, self.remove, spacing=2)
        buttons.setContentsMargins(6, 0, 6, 2)
        self.setLayout(column(buttons, self.empty, self.list))
        self.setFocusProxy(self.list)
        self.list.itemActivated.connect(self._edit_options)
        self.list.itemChanged.connect(self._switch)
        self.list.currentRowChanged.connect(self._enable)
        self.list.model().rowsMoved.connect(self._note_drop)

    def wanted_height(self) -> int:
        return 360

    def refresh(self) -> None:
        stages = pipeline_editor.editable(self.session.work)
        self._show(pipeline_editor.entries(stages, catalogue()), self.list.currentRow())

    def _show(self, entries: list[Entry], current: int) -> None:
        known, scrolled = catalogue(), self.list.verticalScrollBar().value()
        self.entries = entries
        self.list.blockSignals(True)
        self.list.clear()
        for place, entry in enumerate(entries):
            name, steps, text = entry.call.name, entry.call.steps, PassCall(entry.call.name, entry.call.options)
            item = QListWidgetItem(f"{_bracket(entries, place)}{text}" + (f" (first {steps})" if steps else ""))
            item.setData(_PLACE, place)
            item.setCheckState(Qt.CheckState.Checked if entry.call.is_on else Qt.CheckState.Unchecked)
            summary = pass_.summary if (pass_ := known.pass_named(name)) else self.session.offer.passes.get(name, "")
            summary += "\nDouble-click it, or press Enter, for its options." if known.option_names(name) else ""
            item.setToolTip(tooltip(f"{name}: {summary}" + f"\n{_REPEATS}" * bool(entry.loop)))
            self.list.addItem(item)
        self.list.doItemsLayout()
        self.list.verticalScrollBar().setValue(scrolled)
        self.list.setCurrentRow(min(max(current, 0), len(entries) - 1))
        self.list.blockSignals(False)
        self.empty.setVisible(not entries)
        self._enable()

    def _enable(self) -> None:
        current, count = self.list.currentRow(), len(self.entries)
        self.up.setEnabled(current > 0)
        self.down.setEnabled(0 <= current < count - 1)
        self.remove.setEnabled(current >= 0 and count > 1)

    def _use(self, entries: list[Entry], current: int) -> None:
        self._show(entries, current)
        self.session.pipeline_edited.emit(pipeline_editor.spelled(entries))

    def _switch(self, item: QListWidgetItem) -> None:
        entries, place = list(self.entries), item.data(_PLACE)
        entries[place] = entries[place].switched(item.checkState() == Qt.CheckState.Checked)
        QTimer.singleShot(0, self, lambda: self._use(entries, place))  # The item is still in use.

    def _edit_options(self, item: QListWidgetItem) -> None:
        QTimer.singleShot(0, self, partial(self._ask_for_options, item.data(_PLACE)))  # The item is still in use.

    def _ask_for_options(self, place: int) -> None:
        entries, known = list(self.entries), catalogue()
        call = entries[place].call
        if not (names := sorted(known.option_names(call.name))):
            self.session.tell(Notice(f"{call.name} has no options."))
            return
        prompt = f"Write name=value, or name=a|b for several, with spaces between.\nOptions: {', '.join(names)}"
        given = str(PassCall(call.name, call.options)).removeprefix(call.name).strip("{}")
        text, is_chosen = QInputDialog.getText(self, f"Options of {call.name}", prompt, text=given)
        if not is_chosen:
            return
        try:
            known.require_known(stages := parse_pipeline([f"{call.name}{{{text}}}" if text.strip() else call.name]))
        except InspectorError as error:
            self.session.tell(Notice(sentence(str(error)), "warning"))
            return
        entries[place] = entries[place]._replace(call=replace(call, options=next(calls_in(stages)).options))
        self._use(entries, place)

    def _remove(self) -> None:
        if self.remove.isEnabled():
            place = self.list.currentRow()
            self._use(self.entries[:place] + self.entries[place + 1 :], place)

    def _move(self, by: int) -> None:
        self._put(self.list.currentRow(), self.list.currentRow() + by)

    def _note_drop(self, _: object, start: int, end: int, parent: object, before: int) -> None:
        QTimer.singleShot(0, self, lambda: self._put(start, before - (before > start)))

    def _put(self, place: int, target: int) -> None:
        others = self.entries[:place] + self.entries[place + 1 :]
        self._use(pipeline_editor.placed(others, self.entries[place], target), target)

    def _offer_choices(self) -> None:
        self.menu.popup(self.add.mapToGlobal(self.add.rect().bottomLeft()))

    def _list_choices(self) -> None:
        for inner in self.menu.findChildren(QMenu):
            inner.deleteLater()
        self.menu.clear()
        known = catalogue()
        groups = {title: self.menu.addMenu(title) for title in ("Passes", "Pipelines", "PyTorch's")}
        rows = {name: entry.summary for table in (known.passes, known.pipelines) for name, entry in table.items()}
        for name, summary in (self.session.offer.passes | rows).items():
            group = "PyTorch's" if ":" in name else "Pipelines" if name in known.pipelines else "Passes"
            menu = groups[group] if name in rows else self.menu
            menu.setToolTipsVisible(True)
            menu.addAction(name, partial(self._add, name)).setToolTip(tooltip(summary))

    def _add(self, name: str) -> None:
        entries, place = self.entries, (self.list.currentRow() + 1) or len(self.entries)
        unused = max((entry.loop for entry in entries), default=0)
        for index, entry in enumerate(pipeline_editor.entries((PassCall(name),), catalogue()), place):
            entries = pipeline_editor.placed(entries, entry._replace(loop=entry.loop and entry.loop + unused), index)
        self._use(entries, place)


def _bracket(entries: list[Entry], place: int) -> str:
    loop = entries[place].loop
    follows, leads = (0 <= at < len(entries) and entries[at].loop == loop for at in (place - 1, place + 1))
    return "" if not loop else "│ " if follows and leads else "└ " if follows else "┌ " if leads else "[ "


def _button(text: str, hint: str, act: Callable[[], None]) -> QToolButton:
    button = named(QToolButton(), hint)
    button.setText(text)
    button.setToolTip(native_keys(hint))
    button.clicked.connect(act)
    return button
