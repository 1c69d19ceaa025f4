"""The table of the Values panel. It asks only for the rows in view, so their number costs nothing."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QFrame, QHeaderView, QTableView

from inspector.debug.numerics.measures import Error
from inspector.debug.values.layer_noise import Row
from inspector.ui.widgets.markup import number, tooltip
from inspector.ui.widgets.theme import LIGHT
from inspector.workspace.overlays.divergence import decibels

_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_OWN_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Home, Qt.Key.Key_End)
_LOCAL = "The node's own share: its result on the eager run's operands"
_ACCUMULATED = "The difference between the two runs"


class Column(NamedTuple):
    title: str
    hint: str
    text: Callable[[Row], str]
    key: Callable[[Row], Any]
    width: int = 0
    """0 shares the room that is left."""


def _figures(name: str, hint: str, error_of: Callable[[Row], Error | None]) -> tuple[Column, Column]:
    """Both sort worst first, with what was not measured last."""
    return (
        Column(
            f"{name} error",
            f"{hint}, at the worst element",
            lambda row: number(error.max_error) if (error := error_of(row)) else "",
            lambda row: -error.max_error if (error := error_of(row)) else math.inf,
            96,
        ),
        Column(
            f"{name} SNR",
            f"{hint}, as a signal-to-noise ratio",
            lambda row: decibels(error.snr) if (error := error_of(row)) else "",
            lambda row: (0, error.snr) if (error := error_of(row)) else (1, 0),
            92,
        ),
    )


COLUMNS = (
    Column(
        "Value",
        "Its operator and name",
        lambda row: f"{row.operator.removeprefix('aten::')} {row.name}",
        lambda row: row.operator,
    ),
    Column("Layer", "Its module", lambda row: row.layer, lambda row: row.layer),
    *_figures("Local", _LOCAL, lambda row: row.paired.local if row.paired else None),
    *_figures("Accum.", _ACCUMULATED, lambda row: row.paired.accumulated if row.paired else None),
)


class ValueModel(QAbstractTableModel):
    """Paired values, as a Qt table model."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.rows: list[Row] = []
        self.first: Row | None = None
        """The first value to diverge."""
        self.theme = LIGHT

    def show_rows(self, rows: Sequence[Row]) -> None:
        self.beginResetModel()
        self.rows = list(rows)
        self.endResetModel()

    def rowCount(self, parent: _Index | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: _Index | None = None) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == _Role.ToolTipRole:
            return tooltip(f"{COLUMNS[section].hint}.\nClick, or press {section + 1}, to sort.")
        if role == _Role.TextAlignmentRole:
            return _alignment(section)
        return COLUMNS[section].title if role == _Role.DisplayRole else None

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        row, column = self.rows[index.row()], index.column()
        # In a program that is only lossy, the first to diverge is just the first that is quantized.
        is_at_fault = row is self.first and row.paired is not None and row.paired.is_wrong
        if role == _Role.DisplayRole:
            return "✗ " * (is_at_fault and not column) + COLUMNS[column].text(row)
        if role == _Role.ToolTipRole and not COLUMNS[column].width:
            return tooltip(COLUMNS[column].text(row))
        if role == _Role.ForegroundRole and is_at_fault:
            return QColor(self.theme.error)
        return _alignment(column) if role == _Role.TextAlignmentRole else None


def _alignment(column: int) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignRight if COLUMNS[column].width else Qt.AlignmentFlag.AlignLeft
    return side | Qt.AlignmentFlag.AlignVCenter


class ValueTable(QTableView):
    """A sortable table of paired values."""

    def __init__(self) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setAlternatingRowColors(True)
        self.setTabKeyNavigation(False)
        self.values = ValueModel(self)
        self.setModel(self.values)
        self.setAccessibleName("Values")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(19)
        self.verticalHeader().setDefaultSectionSize(19)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSortIndicatorShown(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        for index, column in enumerate(COLUMNS):
            if column.width:
                header.resizeSection(index, column.width)
            else:
                header.setSectionResizeMode(index, QHeaderView.ResizeMode.Stretch)

    @property
    def current(self) -> Row | None:
        index = self.currentIndex()
        return self.values.rows[index.row()] if index.isValid() else None

    def sorted(self, rows: Sequence[Row]) -> Sequence[Row]:
        header = self.horizontalHeader()
        section, is_reversed = (
            header.sortIndicatorSection(),
            header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder,
        )
        return sorted(rows, key=COLUMNS[section].key, reverse=is_reversed) if section >= 0 else rows

    def event(self, event: QEvent) -> bool:
        # The window would take these keys to step with.
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride and event.key() in _OWN_KEYS:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        header, section = self.horizontalHeader(), event.key() - Qt.Key.Key_1
        if 0 <= section < len(COLUMNS):
            is_again = (header.sortIndicatorSection(), header.sortIndicatorOrder().value) == (section, 0)
            header.setSortIndicator(section, Qt.SortOrder(is_again))
        elif event.key() in (Qt.Key.Key_Home, Qt.Key.Key_End):
            self.selectRow(0 if event.key() == Qt.Key.Key_Home else len(self.values.rows) - 1)
        else:
            super().keyPressEvent(event)
