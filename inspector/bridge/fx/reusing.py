"""An editor that keeps the nodes which are built again as they were, so that a step holds only what changed.

The follower reads a live node again by running the importer on it, with the nodes that it had as candidates. A
candidate is kept if it is the same operator on the same constants and weights. Its other inputs are redirected.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cmp_to_key
from typing import Any

from inspector.bridge.fx.symbols import is_same_constant
from inspector.bridge.torchao.observers import observes
from inspector.ir import edits
from inspector.ir.editor import Editor
from inspector.ir.graph import NOT_CONSTANT, Block, Node, Value
from inspector.ir.program import Program
from inspector.ir.schema import Schema
from inspector.ir.types import Type
from inspector.runtime.planned import without_slots

_HELD = ("prim::Constant", "prim::GetAttr")
_CONTAINERS = ("prim::ListConstruct", "prim::TupleConstruct", "prim::DictConstruct")
_UNPACKING = ("prim::ListUnpack", "prim::TupleUnpack")

Redirect = tuple[Value, Value]
"""The value that a node used, and the one that it uses now."""


class ReusingEditor(Editor):
    """Between `begin` and `end` it builds the nodes of one live node. `finish` removes what was not built again."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.retired: dict[Node, None] = {}
        """Nodes that go unless they are built again."""
        self.redirects: dict[Node, list[Redirect]] = {}
        self.spoiled: set[Node] = set()
        """Nodes that are not kept, whatever is built."""
        self.placed: dict[Node, None] = {}
        self._pinned: set[int] = set()
        self._candidates: dict[Block, list[Node]] = {}
        self._last: dict[Block, Node] = {}
        self._limit: Node | None = None
        self._counts: dict[Node, list[int]] = {}
        self._searches = False
        self._start = 0

    def is_operand(self, node: Node) -> bool:
        """Whether the node only spells out an argument, so that an equal one would serve as well."""
        return (node.kind in _HELD or (node.kind in _CONTAINERS and bool(node.inputs))) and node.id not in self._pinned

    def begin(
        self,
        after: Node | None = None,
        candidates: Iterable[Node] = (),
        limit: Node | None = None,
        searches: bool = False,
    ) -> None:
        """Build behind `after`, or else at the end. A kept node that is not between that and `limit` moves there.

        With `searches`, any retired node with the very same inputs is a candidate.
        """
        top = self.program.graph.block
        self.cursor, self._last, self._limit = top.tail, {top: after} if after else {}, limit
        self._candidates, self._searches = {top: list(candidates)}, searches
        self.placed, self.redirects, self._counts, self._start = {}, {}, {}, len(self.edits)

    def end(self, results: Iterable[Value]) -> list[Node]:
        """The nodes of the graph's own block that the live node now has, in order."""
        for value in results:
            if self.is_operand(value.node):
                self.pin(value.node)
                self.placed.update({value.node: None} if value.node.kind in _CONTAINERS else {})
        while len(self.edits) > self._start and isinstance(last := self.edits[-1], edits.CreateNode):
            node = self.program.nodes[last.node]
            if not self.is_operand(node) or node.output.uses:
                break
            self.edits.pop().revert(self.program)
        top = self.program.graph.block
        nodes = [node for node in self.placed if node.block is top]

        def compare(a: Node, b: Node) -> int:
            return -1 if top.is_before(a, b) else 1

        return sorted(nodes, key=cmp_to_key(compare))

    def pin(self, node: Node) -> None:
        """An operand that is a live node's result has an identity, and lasts while it has no use."""
        self._pinned.add(node.id)

    @property
    def leftovers(self) -> list[Node]:
        """The kept nodes that have more blocks, outputs or parameters than were built again."""
        unlike = [node for node, counts in self._counts.items() if counts != [len(node.blocks), len(node.outputs)]]
        return [node.parent or node if node.kind == "prim::Param" else node for node in unlike]

    def create(self, kind: str, inputs: Sequence[Value], outputs: Sequence[Type], **details: Any) -> Node:
        """A new node, right at the cursor."""
        return super().insert(kind, inputs, outputs, **details)

    def insert(
        self,
        kind: str,
        inputs: Sequence[Value] = (),
        outputs: Sequence[Type] | None = None,
        *,
        names: Sequence[str] = (),
        attributes: Mapping[str, Any] = {},
        schema: Schema | None = None,
    ) -> Node:
        block, before = self.cursor.block, self._place(inputs)
        is_operand = kind in _HELD or (kind in _CONTAINERS and bool(inputs))
        node = None if is_operand else self._kept(kind, inputs, outputs, attributes, schema, before)
        if node is None:
            with self.before(before):
                node = super().insert(kind, inputs, outputs, names=names, attributes=attributes, schema=schema)
        if not is_operand:
            self.placed[node] = None
        if self.cursor is block.tail and block in self._last and not is_operand:
            self._last[block] = node
        return node

    def _place(self, inputs: Sequence[Value]) -> Node:
        """The node that a new one goes in front of."""
        block = self.cursor.block
        if self.cursor is not block.tail or block not in self._last:
            return self.cursor
        after = self._last[block]
        for value in inputs:
            if value.node.block is block and block.is_before(after, value.node):
                after = value.node
        return after.next

    def _kept(
        self,
        kind: str,
        inputs: Sequence[Value],
        outputs: Sequence[Type] | None,
        attributes: Mapping[str, Any],
        schema: Schema | None,
        before: Node,
    ) -> Node | None:
        block = before.block
        candidates = self._candidates.get(block, [])
        best: tuple[Node, list[Redirect]] | None = None
        for is_named, node in self._alike(kind, candidates, inputs):
            if node.block is not block or node in self.spoiled:
                continue
            if (schema and node.schema is not schema) or len(node.inputs) != len(inputs):
                continue
            if (outputs and len(outputs) != len(node.outputs)) or not _same_attributes(node.attributes, attributes):
                continue
            redirects = self._differences(node.inputs, inputs)
            if redirects == [] or (redirects and best is None and is_named):
                best = node, redirects or []
                if not redirects:
                    break
        if best is None:
            return None
        node, limit = best[0], self._limit if block.owner is None else None
        if self.cursor is not block.tail:
            stays = block.is_before(node, before)
        else:
            stays = not block.is_before(node, before) and (limit is None or block.is_before(node, limit))
        if not stays:
            self.move(node, before)
        del self.retired[node]
        self._connect(node, inputs, has_moved=not stays)
        if node.blocks:
            self._counts[node] = [0, len(outputs or ())]
        return node

    def _alike(self, kind: str, candidates: Sequence[Node], inputs: Sequence[Value]) -> Iterable[tuple[bool, Node]]:
        """The retired nodes of a kind, each with whether it is a named candidate."""
        computed = next((value for value in inputs if not self.is_operand(value.node)), None)
        is_inside = self.cursor.block.owner is not None
        users = computed.users if computed and (self._searches or is_inside) else []
        yield from ((True, node) for node in candidates[:8] if node.kind == kind and node in self.retired)
        yield from ((False, node) for node in users if node.kind == kind and node in self.retired)
        yield from ((True, node) for node in candidates[8:] if node.kind == kind and node in self.retired)

    def _differences(self, old: Sequence[Value], new: Sequence[Value]) -> list[Redirect] | None:
        """None if a constant or a weight differs, as the node then computes something else."""
        found: list[Redirect] = []
        for was, now in zip(old, new, strict=True):
            a, b = was.node, now.node
            if was is now:
                continue
            if not self.is_operand(a) or observes(now, was):
                found.append((was, now))
            elif (inner := self._operand_differences(a, b)) is None:
                return None
            else:
                found += inner
        return found

    def _operand_differences(self, old: Node, new: Node) -> list[Redirect] | None:
        if not self.is_operand(new):
            return None
        was, now = old.output.constant, new.output.constant
        if was is not NOT_CONSTANT and now is not NOT_CONSTANT:
            return [] if is_same_constant(was, now) else None
        is_alike = (old.kind, len(old.inputs)) == (new.kind, len(new.inputs))
        return self._differences(old.inputs, new.inputs) if is_alike and old.attributes == new.attributes else None

    def _connect(self, node: Node, inputs: Sequence[Value], has_moved: bool = False) -> None:
        for position, (was, now) in enumerate(zip(node.inputs, inputs, strict=True)):
            redirects = [] if was is now else self._differences([was], [now])
            if redirects != [] or (has_moved and not was.node.dominates(node)):
                if redirects is None or not self._refilled(was, now, node):
                    self.set_input(node, position, now)
                self.redirects.setdefault(node, []).extend(redirects or ())

    def _refilled(self, was: Value, now: Value, user: Node) -> bool:
        """Give a container that only `user` has the items of its successor, so that it keeps its id as well."""
        old, new = was.node, now.node
        is_own = len(was.uses) == 1 and self.is_operand(old) and self.is_operand(new) and old.block is user.block
        if not is_own or old.kind not in _CONTAINERS or (old.kind, was.type) != (new.kind, now.type):
            return False
        if not all(item.node.dominates(old) for item in new.inputs) or not old.dominates(user):
            self.move(old, user)
        for position, (item, other) in enumerate(zip(old.inputs, new.inputs, strict=True)):
            is_equal = self._differences([item], [other]) == [] and item.node.dominates(old)
            if not is_equal and not self._refilled(item, other, old):
                self.set_input(old, position, other)
        return True

    def add_block(self, node: Node) -> Block:
        counts = self._counts.get(node)
        if counts is None or counts[0] >= len(node.blocks):
            self._counts.pop(node, None)
            return super().add_block(node)
        block, counts[0] = node.blocks[counts[0]], counts[0] + 1
        self._candidates[block] = [inner for inner in block.nodes if not self.is_operand(inner)]
        self.retired.update(dict.fromkeys(self._candidates[block]))
        self._last[block], self._counts[block.head] = block.head, [0, 0]
        return block

    def add_output(self, node: Node, type_: Type, name: str = "") -> Value:
        counts = self._counts.get(node)
        if counts is None:
            return super().add_output(node, type_, name)
        counts[1] += 1
        return node.outputs[counts[1] - 1] if counts[1] <= len(node.outputs) else super().add_output(node, type_, name)

    def set_results(self, block: Block, values: Sequence[Value]) -> None:
        if len(values) == len(block.results):
            self._connect(block.tail, values)
        else:
            super().set_results(block, values)

    def finish(self) -> None:
        """Remove the retired nodes, and the operands that have lost their last use."""
        for node in reversed(list(self.retired)):
            self._remove_with_users(node)
        self.retired = {}
        for made in self.edits:  # Removing one adds an edit, and so its own operands are looked at in turn.
            for value in self._released(made):
                node = value.node
                if not value.uses and node.alive and self.is_operand(node):
                    self.remove(node)
        for made in self.edits:  # Likewise, moving a container has those that hold it looked at.
            if isinstance(made, edits.MoveNode):
                self._bring_containers_along(self.program.nodes[made.node])

    def _bring_containers_along(self, moved: Node) -> None:
        """The user of a list may stay where it is while one of the items moves down, past the list."""
        for user in [user for value in moved.outputs for user in value.users] if moved.alive else ():
            if self.is_operand(user) and user.block is moved.block and not moved.dominates(user):
                self.move(user, moved.next)

    def _remove_with_users(self, node: Node) -> None:
        pending = [node]
        while pending:
            node = pending[-1]
            users = [user for value in node.outputs for user in value.users] if node.alive else []
            users = [self._outermost_retired(user) for user in users]
            if kept := [
                u for u in users if u not in self.retired and not self.is_operand(u) and u.kind not in _UNPACKING
            ]:
                raise ValueError(f"{kept[0].kind} uses {node.outputs[0]!r}, which is no longer in the graph")
            pending += users
            if not users and pending.pop().alive:
                self.remove(node)

    def _outermost_retired(self, node: Node) -> Node:
        return [node, *(outer for outer in node.ancestors() if outer in self.retired)][-1]

    def _released(self, made: edits.Edit) -> Iterable[Value]:
        program = self.program
        if isinstance(made, edits.RemoveNode):
            return [value for node in program.nodes[made.node].walk() for value in node.inputs]
        if isinstance(made, edits.SetInput | edits.SetInputs):
            return [program.values[id_] for id_ in (made.old if isinstance(made.old, tuple) else (made.old,))]
        return program.nodes[made.node].outputs if isinstance(made, edits.CreateNode) else ()


def _same_attributes(a: Mapping[str, Any], b: Mapping[str, Any]) -> bool:
    a = without_slots(a)  # A memory plan is laid over the nodes, and is no part of what they compute.
    # A call of Python is known by its text, and also by the function itself.
    return a.keys() == b.keys() and all(
        is_same_constant(a[name], b[name]) and getattr(a[name], "identity", None) is getattr(b[name], "identity", None)
        for name in a
    )
