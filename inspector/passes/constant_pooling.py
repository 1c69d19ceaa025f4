"""Constant pooling: equal constants become one."""

from collections.abc import Hashable

from inspector.errors import counted
from inspector.ir import types
from inspector.ir.graph import Node
from inspector.ir.printer import literal
from inspector.passes.driver import Driver
from inspector.passes.keys import constant_key
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.passes.support import why_not_shared


@rewrite("prim::Constant")
def pool_constant(node: Node, edit: Rewrite, twins: list[Node]) -> Outcome:
    """The first of them moves to the top of the graph, where every use can see it."""
    reasons = {twin: why_not_shared(edit.aliases, node.output, twin.output) for twin in twins}
    merged = [twin for twin, reason in reasons.items() if reason is None]
    if not merged:
        return Declined(reasons[twins[0]] or "")
    edit.move(node, edit.program.graph.block.head.next)
    for twin in merged:
        edit.replace(twin, node.output)
    shown = literal(node.output.constant)[:40]
    return Applied(f"{counted(len(merged) + 1, 'constant')} are all {shown}, so one serves for all.", title=shown)


def pool_constants(driver: Driver) -> None:
    groups: dict[Hashable, list[Node]] = {}
    for node in driver.program.graph.walk():
        if node.kind == "prim::Constant" and node.output.uses:
            groups.setdefault((types.unshaped(node.output.type), constant_key(node.output.constant)), []).append(node)
    for first, *twins in groups.values():
        if twins:
            driver.attempt(pool_constant, first, twins)
