"""Which boxes are open."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from inspector.layout.items import Item, Kind

_CARDS_AT_FIRST = 320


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

    @staticmethod
    def at_first(root: Item) -> Folding:
        """As deep as a reader can take in. A box is counted as one card and what it adds when it opens."""
        added: Counter[int] = Counter()
        pending = [(root, 0)]
        while pending:
            item, depth = pending.pop()
            if item.children and not item.starts_closed:
                depth = max(depth, len(item.scope)) if item.kind is Kind.MODULE else depth
                added[depth] += len(item.children) - 1
                pending += [(child, depth) for child in item.children if child.children]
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


def handle(item: Item) -> Hashable:
    """A module goes by its path, so that it stays open or closed when it is inlined."""
    return ".".join(item.scope) if item.kind is Kind.MODULE else item.key
