"""From a program to its tree of items, with calls expanded in place. A step rebuilds only what it touched."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from inspector import limits
from inspector.ir import edits, types
from inspector.ir.graph import CALLS, Block, Graph, Node, Site, Value
from inspector.ir.journal import Step
from inspector.ir.program import Program, call_arguments
from inspector.ir.values import Object
from inspector.layout.frames import BACK, MAY_BE_LITERAL, UNKNOWN, Frame, Literal, Scope
from inspector.layout.grouping import Grouper
from inspector.layout.items import Item, Kind, Operator, Unopened
from inspector.layout.no_ops import CAST
from inspector.layout.wording import holds_tensor, value_text

_LARGEST_CALL, _DEEPEST_CALL = 300_000, 50
"""A call that would expand to more nodes, as a recursive one does, or that lies in more boxes, is a plain node."""
_LARGEST_UNOPENED = 100
"""An If or a Loop with more nodes is outlined at once, so that a step inside it rebuilds only what it touched."""
_MANY_EDITS = 2000
"""After a long jump it is quicker to start again than to find out what is left."""


class _Call(NamedTuple):
    box: Item
    wires: list[Site]
    """Those among its arguments."""
    height: int
    """How many blocks deep it goes."""


class Outliner:
    def __init__(self, program: Program, tidy: bool) -> None:
        """A tidy outline leaves out no-ops, and gathers runs of small operators."""
        self.program, self.is_tidy = program, tidy
        self.opened: list[Unopened] = []
        """The contents that have been made since the diagram last looked."""
        self._reset()

    def _reset(self) -> None:
        self._items: dict[int, tuple[Item, ...]] = {}
        self._depth = self._deepest = 0
        self._sizes: dict[str, int] = {}
        self._first_calls: dict[Hashable, _Call] = {}
        """For each way to call a graph, the first such call."""
        self._grouper = Grouper(self.program.root, self.is_tidy)
        self.frame = Frame(is_tidy=self.is_tidy)
        for first in self.program.graph.parameters[:1]:
            if self.program.root or (isinstance(first.type, types.ClassType) and first.base_name == "self"):
                self.frame.arguments[first.id] = Literal(self.program.root or UNKNOWN, first.type, ())

    def outline(self) -> Item:
        block = self.program.graph.block
        inputs, outputs = self._items.get(block.head.id), self._items.get(block.tail.id)
        if inputs is None:
            wired = [value for value in block.parameters if value.id not in self.frame.arguments]
            inputs = self._items[block.head.id] = tuple(_parameter(v, self.frame, Kind.INPUT, ()) for v in wired)
        if outputs is None:
            count = len(block.results)
            names = ["output" if count == 1 else f"output {position}" for position in range(count)]
            outputs = tuple(_result(block, i, self.frame, Kind.OUTPUT, (), name) for i, name in enumerate(names))
            self._items[block.tail.id] = outputs
        children = self._grouper.group([*inputs, *self._block(block, self.frame), *outputs], (), "", ())
        return Item("", Kind.SECTION, (), (), (), children=tuple(children))

    def forget(self, steps: Sequence[Step]) -> None:
        """Call this once these steps have been applied or reverted."""
        nodes, values = self.program.nodes, self.program.values
        if sum(len(step.edits) for step in steps) > _MANY_EDITS + 2 * len(self._items):
            return self._reset()
        touched: set[Node] = set()
        reworded: list[Value] = []
        for edit in (edit for step in steps for edit in step.edits):
            if type(edit) is edits.SetName:
                touched.update((values[edit.value].node, *values[edit.value].users))
            elif (node := nodes.get(getattr(edit, "node", -1))) is None:
                return self._reset()
            else:
                touched.add(node)
                if type(edit) is edits.MoveNode:
                    touched.update((nodes[edit.old], nodes[edit.new]))
                elif type(edit) is edits.SetInput:
                    reworded += values[edit.old], values[edit.new]
                elif type(edit) is edits.SetInputs:
                    reworded += [values[id_] for id_ in (*edit.old, *edit.new)]
        # Whether a list is a literal depends on whether any of its users writes to it.
        reworded += [
            value for node in touched for inner in (node.walk() if node.blocks else (node,)) for value in inner.inputs
        ]
        touched.update(value.node for value in reworded if value.node.kind == "prim::ListConstruct")
        # Whether a cast is a no-op depends on its input's type, and on what is asserted of it.
        reworded += [value for node in touched for value in node.outputs]
        tensors = {value for value in reworded if isinstance(value.type, types.TensorType)}
        touched.update(use.node for value in tensors for use in value.uses if use.node.kind == CAST)
        pending, entry = list(touched), self.program.graph.block
        while pending:
            node = pending.pop()
            if node.kind in MAY_BE_LITERAL or node.kind == CAST:
                users = {use.node for value in node.outputs for use in value.uses} - touched
                touched |= users
                pending += users
            self._items.pop(node.id, None)
            while owner := node.block.owner:
                self._items.pop(owner.id, None)
                node = owner
            if node.block is not entry:
                return self._reset()
        return None

    def _block(self, block: Block, frame: Frame) -> list[Item]:
        known = self._items if frame is self.frame else {}
        items: list[Item] = []
        self._depth += 1
        self._deepest = max(self._deepest, self._depth)
        node = block.head.next
        while node is not block.tail:
            found = known.get(node.id)
            if found is None:
                found = known[node.id] = (_set_aside(self._item(node, frame), node),) if _is_drawn(node, frame) else ()
            items += found
            node = node.next
        self._depth -= 1
        return items

    def _item(self, node: Node, frame: Frame, at_once: bool = False) -> Item:
        """Unless it is wanted `at_once`, what is in a box may be left for later."""
        item = operator_item(node, frame)
        if not node.blocks and node.kind not in CALLS:
            return item
        if node.kind == "prim::If":
            return self._branches(item, node, frame, at_once)
        if node.kind == "prim::Loop":
            return self._loop(item, node, frame, at_once)
        if node.blocks:
            item.kind, item.name = Kind.CONTROL, node.kind.partition("::")[2]
            item.detail = ", ".join(f"{name} {value_text(value)}" for name, value in node.attributes.items())
            return self._fill(item, node.blocks[0], frame)
        callee = self.program.callee(node) if node.kind in CALLS else None
        if callee and self._depth < _DEEPEST_CALL and self._expanded_size(callee) <= _LARGEST_CALL:
            return self._call(item, node, frame, callee, at_once)
        return item

    def _open(self, node: Node, frame: Frame, depth: int, contents: Unopened) -> Sequence[Item]:
        outer, self._depth = self._depth, depth
        # With a copy of the frame, none of it is kept among the entry's items: the box may be of an earlier step.
        children = self._item(node, replace(frame), at_once=True).children
        self._depth = outer
        self.opened.append(contents)
        return children

    def _leave_unopened(self, item: Item, node: Node, frame: Frame) -> bool:
        """Work out only what shows from outside a module's small If or Loop, which mostly lies in a closed box."""
        if not item.scope:
            return False
        inner, used, written, operators, pills = set[Node](), list[Value](), list[Value](), list[Operator](), 0
        for each in node.walk():
            inner.add(each)
            kind = each.kind
            if kind in CALLS or len(inner) > _LARGEST_UNOPENED:
                return False
            if kind == "prim::Param":
                is_loop = bool(each.outputs) and each.parent is not None and each.parent.kind == "prim::Loop"
                pills += sum(holds_tensor(value.type) for value in each.outputs) if is_loop else 0
            elif each.blocks or kind == "prim::Return":
                used += each.inputs
            elif _is_drawn(each, frame):
                used += each.inputs
                written += _written(each)
                operators.append((kind, _weight(each)))
        if not operators and not (node.kind == "prim::If" and node.outputs):  # It may have no children at all.
            return False
        item.inputs, item.writes = _from_outside(used, inner, frame), _from_outside(written, inner, frame)
        item.weight = pills + sum([weight for _, weight in operators])
        item.children = Unopened(partial(self._open, node, frame, self._depth), operators)
        return True

    def _fill(self, box: Item, block: Block, frame: Frame, pills: bool = True) -> Item:
        """Put a block in a box whose outputs are its results. Results that would not show get `pills`."""
        items, results = self._block(block, frame), []
        is_empty = not items
        for position, value in enumerate(block.results[: len(box.outputs)]):
            wires = frame.wires((value,))
            if pills and (is_empty or not wires):
                items.append(_result(block, position, frame, Kind.PILL, box.scope, ""))
                items[-1].detail = _operand(value, frame) or f"%{value.name}"
                wires = items[-1].outputs
            results.append(wires)
        results += [()] * (len(box.outputs) - len(results))
        needed = [wire for wires in results for wire in wires]
        return box.enclose(self._grouper.group(items, box.scope, box.key, needed), results)

    def _branches(self, item: Item, node: Node, frame: Frame, at_once: bool) -> Item:
        item.kind = Kind.CHECK if _only_raises(node) else Kind.CONTROL
        item.name = f"if {_operand(node.inputs[0], frame)}".strip()
        ways = [tuple([(*frame.calls, block.tail.id, value.id) for value in node.outputs]) for block in node.blocks]
        item.results = tuple(zip(*ways, strict=True))
        if not at_once and self._leave_unopened(item, node, frame):
            return item
        flag = frame.resolve(node.inputs[0])
        setting = flag.value if isinstance(flag, Literal) and item.scope else None
        branches = []
        for block, name, outputs in zip(node.blocks, ("then", "else"), ways, strict=True):
            key = (*frame.calls, block.head.id)
            branch = Item(key, Kind.BRANCH, item.scope, (), outputs, block.head, frame, name=name)
            if self._fill(branch, block, frame).children or outputs:
                is_untaken = setting is (name == "else") and len(branch.children) > 1
                raises = any(child.node and child.node.kind == "prim::RaiseException" for child in branch.children)
                branch.is_aside = is_untaken or (raises and bool(outputs))
                branch.detail = "raises" if raises else ""
                branches.append(branch)
        return item.enclose(branches, item.results)

    def _loop(self, item: Item, node: Node, frame: Frame, at_once: bool) -> Item:
        (body,), (trips, condition, *initial) = node.blocks, node.inputs
        counter, *carried = body.parameters
        limit = frame.resolve(trips)
        is_while = isinstance(limit, Literal) and isinstance(limit.value, int) and limit.value >= 2**63 - 1
        item.kind, item.inputs = Kind.CONTROL, frame.wires((trips, condition))
        counting = f"for {counter.base_name or '_'} in range({_operand(trips, frame) or '…'})"
        item.name = f"while {_operand(condition, frame)}".strip() if is_while else counting
        results = [(_result_site(body, position, frame),) for position in range(1, len(body.results))]
        item.results = tuple(results)
        if not at_once and self._leave_unopened(item, node, frame):
            return item
        heads = [_parameter(counter, frame, Kind.PILL, item.scope)]
        heads[0].name, heads[0].detail = counter.base_name or "trip", "0, 1, …"
        heads, tails = heads if counter.uses else [], []
        for position, (parameter, start) in enumerate(zip(carried, initial, strict=True), 1):
            head = _parameter(parameter, frame, Kind.PILL, item.scope)
            tail = _result(body, position, frame, Kind.PILL, item.scope, f"next {head.name}")
            back = (*frame.calls, parameter.id, BACK)
            head.inputs, head.outputs, tail.inputs = frame.wires((start,)), (*head.outputs, back), (*tail.inputs, back)
            head.detail = "" if head.inputs else f"from {_operand(start, frame)}"
            heads.append(head)
            tails.append(tail)
        if body.results[0].constant is not True:
            tails.append(_result(body, 0, frame, Kind.PILL, item.scope, "go on if"))
        items = [*heads, *self._block(body, frame), *tails]
        return item.enclose(self._grouper.group(items, item.scope, item.key, [wires[0] for wires in results]), results)

    def _call(self, item: Item, node: Node, frame: Frame, callee: Graph, at_once: bool) -> Item:
        site, arguments = (*frame.calls, node.id), [frame.resolve(value) for value in call_arguments(node)]
        receiver = arguments[0] if node.kind == "prim::CallMethod" else None
        if isinstance(receiver, Literal) and receiver.path is not None:
            item.scope = receiver.path
        bound = {value.id: argument for value, argument in zip(callee.parameters, arguments, strict=False)}
        item.kind, item.inputs, item.name = Kind.CALL, (), f"{callee.name.rpartition('.')[2]}()"
        item.is_library = callee.name.startswith("__torch__.torch.") and node.kind == "prim::CallFunction"
        inner, wires = Frame(site, item.scope, bound, self.is_tidy), [it for it in arguments if isinstance(it, tuple)]
        way = None if at_once else _way_to_call(arguments, item.scope)
        way = way and (callee.name, len(node.outputs), way)
        if (first := self._first_calls.get(way)) and self._depth + first.height < _DEEPEST_CALL:
            # From outside, it looks as the first such call does.
            same, box = dict(zip(first.wires, wires, strict=True)), first.box
            item.inputs, item.writes = (tuple([same[wire] for wire in part]) for part in (box.inputs, box.writes))
            item.results = tuple([inner.wires((value,)) for value in callee.results])
            item.weight, self._deepest = box.weight, max(self._deepest, self._depth + first.height)
            item.children = Unopened(partial(self._open, node, frame, self._depth), box.operators())
            return item
        deepest, self._deepest = self._deepest, 0
        self._fill(item, callee.block, inner, pills=False)
        height, self._deepest = self._deepest - self._depth, max(deepest, self._deepest)
        if len(item.children) == 1:
            (only,) = item.children
            if only.kind not in (Kind.CONTROL, Kind.CHECK) and item.results == tuple((wire,) for wire in only.outputs):
                return replace(only, outputs=item.outputs, calls=(site, *only.calls))
        if way and item.children and len(callee.results) == len(node.outputs) and self._depth + height < _DEEPEST_CALL:
            self._first_calls[way] = _Call(item, wires, height)
        return item

    def _expanded_size(self, graph: Graph, depth: int = 0) -> int:
        if graph.name not in self._sizes:
            self._sizes[graph.name] = _LARGEST_CALL + 1
            if depth < limits.NESTING:
                callees = [self.program.callee(node) if node.kind in CALLS else None for node in graph.walk()]
                inner = sum(self._expanded_size(callee, depth + 1) for callee in callees if callee)
                self._sizes[graph.name] = len(callees) + inner
        return self._sizes[graph.name]


def operator_item(node: Node, frame: Frame) -> Item:
    """A node by itself, whatever blocks or callee it has."""
    site, inputs, outputs = (*frame.calls, node.id), frame.wires(node.inputs), frame.sites(node.outputs)
    item = Item(site, Kind.OPERATOR, frame.scope_of(node), inputs, outputs, node, frame)
    item.weight = _weight(node)
    if written := _written(node):
        item.writes = frame.wires(written)
    if inputs and item.weight and _shares_first_input(node) and frame.resolve(node.inputs[0]) == inputs[0]:
        item.views = inputs[0]
    return item


def _is_drawn(node: Node, frame: Frame) -> bool:
    if node.kind in MAY_BE_LITERAL:
        return node.kind != "prim::Constant" and not frame.literal(node)
    return not frame.hides(node)


def _from_outside(values: list[Value], inner: set[Node], frame: Frame) -> tuple[Site, ...]:
    """The wires among some values that these nodes do not make. A cast that is not drawn makes nothing."""
    found = []
    for value in values:
        while value.node.kind == CAST and frame.hides(value.node):
            value = value.node.inputs[0]
        if value.node not in inner:
            found.append(value)
    return frame.wires(found) if found else ()


def _weight(node: Node) -> int:
    return int(bool(node.outputs) and holds_tensor(node.outputs[0].type))


def _written(node: Node) -> tuple[Value, ...]:
    if node.schema is None or not node.schema.is_mutable:
        return ()
    return tuple(
        [value for value, argument in zip(node.inputs, node.schema.arguments, strict=False) if argument.is_written]
    )


def _way_to_call(arguments: list[Site | Literal], scope: Scope) -> Hashable | None:
    """All that a call's box depends on, seen from outside: which arguments are wires, and which are the same wire.

    None if it is given a module beside its own, as the boxes inside then depend on where that one is.
    """
    way: list[object] = [bool(scope)]
    for argument in arguments:
        if isinstance(argument, tuple):
            way.append(arguments.index(argument))
        elif isinstance(argument.value, Object) and not argument.value.is_native and argument.path != scope:
            return None
        else:
            way.append(None)
    return tuple(way)


def _shares_first_input(node: Node) -> bool:
    schema = node.schema
    if schema is None:
        return node.kind in ("prim::ListUnpack", "prim::TupleUnpack")
    return bool(schema.arguments and schema.arguments[0].alias and schema.results and schema.results[0].alias)


def _set_aside(item: Item, node: Node) -> Item:
    """In a model, working out a size or a flag is bookkeeping. In a bare function it may be the whole point."""
    if item.children and item.node is node:
        keeps_books = bool(item.scope and node.outputs) and not any(holds_tensor(value.type) for value in node.outputs)
        item.is_aside = item.kind is Kind.CHECK or (keeps_books and not item.writes)
    return item


def _parameter(value: Value, frame: Frame, kind: Kind, scope: Scope) -> Item:
    site: Site = (*frame.calls, value.id)
    name = value.base_name or f"%{value.name}"
    weight = int(holds_tensor(value.type))
    return Item(site, kind, scope, (), (site,), value.node, frame, name=name, weight=weight)


def _result(block: Block, position: int, frame: Frame, kind: Kind, scope: Scope, name: str) -> Item:
    value, site = block.results[position], _result_site(block, position, frame)
    inputs, outputs = frame.wires((value,)), (site,) if kind is Kind.PILL else ()
    detail = "" if inputs else _operand(value, frame)
    return Item(site, kind, scope, inputs, outputs, block.tail, frame, name=name, detail=detail)


def _result_site(block: Block, position: int, frame: Frame) -> Site:
    return (*frame.calls, block.tail.id, BACK - 1 - position)


def _operand(value: Value, frame: Frame) -> str:
    found = frame.resolve(value)
    return value_text(found) if isinstance(found, Literal) else value.base_name


def _only_raises(node: Node) -> bool:
    """Whether an If has no results, and each branch is empty or ends in a raise."""
    ends = [block.tail.previous for block in node.blocks if block.tail.previous is not block.head]
    return bool(ends) and not node.outputs and all(end.kind == "prim::RaiseException" for end in ends)
