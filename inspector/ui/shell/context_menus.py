"""What a right click offers on the graph and in the pass list, beyond the canvas's own commands for the view."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QObject, QPoint, Qt
from PySide6.QtGui import QAction, QGuiApplication
from PySide6.QtWidgets import QMenu

from inspector.layout.wording import shortened
from inspector.ui.controllers.breakpoints import Breaks
from inspector.ui.panels.passes import PassesPanel
from inspector.ui.session.session import Session
from inspector.ui.shell.workbench import Workbench
from inspector.ui.widgets.popups import transient
from inspector.workspace.models.pass_tree import Kind


class ContextMenus(QObject):
    """Fills the context menus of the graph and the pass list."""

    def __init__(self, session: Session, workbench: Workbench, actions: Mapping[str, QAction], breaks: Breaks) -> None:
        super().__init__(workbench)
        self._session, self._actions, self._breaks = session, actions, breaks
        workbench.graph.canvas.menu_opening.connect(self._add_to_graph_menu)
        passes = workbench.panel("passes")
        assert isinstance(passes, PassesPanel)
        self._tree, self._model = passes.tree, passes.model
        self._tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._tree.customContextMenuRequested.connect(self._show_pass_menu)

    def _add_to_graph_menu(self, menu: QMenu) -> None:
        session, node = self._session, self._breaks.node
        if node is None:
            return
        position, numbers = session.work.journal.position, [event.step for event in session.work.selection.history()]
        later, earlier = [n for n in numbers if n > position][:1], [n for n in numbers if n < position][-1:]
        for text, found in (("next", later), ("previous", earlier)):
            action = menu.addAction(f"Go to the {text} step that touches it")
            action.setEnabled(bool(found))
            action.triggered.connect(lambda _=False, found=found: session.seek(found[0]))
        menu.addAction("Show it in the IR", partial(session.show_panel, "ir"))
        menu.addAction("Show its source", partial(session.show_panel, "source")).setEnabled(bool(node.origin.source))
        if node.outputs:
            name = f"%{node.outputs[0].name}"
            menu.addAction(f"Copy {_plain(name)}", partial(QGuiApplication.clipboard().setText, name))
        menu.addSeparator()
        menu.addAction(self._actions["break-node"])
        text = f"Break on every {_plain(node.kind)}\t{self._actions['break-operator'].shortcut().toString()}"
        _add_switch(menu, text, bool(self._breaks.is_on_operator()), self._breaks.toggle_operator)

    def _show_pass_menu(self, point: QPoint) -> None:
        session, index = self._session, self._tree.indexAt(point)
        row = top = self._model.row_at(index)
        while top.parent and top.kind is not Kind.PASS:
            top = top.parent
        menu = transient(QMenu(self._tree))
        if row.kind is Kind.STEP:
            session.seek(row.positions[0])
            menu.addAction("Show the rule's source", session.show_rule).setEnabled(self._actions["skip"].isEnabled())
            menu.addAction(self._actions["skip"])
        elif row.positions and row.kind is not Kind.START:
            menu.addAction("Go to just before it", partial(session.seek, row.positions[0] - 1))
            menu.addAction("Go to its end", partial(session.seek, row.positions[-1]))
        if row.positions and row.kind is not Kind.START:
            menu.addAction("Run and compare after it", partial(session.compare, row.positions[-1]))
        menu.addSeparator()
        if top.stage is not None:
            name = session.work.journal.passes[top.stage].name
            is_on = name in session.breakpoints.passes
            _add_switch(menu, f"Break on {_plain(name)}", is_on, partial(self._breaks.toggle_pass, name))
        menu.addActions([self._actions[name] for name in ("continue", "break-none")])
        menu.popup(self._tree.viewport().mapToGlobal(point))


def _add_switch(menu: QMenu, text: str, is_on: bool, toggle: Callable[[], None]) -> None:
    action = menu.addAction(text)
    action.setCheckable(True)
    action.setChecked(is_on)
    action.triggered.connect(lambda: toggle())


def _plain(text: str) -> str:
    return shortened(text, 40).replace("&", "&&")
