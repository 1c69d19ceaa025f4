"""Freezing: reads of module attributes that never change become constants."""

from inspector.analysis.alias_rules import may_be
from inspector.analysis.explanation import label
from inspector.ir import types
from inspector.ir.graph import Node
from inspector.ir.printer import literal
from inspector.ir.program import attribute_path
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, walk
from inspector.passes.driver import Driver
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite


@rewrite("prim::GetAttr")
def freeze_attribute(node: Node, edit: Rewrite) -> Outcome:
    """An attribute that is neither assigned nor written in place has the same value on every call."""
    owner, name = edit.aliases.stored_object(node.inputs[0]), node.attributes["name"]
    if owner is None or name not in owner.slots:
        return None
    held = owner.slots[name]
    if any(isinstance(part, Object) and not part.is_native for _, part in walk(held)):
        return None  # A submodule is only the way to its own attributes.
    path = attribute_path(node.output) or name
    if assigner := edit.aliases.assigner(node):
        return Declined(f"{path} stays an attribute, because {label(assigner)} may assign it.")
    if writer := edit.aliases.writer(node.output):
        return Declined(f"{path} stays an attribute, because {label(writer)} may write to it.")
    # An empty list or dict does not tell what it holds, so containers keep their declared type.
    type_ = node.output.type if isinstance(held, list | dict | tuple) else types.type_of(held)
    edit.replace(node, edit.constant(held, type_, name if name.isidentifier() else ""))
    shown = repr(held) if isinstance(held, Tensor | Object) else literal(held)[:80]
    return Applied(f"Nothing assigns or writes to {path}, so it is always {shown}.", title=path)


def freeze_flags(driver: Driver) -> None:
    """Numbers, strings and flags go first: once `training` is known, the branches that write to buffers are dead."""
    reads = (node for node in driver.program.graph.walk() if node.kind == "prim::GetAttr")
    driver.sweep(freeze_attribute, nodes=(node for node in reads if not any(may_be(node.output.type))))


def freeze_attributes(driver: Driver) -> None:
    driver.sweep(freeze_attribute)
