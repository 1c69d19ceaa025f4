"""Which boxes are open."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from string import digits

from inspector.layout.grouping import CONTAINERS
from inspector.layout.items import Item, Kind

_CARDS_AT_FIRST, _SMALL_MODEL, _FEWEST_CARDS = 320, 60, 6


@dataclass
class Folding:
    depth: int | None = None
    """Modules with longer paths start closed."""
    everything: bool = False
    """Asides and PyTorch's own modules and functions start open too."""
    chosen: dict[Hashable, bool] = field(default_factory=dict)
    """What the user opened or closed, by `handle`."""
    revealed: set[Hashable] = field(default_factory=set)
    """Open for now, to show a step."""
    every_node: bool = False
    """No-ops are drawn and runs are not gathered, as when everything is open."""

    @property
    def is_tidy(self) -> bool:
        return not (self.everything or self.every_node)

    @staticmethod
    def at_first(root: Item) -> Folding:
        """A big model of repeated blocks shows its structure, and anything else is as deep as a reader can take in."""
        totals = accumulate(cards for _, cards in _openings(root))
        if any(total > _SMALL_MODEL for total in totals) and (around := _around_blocks(root)):
            outer = [box for box in around if not repeats(box)]
            around = outer if sum(len(box.children) - 1 for box in outer) + 1 >= _FEWEST_CARDS else around
            paths = {".".join(box.scope[:end]) for box in around for end in range(1, len(box.scope) + 1)}
            return Folding(0, chosen=dict.fromkeys(sorted(paths), True))
        added: Counter[int] = Counter()
        for depth, cards in _openings(root):
            added[depth] += cards
        cards = 0
        for depth in sorted(added):
            # An almost empty picture helps less than a long one.
            if cards > 12 and cards + added[depth] > _CARDS_AT_FIRST:
                return Folding(depth - 1)
            cards += added[depth]
        return Folding()

    def is_open(self, item: Item) -> bool:
        if not item.is_foldable:
            return item.kind in (Kind.SECTION, Kind.BRANCH)
        key = handle(item)
        if key in self.revealed or key in self.chosen:
            return key in self.revealed or self.chosen[key]
        if item.starts_closed:
            return self.everything
        return item.kind is not Kind.MODULE or self.depth is None or len(item.scope) <= self.depth

    def choose(self, item: Item, is_open: bool) -> None:
        self.revealed.discard(handle(item))
        self.chosen[handle(item)] = is_open


def _openings(root: Item) -> Iterator[tuple[int, int]]:
    """For each box that may start open, the depth of its module and the cards that opening it adds."""
    pending = [(root, 0)]
    while pending:
        item, depth = pending.pop()
        if item.children and not item.starts_closed:
            depth = max(depth, len(item.scope)) if item.kind is Kind.MODULE else depth
            yield depth, len(item.children) - 1
            pending += [(child, depth) for child in item.children if child.children]


def handle(item: Item) -> Hashable:
    """A module goes by its path, so that it stays open or closed when it is inlined."""
    return ".".join(item.scope) if item.kind is Kind.MODULE else item.key


def repeats(box: Item) -> bool:
    """Whether a box is nothing but a stack of blocks of one class."""
    if len(box.children) < 2 or not (detail := box.children[0].detail):
        return False
    return all(child.kind is Kind.MODULE and child.detail == detail for child in box.children)


def _around_blocks(box: Item) -> list[Item]:
    """The boxes that must be open to show the outermost repeated blocks, such as `layers.0` and `layers.1`."""
    inner = [child for child in box.children if child.children and not child.starts_closed]
    modules = [child for child in inner if child.kind is Kind.MODULE and child.detail not in CONTAINERS]
    stems = Counter(path[-1].rstrip(digits) for path in {module.scope for module in modules})
    blocks = [module for module in modules if stems[module.scope[-1].rstrip(digits)] > 1]
    found = [each for child in inner if child not in blocks for each in _around_blocks(child)]
    return [box, *found] if blocks or found else []
