"""What the module tree holds before a run, by its path or by the value that reads it."""

from typing import Any

from inspector.ir.graph import Site, Value
from inspector.ir.program import Program, call_arguments
from inspector.ir.values import Object
from inspector.workspace.tensors.entries import members
from inspector.workspace.tensors.subjects import SlotPath


def held_at(root: Object | None, path: SlotPath) -> Any:
    held: Any = root
    for name in path:
        held = members(held).get(name)
    return held


def stored_path(program: Program, calls: Site, value: Value) -> SlotPath | None:
    """Where in the tree a value is read from, as reached through these calls."""
    node = value.node
    if node.kind == "prim::GetAttr":
        owner = stored_path(program, calls, node.inputs[0])
        return None if owner is None else (*owner, node.attributes["name"])
    if node.kind != "prim::Param" or node.parent:
        return None
    if calls:
        return stored_path(program, calls[:-1], call_arguments(program.nodes[calls[-1]])[value.position])
    return () if program.root and value.position == 0 else None


def stored_value(program: Program, calls: Site, value: Value) -> Any:
    """A constant, or an attribute as the module holds it before a run; else `NOT_CONSTANT`."""
    path = stored_path(program, calls, value)
    return value.constant if path is None else held_at(program.root, path)
