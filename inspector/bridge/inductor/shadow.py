"""A `GraphModule` of our own that is edited to match one snapshot after another."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import fx

from inspector.bridge.inductor.snapshots import ALIAS, OUTPUT, Ref, Snapshot, Statement, map_refs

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
        self._attributes = 0

    def update(self, snapshot: Snapshot) -> list[Any]:
        """Return the nodes that were made, changed, moved or erased."""
        order, shown, graph = _in_order(snapshot), self._shown, self.module.graph
        is_reordered = [key for key in order if key in shown] != [key for key in self._order if key in snapshot]
        gone = [self.nodes.pop(key) for key in shown.keys() - snapshot.keys() if key in self.nodes]
        touched, renewed, last = [], set[str](), graph._root
        self.replaced, self.has_moved = [], is_reordered
        for key in order:
            statement, old, node = snapshot[key], shown.get(key), self.nodes.get(key)
            if statement is not old or (renewed and not renewed.isdisjoint(statement.operands)):
                if statement.op == ALIAS:
                    self._aliases[key] = map_refs(statement.args[0], self.resolve)
                    gone += [self.nodes.pop(key)] if node else []
                    renewed.add(key)
                    continue
                if node and old and _is_same_operation(old, statement):
                    node.args, node.kwargs = map_refs((statement.args, statement.kwargs), self.resolve)
                else:
                    made = self.nodes[key] = self._create(key, statement, last)
                    self.keys[made] = key
                    if node:
                        gone.append(node)
                        self.replaced.append((node, made))
                    node = made
                    renewed.add(key)
                node.meta = {**statement.meta, **(self._describe(statement) if self._describe else {})}
                touched.append(node)
            if node is not None:
                if is_reordered and last.next is not node:
                    last.append(node)
                    touched.append(node)
                last = node
        for node in gone:
            node.args, node.kwargs = (), {}
        for node in gone:
            graph.erase_node(node)
        self._shown, self._order = snapshot, order
        return touched + gone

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
