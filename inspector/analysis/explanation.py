"""The answer to "why?", as every analysis gives it."""

from collections.abc import Sequence
from typing import NamedTuple

from inspector.ir.families import short_name
from inspector.ir.graph import Node, Value


class Explanation(NamedTuple):
    lines: list[str]
    chain: Sequence[Node | Value]
    """What lies behind the answer, for the canvas to mark. All of a block's parameters are values of one node."""

    @property
    def nodes(self) -> list[Node]:
        return list(dict.fromkeys(link.node if isinstance(link, Value) else link for link in self.chain))


def label(node: Node) -> str:
    """A node's name in a sentence: `conv2d`."""
    if node.kind in ("prim::GetAttr", "prim::SetAttr", "prim::CallMethod"):
        return f"{node.kind.partition('::')[2]} {node.attributes['name']}"
    return short_name(node.kind)
