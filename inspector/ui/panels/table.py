"""Every panel. A new one needs its file and a row here, and gets a dock, a menu entry and a shortcut."""

from pkgutil import resolve_name
from typing import NamedTuple

from PySide6.QtCore import Qt

from inspector.ui.session.session import Session
from inspector.ui.views.panel import Panel

LEFT, RIGHT = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea
BOTTOM = Qt.DockWidgetArea.BottomDockWidgetArea
"""Panels at the bottom take turns in one drawer; those at a side are stacked."""


class PanelRow(NamedTuple):
    """A panel, and where it is docked."""

    name: str
    title: str
    source: str
    """Its module in this folder and its class, which are imported when it is first shown."""
    area: Qt.DockWidgetArea
    at_start: bool = False
    """Otherwise it stays closed until it is asked for."""
    has_button: bool = False
    """It has a button of its own in the status bar."""
    holds_a_result: bool = False
    """It shows the result of a job, and so closes when another file is opened."""
    overlay: str = ""
    """It opens with this overlay, and closes with it."""

    def make(self, session: Session, *controllers: object) -> Panel:
        panel: Panel = resolve_name(f"{__package__}.{self.source}")(session, *controllers)
        return panel


PANELS = (
    PanelRow("passes", "Passes", "passes:PassesPanel", LEFT, at_start=True),
    PanelRow("step", "This step", "step:StepPanel", RIGHT, at_start=True),
    PanelRow("selection", "Selection", "selection:SelectionPanel", RIGHT),
    PanelRow("ir", "IR", "ir_text:IRPanel", BOTTOM, has_button=True),
    PanelRow("source", "Source", "source:SourcePanel", BOTTOM, has_button=True),
    PanelRow("inputs", "Inputs", "inputs:InputsPanel", BOTTOM, has_button=True),
    PanelRow("compare", "Compare", "compare:ComparePanel", BOTTOM, has_button=True, holds_a_result=True),
    PanelRow("problems", "Problems", "problems:ProblemsPanel", BOTTOM, has_button=True),
    PanelRow("tensor", "Tensor", "tensor:TensorPanel", BOTTOM),
    PanelRow("module", "Module", "module:ModulePanel", BOTTOM),
    PanelRow("memory", "Memory", "memory:MemoryPanel", BOTTOM),
    PanelRow("blame", "Blame", "blame:BlamePanel", RIGHT, holds_a_result=True),
    PanelRow("fuzz", "Fuzz", "fuzz:FuzzPanel", RIGHT, holds_a_result=True),
    PanelRow("storage", "Storage", "storage:StoragePanel", BOTTOM, overlay="overlap"),
    PanelRow("values", "Values", "values:ValuesPanel", BOTTOM, holds_a_result=True),
    PanelRow("pair", "Pair", "pair:PairPanel", BOTTOM, holds_a_result=True),
    PanelRow("diff", "Diff", "diff:DiffPanel", BOTTOM),
    PanelRow("pytorch", "PyTorch", "pytorch:PyTorchPanel", BOTTOM, holds_a_result=True),
    PanelRow("lesson", "Lesson", "lesson:LessonPanel", LEFT),
    PanelRow("pipeline", "Pipeline", "pipeline:PipelinePanel", LEFT),
    PanelRow("notices", "Notices", "notices:NoticesPanel", BOTTOM),
)
