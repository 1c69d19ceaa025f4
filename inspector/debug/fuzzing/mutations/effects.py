"""Sharing and effects: other users, views, writes, and control flow around the operators."""

from functools import partial
from random import Random
from typing import Any

from inspector.debug.fuzzing.cases import Case, Change, node_words, operand_words, value_words
from inspector.debug.fuzzing.drafts import Draft, Invalid
from inspector.debug.fuzzing.mutations.samples import reshaped
from inspector.ir import types
from inspector.ir.copying import Copier
from inspector.ir.dtypes import DType
from inspector.ir.graph import Node, Value
from inspector.ir.tensor import Tensor


def _top_level(case: Case) -> list[Value]:
    return [value for value in case.tensors if value.node.block is case.program.graph.block]


def _return(draft: Draft, value: Value) -> None:
    block = draft.program.graph.block
    draft.set_results(block, [*block.results, value])


def use_at_end(draft: Draft, value: Value) -> None:
    """One more operator reads a value of the top level, and its result is returned."""
    with draft.before(draft.program.graph.block.tail):
        _return(draft, draft.call("aten::mul", value, value).output)


def other_results(case: Case, chance: Random) -> Change | None:
    """An intermediate is returned, or used a second time, or is the last thing that the program computes."""
    graph = case.program.graph
    values = [value for value in _top_level(case) if value not in graph.results and value.id not in case.roles]
    if not values:
        return None
    made = [value for value in values if value.node.kind != "prim::Param"]
    made += [value for value in made if not value.uses] * 3
    value = chance.choice(made if made and chance.random() < 0.85 else values)
    way = chance.choice(["is returned too", "is used twice", "is the program's result"])

    def make(draft: Draft) -> None:
        own = draft.value(value)
        draft.node(graph.block.tail)
        if way == "is the program's result":
            draft.set_results(draft.program.graph.block, [own])
            for node in reversed(draft.program.graph.block.nodes):
                if own.node.dominates(node) and not any(each.uses for each in node.outputs):
                    draft.remove(node)
        else:
            (_return if way == "is returned too" else use_at_end)(draft, own)

    cause = "a returned value" if way == "is the program's result" else "a second use"
    said = way if value.uses else way.removesuffix(" too").removesuffix(" twice")
    words = f"{value_words(value)} {said}"
    return Change(cause, words, make, variety=words if value in made and cause == "a second use" else "")


def other_operands(case: Case, chance: Random) -> Change | None:
    """One tensor as two operands, two tensors where there was one, or operands in another order or number."""
    uses = list(case.uses())
    if not uses:
        return None
    node, position, tensor = chance.choice(uses)
    old, who = node.inputs[position], operand_words(node, position)
    others = [
        value
        for value in case.tensors
        if value is not old and value.node.dominates(node) and case.held[value.id].rank == tensor.rank
    ]
    alike = [value for value in others if case.held[value.id].sizes == tensor.sizes] or others
    siblings = [at for each, at, _ in uses if each is node and node.inputs[at] is not old]
    ways = ["new"] * (len(old.uses) > 1) + ["shared"] * 2 * bool(alike) + ["swapped"] * bool(siblings)
    ways += ["dropped", "repeated"] * (node.kind == "prim::ListConstruct")
    match chance.choice(ways or [""]):
        case "new":
            new = reshaped(tensor, tensor.sizes, chance.getrandbits(32))
            words = f"{who} is not {value_words(old)} but another tensor"
            return Change("two tensors for one", words, lambda draft: draft.set_operand(node, position, new))
        case "shared":
            value = chance.choice(alike)
            words = f"{who} is {value_words(value)}"
            return Change("another operand", words, lambda draft: draft.set_operand(node, position, draft.value(value)))
        case "swapped":
            order = list(range(len(node.inputs)))
            other = chance.choice(siblings)
            order[position], order[other] = other, position
            return _reordered(node, order, f"{who} is swapped with {operand_words(node, other)}")
        case "dropped":
            return _reordered(node, [at for at in range(len(node.inputs)) if at != position], f"{who} is left out")
        case "repeated":
            return _reordered(node, [*range(len(node.inputs)), position], f"{who} comes twice")
    return None


def _reordered(node: Node, order: list[int], words: str) -> Change:
    def make(draft: Draft) -> None:
        own = draft.node(node)
        draft.set_inputs(own, [own.inputs[position] for position in order])

    return Change("the order of the operands", words, make)


def shared_inputs(case: Case, chance: Random) -> Change | None:
    """The caller passes one tensor twice."""
    inputs = [leaf for leaf in case.leaves if leaf.id not in case.roles]
    pairs = [(a, b) for a in inputs for b in inputs if a.id < b.id and repr(case.held[a.id]) == repr(case.held[b.id])]
    if not pairs:
        return None
    a, b = chance.choice(pairs)
    words = f"{value_words(a)} and {value_words(b)} are one tensor"
    return Change("inputs that alias", words, lambda draft: draft.samples.update({b.id: draft.samples[a.id]}))


def _views(tensor: Tensor, keeps_sizes: bool) -> list[tuple[Any, ...]]:
    """Calls that give a view, without their first argument."""
    sizes = list(tensor.sizes)
    same: list[tuple[Any, ...]] = [("aten::detach",), ("aten::contiguous",), ("aten::to", tensor.dtype.code)]
    same += [("aten::view", sizes), ("aten::reshape", sizes), ("aten::expand", sizes)] * bool(sizes)
    same += [("aten::slice", 0, 0, None, 1)] * bool(sizes)
    turned = [("aten::transpose", -1, -2)] * (len(sizes) > 1)
    if keeps_sizes:
        return same + turned * (sizes[-1:] == sizes[-2:-1])
    return [*same, *turned, ("aten::flatten",), ("aten::unsqueeze", 0), *[("aten::select", 0, 0)] * 2 * bool(sizes)]


def through_view(case: Case, chance: Random) -> Change | None:
    uses = list(case.uses())
    if not uses:
        return None
    node, position, tensor = chance.choice(uses)
    kind, *rest = chance.choice([*_views(tensor, True), ("aten::clone",)])

    def make(draft: Draft) -> None:
        own = draft.node(node)
        draft.set_input(own, position, draft.call(kind, own.inputs[position], *rest).output)

    return Change("a view", f"{operand_words(node, position)} comes through {kind.removeprefix('aten::')}", make)


def with_write(case: Case, chance: Random) -> Change | None:
    """A write to any tensor, at any later place in its block, directly or through a view."""
    values = [value for value in case.tensors if value.id not in case.roles or case.program.root is None]
    if not values:
        return None
    value = chance.choice(values)
    block, tensor = value.node.block, case.held[value.id]
    later = [node for node in block.nodes if value.node.dominates(node) and (node.schema or node.blocks)]
    # A rewrite mostly errs by moving a read across a write, so the places just before a use come first.
    users = [node for node in later if any(user in value.users for user in node.walk())]
    place = chance.choice(users if users and chance.random() < 0.5 else [*later, block.tail])
    view = chance.choice(_views(tensor, False)) if chance.random() < 0.2 else None

    def make(draft: Draft, view: tuple[Any, ...] | None = None) -> None:
        draft.node(place)
        target = draft.call(view[0], draft.value(value), *view[1:]).output if view else draft.value(value)
        draft.call(*(("aten::logical_not_", target) if tensor.dtype is DType.BOOL else ("aten::add_", target, 1)))

    when = "at the end" if place is block.tail else f"before {node_words(place)}"
    direct = Change("a write", f"{value_words(value)} is written to {when}", make)
    if not view:
        return direct._replace(variety=direct.words if place in users else "")
    words = f"{direct.words}, through a view made by {view[0].removeprefix('aten::')}"
    return Change(direct.cause, words, partial(make, view=view), plainer=direct)


def repeated(case: Case, chance: Random) -> Change | None:
    """A run of operators is there twice, as common subexpressions and horizontal fusions like it."""
    run = _run_of_nodes(case, chance)
    ends = [value for value in run[-1].outputs if case.tensor(value)] if run else []
    if not ends:
        return None
    leaves = [leaf for leaf in case.leaves if any(user in run for user in leaf.users)]
    fresh = [leaf for leaf in leaves if chance.random() < 0.5] if chance.random() < 0.6 else []
    seed = chance.getrandbits(32)

    def make(draft: Draft) -> None:
        nodes = list(map(draft.node, run))
        draft.node(case.program.graph.block.tail)
        copier = Copier(draft)
        for leaf in fresh:
            sample = reshaped(draft.samples[leaf.id], draft.samples[leaf.id].sizes, seed + leaf.id)
            copier.copies[draft.value(leaf)] = new = draft.add_argument(sample, leaf.base_name or "other")
            draft.roles |= {new.id: draft.roles[leaf.id]} if leaf.id in draft.roles else {}
        for node in nodes:
            copier.copy_node(node)
        _return(draft, copier.copies[draft.value(ends[0])])

    other = f", with another {' and '.join(map(value_words, fresh))}" if fresh else ""
    return Change("a second use" if fresh else "a repetition", f"{_run_words(run)} is there twice{other}", make)


def in_control_flow(case: Case, chance: Random) -> Change | None:
    """A run of operators moves into a branch, or into a loop that carries its result."""
    run = _run_of_nodes(case, chance)
    leaving = [value for node in run for value in node.outputs if any(user not in run for user in value.users)]
    tensors = [value for value in leaving if case.tensor(value)]
    sources = [value for node in run for value in node.inputs if case.tensor(value) and value.node not in run]
    if len(leaving) != 1 or not tensors or not sources:
        return None
    (result,), choice = tensors, chance.choice([True, True, False, 0, 1, 2, 3])
    alike = [value for value in sources if case.held[value.id].sizes == case.held[result.id].sizes]
    source, is_constant = chance.choice(alike or sources), chance.random() < 0.25

    def make(draft: Draft) -> None:
        nodes, start, end = list(map(draft.node, run)), draft.value(source), draft.value(result)
        is_loop = not isinstance(choice, bool)
        given = draft.constant(choice) if is_constant else draft.add_argument(choice, "trips" if is_loop else "flag")
        going = draft.constant(True)
        inputs = [given, going, start] if is_loop else [given]
        outer = draft.insert("prim::Loop" if is_loop else "prim::If", inputs, [types.TENSOR])
        body = draft.add_block(outer)
        draft.replace_uses(end, outer.output)
        for node in nodes:
            draft.move(node, body.tail)
        if is_loop:
            draft.add_parameter(body, types.INT)
            carried = draft.add_parameter(body, types.TENSOR)
            for user, position in [use for use in start.uses if use.node in nodes]:
                draft.set_input(user, position, carried)
        else:
            draft.set_results(draft.add_block(outer), [start])
        draft.set_results(body, [going, end] if is_loop else [end])
        if any(user.block is body for user in outer.output.users):
            raise Invalid

    if isinstance(choice, bool):
        return Change("a branch", f"{_run_words(run)} is in a branch that is {'' if choice else 'not '}taken", make)
    return Change("a loop", f"{_run_words(run)} is in a loop of {choice} trips", make)


def _run_of_nodes(case: Case, chance: Random) -> list[Node]:
    """Neighbours at the top level. It is often all of them, so that a pattern stays whole."""
    nodes = [node for node in case.program.graph.block.nodes if node.kind != "prim::Constant"]
    if not nodes or chance.random() < 0.4:
        return nodes
    start = chance.randrange(len(nodes))
    return nodes[start : chance.randint(start + 1, len(nodes))]


def _run_words(run: list[Node]) -> str:
    return node_words(run[0]) if len(run) == 1 else f"all from {node_words(run[0])} to {node_words(run[-1])}"
