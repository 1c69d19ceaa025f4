"""Pictures of a program, written with no display, from the geometry and the painter that the window uses."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.errors import InspectorError
from inspector.formats.outputs import replacing
from inspector.ir.graph import Site
from inspector.ir.journal import Step
from inspector.ir.program import Program
from inspector.layout.diagram import Diagram
from inspector.layout.export import to_json
from inspector.layout.folding import Folding
from inspector.workspace.overlays.overlay import EdgeLabel, Overlay

if TYPE_CHECKING:
    from inspector.ui.canvas.sheet import Sheet
    from inspector.workspace.engine.investigation import Investigation
    from inspector.workspace.jobs.messages import Report

SUFFIXES = (".png", ".svg", ".json", ".dot")


@dataclass(frozen=True)
class Shown:
    """All that a picture depends on, beside the program."""

    theme: str = "light"
    overlay: Overlay | None = None
    labels: dict[Site, EdgeLabel] = field(default_factory=dict)
    step: Step | None = None
    """One that has just been applied, whose changes are marked."""
    folding: Folding | None = None
    """Without one, the boxes are as the window has them at first, and those around the step are open."""
    only: set[Hashable] | None = None


def render(
    program: Program,
    path: Path,
    steps: int,
    overlay: Overlay | None = None,
    edge_labels: dict[Site, EdgeLabel] | None = None,
    step: Step | None = None,
    theme: str = "light",
) -> None:
    """`steps` is the length of the pipeline. JSON has every box open."""
    if path.suffix.lower() == ".json":
        with replacing(path) as file:
            file.write(to_json(Diagram(program, Folding(everything=True)).scene, steps).encode())
    else:
        _write(program, path, Shown(theme, overlay, edge_labels or {}, step))


def export(work: Investigation, report: Report, path: Path, position: int, shown: Shown) -> None:
    """A job that draws the graph as the window shows it."""
    from inspector.workspace.recordings.saving import require_harmless

    require_harmless(work, path)
    with work.journal.visiting(position):
        _write(work.program, path, shown)


def _write(program: Program, path: Path, shown: Shown) -> None:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InspectorError(f"cannot tell what to write to {path.name}: end its name in {', '.join(SUFFIXES)}")
    sheet = _sheet(Diagram(program, shown.folding), shown)
    data = {".png": sheet.png, ".svg": sheet.svg, ".dot": sheet.dot}[suffix]()
    with replacing(path) as file:
        file.write(data)


def _sheet(diagram: Diagram, shown: Shown) -> Sheet:
    from inspector.ui.canvas.changes import StepView
    from inspector.ui.canvas.sheet import Sheet

    if shown.step and shown.folding is None:
        diagram.folding.revealed = StepView(diagram, shown.step).to_reveal()
    diagram.only = shown.only
    diagram.arrange()
    return Sheet(diagram, shown.theme, shown.overlay, shown.labels, shown.step)
