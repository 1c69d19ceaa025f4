"""The tree of modules: their classes, attributes and slots, and what the step on show changed in them."""

from PySide6.QtCore import QEvent, QModelIndex, QObject, QPersistentModelIndex, QSize, Qt
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

from inspector.errors import counted
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object
from inspector.ui.panels.base import CHART_HEIGHT
from inspector.ui.session.session import Session
from inspector.ui.views.panel import Panel
from inspector.ui.widgets.basic import ElidedLabel, column, named
from inspector.ui.widgets.markup import tooltip
from inspector.workspace.engine.sites import node_at
from inspector.workspace.models.module_tree import ModuleTree, Remark, Row, path_of, site_for
from inspector.workspace.tensors.entries import members
from inspector.workspace.tensors.subjects import OfSlot, SlotPath

_COLUMNS = {"Name": 182, "Type": 110, "Value, or full class": 180, "This step": 0}
_SIGNS = {"added": "+", "changed": "Δ", "removed": "−", "error": "×"}
_ARROWS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Left, Qt.Key.Key_Right)
_MOST_OPENED, _MOST_CHILDREN = 12, 2000


class _Item(QTreeWidgetItem):
    row: Row


class _KeepingTheEnd(QStyledItemDelegate):
    """A mangled name differs from its like near the end."""

    def initStyleOption(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> None:
        super().initStyleOption(option, index)
        option.textElideMode = Qt.TextElideMode.ElideLeft


class ModulePanel(Panel):
    """Only the rows that are open exist, so a step costs little however big the model is."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.moved, session.selected)
        self.summary = ElidedLabel("muted")
        self.summary.setContentsMargins(10, 3, 6, 3)
        self.tree = named(QTreeWidget(), "Modules")
        self.tree.setUniformRowHeights(True)
        self.tree.setIndentation(14)
        self.tree.setHeaderLabels(list(_COLUMNS))
        self.tree.setItemDelegateForColumn(2, _KeepingTheEnd(self))
        self.tree.setExpandsOnDoubleClick(False)
        for place, width in enumerate(_COLUMNS.values()):
            self.tree.setColumnWidth(place, width)
        self.tree.itemExpanded.connect(self._open)
        self.tree.itemCollapsed.connect(lambda item: self._opened.discard(item.row.path))
        self.tree.itemClicked.connect(self._select)
        self.tree.itemActivated.connect(self._activate)
        self.tree.installEventFilter(self)
        self.setLayout(column(self.summary, self.tree))
        self.setFocusProxy(self.tree)
        self.items: dict[SlotPath, _Item] = {}
        self._forget()
        session.opened.connect(self._forget)

    def _forget(self) -> None:
        self._opened: set[SlotPath] = {()}
        self._current: SlotPath | None = None
        self._seen: tuple[object, object] = None, None
        self._remarks: dict[SlotPath, Remark] = {}

    def sizeHint(self) -> QSize:
        return QSize(280, CHART_HEIGHT)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Plain arrows step the passes, so with Shift or Ctrl they move in the tree."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.key() in _ARROWS:
            self.tree.keyPressEvent(QKeyEvent(event.type(), event.key(), Qt.KeyboardModifier.NoModifier))
            if isinstance(item := self.tree.currentItem(), _Item):
                self._select(item)
            return True
        return False

    def refresh(self) -> None:
        work, scrolled = self.session.work, self.tree.verticalScrollBar().value()
        self.tree.clear()
        self.items = {}
        if work.program.root is None:
            self.summary.setText("This program is a bare graph. Open a saved model to see its modules here.")
            return
        self._modules = ModuleTree(work.program, work.step)
        self._remarks = self._modules.remarks()
        self._summarise()
        goal = self._follow()
        self._add(self.tree, self._modules.root())
        self.tree.doItemsLayout()
        self.tree.verticalScrollBar().setValue(scrolled)
        if self._current in self.items:
            self.tree.setAutoScroll(False)
            self.tree.setCurrentItem(self.items[self._current])
            self.tree.setAutoScroll(True)
        if goal in self.items:
            self.tree.scrollToItem(self.items[goal], QAbstractItemView.ScrollHint.PositionAtCenter)

    def _follow(self) -> SlotPath | None:
        """Open the way to what has just been changed or selected, and say which row to bring into view."""
        work = self.session.work
        (position, site), self._seen = self._seen, (work.journal.position, work.selection.site)
        goals = list(self._remarks)[:_MOST_OPENED] if position != work.journal.position else []
        if site != work.selection.site:
            is_there = work.selection.site and node_at(work.program, work.selection.site)
            self._current = path_of(work.program, work.selection.site) if work.selection.site and is_there else None
            goals += [] if self._current is None else [self._current]
        self._opened.update(goal[:length] for goal in goals for length in range(len(goal)))
        return goals[0] if goals else None

    def _summarise(self) -> None:
        classes = self.session.work.program.classes
        modules = [it.class_name for it in self._modules.objects.values() if it.class_name in classes]
        errors = [".".join(path) for path, remark in self._remarks.items() if remark.kind == "error"]
        changes = len(self._remarks) - len(errors)
        parts = [
            *([f"× {', '.join(errors[:5])}: the class declares it, and the instance has no slot."] if errors else []),
            f"{counted(len(modules), 'module')} of {counted(len(set(modules)), 'class', 'classes')}.",
            f"This step changed {counted(changes, 'attribute')}." if changes else "Enter on a tensor shows it.",
        ]
        self.summary.setText("  ".join(parts))
        self.summary.setStyleSheet(f"color: {self.session.theme.error}" if errors else "")

    def _add(self, parent: QTreeWidget | QTreeWidgetItem, row: Row) -> None:
        item = self.items[row.path] = _Item(parent)
        item.row, theme = row, self.session.theme
        remark = row.remark or self._inside(row.path)
        role = "" if row.role in ("attribute", "item", "module", "object", "packed") else f", {row.role}"
        value = row.value.removeprefix("__torch__.") if isinstance(row.held, Object) else row.value
        texts = (row.path[-1] if row.path else "self", row.type + role, value)
        for place, text in enumerate((*texts, f"{_SIGNS[remark.kind]} {remark.text}" if remark else "")):
            item.setText(place, text)
            item.setToolTip(place, tooltip(text))
            if row.remark:
                item.setBackground(place, theme.tint(getattr(theme, row.remark.kind)))
        if remark:
            item.setForeground(3, QColor(getattr(theme, remark.kind)))
        if isinstance(row.held, Object):
            item.setForeground(2, QColor(theme.muted))
            item.setToolTip(2, tooltip(f"{row.value}\n{self._sharers(row.held)}"))
        if isinstance(row.held, Object) or members(row.held):
            item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            item.setExpanded(row.path in self._opened)

    def _sharers(self, held: Object) -> str:
        paths = self._modules.instances.get(held.class_name, [])
        return f"{counted(len(paths), 'instance')}: {', '.join('.'.join(path) or 'self' for path in paths[:8])}"

    def _inside(self, path: SlotPath) -> Remark | None:
        """A closed row still tells of what it hides."""
        kinds = [remark.kind for inner, remark in self._remarks.items() if inner[: len(path)] == path]
        return Remark(f"{len(kinds):,} inside", "error" if "error" in kinds else "changed") if kinds else None

    def _open(self, item: _Item) -> None:
        self._opened.add(item.row.path)
        if not item.childCount():
            rows = self._modules.children(item.row)
            for row in rows[:_MOST_CHILDREN]:
                self._add(item, row)
            if len(rows) > _MOST_CHILDREN:
                item.setText(2, f"The first {_MOST_CHILDREN:,} of {len(rows):,}")

    def _select(self, item: _Item) -> None:
        self._current, work = item.row.path, self.session.work
        if site := site_for(work.program, item.row.path):
            self._seen = self._seen[0], site
            self.session.select(site)

    def _activate(self, item: _Item) -> None:
        held = item.row.held
        if isinstance(held, Tensor) or (isinstance(held, Object) and held.is_native):
            self.session.tensor_wanted.emit(OfSlot(item.row.path), "")
        else:
            item.setExpanded(not item.isExpanded())
