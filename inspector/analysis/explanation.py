"""The answer to "why?", as every analysis gives it."""

from typing import NamedTuple

from inspector.ir.graph import Node


class Explanation(NamedTuple):
    lines: list[str]
    nodes: list[Node]
    """The chain of nodes behind the answer, for the canvas to highlight."""


def label(node: Node) -> str:
    """A node's name in a sentence: `conv2d`."""
    if node.kind in ("prim::GetAttr", "prim::SetAttr", "prim::CallMethod"):
        return f"{node.kind.partition('::')[2]} {node.attributes['name']}"
    return node.kind.removeprefix("aten::").removeprefix("prim::")
