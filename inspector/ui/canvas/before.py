"""The left half of a side-by-side view: the graph before some steps, with what they will change and remove."""

from collections.abc import Sequence

from inspector.ir.graph import CALLS
from inspector.ir.journal import Step
from inspector.layout.diagram import Diagram
from inspector.layout.problem import Point
from inspector.layout.scene import Rect, Scene, around
from inspector.ui.canvas.changes import Change, Marks, StepView, bystanders


def as_one(steps: Sequence[Step]) -> Step | None:
    """Several steps as if they were one, for marking what they touch."""
    if len(steps) < 2:
        return steps[0] if steps else None
    edits, replaced = (edit for it in steps for edit in it.edits), (pair for it in steps for pair in it.replaced)
    return Step("", "", "", edits=tuple(edits), replaced=tuple(replaced))


class BeforeView(StepView):
    """A step that is about to be applied, seen in a diagram of the program before it."""

    def __init__(self, diagram: Diagram, step: Step) -> None:
        super().__init__(diagram)
        nodes, touched = diagram.program.nodes, step.touched()
        gone = [nodes[id_] for id_ in sorted(touched.removed) if id_ in nodes and nodes[id_].alive]
        drawn = [node for node in gone if not (diagram.frame.literal(node) or diagram.frame.hides(node))]
        for id_ in sorted(touched.changed - (bystanders(step, diagram) if drawn else set())):
            if id_ in nodes and nodes[id_].alive and not step.copied:
                self.items.update(dict.fromkeys(diagram.showing(nodes[id_]), Change.CHANGED))
        for node in drawn:
            is_inlined = node.kind in CALLS and bool(step.copied)
            self.items.update(dict.fromkeys(diagram.showing(node), Change.CHANGED if is_inlined else Change.REMOVED))


def offset(before: Scene, after: Scene, marks: Marks) -> Point:
    """What to add to a point of the scene after a step to get the same spot before it, judged near the step's marks."""
    near = next(iter([*marks.changes, *(ghost.beside for ghost in marks.ghosts)]), marks.near)
    height = after.rects[near, 1] if near else 0
    shared = [(index, before.by_key[key]) for key, index in after.by_key.items() if key in before.by_key]
    above = [pair for pair in shared if after.rects[pair[0], 1] <= height] or shared
    if not above:
        return 0, 0
    new, old = min(above, key=lambda pair: (pair[0] != near, abs(after.rects[pair[0], 1] - height)))
    return before.anchor(old)[0] - after.anchor(new)[0], before.anchor(old)[1] - after.anchor(new)[1]


def joint_area(panes: Sequence[tuple[Scene, Marks, Point]], reach: float) -> Rect | None:
    """Around the marks of several panes, each given with its `offset`, in the scene after the step."""
    areas = [
        (area[0] - dx, area[1] - dy, area[2] - dx, area[3] - dy)
        for scene, marks, (dx, dy) in panes
        if (area := marks.area(scene, reach))
    ]
    return around(areas)
