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
"""Panels at the bottom take turns in one drawer; those at a side are stacked."""


class PanelRow(NamedTuple):
    """A panel, and where it is docked."""

    name: str
    title: str
    make: Callable[[Session], Panel]
    area: Qt.DockWidgetArea
    at_start: bool = False
    """Otherwise it stays closed until it is asked for."""
    has_button: bool = False
    """It has a button of its own in the status bar."""
    overlay: str = ""
    """It opens with this overlay, and closes with it."""


PANELS = (
    PanelRow("passes", "Passes", PassesPanel, LEFT, at_start=True),
    PanelRow("step", "This step", StepPanel, RIGHT, at_start=True),
    PanelRow("selection", "Selection", SelectionPanel, RIGHT),
    PanelRow("ir", "IR", IRPanel, BOTTOM, has_button=True),
    PanelRow("source", "Source", SourcePanel, BOTTOM, has_button=True),
    PanelRow("inputs", "Inputs", InputsPanel, BOTTOM, has_button=True),
    PanelRow("compare", "Compare", ComparePanel, BOTTOM, has_button=True),
    PanelRow("problems", "Problems", ProblemsPanel, BOTTOM, has_button=True),
    PanelRow("tensor", "Tensor", TensorPanel, BOTTOM),
    PanelRow("module", "Module", ModulePanel, BOTTOM),
    PanelRow("memory", "Memory", MemoryPanel, BOTTOM),
    PanelRow("blame", "Blame", BlamePanel, RIGHT),
    PanelRow("storage", "Storage", StoragePanel, BOTTOM, overlay="overlap"),
    PanelRow("values", "Values", ValuesPanel, BOTTOM),
    PanelRow("pair", "Pair", PairPanel, BOTTOM),
    PanelRow("diff", "Diff", DiffPanel, BOTTOM),
    PanelRow("pytorch", "PyTorch", PyTorchPanel, BOTTOM),
    PanelRow("lesson", "Lesson", LessonPanel, LEFT),
    PanelRow("pipeline", "Pipeline", PipelinePanel, LEFT),
    PanelRow("notices", "Notices", NoticesPanel, BOTTOM),
)
