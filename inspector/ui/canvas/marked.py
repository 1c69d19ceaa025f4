"""What the user or a panel has marked on a graph, by site, and where that is in one scene."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from inspector.ir.graph import Site
from inspector.ir.journal import Refusal
from inspector.layout.diagram import Diagram
from inspector.layout.scene import Edge, Scene
from inspector.ui.canvas.look import Look
from inspector.workspace.engine.sites import node_at


@dataclass
class Marked:
    highlights: list[Site] = field(default_factory=list)
    pins: list[Site] = field(default_factory=list)
    stops: list[Site] = field(default_factory=list)
    refusals: Mapping[int, list[Refusal]] = field(default_factory=dict)
    """By node id."""

    def place(self, look: Look, diagram: Diagram, selection: Site | None) -> None:
        """Give a look the indices of all these, and of the edges of the card that it has selected."""
        scene, values = diagram.scene, set(self.highlights)
        edges = _edges_of(scene, look.selected, selection) if look.selected else []
        look.selected_wires = {wire for edge in edges for wire in edge.wires}
        look.highlighted, look.pinned, look.stops = (
            set(filter(None, map(diagram.locate, sites))) for sites in (self.highlights, self.pins, self.stops)
        )
        look.highlighted_values = values
        look.highlighted_wires = {
            wire
            for each in look.highlighted
            for edge in scene.edges_into(each)
            if edge.source in look.highlighted or any(scene.wires[wire].value in values for wire in edge.wires)
            for wire in edge.wires
        }
        look.declined = {}
        for node, refusals in self.refusals.items():
            items = diagram.showing(diagram.program.nodes[node]) if node_at(diagram.program, (node,)) else []
            for found in filter(None, map(diagram.index_of, items)):
                look.declined.setdefault(found, []).extend(refusals)


def _edges_of(scene: Scene, index: int, site: Site | None) -> list[Edge]:
    """Those of the selected value, from its producer to all its users; for a node, all that reach it and leave it."""
    level = scene.level_of[int(scene.parents[index])]
    wire = next((at for at, wire in enumerate(level.inside.wires, level.first_wire) if wire.value == site), None)
    if wire is not None:
        return scene.net(wire)
    return [] if scene.is_box[index] else [*scene.edges_into(index), *scene.edges_from(index)]
