"""All that is painted over a scene's bare geometry."""

import re
from collections import Counter
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from inspector.ir.graph import Site
from inspector.ir.journal import Refusal
from inspector.ir.program import Program
from inspector.layout.cards import main_operator
from inspector.layout.diagram import Diagram
from inspector.layout.frames import carried_by
from inspector.layout.items import Item, Kind
from inspector.layout.wording import holds_tensor, is_given_name, shortened, type_text
from inspector.ui.canvas import ink
from inspector.ui.canvas.changes import Change, Marks
from inspector.ui.canvas.placement import Placement
from inspector.ui.widgets.theme import Theme
from inspector.workspace.overlays.overlay import EdgeLabel, Mark, Overlay, Swatch, Tone

_TIMES = re.compile(r"(?<=[\d?*])x(?=[\d?*])")
_URGENT = (Tone.ERROR, Tone.WARNING)


@dataclass
class Look:
    """Sets of numbers are indices in the scene."""

    program: Program
    theme: Theme
    overlay: Overlay | None = None
    pending: bool = False
    placed: Placement = field(default_factory=Placement)
    labels: dict[Site, EdgeLabel] = field(default_factory=dict)
    has_observed_labels: bool = False
    names_all: bool = False
    """Every value is named on its edge, and not only those that the source named."""
    marks: Marks = field(default_factory=Marks)
    selected: int | None = None
    selected_wires: set[int] = field(default_factory=set)
    hovered: int | None = None
    hovered_wires: set[int] = field(default_factory=set)
    highlighted: set[int] = field(default_factory=set)
    highlighted_values: set[Site] = field(default_factory=set)
    highlighted_wires: set[int] = field(default_factory=set)
    pinned: set[int] = field(default_factory=set)
    declined: dict[int, list[Refusal]] = field(default_factory=dict)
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

    def place_overlay(self, diagram: Diagram) -> None:
        """Find what the overlay points at in the diagram's present scene."""
        self.placed = Placement.of(self.overlay, diagram) if self.overlay else Placement()

    # Marks

    @property
    def changes(self) -> dict[int, Change]:
        """A step of an analysis is shown as its node at work, and not as a change."""
        return {} if self.placed.at_work else self.marks.changes

    def mark_on(self, wire: Site) -> Mark | None:
        return self.overlay.marks.get(carried_by(self.program, wire)) if self.overlay else None

    def mark_of(self, item: Item) -> Mark | None:
        """The most urgent of its outputs' marks, else the first; for a graph's output, that of its value."""
        if self.overlay is None:
            return None
        wires = item.inputs if item.kind is Kind.OUTPUT else item.outputs[:1] if item.is_parameter else item.outputs
        if item.node and item.frame and item.calls:
            wires += item.frame.sites(item.node.outputs)
        marks = [mark for wire in wires if (mark := self.mark_on(wire))]
        return next((mark for mark in marks if mark.swatch.tone is Tone.ERROR), marks[0]) if marks else None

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

    def swatch_of(self, item: Item) -> Swatch | None:
        """A closed box takes the colour of a problem inside it, else of its summary, else of most of its contents."""
        mark = self.summary_of(item)
        inside = [swatch for swatch, _ in self.shares(item)] if item.children and self.overlay else []
        urgent = [swatch for tone in _URGENT for swatch in inside if swatch.tone is tone]
        return next(iter(urgent or ([mark.swatch] if mark else inside)), None)

    def has_stop(self, index: int, item: Item) -> bool:
        """One of PyTorch's own modules stands for its main operator."""
        shown = main_operator(item) if self.stop_kinds and item.is_library else item
        return index in self.stops or bool(shown and shown.node and shown.node.kind in self.stop_kinds)

    def is_dimmed(self, index: int, item: Item) -> bool:
        """Whether a card is beside the point: outside an explanation's chain, or passed over by the overlay."""
        if index == self.selected or index in self.highlighted or index in self.placed.turns or index in self.changes:
            return False
        return bool(self.highlighted or (self.overlay and self.overlay.dimmed and not self.swatch_of(item)))

    # Words

    def label_of(self, wire: Site) -> EdgeLabel | None:
        site = carried_by(self.program, wire)
        if label := self.labels.get(site):
            return label._replace(text=_TIMES.sub("×", label.text))
        value = self.program.values.get(site[-1])
        text = shortened(type_text(value.type), 22) if value else ""
        return EdgeLabel(text, False) if text else None

    def name_of(self, wire: Site, always: bool) -> str:
        """Unless it is asked for, a name that only repeats its operator is left out, as are a model's long suffixes."""
        value = self.program.values.get(carried_by(self.program, wire)[-1])
        if value and (always or self.names_all):
            return shortened(repr(value), 24)
        if value is None or not is_given_name(value):
            return ""
        return shortened(f"%{value.base_name}" if self.program.root else repr(value), 24)

    def carries_tensor(self, wire: Site) -> bool:
        value = self.program.values.get(wire[-1])
        return value is None or holds_tensor(value.type)

    # Colours

    def hue(self, color: str) -> str:
        """Under an overlay only the overlay has colour, and all other marks are in ink."""
        return self.theme.text if self.overlay else color

    def color_of(self, change: Change) -> str:
        colors = {Change.ADDED: self.theme.added, Change.CHANGED: self.theme.changed}
        return self.hue(colors.get(change, self.theme.removed))

    def swatch_color(self, swatch: Swatch | None) -> str:
        """It is faded while the overlay is out of date."""
        color = ink.swatch_color(self.theme, swatch) if swatch else self.theme.muted
        return ink.blend(color, self.theme.node_border, 0.5) if self.pending else color
