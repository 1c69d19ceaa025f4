"""Keeping definitions before their uses, when a change is made without some of the others."""

from inspector.debug.graph_diff.contents import OPERANDS
from inspector.ir import edits
from inspector.ir.editor import Editor
from inspector.ir.graph import Node
from inspector.ir.verifier import node_flaw


class CannotApply(Exception):
    """The change would not leave a well-formed program by itself. Its edits must be rolled back."""


def make_well_formed(editor: Editor) -> None:
    """Move up what the edited nodes need, and check them."""
    nodes = editor.program.nodes
    touched = {nodes[edit.node] for edit in editor.edits if hasattr(edit, "node")}
    moved = [nodes[edit.node] for edit in editor.edits if isinstance(edit, edits.MoveNode)]
    touched.update(user for node in moved for value in node.outputs for user in value.users)
    for node in sorted((node for node in touched if node.alive), key=lambda node: node.id):
        _put_inputs_first(editor, node)
        is_end = node is node.block.head or node is node.block.tail
        if node_flaw(editor.program, node.parent or node if is_end else node):
            raise CannotApply


def _put_inputs_first(editor: Editor, user: Node) -> None:
    for maker in (value.node for value in user.inputs):
        if maker.dominates(user):
            continue
        beside = next((node for node in user.ancestors() if node.block is maker.block), None)
        if beside is None:
            lift(editor, maker, user)
            continue
        for node in _between(maker, beside):
            editor.move(node, beside)


def lift(editor: Editor, node: Node, user: Node) -> None:
    """Move a constant or an attribute read out of its block, to where both `user` and its own users see it."""
    if node.kind not in OPERANDS:
        raise CannotApply
    first, second = (list(each.ancestors())[-1] for each in (node, user))
    if first is not node:
        editor.move(node, second if second.block.is_before(second, first) else first)
        _put_inputs_first(editor, node)


def _between(maker: Node, user: Node) -> list[Node]:
    """`maker` and all that it needs from after `user` in their block, in order."""
    block, found, pending = user.block, {maker}, [maker]
    while pending:
        node = pending.pop()
        if node is user:
            raise CannotApply
        for needed in (value.node for inner in node.walk() for value in inner.inputs):
            if needed.block is block and needed not in found and not block.is_before(needed, user):
                found.add(needed)
                pending.append(needed)
    return sorted(found, key=lambda node: node.order)
