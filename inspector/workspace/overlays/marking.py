"""Putting an overlay's marks, which an analysis gives by value, on the sites that the canvas knows."""

from inspector.ir.graph import Value
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.overlays.overlay import Mark, Overlay, legend_of


def finished(overlay: Overlay, look: Look, marks: dict[Value, Mark]) -> Overlay:
    overlay.marks = {site: marks[value] for site, value in look.values() if value in marks}
    overlay.legend = overlay.legend or legend_of(marks.values())
    return overlay
