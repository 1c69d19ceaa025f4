"""Pictures of a program, written with no display, from the geometry and the painter that the window uses."""

from pathlib import Path

from inspector.errors import InspectorError
from inspector.formats.outputs import replacing
from inspector.ir.graph import Site
from inspector.ir.journal import Step
from inspector.ir.program import Program
from inspector.layout.diagram import Diagram
from inspector.layout.export import to_dot, to_json
from inspector.layout.folding import Folding
from inspector.workspace.overlay import EdgeLabel, Overlay

SUFFIXES = (".png", ".svg", ".json", ".dot")


def render(
    program: Program,
    path: Path,
    steps: int,
    overlay: Overlay | None = None,
    edge_labels: dict[Site, EdgeLabel] | None = None,
    step: Step | None = None,
    theme: str = "light",
) -> None:
    """`steps` is the length of the pipeline, and `step` one that has just been applied, whose changes are marked.

    JSON has every box open. The others have them as the window does at first.
    """
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InspectorError(f"cannot tell what to write to {path.name}: end its name in {', '.join(SUFFIXES)}")
    if suffix == ".json":
        data = to_json(Diagram(program, Folding(everything=True)).scene, steps).encode()
    elif suffix == ".dot":
        data = to_dot(Diagram(program).scene).encode()
    else:
        from inspector.ui.canvas.sheet import Sheet

        sheet = Sheet(Diagram(program), theme, overlay, edge_labels or {}, step)
        data = sheet.png() if suffix == ".png" else sheet.svg()
    with replacing(path) as file:
        file.write(data)
