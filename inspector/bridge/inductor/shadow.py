"""A `GraphModule` of our own that is edited to match one snapshot after another."""

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import count, filterfalse
from typing import Any

import torch
from torch import fx

from inspector.bridge.inductor.snapshots import ALIAS, OUTPUT, Ref, Snapshot, Statement, changed_keys, map_refs

Describe = Callable[[Statement], Mapping[str, Any]]
"""Gives what to add to a node's `meta`."""


class Cycle(Exception):
    """A node depends on itself, or on one that is not in the graph."""


def module_of(snapshot: Snapshot, describe: Describe | None = None) -> Any:
    shadow = Shadow(describe)
    shadow.update(snapshot)
    shadow.module.recompile()
    return shadow.module


class Shadow:
    def __init__(self, describe: Describe | None = None) -> None:
        self.module = fx.GraphModule(torch.nn.Module(), fx.Graph())
        self.nodes: dict[str, Any] = {}
        """The node of each statement but the aliases."""
        self.replaced: list[tuple[Any, Any]] = []
        """Each node that the last update took out, with the one that now has its key."""
        self.keys: dict[Any, str] = {}
        """The key of each node that it has ever had."""
        self.has_moved = False
        """Whether the last update changed the order of nodes that stayed."""
        self._describe = describe
        self._shown: Snapshot = {}
        self._order: list[str] = []
        self._aliases: dict[str, Any] = {}
        self._readers: dict[str, set[str]] = defaultdict(set)
        self._attributes = 0

    def update(self, snapshot: Snapshot) -> list[Any]:
        """Return the nodes that were made, changed, moved or erased."""
        shown, graph = self._shown, self.module.graph
        changed, dropped = changed_keys(snapshot, shown), list(filterfalse(snapshot.__contains__, shown))
        self._note_readers(snapshot, changed, dropped)
        order, places = self._ordered(snapshot, changed, dropped)
        gone = [self.nodes.pop(key) for key in dropped if key in self.nodes]
        touched, stale, self.replaced = [], set(changed), []
        pending = list(range(len(order))) if self.has_moved else sorted(map(places.__getitem__, changed))

        def last_before(place: int) -> Any:
            earlier = (self.nodes.get(order[at]) for at in range(place - 1, -1, -1))
            return next((node for node in earlier if node is not None), graph._root)

        while pending:
            key = order[place := heapq.heappop(pending)]
            statement, old, node = snapshot[key], shown.get(key), self.nodes.get(key)
            if key in stale and node and old and _is_same_operation(old, statement):
                node.args, node.kwargs = map_refs((statement.args, statement.kwargs), self.resolve)
            elif key in stale:
                for reader in self._readers[key] - stale:
                    stale.add(reader)
                    if not self.has_moved:
                        heapq.heappush(pending, places[reader])
                gone += [self.nodes.pop(key)] if node else []
                if statement.op == ALIAS:
                    self._aliases[key] = map_refs(statement.args[0], self.resolve)
                    continue
                made = self.nodes[key] = self._create(key, statement, last_before(place))
                self.replaced += [(node, made)] if node else []
                node, self.keys[made] = made, key
            if node and key in stale:
                node.meta = {**statement.meta, **(self._describe(statement) if self._describe else {})}
                touched.append(node)
            if node and self.has_moved and (last := last_before(place)).next is not node:
                last.append(node)
                touched.append(node)
        for node in gone:
            node.args, node.kwargs = (), {}
        for node in gone:
            graph.erase_node(node)
        self._shown, self._order = snapshot, order
        return touched + gone

    def _note_readers(self, snapshot: Snapshot, changed: list[str], dropped: list[str]) -> None:
        for key in (*dropped, *changed):
            for operand in self._shown[key].operands if key in self._shown else ():
                self._readers[operand].discard(key)
            for operand in snapshot[key].operands if key in snapshot else ():
                self._readers[operand].add(key)

    def _ordered(self, snapshot: Snapshot, changed: list[str], dropped: list[str]) -> tuple[list[str], dict[str, int]]:
        """The keys with operands first, and the place of each. Mostly only the changed ones need looking at."""
        before, order = list(filter(snapshot.__contains__, self._order)), list(snapshot)
        places, self.has_moved = dict(zip(order, count())), False
        if (
            order[-1] != OUTPUT
            or list(filter(self._shown.__contains__, order)) != before
            or any(self._readers[key] for key in dropped)
            or any(places.get(used, len(order)) >= places[key] for key in changed for used in snapshot[key].operands)
        ):
            order = _in_order(snapshot)
            places, self.has_moved = dict(zip(order, count())), list(filter(self._shown.__contains__, order)) != before
        return order, places

    def resolve(self, ref: Ref) -> Any:
        return self.nodes[ref.key] if ref.key in self.nodes else self._aliases[ref.key]

    def _create(self, key: str, statement: Statement, last: Any) -> Any:
        name, target = re.sub(r"\W", "_", key.rpartition(":")[2]), statement.target
        if statement.op in ("get_attr", "call_module"):
            self._attributes += 1
            target, held = f"{name}_{self._attributes}", statement.held
            held = module_of(held, self._describe) if isinstance(held, dict) else held
            setattr(self.module, target, held)
        args, kwargs = map_refs((statement.args, statement.kwargs), self.resolve)
        with self.module.graph.inserting_after(last) if last.op != "root" else self.module.graph.inserting_before(None):
            node = self.module.graph.create_node(statement.op, target, tuple(args), dict(kwargs), name)
        if statement.op == "placeholder":
            node.target = node.name  # Only that is sure to be an identifier, and no other's.
        return node


def _is_same_operation(old: Statement, new: Statement) -> bool:
    return old.op == new.op and old.target == new.target and old.held is new.held


def _in_order(snapshot: Snapshot) -> list[str]:
    """A pass may leave a node in front of its operand, and sort the graph only when it ends."""
    placed: dict[str, None] = {}
    for key, statement in snapshot.items():
        for operand in statement.operands:
            if operand not in placed:
                _place(operand, snapshot, placed)
        if key != OUTPUT:
            placed[key] = None
    return [*placed, OUTPUT]


def _place(key: str, snapshot: Snapshot, placed: dict[str, None]) -> None:
    path = {key: None}
    while path:
        key = next(reversed(path))
        if key not in snapshot:
            raise Cycle(f"{key} is used, but is no longer in the graph")
        missing = next((operand for operand in snapshot[key].operands if operand not in placed), None)
        if missing in path:
            raise Cycle(f"{missing} depends on itself")
        if missing is None:
            placed[key] = path.pop(key)
        else:
            path[missing] = None
