"""Bringing a program up to its live graph once: finding the nodes to read again, and reading them in order."""

import heapq
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import fx

from inspector.bridge.fx import convention, examples, targets
from inspector.bridge.fx.entries import Entry
from inspector.bridge.fx.importer import Importer
from inspector.bridge.fx.origins import ORIGIN, predecessors
from inspector.bridge.fx.replacements import Replacements
from inspector.bridge.fx.signature import Form, Input
from inspector.bridge.fx.symbols import flat, is_same, loaded, stored, values_in
from inspector.debug.graph_diff.ordering import in_order
from inspector.errors import InspectorError
from inspector.ir.graph import Node, Origin

_FARTHEST = 64
"""How many nodes are looked at to find the one that a new node stands in for."""
_MOST_ORPHANS = 0.25
"""If a larger share of another graph's nodes do not say where they come from, its names mean nothing either."""


class Update:
    def __init__(
        self,
        importer: Importer,
        form: Form,
        entries: dict[Any, Entry],
        inputs: Mapping[Any, Input],
        match: Callable[[], dict[Any, tuple[Any, bool]]],
    ) -> None:
        """`match` finds the predecessors of another graph's nodes by its structure."""
        self._match = match
        self._importer, self._editor, self._program = importer, importer.editor, importer.editor.program
        self._form, self._entries, self._inputs = form, entries, inputs
        self.read: dict[Any, Entry] = {}
        """The live nodes that were read again."""
        self.earlier: dict[Any, Entry] = {}
        """What was known before of each live node that was read again or has gone."""
        self.predecessors: dict[Any, tuple[Any, bool]] = {}
        """For a node of another graph than the last: the node that it comes from, and whether by a retrace."""
        self._replacements = Replacements(self._program)
        self._heirs: dict[Any, Any] = {}
        self._limits: dict[Any, Node] = {}
        self._moved: set[Any] = set()
        self._arguments: Sequence[Any] = ()
        self._is_first = self._is_fresh = self._is_carried = False

    def read_all(self, arguments: Sequence[Any], is_fresh: bool) -> None:
        self._arguments, self._is_first, self._is_fresh = arguments, True, is_fresh
        for node in self._form.graph.nodes:
            self._read(node)

    def bring_up(
        self, arguments: Sequence[Any], touched: Collection[Any] | None, graph: Any, replaced: Mapping[Any, Any]
    ) -> None:
        """`graph` is the one that the entries are of."""
        self._arguments, self._heirs = arguments, {new: old for old, new in replaced.items()}
        self._replacements.trust(self._entries[old] for old in replaced if old in self._entries)
        if touched is None:
            changed = self._scan(graph)
        else:
            self._drop(node for node in touched if node._erased and node in self._entries)
            changed = [node for node in touched if not node._erased and node.graph is graph]
        self._read_again(changed)
        # A node that was only given another input may now compute something else, and then it needs another id.
        if doubtful := self._replacements.doubtful():
            self._editor.spoiled, self._limits, self._is_carried = set(doubtful), {}, False
            self._read_again(doubtful.values())
            self._editor.spoiled = set()
        self._replacements.note_heirs(self.earlier, self._entries, replaced, self.predecessors, self.read)

    def replaced(self) -> dict[int, int]:
        return self._replacements.found()

    def _scan(self, graph: Any) -> list[Any]:
        entries, nodes = self._entries, list(self._form.graph.nodes)
        self._is_carried = self._form.graph is not graph
        if self._is_carried:
            self.predecessors = predecessors(nodes, {node.name: node for node in entries}, graph)
            calls = [node for node in nodes if node.op.startswith("call")]
            if sum(node not in self.predecessors for node in calls) > _MOST_ORPHANS * len(calls):
                self.predecessors = self._match()
        present = set(nodes)
        self._drop([node for node in entries if node not in present])
        self._find_moves(nodes)
        return [
            n for n in nodes if n not in entries or not entries[n].describes(n) or _is_volatile(n) or n in self._moved
        ]

    def _drop(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            self.earlier[node] = self._entries.pop(node)
            self._retire(self.earlier[node])

    def _retire(self, entry: Entry) -> list[Node]:
        nodes = [self._program.nodes[id_] for id_ in entry.nodes]
        self._editor.retired.update(dict.fromkeys(nodes))
        return nodes

    def _before(self, node: Any) -> Entry | None:
        """The entry that a live node had, or that its predecessor did."""
        return self.earlier.get(self.predecessors.get(node, (node,))[0]) or self._entries.get(node)

    def _find_moves(self, nodes: Sequence[Any]) -> None:
        """As many nodes as can stay where they are do, and each is the limit for what is built in front of it."""
        order = {node.id: index for index, node in enumerate(self._program.graph.block.nodes)}
        had = [(node, entry) for node in nodes if (entry := self._before(node)) and entry.nodes]
        places = {entry: order[entry.nodes[0]] for _, entry in had}
        staying = set(in_order(list(places), places))
        self._moved = {node for node, entry in had if entry not in staying}
        firsts = {entry: node for node, entry in reversed(had) if entry in staying}
        starts = {node: self._program.nodes[entry.nodes[0]] for entry, node in firsts.items()}
        limit = self._program.graph.block.tail
        for node in reversed(nodes):
            self._limits[node], limit = limit, starts.get(node, limit)

    def _read_again(self, nodes: Iterable[Any]) -> None:
        waiting = dict.fromkeys(nodes)
        queue = [(node._sort_key, id(node), node) for node in waiting]
        heapq.heapify(queue)
        while queue:
            node = heapq.heappop(queue)[-1]
            for affected in self._read(node):
                if affected not in waiting:
                    waiting[affected] = None
                    heapq.heappush(queue, (affected._sort_key, id(affected), affected))
        self._editor.finish()

    def _read(self, node: Any) -> list[Any]:
        """Returns the nodes that must be read again because of it."""
        own = self._entries.get(node)
        before = own or self._before(node)
        if own and node not in self.read:
            self.earlier[node] = own
        candidates = self._retire(own) if own else [self._program.nodes[id_] for id_ in before.nodes] if before else []
        given = fx.map_arg((node.args, node.kwargs), lambda used: self._symbol(used, node))
        previous = self._entries.get(node.prev)
        autocast = targets.autocast_after(node, previous.autocast if previous else ())
        after = None if self._is_first or node.op == "get_attr" or node in self._inputs else self._anchor(node)
        if before and not own and self._is_unchanged(node, before, given, candidates, after):
            entry = replace(before, args=node._args, kwargs=node._kwargs, recorded=examples.recorded_result(node))
            for kept in candidates:
                del self._editor.retired[kept]
        else:
            entry = self.read[node] = self._build(node, before, given, autocast, candidates, after)
        self._entries[node] = entry
        if not own or self._is_first:
            return [node.next] if previous and autocast != previous.autocast and not self._is_first else []
        is_other = not is_same(own.symbol, entry.symbol) or self._is_retyped(loaded(entry.symbol, self._program))
        return [*(node.users if is_other else ()), *([node.next] if autocast != own.autocast else ())]

    def _symbol(self, used: Any, user: Any) -> Any:
        if used not in self._entries:
            raise InspectorError(f"{user.name} uses {used.name}, which does not come before it in the graph")
        return loaded(self._entries[used].symbol, self._program)

    def _anchor(self, node: Any) -> Node:
        """Our last node for those that come before a live one."""
        while (entry := self._entries.get(node := node.prev)) is not None:
            if entry.nodes:
                return self._program.nodes[entry.nodes[-1]]
        last = self._program.graph.block.head
        while last.next.kind in ("prim::Constant", "prim::GetAttr"):
            last = last.next
        return last

    def _is_unchanged(self, node: Any, before: Entry, given: Any, nodes: Sequence[Node], after: Node | None) -> bool:
        """Whether a node of another graph can take over the entry of its predecessor as it is."""
        if _is_volatile(node) or node in self._moved or (node.op, node.target) != (before.op, before.target):
            return False
        if not all(each in self._editor.retired for each in nodes) or not is_same(stored(given), before.given):
            return False
        is_in_place = not nodes or (after is not None and after.block.is_before(after, nodes[0]))
        return is_in_place and not self._is_retyped(given)

    def _is_retyped(self, symbol: Any) -> bool:
        return any(value.id in self._importer.describer.retyped for value in values_in(symbol))

    def _build(
        self, node: Any, before: Entry | None, given: Any, autocast: Any, candidates: list[Node], after: Node | None
    ) -> Entry:
        importer, editor, recorded = self._importer, self._editor, examples.recorded_result(node)
        is_new_record = before is None or recorded is not before.recorded
        importer.describer.is_fresh = self._is_fresh or (self.predecessors.get(node, (0, False))[1] and is_new_record)
        importer.describer.is_stale = before is not None and not is_new_record and _has_other_constants(node, before)
        editor.origin = origin = self._origin(node, before)
        if node in self._inputs and not self._is_first:
            after = self._program.graph.block.head
        editor.begin(after, candidates, self._limits.get(node), searches=self._is_carried)
        if node.op == "placeholder":
            symbol = convention.input_symbol(importer, self._inputs[node], self._arguments)
        elif node.op == "output":
            inputs = [self._symbol(each, node) for each in self._inputs] if self._form.signature.outputs else []
            convention.add_results(importer, self._form.signature, given[0][0], inputs)
            symbol = None
        else:
            symbol = importer.read(self._form.module, node, given[0], given[1], autocast)
        nodes = [each.id for each in editor.end(values_in(symbol))]
        self._replacements.note(node, editor.redirects, editor.leftovers)
        kept = stored(given), stored(symbol)
        return Entry(node.op, node.target, node._args, node._kwargs, *kept, nodes, origin, recorded, autocast)

    def _origin(self, node: Any, before: Entry | None) -> Origin:
        """A node that a pass made names no module, and belongs to that of the node which it stands in for."""
        own = self._importer.origins.of(node)
        if self._is_first or own.scope or ORIGIN in node.meta or node.op in ("placeholder", "get_attr"):
            return own
        inherited = before.origin if before else self._inherited(node)
        return Origin(inherited.scope, inherited.source or own.source)

    def _inherited(self, node: Any) -> Origin:
        reached = [node]
        for user in reached:
            if entry := user in self._heirs and self._before(self._heirs[user]):
                return entry.origin
            if entry := self._before(user):
                still = {self.predecessors.get(used, (used,))[0] for used in user.all_input_nodes}
                lost = [used for used in flat((entry.args, entry.kwargs)) if isinstance(used, fx.Node)]
                replaced = (self._before(used) for used in lost if used not in still)
                return next((each for each in replaced if each and each.op.startswith("call")), entry).origin
            if len(reached) < _FARTHEST:
                reached += [further for further in user.users if further not in reached]
        return next((self._entries[used].origin for used in node.all_input_nodes), Origin())


def _is_volatile(node: Any) -> bool:
    """Whether what a node means can change while the node does not."""
    return node.op not in ("call_function", "call_method") or isinstance(node.target, torch._ops.HigherOrderOperator)


def _has_other_constants(node: Any, before: Entry) -> bool:
    old, new = (fx.map_arg(each, lambda _: None) for each in ((before.args, before.kwargs), (node.args, node.kwargs)))
    return node.target != before.target or not is_same(old, new)
