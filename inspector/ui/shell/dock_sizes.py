"""How much room each dock gets."""

from collections.abc import Mapping

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtWidgets import QMainWindow

from inspector.ui.panels.table import BOTTOM, LEFT, RIGHT
from inspector.ui.shell.dock import TITLE_HEIGHT, Dock

_WIDTHS = {LEFT: (0.152, 290), RIGHT: (0.228, 420)}
"""A share of the window, and the most pixels. They leave the graph half of a window of 1280 by 720."""
_DRAWER_SHARES = 0.2, 0.48
"""The least and the most of the height that a panel at the bottom gets."""
_USUAL_SHARE, _LEAST_SHARE, _LEAST_SHARES = 0.36, 0.23, {"pipeline": 0.3, "passes": 0.18}
"""Of the height at a side: what a panel gets though it needs less, and what is left for one further down."""


class DockSizes(QObject):
    """Gives each open dock what its panel needs, within bounds, unless the user has dragged it to a size."""

    def __init__(self, window: QMainWindow, docks: Mapping[str, Dock]) -> None:
        """`docks` are in their order from the top."""
        super().__init__(window)
        self._window, self._docks = window, docks
        self._heights: dict[str, int] = {}
        self._widths: dict[Qt.DockWidgetArea, int] = {}
        self._before_drag: dict[str, QSize] = {}
        window.installEventFilter(self)

    def open_at(self, area: Qt.DockWidgetArea) -> list[str]:
        docks = self._docks.items()
        return [name for name, dock in docks if not dock.isHidden() and self._window.dockWidgetArea(dock) == area]

    def fit(self) -> None:
        if not self._window.isVisible():
            return
        for name in self.open_at(BOTTOM):
            self._resize({name: self._height(name, *_DRAWER_SHARES)}, Qt.Orientation.Vertical)
        for area in _WIDTHS:
            names = self.open_at(area)
            width = self._widths.get(area) or self._usual_width(area)
            self._resize(dict.fromkeys(names, width), Qt.Orientation.Horizontal)
            self._resize(self._column(names), Qt.Orientation.Vertical)

    def keep_widths(self) -> None:
        """Take the present widths as the user's choice, where they are not the usual ones."""
        for area in _WIDTHS:
            for name in self.open_at(area):
                if abs(self._docks[name].width() - self._usual_width(area)) > 4:
                    self._widths[area] = self._docks[name].width()

    def forget_drags(self) -> None:
        self._heights, self._widths = {}, {}

    def _usual_width(self, area: Qt.DockWidgetArea) -> int:
        share, most = _WIDTHS[area]
        wanted = (self._docks[name].panel.least_width for name in self.open_at(area))
        return max([min(round(self._window.width() * share), most), *wanted])

    def _column(self, names: list[str]) -> dict[str, int]:
        """From the top, each panel takes what it needs, and leaves some for each one below it."""
        heights, whole = dict[str, int](), self._window.height()
        for index, name in enumerate(names[:-1], 1):
            most = 1 - sum(heights.values()) / whole - sum(_LEAST_SHARES.get(it, _LEAST_SHARE) for it in names[index:])
            heights[name] = self._height(name, min(_USUAL_SHARE, most), most)
        return heights | dict.fromkeys(names[-1:], whole - sum(heights.values()))

    def _height(self, name: str, least: float, most: float) -> int:
        wanted, whole = self._docks[name].panel.wanted_height() + TITLE_HEIGHT, self._window.height()
        return self._heights.get(name) or round(min(max(wanted, least * whole), most * whole))

    def _resize(self, sizes: dict[str, int], direction: Qt.Orientation) -> None:
        self._window.resizeDocks(
            [self._docks[name] for name in sizes], [max(it, 1) for it in sizes.values()], direction
        )

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The window itself gets the mouse only on the separators between its docks."""
        if event.type() == QEvent.Type.MouseButtonPress:
            self._before_drag = {name: dock.size() for name, dock in self._docks.items() if not dock.isHidden()}
        elif event.type() == QEvent.Type.MouseButtonRelease:
            for name, before in self._before_drag.items():
                dock = self._docks[name]
                if dock.height() != before.height():
                    self._heights[name] = dock.height()
                if dock.width() != before.width():
                    self._widths[self._window.dockWidgetArea(dock)] = dock.width()
            self._before_drag = {}
        return False
