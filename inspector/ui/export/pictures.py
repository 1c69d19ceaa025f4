"""Pictures of a program, written with no display, from the geometry and the painter that the window uses."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.errors import InspectorError
from inspector.formats.outputs import replacing
from inspector.ir.graph import Site
from inspector.ir.journal import Journal, Step
from inspector.ir.program import Program
from inspector.ir.twin import Twin
from inspector.layout.diagram import Diagram
from inspector.layout.export import to_json
from inspector.layout.folding import Folding
from inspector.layout.scene import Rect, Scene
from inspector.workspace.overlays.overlay import EdgeLabel, Overlay

if TYPE_CHECKING:
    from inspector.ui.canvas.changes import StepView
    from inspector.ui.canvas.look import Look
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
    alone: Hashable | None = None
    names_all: bool = False


@dataclass(frozen=True)
class Framing:
    """How a picture is made a slide."""

    title: str
    subtitle: str
    window: Rect | None = None
    """The part of the scene to show. By default that is the step."""
    before: tuple[int, Shown] | None = None
    """An earlier position to show on the left, and how that looks."""


def framing_of(work: Investigation) -> Framing:
    """The title of the step on show, and under it where that step is."""
    journal, step = work.journal, work.step
    if step is None:
        return Framing(work.path.name, "As loaded")
    run = journal.passes[journal.stage_of(journal.position)]
    where = f"step {journal.position:,} of {len(journal.steps):,}, in {run.name}"
    return Framing(step.title, "  ·  ".join([work.path.name, where, *step.formula.splitlines()[:3]]))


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


def export(
    work: Investigation, report: Report, path: Path, position: int, shown: Shown, framing: Framing | None = None
) -> None:
    """A job that draws the graph as the window shows it: all of it, or with a framing, one slide."""
    from inspector.workspace.recordings.saving import require_harmless

    require_harmless(work, path)
    with work.journal.visiting(position):
        if framing:
            write_slide(work.journal, path, shown, framing)
        else:
            _write(work.program, path, shown)


def write_slide(journal: Journal, path: Path, shown: Shown, framing: Framing) -> None:
    from inspector.ui.canvas.before import BeforeView, offset
    from inspector.ui.canvas.slide import Pane, Slide

    suffix = _suffix(path, SUFFIXES[:2])
    panes = [Pane(*_dressed(journal.program, shown, ghosts=framing.before is None))]
    if framing.before:
        (position, earlier), twin, after = framing.before, Twin(journal), panes[0]
        twin.seek(position)
        scene, look = _dressed(twin.program, earlier, BeforeView)
        panes = [
            Pane(scene, look, "Before", offset(scene, after.scene, after.look.marks)),
            after._replace(caption="After"),
        ]
    slide = Slide(panes, framing.title, framing.subtitle, framing.window)
    data = slide.png() if suffix == ".png" else slide.svg()
    with replacing(path) as file:
        file.write(data)


def _write(program: Program, path: Path, shown: Shown) -> None:
    from inspector.ui.canvas.sheet import Sheet

    suffix = _suffix(path, SUFFIXES)
    sheet = Sheet(*_dressed(program, shown))
    data = {".png": sheet.png, ".svg": sheet.svg, ".dot": sheet.dot}[suffix]()
    with replacing(path) as file:
        file.write(data)


def _suffix(path: Path, known: tuple[str, ...]) -> str:
    if path.suffix.lower() not in known:
        raise InspectorError(f"cannot tell what to write to {path.name}: end its name in {', '.join(known)}")
    return path.suffix.lower()


def _dressed(
    program: Program, shown: Shown, view: Callable[[Diagram, Step], StepView] | None = None, ghosts: bool = True
) -> tuple[Scene, Look]:
    from inspector.ui.canvas.changes import StepView
    from inspector.ui.canvas.sheet import look_of

    diagram = Diagram(program, shown.folding)
    step = (view or StepView)(diagram, shown.step) if shown.step else None
    if step and shown.folding is None:
        diagram.folding.revealed = step.to_reveal()
    diagram.only, diagram.alone = shown.only, shown.alone
    diagram.arrange()
    look = look_of(diagram, shown.theme, shown.overlay, shown.labels, step.marks(ghosts) if step else None)
    look.names_all = shown.names_all
    return diagram.scene, look
