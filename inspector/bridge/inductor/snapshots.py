"""FX graphs as plain data, which stays as it is while the compiler goes on editing the graph."""

from __future__ import annotations

import operator
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import compress
from typing import Any

from torch import fx

OUTPUT = "output"
ALIAS = "alias"
"""The `op` of a statement that stands for its one argument, as a placeholder does once it is bound."""

_PLAIN = (bool, int, float, complex, str)


@dataclass(frozen=True, slots=True)
class Ref:
    """The value of the statement with this key."""

    key: str


@dataclass(frozen=True, eq=False, slots=True)
class Statement:
    """One node. Two snapshots hold the very same statement for as long as the node is unchanged."""

    op: str
    target: Any
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    meta: Mapping[str, Any] = field(default_factory=dict)
    held: Any = None
    """What a `get_attr` or `call_module` names. A subgraph is a snapshot."""
    operands: tuple[str, ...] = field(init=False)

    def __post_init__(self) -> None:
        keys: list[str] = []
        map_refs((self.args, self.kwargs), lambda ref: keys.append(ref.key))
        object.__setattr__(self, "operands", tuple(keys))

    def mapped(self, change: Callable[[Ref], Any]) -> Statement:
        return replace(self, args=map_refs(self.args, change), kwargs=map_refs(self.kwargs, change))

    def is_like(self, other: Statement) -> bool:
        mine, theirs = ((each.op, each.target, each.args, each.kwargs) for each in (self, other))
        return self.held is other.held and _equal(mine, theirs)

    @property
    def value(self) -> Any:
        """The fake tensor or symbol that the compiler computed for it, if any."""
        return self.meta.get("val", self.meta.get("example_value"))


Snapshot = dict[str, Statement]
"""The statements in the graph's order, by keys that are the nodes' first names."""


def call(target: Any, *args: Any, meta: Mapping[str, Any] | None = None) -> Statement:
    return Statement("call_function", target, args, meta=meta or {})


def alias(value: Any) -> Statement:
    return Statement(ALIAS, None, (value,))


def map_refs(value: Any, change: Callable[[Ref], Any]) -> Any:
    return fx.node.map_aggregate(value, lambda leaf: change(leaf) if isinstance(leaf, Ref) else leaf)


def results_of(snapshot: Snapshot) -> list[Any]:
    returned = snapshot[OUTPUT].args[0]
    return list(returned) if isinstance(returned, list | tuple) else [returned]


def placeholders_of(snapshot: Snapshot) -> list[str]:
    return [key for key, statement in snapshot.items() if statement.op == "placeholder"]


def needed_for(snapshot: Snapshot, roots: Iterable[str]) -> set[str]:
    needed, pending = set(), list(roots)
    while pending:
        if (key := pending.pop()) not in needed:
            needed.add(key)
            pending += snapshot[key].operands
    return needed


def changed_keys(snapshot: Snapshot, earlier: Snapshot) -> list[str]:
    """Of the statements that are new or other. This is asked of a whole graph at each step, so it loops in C."""
    return list(compress(snapshot, map(operator.is_not, snapshot.values(), map(earlier.get, snapshot))))


def is_same(before: Snapshot, after: Snapshot) -> bool:
    return list(before.values()) == list(after.values())


class Camera:
    """Takes the snapshots of one graph. A copy of it, in which the nodes have the same names, counts as the same."""

    def __init__(self) -> None:
        self.last: Snapshot = {}
        self._plain: Snapshot = {}
        self._graph: Any = None
        self._keys: dict[Any, str] = {}
        self._seen: dict[Any, tuple[Any, Any, Any, str, Statement]] = {}
        self._inner: dict[str, Camera] = {}

    def take(self, module: Any) -> Snapshot:
        """It gives the last snapshot again if nothing has changed."""
        if module.graph is not self._graph:
            self._graph, self._keys, self._seen = module.graph, {}, {}
        plain, known = {}, self._seen.get
        for node in module.graph.nodes:
            seen = known(node)
            is_untouched = seen and seen[0] is node.target and seen[1] is node._args and seen[2] is node._kwargs
            if not (seen and is_untouched and seen[4].held is None):
                key, statement = self.key(node), self._statement(module, node, bool(is_untouched))
                seen = self._seen[node] = node.target, node._args, node._kwargs, key, statement
            plain[seen[3]] = seen[4]
        self._plain = plain
        if not is_same(self.last, now := self.developed(self._plain)):
            self.last = now
        return self.last

    def developed(self, plain: Snapshot) -> Snapshot:
        """What is shown for these statements, of which there is one a node."""
        return plain

    def key(self, node: Any) -> str:
        if node not in self._keys:
            self._keys[node] = OUTPUT if node.op == "output" else "output_" if node.name == OUTPUT else node.name
        return self._keys[node]

    def known_key(self, node: Any) -> str | None:
        return self._keys.get(node)

    def shows(self, graph: Any) -> bool:
        return graph is self._graph or any(inner.shows(graph) for inner in self._inner.values())

    def _statement(self, module: Any, node: Any, is_untouched: bool) -> Statement:
        old = self._plain.get(self.key(node))
        held = self._held(module, node.target) if node.op in ("get_attr", "call_module") else None
        if old and is_untouched and held is old.held:
            return old
        args, kwargs = fx.node.map_arg((node.args, node.kwargs), lambda operand: Ref(self.key(operand)))
        # A pass often makes a node first and describes it later, so what is missing now is looked up then.
        new = Statement(node.op, node.target, args, kwargs, ChainMap(dict(node.meta), node.meta), held)
        return old if old and old.is_like(new) else new

    def _held(self, module: Any, path: str) -> Any:
        held = reduce(lambda owner, name: getattr(owner, name, None), path.split("."), module)
        return self._inner.setdefault(path, type(self)()).take(held) if isinstance(held, fx.GraphModule) else held


def _equal(a: Any, b: Any) -> bool:
    """Python's own test takes 1 for 1.0, and adds a guard when it meets a symbol."""
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_equal, a, b))
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return _equal(list(a.items()), list(b.items()))
    if isinstance(a, slice) and isinstance(b, slice):
        return _equal((a.start, a.stop, a.step), (b.start, b.stop, b.step))
    return a is b or (isinstance(a, (*_PLAIN, Ref)) and type(a) is type(b) and repr(a) == repr(b))
