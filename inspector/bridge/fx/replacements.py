"""Which new value took the place of each one that a change to a live graph left unused."""

from collections.abc import Iterable, Mapping
from typing import Any

from inspector.bridge.fx.entries import Entry
from inspector.bridge.fx.reusing import Redirect
from inspector.bridge.fx.symbols import loaded, values_in
from inspector.bridge.torchao.observers import observes
from inspector.ir.graph import Node, Value
from inspector.ir.program import Program
from inspector.ir.types import TensorType


class Replacements:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._redirects: dict[Node, list[Redirect]] = {}
        self._owners: dict[Node, Any] = {}
        self._misfits: list[Node] = []
        self._trusted: set[Value] = set()
        self._heirs: list[Redirect] = []
        self._guesses: list[Redirect] = []
        self._renewed: set[Any] = set()

    def trust(self, entries: Iterable[Entry]) -> None:
        """The pass itself said of these nodes that others take their places."""
        self._trusted.update(value for entry in entries for value in self._values(entry))

    def note(self, live: Any, redirects: Mapping[Node, list[Redirect]], misfits: list[Node]) -> None:
        for node, pairs in redirects.items():
            earlier = self._redirects.get(node, [])
            further, reached = dict(pairs), {now for _, now in earlier}
            self._redirects[node] = [(was, further.get(now, now)) for was, now in earlier]
            self._redirects[node] += [pair for pair in pairs if pair[0] not in reached]
        self._misfits += misfits
        self._owners.update(dict.fromkeys((*redirects, *misfits), live))

    def doubtful(self) -> dict[Node, Any]:
        """Our nodes that were given an input which does not simply replace the old one, each with its live node."""
        nodes = [
            node
            for node, pairs in self._redirects.items()
            if node.kind != "prim::Return"
            and any(
                not _are_alike(was, now) or (was.uses and was not in self._trusted and not observes(now, was))
                for was, now in pairs
            )
        ]
        found = {node: self._owners[node] for node in (*nodes, *self._misfits) if node.alive}
        self._renewed.update(found.values())
        return found

    def note_heirs(
        self,
        earlier: Mapping[Any, Entry],
        entries: Mapping[Any, Entry],
        replaced: Mapping[Any, Any],
        predecessors: Mapping[Any, tuple[Any, bool]],
        read: Iterable[Any],
    ) -> None:
        """Pair the values that no node which stayed uses, such as those between two rewrites."""
        for old, new in replaced.items():
            for _ in replaced:
                if new in entries or new not in replaced:
                    break
                new = replaced[new]
            if old in earlier and new in entries:
                self._heirs += self._pairs(earlier[old], entries[new])
        for node in read:
            source, is_retraced = predecessors.get(node, (node, False))
            if source not in earlier or node not in entries or node in self._renewed:
                continue
            if not is_retraced:
                self._guesses += self._pairs(earlier[source], entries[node])
            elif any(predecessors.get(user, (None,))[0] is not source for user in node.users):
                self._heirs += self._pairs(earlier[source], entries[node])

    def found(self) -> dict[int, int]:
        """By id. What a node that stayed now uses counts most, and what a changed node now gives least."""
        pairs = [pair for node, each in self._redirects.items() if node.alive for pair in each] + self._heirs
        found: dict[int, int] = {}
        for was, now in pairs:
            if _is_replaced(was, now):
                found.setdefault(was.id, now.id)
        taken = set(found.values())
        return {was.id: now.id for was, now in self._guesses if _is_replaced(was, now) and now.id not in taken} | found

    def _values(self, entry: Entry) -> list[Value]:
        return values_in(loaded(entry.symbol, self._program))

    def _pairs(self, old: Entry, new: Entry) -> list[Redirect]:
        was, now = self._values(old), self._values(new)
        return [pair for pair in zip(was, now, strict=True) if _are_alike(*pair)] if len(was) == len(now) else []


def _is_replaced(was: Value, now: Value) -> bool:
    return was is not now and not was.uses and now.node.alive


def _are_alike(was: Value, now: Value) -> bool:
    a, b = was.type, now.type
    if not isinstance(a, TensorType) or not isinstance(b, TensorType):
        return a == b
    if a.dtype and b.dtype and a.dtype != b.dtype:
        return False
    if a.sizes is None or b.sizes is None:
        return True
    return len(a.sizes) == len(b.sizes) and all(
        None in pair or pair[0] == pair[1] for pair in zip(a.sizes, b.sizes, strict=True)
    )
