"""What the follower keeps of each live node."""

from dataclasses import dataclass
from typing import Any

from inspector.bridge.fx.examples import UNKNOWN, Autocast
from inspector.ir.graph import Origin


@dataclass(slots=True, eq=False)
class Entry:
    """A live node as it was last read. Symbols are kept in their stored form."""

    op: str
    target: Any
    args: Any
    kwargs: Any
    given: Any
    """The symbols of `args` and `kwargs`."""
    symbol: Any
    nodes: list[int]
    """The ids of our nodes for it, in order, without its constants and attribute reads."""
    origin: Origin
    recorded: Any = UNKNOWN
    autocast: Autocast = ()
    """The regions that are in force after it."""

    def describes(self, node: Any) -> bool:
        """FX makes a node's arguments anew whenever they change."""
        return (
            node._args is self.args
            and node._kwargs is self.kwargs
            and node.target is self.target
            and node.op == self.op
        )
