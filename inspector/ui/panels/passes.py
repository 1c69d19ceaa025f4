"""The pass list: passes, their steps, and the candidates that they declined."""

from typing import Any

from PySide6.QtCore import QAbstractItemModel, QModelIndex, QObject, QPersistentModelIndex, QPointF, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeView

from inspector.ir.journal import Refusal
from inspector.ui.canvas.ink import paint_stop
from inspector.ui.session.session import Session
from inspector.ui.views.next_pass import NextPassMenu
from inspector.ui.views.panel import Panel
from inspector.ui.views.timeline import paint_declined
from inspector.ui.widgets import basic
from inspector.ui.widgets.basic import column, link
from inspector.ui.widgets.markup import tooltip
from inspector.ui.widgets.theme import text_font
from inspector.workspace.models.pass_tree import Kind, Row, outline
from inspector.workspace.models.titles import abbreviated

Index = QModelIndex | QPersistentModelIndex
_TOP = QModelIndex()
_FEW_REFUSALS = 3
"""So many are listed as soon as their pass is opened."""


class OutlineModel(QAbstractItemModel):
    """The tree of passes and steps, as a Qt item model."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.root = Row(Kind.GROUP, "")

    def replace(self, root: Row) -> None:
        self.beginResetModel()
        self.root = root
        self.endResetModel()

    def row_at(self, index: Index) -> Row:
        row: Row = index.internalPointer() if index.isValid() else self.root
        return row

    def index_of(self, row: Row | None) -> QModelIndex:
        return QModelIndex() if row is None or row is self.root else self.createIndex(row.place, 0, row)

    def index_along(self, path: tuple[int, ...]) -> QModelIndex:
        index = QModelIndex()
        for place in path:
            if not (index := self.index(place, 0, index)).isValid():
                break
        return index

    def index(self, row: int, column: int, parent: Index = _TOP) -> QModelIndex:
        children = self.row_at(parent).children
        return self.index_of(children[row] if 0 <= row < len(children) else None)

    def parent(self, child: Index) -> QModelIndex:  # type: ignore[override]
        return self.index_of(self.row_at(child).parent)

    def hasChildren(self, parent: Index = _TOP) -> bool:
        return self.row_at(parent).fill is not None

    def rowCount(self, parent: Index = _TOP) -> int:
        return len(self.row_at(parent).children)

    def columnCount(self, parent: Index = _TOP) -> int:
        return 1

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(self.row_at(index).hint)
        return self.row_at(index).text if role == Qt.ItemDataRole.DisplayRole else None


class _RowPainter(QStyledItemDelegate):
    def __init__(self, panel: "PassesPanel") -> None:
        super().__init__(panel)
        self._model, self._session = panel.model, panel.session
        self._short_titles: dict[tuple[str, str, int, str], str] = {}
        """Each step paints the same rows again, and finding the form that fits takes many measurements."""
        panel.model.modelReset.connect(self._short_titles.clear)

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(60, 22)

    def _is_set_on(self, row: Row) -> bool:
        """Whether a breakpoint is at this very row, and not somewhere among its steps."""
        return row.kind is Kind.STEP or (row.kind is Kind.PASS and row.text in self._session.breakpoints.passes)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row, theme = self._model.row_at(index), self._session.theme
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor(theme.selection))
        elif option.state & QStyle.StateFlag.State_HasFocus:
            painter.fillRect(option.rect, QColor(theme.window))
        area, middle = option.rect.adjusted(2, 0, -8, 0), Qt.AlignmentFlag.AlignVCenter
        painter.setFont(text_font(11))
        painter.setPen(QColor(theme.muted if row.positions else theme.faint))
        painter.drawText(area, middle | Qt.AlignmentFlag.AlignRight, row.note)
        area.setRight(
            area.right()
            - painter.fontMetrics().horizontalAdvance(row.note)
            - (9 if row.declined else 5) * bool(row.note)
        )
        if row.declined:
            count = f"{row.declined:,}"
            painter.setPen(QColor(theme.warning))
            painter.drawText(area, middle | Qt.AlignmentFlag.AlignRight, count)
            area.setRight(area.right() - painter.fontMetrics().horizontalAdvance(count) - 13)
            paint_declined(painter, QPointF(area.right() + 8, area.center().y() + 1), theme)
        if self._session.breakpoints.stops_in(row.positions) or (row.kind is Kind.PASS and self._is_set_on(row)):
            paint_stop(painter, area.right() - 5, area.center().y() + 1, theme, is_set=self._is_set_on(row))
            area.setRight(area.right() - 14)

        font = text_font(12, bold=row.kind is Kind.PHASE and bool(row.positions))
        font.setItalic(row.kind is Kind.DECLINED)
        painter.setFont(font)
        quiet = theme.muted if row.declined or row.kind is Kind.DECLINED else theme.faint
        painter.setPen(QColor(theme.error if row.failed else theme.text if row.positions else quiet))
        metrics, width, sign = painter.fontMetrics(), area.width(), "⚠ " if row.failed else ""
        text = row.text
        if row.kind is Kind.STEP or row.refusal:
            key = text, sign, width, font.key()
            if key not in self._short_titles:
                self._short_titles[key] = abbreviated(
                    text, lambda form: metrics.horizontalAdvance(sign + form) <= width
                )
            text = self._short_titles[key]
        cut = Qt.TextElideMode.ElideMiddle if row.kind is Kind.PASS else Qt.TextElideMode.ElideRight
        painter.drawText(area, middle, metrics.elidedText(sign + text, cut, width))


class PassesPanel(Panel):
    """The rows that lead to the step on show open by themselves, and close again when it moves on."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.timeline_changed, session.moved)
        self.model = OutlineModel(self)
        self.tree = QTreeView(headerHidden=True, uniformRowHeights=True, indentation=13)
        self.tree.setModel(self.model)
        self.tree.setItemDelegate(_RowPainter(self))
        self.tree.setAccessibleName("Passes and their steps")
        self.next_pass = NextPassMenu(session, self)
        self.apply_next = link("Apply next…", self._offer_next, "Choose a pass that would change something here (A)")
        edit = link("Edit pipeline", lambda: session.show_panel("pipeline"), "Add, remove and reorder passes (Ctrl+E)")
        links = basic.row(self.apply_next, None, edit)
        links.setContentsMargins(10, 0, 10, 0)
        self.setLayout(column(self.tree, links))
        session.next_pass_wanted.connect(self._offer_next)
        self.setFocusProxy(self.tree)
        self._open: set[tuple[int, ...]] = set()
        self._opened_for_step: set[tuple[int, ...]] = set()
        self._is_outdated = self._has_moved = True
        self._position, self._has_jumped = 0, False
        self._clicked: Row | None = None
        self.tree.expanded.connect(self._note_expanded)
        self.tree.collapsed.connect(lambda index: self._open.discard(self.model.row_at(index).path))
        self.tree.clicked.connect(self._choose)
        self.tree.activated.connect(self._choose)
        session.opened.connect(self._forget)
        session.concealed.connect(self._forget)
        session.timeline_changed.connect(self._outdate)
        session.moved.connect(self._note_move)
        for signal in (session.breakpoints_changed, session.themed):
            signal.connect(self.tree.viewport().update)

    def _offer_next(self) -> None:
        self.session.show_panel("passes")
        self.next_pass.offer(self.mapToGlobal(self.rect().topRight()))

    def _forget(self) -> None:
        self._open.clear()
        self._opened_for_step.clear()
        self.model.replace(Row(Kind.GROUP, ""))
        self._is_outdated = self._has_moved = True

    def _note_expanded(self, index: QModelIndex) -> None:
        row = self.model.row_at(index)
        self._open.add(row.path)
        if row.kind is Kind.PASS and 0 < row.declined <= _FEW_REFUSALS:
            self.tree.expand(self.model.index_of(row.children[0]))

    def _outdate(self) -> None:
        self._is_outdated = True

    def _note_move(self) -> None:
        self._has_moved = True

    def refresh(self) -> None:
        if self.session.is_concealed:
            self.model.replace(Row(Kind.GROUP, "", fill=lambda: [Row(Kind.IDLE, "Hidden until you have answered")]))
            return
        # The user can step onto new steps before they are announced.
        self._is_outdated |= not any(self.model.root.trail(self.session.work.journal.position))
        if self._is_outdated:
            self._rebuild()
        if self._has_moved or self._is_outdated:
            self._show_position()
        self._is_outdated = self._has_moved = False
        self._clicked = None

    def _rebuild(self) -> None:
        scrolled = self.tree.verticalScrollBar().value()
        self.model.replace(outline(self.session.work.journal, self.session.refusals))
        for path in sorted(self._open):
            self.tree.expand(self.model.index_along(path))
        self.tree.doItemsLayout()
        self.tree.verticalScrollBar().setValue(scrolled)

    def _show_position(self) -> None:
        work = self.session.work
        position = work.journal.position
        if self._has_moved:
            self._has_jumped, self._position = abs(position - self._position) > 1, position
        if self._clicked and not self._is_outdated:
            return
        if work.refusal:
            self._open_trail(self._trail_to(work.refusal))
            return
        trail = list(self.model.root.trail(position))
        depth = 1 + (trail[0].kind is Kind.PHASE)
        if self._has_jumped and position == trail[depth - 1].positions[-1]:
            # After a jump to its end, a pass shows its steps only if there is something among them to stop at.
            trail = trail[: depth + any(map(work.is_notable, trail[depth - 1].positions))]
        elif self._has_jumped:
            trail = trail[: depth + 1]
        self._open_trail(trail)

    def _trail_to(self, refusal: Refusal, row: Row | None = None) -> list[Row]:
        for child in (row or self.model.root).children:
            if child.refusal == refusal:
                return [child]
            if (child.declined or child.kind is Kind.DECLINED) and (rest := self._trail_to(refusal, child)):
                return [child, *rest]
        return []

    def _open_trail(self, trail: list[Row]) -> None:
        wanted = {row.path for row in trail[:-1]}
        for path in self._opened_for_step - wanted:
            self.tree.collapse(self.model.index_along(path))
        self._opened_for_step = (self._opened_for_step & wanted) | (wanted - self._open)
        for row in trail[:-1]:
            self.tree.expand(self.model.index_of(row))
        self.tree.setAutoScroll(self._has_moved)
        self.tree.setCurrentIndex(self.model.index_of(trail[-1] if trail else None))
        self.tree.setAutoScroll(True)

    def _choose(self, index: QModelIndex) -> None:
        row = self._clicked = self.model.row_at(index)
        if row.refusal:
            self.session.show_refusal(row.refusal)
        elif row.positions:
            self.session.seek(row.positions[-1])
        self.tree.expand(index)
        self.invalidate()
