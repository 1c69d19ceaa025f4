"""Every panel. A new one needs its file and a row here, and gets a dock, a menu entry and a shortcut."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import Qt

from inspector.ui.panels.blame import BlamePanel
from inspector.ui.panels.compare import ComparePanel
from inspector.ui.panels.diff import DiffPanel
from inspector.ui.panels.inputs import InputsPanel
from inspector.ui.panels.ir_text import IRPanel
from inspector.ui.panels.lesson import LessonPanel
from inspector.ui.panels.memory import MemoryPanel
from inspector.ui.panels.module import ModulePanel
from inspector.ui.panels.notices import NoticesPanel
from inspector.ui.panels.pair import PairPanel
from inspector.ui.panels.passes import PassesPanel
from inspector.ui.panels.pipeline import PipelinePanel
from inspector.ui.panels.problems import ProblemsPanel
from inspector.ui.panels.pytorch import PyTorchPanel
from inspector.ui.panels.selection import SelectionPanel
from inspector.ui.panels.source import SourcePanel
from inspector.ui.panels.step import StepPanel
from inspector.ui.panels.storage import StoragePanel
from inspector.ui.panels.tensor import TensorPanel
from inspector.ui.panels.values import ValuesPanel
from inspector.ui.session.session import Session
from inspector.ui.views.panel import Panel

LEFT, RIGHT = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea
BOTTOM = Qt.DockWidgetArea.BottomDockWidgetArea
"""Panels at the bottom are tabs of one another; those at a side are stacked."""


class PanelRow(NamedTuple):
    """A panel, and where it is docked."""

    name: str
    title: str
    make: Callable[[Session], Panel]
    area: Qt.DockWidgetArea
    at_start: bool = True
    """Otherwise it stays closed until it is asked for."""


PANELS = (
    PanelRow("passes", "Passes", PassesPanel, LEFT),
    PanelRow("step", "This step", StepPanel, RIGHT),
    PanelRow("selection", "Selection", SelectionPanel, RIGHT),
    PanelRow("ir", "IR", IRPanel, BOTTOM),
    PanelRow("source", "Source", SourcePanel, BOTTOM),
    PanelRow("inputs", "Inputs", InputsPanel, BOTTOM),
    PanelRow("compare", "Compare", ComparePanel, BOTTOM),
    PanelRow("problems", "Problems", ProblemsPanel, BOTTOM),
    PanelRow("tensor", "Tensor", TensorPanel, BOTTOM, at_start=False),
    PanelRow("module", "Module", ModulePanel, BOTTOM, at_start=False),
    PanelRow("memory", "Memory", MemoryPanel, BOTTOM, at_start=False),
    PanelRow("storage", "Storage", StoragePanel, BOTTOM, at_start=False),
    PanelRow("blame", "Blame", BlamePanel, BOTTOM, at_start=False),
    PanelRow("values", "Values", ValuesPanel, BOTTOM, at_start=False),
    PanelRow("pair", "Pair", PairPanel, BOTTOM, at_start=False),
    PanelRow("diff", "Diff", DiffPanel, BOTTOM, at_start=False),
    PanelRow("pytorch", "PyTorch", PyTorchPanel, BOTTOM, at_start=False),
    PanelRow("lesson", "Lesson", LessonPanel, LEFT, at_start=False),
    PanelRow("pipeline", "Pipeline", PipelinePanel, LEFT, at_start=False),
    PanelRow("notices", "Notices", NoticesPanel, BOTTOM, at_start=False),
)
