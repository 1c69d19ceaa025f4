"""What a step did, in terms of the drawing: items that it added or changed, and ghosts of those that it removed."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from inspector.ir.graph import CALLS, Node, Value
from inspector.ir.journal import Step
from inspector.layout.cards import Card, card_of
from inspector.layout.diagram import Diagram
from inspector.layout.items import Item, Kind
from inspector.layout.outline import operator_item
from inspector.layout.scene import Rect, Scene, touching

_MOST_GHOSTS, _MOST_REVEALED, _MOST_HOSTS, _GHOST_GAP = 12, 8, 200, 28


class Change(Enum):
    """Each has a sign as well as a colour."""

    ADDED = "+"
    CHANGED = "Δ"
    REMOVED = "−"


class Ghost(NamedTuple):
    key: Hashable
    card: Card
    rect: Rect
    beside: int


@dataclass
class Marks:
    """By index in the scene."""

    changes: dict[int, Change] = field(default_factory=dict)
    inside: dict[int, int] = field(default_factory=dict)
    """For a closed box, how many of its items the step touched."""
    ghosts: list[Ghost] = field(default_factory=list)

    def kinds(self) -> list[Change]:
        present = {*self.changes.values(), *([Change.REMOVED] if self.ghosts else [])}
        return [change for change in Change if change in present]


class StepView:
    """A step that has just been applied, seen in a diagram that has caught up with it."""

    def __init__(self, diagram: Diagram, step: Step) -> None:
        self._diagram, self._copies = diagram, bool(step.copied)
        self.items: dict[Item, Change] = {}
        self._removed: list[tuple[Item, Item]] = []
        """What is gone, and an item that it stood next to."""
        self._reshaped: list[Item] = []
        program, touched = diagram.program, step.touched()
        for id_ in sorted(touched.added) + sorted(touched.changed):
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
        gone = [program.nodes[id_] for id_ in sorted(touched.removed)]
        drawn = [node for node in gone if not diagram.frame.literal(node) and not (self._copies and node.kind in CALLS)]
        heirs = {old: program.values[new] for old, new in step.replaced}
        # A literal has no card to miss. It gets a ghost only if the step would otherwise leave no trace.
        for node in (drawn if drawn or self.items else gone)[:_MOST_GHOSTS]:
            if neighbour := self._neighbour(node, heirs):
                self._removed.append((operator_item(node, diagram.frame), neighbour))
                self._reshaped += [neighbour] if drawn else []
        if not self.items and not self._removed and step.subject in program.nodes:
            self.items.update(dict.fromkeys(diagram.showing(program.nodes[step.subject]), Change.CHANGED))

    def _neighbour(self, gone: Node, heirs: dict[int, Value]) -> Item | None:
        """The maker of what took its place, or of one of its inputs, or else whatever came before it."""
        values = [*(heirs[value.id] for value in gone.outputs if value.id in heirs), *gone.inputs]
        makers = [value for value in values if value.node.alive and not self._diagram.frame.literal(value.node)]
        if found := next((item for value in makers for item in self._makers(value)), None):
            return found
        node = next(around for around in gone.ancestors() if around.block.head.alive or around.parent is None)
        for _ in range(_MOST_HOSTS):
            node = node.previous if node is not node.block.head else node
            if node.alive and not self._diagram.frame.literal(node):
                return next(iter(self._diagram.showing(node)), None)
        return None

    def _makers(self, value: Value) -> list[Item]:
        is_here = self._diagram.is_in_entry(value.node)
        return self._diagram.hosts((value.id,)) if is_here else self._diagram.showing(value.node)

    def subjects(self) -> list[Item]:
        return [*self._reshaped, *self.items, *(neighbour for _, neighbour in self._removed)]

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

    def marks(self) -> Marks:
        marks, scene = Marks(), self._diagram.scene
        for item, change in self.items.items():
            if (index := self._diagram.index_of(item)) is None:
                continue
            if scene.item(index).key == item.key:
                marks.changes[index] = change
            else:
                marks.changes.setdefault(index, Change.CHANGED)
                marks.inside[index] = marks.inside.get(index, 0) + 1
        for item, neighbour in self._removed:
            if (index := self._diagram.index_of(neighbour)) is not None:
                card = card_of(item)
                marks.ghosts.append(Ghost(item.key, card, _room_for(card, index, scene, marks.ghosts), index))
        return marks


def _room_for(card: Card, beside: int, scene: Scene, ghosts: list[Ghost]) -> Rect:
    """The first free place to the right of a card's lower edge."""
    _, _, left, bottom = scene.rect(beside)
    top = bottom - 8
    top = max([top, *(ghost.rect[3] + 8 for ghost in ghosts if ghost.beside == beside)])
    band = touching(scene.rects, (left, top - 4, scene.bounds[2], top + card.height + 4)).tolist()
    around = set(scene.around(beside))
    taken = [scene.rect(i) for i in band if i not in around and scene.item(i).kind is not Kind.SECTION]
    taken += [ghost.rect for ghost in ghosts if ghost.rect[1] < top + card.height and ghost.rect[3] > top]
    for obstacle in sorted(taken):
        if obstacle[0] < left + card.width + 2 * _GHOST_GAP:
            left = max(left, obstacle[2])
    return left + _GHOST_GAP, top, left + _GHOST_GAP + card.width, top + card.height
