"""A canvas for the merged graph of two steps, in which removed nodes have their old places."""

from collections.abc import Hashable

from inspector.debug.diff import GraphDiff
from inspector.layout.diagram import Diagram
from inspector.layout.items import Item
from inspector.ui.canvas.changes import Change, StepView
from inspector.ui.canvas.widget import Canvas

_MOST_REVEALED = 40


class _DiffView(StepView):
    def __init__(self, diagram: Diagram, diff: GraphDiff) -> None:
        self._diagram, self._copies, self._removed, self._reshaped = diagram, False, [], []
        marked: dict[Item, Change] = {}
        for sites, change in (
            (diff.changed, Change.CHANGED),
            (diff.added, Change.ADDED),
            (diff.removed, Change.REMOVED),
        ):
            for site in sites:
                for item in diagram.hosts(site):
                    # A constant or an attribute is drawn inside its user, which the diff judges by their contents.
                    if site == item.site or site in item.calls:
                        marked[item] = change
        self.items = {item: marked[item] for item in diagram.root.walk() if item in marked}

    def to_reveal(self) -> set[Hashable]:
        return self._diagram.closed_around(list(self.items)[:_MOST_REVEALED])


class MergedCanvas(Canvas):
    def show_diff(self, diff: GraphDiff) -> dict[Item, Change]:
        """Go to the first difference, and return them all in the program's order."""
        self.show_diagram(diagram := Diagram(diff.merged))
        self._step = view = _DiffView(diagram, diff)
        diagram.folding.revealed = view.to_reveal()
        self._arrange()
        self._first_view()
        self._move(None, self._step_area())
        self.settle()
        return view.items
