"""Dead code elimination. A node is live if a result, a side effect or a write to live memory needs it."""

from inspector.analysis import effects
from inspector.analysis.explanation import label
from inspector.analysis.liveness import Liveness
from inspector.ir.graph import Block, Node
from inspector.passes.driver import Driver
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, Rule, rewrite
from inspector.passes.support import remove_branch_output

_LONGEST_PATH = 12
"""How far a refusal follows a write. Each write of a deep program would otherwise walk all the rest of it."""


@rewrite()
def remove_dead_node(node: Node, edit: Rewrite, liveness: Liveness) -> Outcome:
    if any(value.uses for value in node.outputs):
        return None
    if liveness.is_live(node):
        if node.outputs and not node.blocks:
            return Declined(f"Its result is unused, but {' '.join(liveness.why(node, _LONGEST_PATH).lines)}")
        return None
    writes = any(edit.aliases.written_by(inner) for inner in node.walk())
    edit.remove(node)
    if writes:
        return Applied(f"{label(node)} writes only to memory that nothing live reads.")
    return Applied(f"Nothing uses the result of {label(node)}, and it has no other effect.")


@rewrite("prim::If")
def remove_dead_outputs(node: Node, edit: Rewrite, liveness: Liveness) -> Outcome:
    dead = [value for value in node.outputs if not liveness.is_live(value) and not value.uses]
    for value in dead:
        remove_branch_output(edit, value)
    return Applied(f"Nothing uses {', '.join(map(repr, dead))}, so the branches need not give it.") if dead else None


@rewrite("prim::Loop")
def remove_dead_carried(node: Node, edit: Rewrite, liveness: Liveness) -> Outcome:
    """A dead carried value may still feed itself round the loop, so the whole cycle goes in one step."""
    (body,) = node.blocks
    pairs = list(zip(node.outputs, body.parameters[1:], strict=True))
    dead = [slot for slot, pair in enumerate(pairs) if not any(map(liveness.is_live, pair)) and not pair[0].uses]
    if not dead:
        return None
    for slot in reversed(dead):
        edit.remove_input(body.tail, 1 + slot)
        edit.remove_input(node, 2 + slot)
        edit.remove_output(pairs[slot][0])
    _prune(body, edit, liveness)
    if any(pairs[slot][1].uses for slot in dead):
        return None
    for slot in dead:
        edit.remove_output(pairs[slot][1])
    return Applied(
        f"Nothing live uses {', '.join(repr(pairs[slot][1]) for slot in dead)}, so the loop need not carry it."
    )


def _prune(block: Block, edit: Rewrite, liveness: Liveness) -> None:
    for node in reversed(block.nodes):
        if not liveness.is_live(node):
            if not any(value.uses for value in node.outputs):
                edit.remove(node)
        elif node.blocks and not effects.is_opaque(node):
            _trim_for(node).function(node, edit, liveness)
            for inner in node.blocks:
                _prune(inner, edit, liveness)


def _trim_for(node: Node) -> Rule:
    return remove_dead_carried if node.kind == "prim::Loop" else remove_dead_outputs


def _visit(driver: Driver, block: Block, liveness: Liveness) -> None:
    """Backwards, so that a node's dead users have gone by the time that it is reached."""
    for node in reversed(block.nodes):
        if not node.alive or driver.attempt(remove_dead_node, node, liveness):
            continue
        if node.blocks and not effects.is_opaque(node):
            driver.attempt(_trim_for(node), node, liveness)
            for inner in node.blocks:
                _visit(driver, inner, liveness)


def eliminate_dead_code(driver: Driver) -> None:
    _visit(driver, driver.program.graph.block, Liveness(driver.aliases))
