"""What a step did, in terms of the drawing: items that it added or changed, and ghosts of those that it removed."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Literal, NamedTuple

from inspector.ir.edits import SetInput
from inspector.ir.graph import CALLS, Node, Value
from inspector.ir.journal import Step
from inspector.layout.cards import Card, card_of, main_operator
from inspector.layout.detours import Detours
from inspector.layout.diagram import Diagram
from inspector.layout.grouping import short_name
from inspector.layout.items import Item
from inspector.layout.outline import operator_item
from inspector.layout.problem import Point
from inspector.layout.scene import Rect, Scene, around

_MOST_GHOSTS, _MOST_REVEALED, _MOST_HOSTS, _TALLEST_CARD = 12, 8, 200, 80


class Change(Enum):
    """Each has a sign as well as a colour."""

    ADDED = "+"
    CHANGED = "Δ"
    REMOVED = "−"


class Ghost(NamedTuple):
    """A removed node. It is tied to the card that it stands `beside` only if that is its heir or made its input."""

    key: Hashable
    card: Card
    rect: Rect
    beside: int
    tether: list[Point]
    has_heir: bool
    fate: str


class _Removal(NamedTuple):
    item: Item
    neighbour: Item
    tie: Literal["heir", "input", "none"]


@dataclass
class Marks:
    """By index in the scene."""

    changes: dict[int, Change] = field(default_factory=dict)
    inside: dict[int, int] = field(default_factory=dict)
    """For a closed box, how many of its items the step touched."""
    ghosts: list[Ghost] = field(default_factory=list)
    near: int | None = None
    """Where a step happened that has left no mark, since its ghosts are not wanted."""

    def kinds(self) -> list[Change]:
        present = {*self.changes.values(), *([Change.REMOVED] if self.ghosts else [])}
        return [change for change in Change if change in present]

    def area(self, scene: Scene, reach: float) -> Rect | None:
        """Around the marks, or as many as start within `reach` above or below the first."""
        rects = [rect for ghost in self.ghosts for rect in (scene.rect(ghost.beside), ghost.rect)]
        rects += [scene.rect(index) for index in [*self.changes, self.near][:50] if index]
        return around([rect for rect in rects if abs(rect[1] - rects[0][1]) < reach])


class StepView:
    """A step that has just been applied, seen in a diagram that has caught up with it."""

    def __init__(self, diagram: Diagram, step: Step | None = None) -> None:
        self._diagram, self._copies = diagram, bool(step and step.copied)
        self._is_fold = bool(step and step.tensors)
        self.items: dict[Item, Change] = {}
        self._removed: list[_Removal] = []
        self._reshaped: list[Item] = []
        if step:
            self._find(step)

    def _find(self, step: Step) -> None:
        diagram, touched = self._diagram, step.touched()
        program, frame = diagram.program, diagram.frame
        gone = [program.nodes[id_] for id_ in sorted(touched.removed)]
        drawn = [node for node in gone if not frame.literal(node) and not (self._copies and node.kind in CALLS)]
        for id_ in sorted(touched.added) + sorted(touched.changed - (bystanders(step, diagram) if drawn else set())):
            is_added = id_ in touched.added
            if is_added and program.nodes[id_].kind == "prim::Constant" and self._copies:
                continue
            for item in diagram.showing(program.nodes[id_])[:_MOST_HOSTS]:
                is_new = is_added and any(id_ in site for site in (item.site or (), *item.calls))
                if is_new or item not in self.items:
                    self.items[item] = Change.ADDED if is_new else Change.CHANGED
                if is_new:
                    self._reshaped.append(item)
        if self._copies and self._reshaped:
            # The users of an inlined call's result are rewired, but nothing about them is new.
            self.items = dict.fromkeys(self._reshaped, Change.ADDED)
        heirs = {old: program.values[new] for old, new in step.replaced}
        # A literal has no card to miss. It gets a ghost only if the step would otherwise leave no trace.
        for node in (drawn if drawn or self.items else gone)[:_MOST_GHOSTS]:
            if removal := self._removal(node, heirs):
                self._removed.append(removal)
                self._reshaped += [removal.neighbour] if drawn else []
        if not self.items and not self._removed and step.subject in program.nodes:
            self.items.update(dict.fromkeys(diagram.showing(program.nodes[step.subject]), Change.CHANGED))

    def _removal(self, gone: Node, heirs: dict[int, Value]) -> _Removal | None:
        """It stands beside the maker of what took its place, or of one of its inputs, or whatever came before it."""
        diagram = self._diagram
        item = operator_item(gone, diagram.frame)
        if heir := self._maker([heirs[value.id] for value in gone.outputs if value.id in heirs]):
            return _Removal(item, heir, "heir")
        if maker := self._maker(gone.inputs):
            return _Removal(item, maker, "input")
        node = next(outer for outer in gone.ancestors() if outer.block.head.alive or outer.parent is None)
        for _ in range(_MOST_HOSTS):
            node = node.previous if node is not node.block.head else node
            if node.alive and not diagram.frame.literal(node):
                return next((_Removal(item, neighbour, "none") for neighbour in diagram.showing(node)), None)
        return None

    def _maker(self, values: Sequence[Value]) -> Item | None:
        diagram = self._diagram
        for value in values:
            if value.node.alive and isinstance(diagram.frame.resolve(value), tuple):
                is_here = diagram.is_in_entry(value.node)
                if found := diagram.hosts((value.id,)) if is_here else diagram.showing(value.node):
                    return found[0]
        return None

    def subjects(self) -> list[Item]:
        return [*self._reshaped, *self.items, *(removal.neighbour for removal in self._removed)]

    def to_reveal(self) -> set[Hashable]:
        """The boxes to open. Inlining leaves the picture as it is, and so does a new argument in a library module."""
        subjects = self.subjects()
        if self._copies and subjects:
            chains = [self._diagram.boxes_around(item) for item in (*subjects[:_MOST_HOSTS], subjects[-1])]
            shared = set.intersection(*map(set, chains))
            subjects = [next(box for box in chains[0] if box in shared)] if len(subjects) > 1 else subjects
        shown = []
        for item in subjects[:_MOST_REVEALED]:
            boxes = self._diagram.boxes_around(item)
            quiet = [box for box in boxes if box.starts_closed]
            shown.append(quiet[-1] if quiet and (self._copies or item not in self._reshaped) else item)
        return self._diagram.closed_around(shown)

    def marks(self, ghosts: bool = True) -> Marks:
        marks, scene = Marks(), self._diagram.scene
        for item, change in self.items.items():
            if (index := self._diagram.index_of(item)) is None:
                continue
            shown = scene.item(index)
            if shown.key == item.key or (shown.is_library and main_operator(shown) is item):
                marks.changes[index] = change
            else:
                marks.changes.setdefault(index, Change.CHANGED)
                marks.inside[index] = marks.inside.get(index, 0) + 1
        detours, placed = Detours(scene), []
        for item, neighbour, tie in self._removed if ghosts else ():
            if (index := self._diagram.index_of(neighbour)) is not None:
                card = card_of(replace(item, name=short_name(item.scope)))
                left, top, right, bottom = scene.rect(index)
                beside = left, top, right, min(bottom, top + _TALLEST_CARD)
                placed.append((item.key, card, detours.place(card.width, card.height, beside), index, beside, tie))
        for key, card, rect, index, beside, tie in placed:
            tether = [] if tie == "none" else detours.route(rect, beside)
            fate = "" if tie != "heir" else "folded in" if self._is_fold else "replaced"
            marks.ghosts.append(Ghost(key, card, rect, index, tether, tie == "heir", fate))
        for removal in () if ghosts or marks.changes else self._removed:
            marks.near = marks.near or self._diagram.index_of(removal.neighbour)
        return marks


def bystanders(step: Step, diagram: Diagram) -> set[int]:
    """The nodes that a step only rewired from a value that went to its heir, and whose cards stay as they were."""
    values = diagram.program.values
    heirs = {new for _, new in step.replaced if new not in values or not diagram.frame.literal(values[new].node)}
    rewired, others = set[int](), set[int]()
    for edit in step.edits:
        if isinstance(edit, SetInput) and edit.new in heirs:
            rewired.add(edit.node)
        elif hasattr(edit, "node"):
            others.add(edit.node)
    return rewired - others
