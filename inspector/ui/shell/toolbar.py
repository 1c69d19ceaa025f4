"""The toolbar: the pipeline, the step buttons, Run, the inputs in use, and search."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QSizePolicy, QToolBar, QToolButton

from inspector.ir.tensor import format_sizes
from inspector.ir.types import TensorType, Type
from inspector.passes.notation import parse_pipeline, spell
from inspector.passes.table import PASSES, PIPELINES
from inspector.ui.session.session import Session
from inspector.ui.shell.actions import TOOLBAR
from inspector.ui.views.search_box import SearchBox
from inspector.ui.widgets.basic import label, named
from inspector.ui.widgets.markup import sentence, tooltip
from inspector.ui.widgets.style import icon
from inspector.workspace.overlays.colouring import OVERLAYS

_EDITED, _ALL_OFF, _LONGEST = "your own pipeline", "no passes", 60


class Toolbar(QToolBar):
    """The row of controls above the graph."""

    def __init__(self, session: Session, actions: Mapping[str, QAction], search: SearchBox) -> None:
        super().__init__("Toolbar", movable=False, iconSize=QSize(20, 20))
        self.setObjectName("toolbar")
        self.toggleViewAction().setVisible(False)
        self._session = session
        self.pipeline = named(QComboBox(maxVisibleItems=30), "Pipeline")
        self.pipeline.setToolTip("The passes to run")
        self.pipeline.setFixedWidth(180)
        self.pipeline.activated.connect(self._choose_pipeline)
        self.graph = named(QComboBox(maxVisibleItems=30), "Graph")
        self.graph.setToolTip("This program is several graphs, each with a timeline of its own")
        self.graph.setMaximumWidth(140)
        self.graph.activated.connect(lambda: session.open_graph(self.graph.currentData()))
        self.overlay = named(QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents), "Colour by")
        self.overlay.activated.connect(lambda: session.set_overlay(self.overlay.currentData()))
        self.inputs = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        # It gives way in a narrow window, or the search field would drop out of the toolbar and take no keys.
        self.inputs.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.inputs.setMinimumWidth(32)
        self.inputs.clicked.connect(partial(session.panel_wanted.emit, "inputs"))
        self.search = search

        self.addAction(actions["open"])
        self._graph_slot = self.addWidget(self.graph)
        self.addWidget(self.pipeline)
        self.addSeparator()
        self.addActions([actions[name] for name in TOOLBAR])
        self.addSeparator()
        self.run = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.run.setDefaultAction(actions["run"])
        self.run.setProperty("role", "primary")
        for widget in (self.run, label("  Colour by ", "muted"), self.overlay):
            self.addWidget(widget)
        self.addWidget(self.inputs)
        self.addWidget(self.search)
        self.addAction(actions["fit"])
        session.opened.connect(self._list_graphs)
        session.opened.connect(self._list_pipelines)
        session.offer_changed.connect(self._list_pipelines)
        for signal in (session.opened, session.inputs_changed, session.themed):
            signal.connect(self._show_inputs)
        for signal in (session.opened, session.overlay_changed, session.offer_changed):
            signal.connect(self._list_overlays)
        session.results.inputs.changed.connect(self._show_choice)

    def _list_graphs(self) -> None:
        box, source = self.graph, self._session.work.source
        box.clear()
        for name, summary in source.summaries.items():
            box.addItem(f"Graph {name}", name)
            box.setItemData(box.count() - 1, tooltip(summary), Qt.ItemDataRole.ToolTipRole)
        box.setCurrentIndex(box.findData(source.graph))
        self._graph_slot.setVisible(box.count() > 1)

    def _list_pipelines(self) -> None:
        box, work = self.pipeline, self._session.work
        own_steps = work.source.own_steps
        current = ",".join(spell(work.pipeline)) or (own_steps if own_steps and not work.request.passes else _ALL_OFF)
        current = _EDITED if len(current) > _LONGEST or "+" in current else current
        box.clear()
        for name, summary in self._session.offer.passes.items():
            box.addItem(name)
            box.setItemData(box.count() - 1, tooltip(summary), Qt.ItemDataRole.ToolTipRole)
        for table in (PIPELINES, PASSES):
            if box.count():
                box.insertSeparator(box.count())
            for name, entry in table.items():
                box.addItem(name)
                box.setItemData(box.count() - 1, tooltip(entry.summary), Qt.ItemDataRole.ToolTipRole)
        if own_steps:
            box.insertItem(0, own_steps)
        if box.findText(current) < 0:
            box.insertItem(0, current)
        box.setCurrentText(current)

    def _choose_pipeline(self) -> None:
        text, work = self.pipeline.currentText(), self._session.work
        if text == work.source.own_steps:
            self._session.show_saved_steps()
        elif text not in (_EDITED, _ALL_OFF) and (stages := parse_pipeline([text])) != work.pipeline:
            self._session.rerun(passes=spell(stages), skip=frozenset())

    def _list_overlays(self) -> None:
        box = self.overlay
        box.clear()
        box.addItem("Nothing")
        for name, row in OVERLAYS.items():
            box.addItem(row.title, name)
            box.setItemData(box.count() - 1, tooltip(row.summary), Qt.ItemDataRole.ToolTipRole)
        for name, summary in self._session.offer.overlays.items():
            box.addItem(name.replace("-", " ").capitalize(), name)
            box.setItemData(box.count() - 1, tooltip(summary), Qt.ItemDataRole.ToolTipRole)
        box.setCurrentIndex(max(box.findData(self._session.work.request.overlay), 0))

    def _show_inputs(self) -> None:
        self.inputs.setIcon(icon("inputs", self._session.theme.muted))
        if self._session.is_open:
            summary = ", ".join(map(_summary, self._session.work.known_types())) or "none"
            text = self.fontMetrics().elidedText(f"Inputs: {summary}", Qt.TextElideMode.ElideRight, 220)
            self.inputs.setText(text.replace("&", "&&"))

    def _show_choice(self) -> None:
        inputs = self._session.results.inputs
        described = inputs.answer.description if inputs.answer else ""
        self.inputs.setToolTip(tooltip(sentence(inputs.failure.message) if inputs.failure else described))


def _summary(type_: Type) -> str:
    if not isinstance(type_, TensorType):
        return str(type_)
    shape = "?" if type_.sizes is None else format_sizes(type_.sizes)
    return f"{shape} {type_.device}" if type_.device else shape
