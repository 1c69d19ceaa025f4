"""Questions and edits that several passes share."""

from inspector.analysis.aliases import Aliases
from inspector.analysis.explanation import label
from inspector.ir.editor import Editor
from inspector.ir.graph import Block, Node, Value


def autocast_of(node: Node) -> Node | None:
    """The innermost autocast block around a node."""
    return next((outer for outer in node.ancestors() if outer.kind == "prim::Autocast" and outer is not node), None)


def in_autocast(node: Node) -> bool:
    """There an operator's dtype is not what its arguments say, so arithmetic is left alone."""
    return autocast_of(node) is not None


def repeats_without(node: Node, other: Node) -> bool:
    """Whether a loop runs `node` again and again while `other`, which dominates it, runs once."""
    around = node.parent
    while around is not None and around is not other.parent:
        if around.kind == "prim::Loop":
            return True
        around = around.parent
    return False


def why_not_shared(aliases: Aliases, kept: Value, dropped: Value) -> str | None:
    """Why two values that are equal but separate in memory must stay separate; None if they may become one."""
    for value in (kept, dropped):
        if writer := aliases.writer(value):
            return f"{label(writer)} may write to {value!r}, and the write would show in both."
    if aliases.escapes(dropped):
        outside = any(map(aliases.is_visible_outside, aliases.locations(kept)))
        if outside or repeats_without(dropped.node, kept.node):
            return f"{dropped!r} is handed out, and whoever gets it expects memory of its own."
    return None


def splice_block(edit: Editor, node: Node, block: Block) -> None:
    """Put the nodes of one of a node's blocks in its place."""
    for inner in block.nodes:
        edit.move(inner, node)
    edit.replace(node, *block.results)


def remove_carried(edit: Editor, loop: Node, slot: int) -> None:
    """Take out a loop-carried value whose parameter and output have no use left but being carried."""
    (body,) = loop.blocks
    edit.remove_input(body.tail, 1 + slot)
    edit.remove_input(loop, 2 + slot)
    edit.remove_output(body.parameters[1 + slot])
    edit.remove_output(loop.outputs[slot])


def remove_branch_output(edit: Editor, value: Value) -> None:
    for block in value.node.blocks:
        edit.remove_input(block.tail, value.position)
    edit.remove_output(value)
