"""The canvas's keys and its context menu. The plain arrows are left to the window, which steps with them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPointF
from PySide6.QtGui import QContextMenuEvent, QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMenu

from inspector.ui.canvas.focus import Focus
from inspector.ui.canvas.navigator import Navigator
from inspector.ui.widgets.popups import transient

_PAN = 80
DEPTHS = range(1, 6)


class Key(NamedTuple):
    keys: tuple[str, ...]
    text: str
    act: Callable[[Navigator], None]


def _depth(depth: int) -> Key:
    return Key((str(depth),), f"Collapse to depth {depth}", lambda canvas: canvas.collapse_to(depth - 1))


KEYS = (
    Key(("+", "="), "Zoom in", lambda canvas: canvas.zoom_in()),
    Key(("-",), "Zoom out", lambda canvas: canvas.zoom_out()),
    Key(("0",), "Actual size", lambda canvas: canvas.reset_zoom()),
    Key(("F",), "Fit the graph", lambda canvas: canvas.fit()),
    Key(("Return", "Enter"), "Open or close the box", lambda canvas: canvas.toggle()),
    Key(("Z",), "Zoom to the box", lambda canvas: canvas.zoom_to_box()),
    Key(("M",), "Show the box alone", lambda canvas: canvas.show_alone()),
    Key(("Backspace",), "Back to the whole graph", lambda canvas: canvas.show_whole()),
    *map(_depth, DEPTHS),
    Key(("Ctrl+Up",), "Go to the producer", lambda canvas: canvas.go_to_producer()),
    Key(("Ctrl+Down",), "Go to the user", lambda canvas: canvas.go_to_user()),
    Key(("Ctrl+Left",), "Go to the node on the left", lambda canvas: canvas.go_sideways(False)),
    Key(("Ctrl+Right",), "Go to the node on the right", lambda canvas: canvas.go_sideways(True)),
    Key(("Shift+Up",), "Pan up", lambda canvas: canvas.pan_by(QPointF(0, _PAN))),
    Key(("Shift+Down",), "Pan down", lambda canvas: canvas.pan_by(QPointF(0, -_PAN))),
    Key(("Shift+Left",), "Pan left", lambda canvas: canvas.pan_by(QPointF(_PAN, 0))),
    Key(("Shift+Right",), "Pan right", lambda canvas: canvas.pan_by(QPointF(-_PAN, 0))),
    Key(("PgUp",), "Pan up a page", lambda canvas: canvas.pan_by(QPointF(0, canvas.height() - _PAN))),
    Key(("PgDown",), "Pan down a page", lambda canvas: canvas.pan_by(QPointF(0, _PAN - canvas.height()))),
    Key(("Esc",), "Select nothing", lambda canvas: canvas.pick(None)),
)


def press(canvas: Navigator, event: QKeyEvent) -> bool:
    """Whether the key is one of the canvas's. Signs go by their text, as they need Shift on some keyboards."""
    pressed = QKeySequence(event.keyCombination()).toString().replace("Num+", "")
    key = next((key for key in KEYS if pressed in key.keys or event.text() in key.keys), None)
    if key:
        key.act(canvas)
    return key is not None


def show_menu(canvas: Navigator, event: QContextMenuEvent, add_more: Callable[[QMenu], object]) -> None:
    if event.reason() == QContextMenuEvent.Reason.Mouse:
        canvas.pick(canvas.index_at(QPointF(event.pos())))
    menu = transient(QMenu(canvas))
    add_more(menu)
    menu.addSeparator()
    _add_node_actions(canvas, menu)
    menu.addSeparator()
    for focus in Focus:
        action = menu.addAction(focus.value, partial(canvas.set_focus, focus))
        action.setCheckable(True)
        action.setChecked(focus is canvas.focus)
    menu.addSeparator()
    if canvas.alone:
        menu.addAction("Back to the whole graph\tBackspace", canvas.show_whole)
    depths = menu.addMenu("Collapse to depth")
    for depth in DEPTHS:
        depths.addAction(f"{depth}\t{depth}", partial(canvas.collapse_to, depth - 1))
    menu.addAction("Open all boxes", canvas.open_all)
    menu.addAction("Close all boxes", canvas.close_all)
    menu.addAction("Boxes as at first", canvas.reset_boxes)
    menu.addAction("Fit the graph", canvas.fit)
    if canvas.pins:
        menu.addAction("Remove all pins", partial(canvas.set_pins, ()))
    menu.popup(event.globalPos())


def _add_node_actions(canvas: Navigator, menu: QMenu) -> None:
    scene, index = canvas.scene, canvas.look.selected
    if scene is None or index is None:
        return
    item = scene.item(index)
    if item.is_foldable:
        menu.addAction("Close" if scene.is_box[index] else "Open", lambda: canvas.toggle())
    elif any(scene.around(index)):
        menu.addAction("Close the box around it", lambda: canvas.toggle())
    if canvas.nearest_box():
        menu.addAction("Zoom to the box\tZ", lambda: canvas.zoom_to_box())
        menu.addAction("Show the box alone\tM", canvas.show_alone)
    if refusals := canvas.look.declined.get(index):
        menu.addAction("Why was this not rewritten?", partial(canvas.refusal_picked.emit, refusals[-1]))
    menu.addAction("Go to the producer", canvas.go_to_producer).setEnabled(bool(scene.edges_into(index)))
    menu.addAction("Go to the user", canvas.go_to_user).setEnabled(bool(scene.edges_from(index)))
    if canvas.selection:
        menu.addAction("Unpin" if canvas.selection in canvas.pins else "Pin", lambda: canvas.toggle_pin())
    if item.scope:
        menu.addAction("Copy the module's path", lambda: QGuiApplication.clipboard().setText(".".join(item.scope)))
