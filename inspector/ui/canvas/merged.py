"""A canvas for the merged graph of two steps, in which removed nodes have their old places."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from inspector.layout.diagram import Diagram
from inspector.layout.items import Item, Kind
from inspector.ui.canvas.changes import Change, StepView
from inspector.ui.canvas.widget import Canvas

if TYPE_CHECKING:
    from inspector.debug.graph_diff.diff import GraphDiff

_MOST_REVEALED = 40


class Differences(StepView):
    """The drawing of a diff, with its marked items in the program's order. Making one does not touch Qt."""

    def __init__(self, diff: GraphDiff) -> None:
        self.diagram = diagram = Diagram(diff.merged)
        if any(
            diagram.frame.hides(diff.merged.nodes[site[-1]]) for site in (*diff.changed, *diff.added, *diff.removed)
        ):
            diagram.folding.every_node = True
            diagram.arrange()
        super().__init__(diagram)
        marked: dict[Item, Change] = {}
        for change, sites in {
            Change.CHANGED: diff.changed,
            Change.ADDED: diff.added,
            Change.REMOVED: diff.removed,
        }.items():
            for site in sites:
                # A constant or an attribute is drawn inside its user, which the diff judges by their contents.
                marked |= {item: change for item in diagram.hosts(site) if site == item.site or site in item.calls}
        self.items = _outermost(diagram.root, marked)
        diagram.folding.revealed = self.to_reveal()
        diagram.arrange()

    def to_reveal(self) -> set[Hashable]:
        """Checks and bookkeeping stay folded, with a count of the differences inside."""
        diagram, first = self._diagram, list(self.items)[:_MOST_REVEALED]
        return diagram.closed_around(item for item in first if item.weight or len(self.items) == 1)


def _outermost(box: Item, marked: dict[Item, Change]) -> dict[Item, Change]:
    """A box that came or went as a whole stands for all that is in it."""
    found: dict[Item, Change] = {}
    for item in box.children:
        operators = {marked.get(inner) for inner in item.walk() if inner.kind is Kind.OPERATOR}
        whole = next((change for change in (Change.ADDED, Change.REMOVED) if operators == {change}), None)
        if whole and item.kind is not Kind.SECTION:
            found[item] = whole
        else:
            found |= ({item: marked[item]} if item in marked else {}) | _outermost(item, marked)
    return found


class MergedCanvas(Canvas):
    def show_differences(self, differences: Differences) -> None:
        """The view starts at the first of them."""
        self.show_diagram(differences.diagram)
        self._step, self.look.marks = differences, differences.marks()
        self._move(None, self._area(next(iter(self.look.marks.changes), None)))
        self.settle()
        self._repaint_all()
