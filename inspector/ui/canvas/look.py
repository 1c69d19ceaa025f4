"""All that is painted over a scene's bare geometry."""

import re
from collections import Counter
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from inspector.ir.graph import Site
from inspector.ir.program import Program
from inspector.layout.cards import main_operator
from inspector.layout.diagram import Diagram
from inspector.layout.items import Item, Kind
from inspector.layout.scene import Indices
from inspector.layout.wording import holds_tensor, shortened, type_text
from inspector.ui.canvas.changes import Change, Marks
from inspector.ui.widgets.theme import Theme
from inspector.workspace.overlays.overlay import EdgeLabel, Link, Mark, Overlay, Swatch, Tone

_TIMES = re.compile(r"(?<=[\d?*])x(?=[\d?*])")
_URGENT = (Tone.ERROR, Tone.WARNING)


@dataclass
class Look:
    """Sets of numbers are indices in the scene."""

    program: Program
    theme: Theme
    overlay: Overlay | None = None
    pending: bool = False
    labels: dict[Site, EdgeLabel] = field(default_factory=dict)
    has_observed_labels: bool = False
    marks: Marks = field(default_factory=Marks)
    links: list[tuple[int, int, Link]] = field(default_factory=list)
    link_ends: Indices = field(default_factory=lambda: np.zeros((0, 2), np.intp))
    selected: int | None = None
    selected_wires: set[int] = field(default_factory=set)
    hovered: int | None = None
    highlighted: set[int] = field(default_factory=set)
    highlighted_wires: set[int] = field(default_factory=set)
    pinned: set[int] = field(default_factory=set)
    stops: set[int] = field(default_factory=set)
    stop_kinds: frozenset[str] = frozenset()
    """The nodes and the operators that have a breakpoint."""
    _greatest: WeakKeyDictionary[Item, Mark | None] = field(default_factory=WeakKeyDictionary)
    _shares: WeakKeyDictionary[Item, list[tuple[Swatch, int]]] = field(default_factory=WeakKeyDictionary)

    def set_overlay(self, overlay: Overlay | None, pending: bool = False) -> None:
        self.overlay, self.pending = overlay, pending
        self._shares.clear()
        self._greatest.clear()

    def set_labels(self, labels: dict[Site, EdgeLabel]) -> None:
        self.labels, self.has_observed_labels = labels, any(label.observed for label in labels.values())

    def place_links(self, diagram: Diagram) -> None:
        """Find the ends of the overlay's links in the diagram's present scene."""
        links = self.overlay.links if self.overlay else []
        ends = [(diagram.locate(link.source), diagram.locate(link.target), link) for link in links]
        self.links = [(source, target, link) for source, target, link in ends if source and target and source != target]
        self.link_ends = np.array([link[:2] for link in self.links], np.intp).reshape(-1, 2)

    def mark_of(self, item: Item) -> Mark | None:
        """That of its first marked output, or for a graph's output that of its value."""
        if self.overlay is None:
            return None
        marks = self.overlay.marks
        wires = item.inputs if item.kind is Kind.OUTPUT else item.outputs
        if item.node and item.frame and item.calls:
            wires += item.frame.sites(item.node.outputs)
        return next((marks[wire] for wire in wires if wire in marks), None)

    def shares(self, box: Item) -> list[tuple[Swatch, int]]:
        """How many of the operators in a box have each colour."""
        if box not in self._shares:
            marks = [self.mark_of(item) for item in box.walk() if item.kind is Kind.OPERATOR]
            self._shares[box] = Counter(mark.swatch for mark in marks if mark).most_common()
        return self._shares[box]

    def summary_of(self, item: Item) -> Mark | None:
        """Its own mark. On a scale, a closed box has that of the greatest amount in it, which must not be hidden."""
        if not item.children or self.overlay is None:
            return self.mark_of(item)
        if item not in self._greatest:
            marks = filter(None, map(self.mark_of, item.walk()))
            amounts = {mark for mark in marks if mark.swatch.tone is Tone.SCALE}
            most = max(amounts, key=lambda mark: (mark.swatch.level, mark.amount, mark.badge), default=None)
            self._greatest[item] = most._replace(badge=f"≤ {most.badge}") if most and len(amounts) > 1 else most
        return self._greatest[item] or self.mark_of(item)

    def has_stop(self, index: int, item: Item) -> bool:
        """One of PyTorch's own modules stands for its main operator."""
        shown = main_operator(item) if self.stop_kinds and item.is_library else item
        return index in self.stops or bool(shown and shown.node and shown.node.kind in self.stop_kinds)

    def swatch_of(self, item: Item) -> Swatch | None:
        """A closed box takes the colour of a problem inside it, else of its summary, else of most of its contents."""
        mark = self.summary_of(item)
        inside = [swatch for swatch, _ in self.shares(item)] if item.children and self.overlay else []
        urgent = [swatch for tone in _URGENT for swatch in inside if swatch.tone is tone]
        return next(iter(urgent or ([mark.swatch] if mark else inside)), None)

    def label_of(self, wire: Site) -> EdgeLabel | None:
        if label := self.labels.get(wire):
            return label._replace(text=_TIMES.sub("×", label.text))
        value = self.program.values.get(wire[-1])
        text = shortened(type_text(value.type), 22) if value else ""
        return EdgeLabel(text, False) if text else None

    def carries_tensor(self, wire: Site) -> bool:
        value = self.program.values.get(wire[-1])
        return value is None or holds_tensor(value.type)

    def color_of(self, change: Change) -> str:
        theme = self.theme
        return {Change.ADDED: theme.added, Change.CHANGED: theme.changed, Change.REMOVED: theme.removed}[change]
