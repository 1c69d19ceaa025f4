"""Common subexpression elimination: what was computed before need not be computed again."""

from collections import ChainMap
from collections.abc import Hashable

from inspector.analysis import effects
from inspector.analysis.explanation import label
from inspector.ir import types
from inspector.ir.graph import Block, Node, Value
from inspector.passes.driver import Driver
from inspector.passes.keys import constant_key
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.passes.support import why_not_shared

_NEVER_SHARED = ("prim::Constant", "prim::CreateObject")


@rewrite()
def reuse_earlier(node: Node, edit: Rewrite, earlier: Node) -> Outcome:
    """The two are alike if nothing changed the inputs in between, and nothing can tell the results apart."""
    if effects.is_random(node):
        return Declined(f"{label(node)} is random, so two calls give different results.")
    for value in node.inputs:
        writer = edit.aliases.writer_between(value, earlier, node)
        if writer and (node.kind not in effects.READS_ONLY_SHAPE or _shape_may_change(value, edit)):
            return Declined(f"{label(writer)} may write to {value!r} between the two.")
    for kept, dropped in zip(earlier.outputs, node.outputs, strict=True):
        is_same_view = effects.certain_base(dropped) and not edit.aliases.is_reshaped(dropped)
        if not is_same_view and (reason := why_not_shared(edit.aliases, kept, dropped)):
            return Declined(reason)
    edit.replace(node, *earlier.outputs)
    return Applied(
        f"{earlier.outputs[0]!r} is already {label(node)} of the same inputs, and they have not changed since."
    )


def _shape_may_change(value: Value, edit: Rewrite) -> bool:
    return not isinstance(value.type, types.TensorType) or edit.aliases.is_reshaped(value)


def _key(node: Node) -> Hashable:
    outputs = tuple([types.unshaped(value.type) for value in node.outputs])
    return (
        node.kind,
        node.schema,
        node.inputs,
        outputs,
        constant_key(dict(node.attributes)) if node.attributes else None,
    )


def _visit(driver: Driver, block: Block, seen: ChainMap[Hashable, Node]) -> None:
    for node in block.nodes:
        for inner in node.blocks:
            # Under autocast the same operator gives another result.
            _visit(driver, inner, ChainMap() if node.kind == "prim::Autocast" else seen.new_child())
        if not node.alive or node.kind in _NEVER_SHARED or not node.outputs:
            continue
        if effects.is_pure(node) or effects.is_random(node):
            key = _key(node)
            earlier = seen.get(key)
            if earlier is None or not earlier.alive or not driver.attempt(reuse_earlier, node, earlier):
                seen[key] = node


def eliminate_common_subexpressions(driver: Driver) -> None:
    _visit(driver, driver.program.graph.block, ChainMap())
