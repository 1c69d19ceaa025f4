"""The canvas: a program's graph, with a selection, a step's marks and an overlay on it."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent
from PySide6.QtWidgets import QWidget

from inspector.ui.canvas import controls
from inspector.ui.canvas.navigator import Navigator


class Canvas(Navigator):
    """The finished widget. `Viewport` paints, `Stage` knows the program, and `Navigator` has the commands."""

    menu_opening = Signal(object)
    """A context menu is about to show for the selection, and more actions may be added to it."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setAccessibleName("Graph")
        self.picked.connect(self.pick)
        self.wire_picked.connect(self.pick_wire)
        self.toggled.connect(self.toggle)
        self.crumb_picked.connect(self.follow_crumb)
        self.name_picked.connect(self.zoom_to_box)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not controls.press(self, event):
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if self.scene:
            controls.show_menu(self, event, self.menu_opening.emit)
