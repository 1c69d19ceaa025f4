"""A graph as the interpreter runs it. Each value has a slot in a list, the frame, which lasts for one call."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from inspector.ir import types
from inspector.ir.graph import Block, Graph, Node, Value

Frame = list[Any]
Reader = Callable[[Frame], Sequence[Any]]

# These are plain tuples, which Python unpacks several times as fast as named ones.
Step = tuple[Node, Reader, slice, tuple[int, ...], str | None]
"""A node, its inputs, the slots of its outputs, the slots that nothing after it needs, and an attribute's name.

The name is there if the node only reads that attribute, and nothing watches.
"""
Schedule = tuple[slice, list[Step], Reader]
"""The slots of a block's parameters, its steps, and its results."""

_IMMUTABLE = (bool, int, float, str, type(None))


class Schedules(dict[Block, Schedule]):
    """Those of a program's blocks, each made when it is first asked for.

    Unless the run is watched, numbers and strings that are constant have no step: a frame starts with them.
    """

    def __init__(self, is_watched: bool) -> None:
        self._is_watched = is_watched
        self._frames: dict[Graph, Frame] = {}
        self.slots: dict[Value, int] = {}

    def frame(self, graph: Graph) -> Frame:
        """A fresh one."""
        if (frame := self._frames.get(graph)) is None:
            frame = self._frames[graph] = []
            for node in graph.walk(ends=True):
                for value in node.outputs:
                    self.slots[value] = len(frame)
                    frame.append(value.constant if self._is_preset(node) else None)
        return frame.copy()

    def __missing__(self, block: Block) -> Schedule:
        needed, steps = set(block.results), []
        for node in reversed(block.nodes):
            if self._is_preset(node):
                continue
            inside = node.walk() if node.blocks else (node,)
            used = [value for inner in inside for value in inner.inputs if value.node.block is block]
            last_used = {
                self.slots[value] for value in (*node.outputs, *used) if value not in needed and _takes_room(value)
            }
            needed.update(used)
            attribute = node.attributes["name"] if node.kind == "prim::GetAttr" and not self._is_watched else None
            steps.append((node, self._reader(node), self._outputs(node), tuple(last_used), attribute))
        self[block] = self._outputs(block.head), steps[::-1], self._reader(block.tail)
        return self[block]

    def _is_preset(self, node: Node) -> bool:
        return not self._is_watched and node.kind == "prim::Constant" and type(node.output.constant) in _IMMUTABLE

    def _reader(self, node: Node) -> Reader:
        return _reader(*map(self.slots.__getitem__, node.inputs))

    def _outputs(self, node: Node) -> slice:
        return _run(self.slots[node.outputs[0]] if node.outputs else 0, len(node.outputs))


def _takes_room(value: Value) -> bool:
    is_number = value.type is types.INT or value.type is types.BOOL
    return not is_number and value.node.kind not in ("prim::Constant", "prim::GetAttr")


@lru_cache(maxsize=4096)
def _reader(*slots: int) -> Reader:
    """With one slot, `itemgetter` would give the item and no sequence."""
    return itemgetter(*slots) if len(slots) > 1 else itemgetter(_run(sum(slots), len(slots)))


@lru_cache(maxsize=4096)
def _run(start: int, count: int) -> slice:
    return slice(start, start + count)
