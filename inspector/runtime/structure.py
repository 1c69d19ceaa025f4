"""What the built-in nodes without blocks do: containers, attributes and casts."""

from collections.abc import Callable, Sequence
from typing import Any

from inspector.errors import RunError
from inspector.ir.graph import Node
from inspector.ir.types import is_instance
from inspector.ir.values import Object

Results = Sequence[Any]


def _unpack(node: Node, arguments: Sequence[Any]) -> Results:
    if arguments[0] is None:  # Uninitialized, on a path that never reads it: so are its elements.
        return (None,) * len(node.outputs)
    if len(arguments[0]) != len(node.outputs):
        raise RunError(f"expected {len(node.outputs)} elements but found {len(arguments[0])}")
    return tuple(arguments[0])


def _get_attribute(node: Node, arguments: Sequence[Any]) -> Results:
    target, name = arguments[0], node.attributes["name"]
    if name not in target.slots:
        raise RunError(f"this {target.class_name} has no slot {name}")
    return (target.slots[name],)


def _set_attribute(node: Node, arguments: Sequence[Any]) -> Results:
    arguments[0].slots[node.attributes["name"]] = arguments[1]
    return ()


STRUCTURE: dict[str, Callable[[Node, Sequence[Any]], Results]] = {
    "prim::ListConstruct": lambda node, items: (list(items),),
    "prim::TupleConstruct": lambda node, items: (tuple(items),),
    "prim::DictConstruct": lambda node, items: (dict(zip(items[::2], items[1::2], strict=True)),),
    "prim::ListUnpack": _unpack,
    "prim::TupleUnpack": _unpack,
    "prim::TupleIndex": lambda node, arguments: (arguments[0][arguments[1]],),
    "prim::TupleSlice": lambda node, arguments: (arguments[0][node.attributes["beg"] : node.attributes["end"]],),
    "prim::CreateObject": lambda node, _: (Object(str(node.output.type)),),
    "prim::GetAttr": _get_attribute,
    "prim::SetAttr": _set_attribute,
    "prim::isinstance": lambda node, arguments: (any(is_instance(arguments[0], t) for t in node.attributes["types"]),),
    "prim::unchecked_cast": lambda node, arguments: arguments,
    "prim::Uninitialized": lambda node, _: (None,),
}
