"""Where strides matter. Quantized kernels lay their results out in their own way: a convolution's is channels-last."""

from collections.abc import Iterator

from inspector.analysis import effects
from inspector.analysis.alias_rules import may_be
from inspector.analysis.aliases import Aliases
from inspector.analysis.explanation import label
from inspector.ir.graph import Node, Value

_READING = frozenset(
    f"aten::{name}"
    for names in (
        "view view_as _unsafe_view view_as_complex as_strided as_strided_ as_strided_copy as_strided_scatter",
        "_reshape_alias stride sym_stride storage_offset sym_storage_offset is_contiguous resize_ resize_as_",
    )
    for name in names.split()
)
# Whether these copy depends on the strides, which shows once something writes to either side.
_MAYBE_COPYING = frozenset(f"aten::{name}" for name in ("reshape", "reshape_as", "flatten", "ravel", "contiguous"))
_ALWAYS_CONTIGUOUS = frozenset(f"aten::{name}" for name in ("linear", "mm", "addmm", "bmm"))


class StrideReaders:
    """For each value, a node whose outcome may depend on its strides."""

    def __init__(self, aliases: Aliases) -> None:
        self._readers: dict[Value, Node] = {}
        pending = [
            (node.inputs[0], node)
            for node in aliases.program.graph.walk()
            if node.inputs
            and (node.kind in _READING or (node.kind in _MAYBE_COPYING and _written_later(node, aliases)))
        ]
        while pending:
            value, reader = pending.pop()
            if value not in self._readers and any(may_be(value.type)):
                self._readers[value] = reader
                pending += [(source, reader) for source in _shaped_by(value, aliases)]

    def why_fixed(self, value: Value) -> str | None:
        if (reader := self._readers.get(value)) is None:
            return None
        return f"{label(reader)} may depend on the strides of {value!r}, which quantizing would change."


def _written_later(node: Node, aliases: Aliases) -> bool:
    in_loop = any(outer.kind == "prim::Loop" for outer in node.ancestors())
    return any(in_loop or not writer.dominates(node) for writer in aliases.writers(node.inputs[0]))


def _shaped_by(value: Value, aliases: Aliases) -> Iterator[Value]:
    """The values whose strides this one's may follow."""
    node = value.node.parent if value.node.kind == "prim::Param" else value.node
    if node and node.kind not in _ALWAYS_CONTIGUOUS and node.kind not in effects.READS_ONLY_SHAPE:
        yield from node.inputs
        for block in node.blocks:
            yield from block.results
    if may_be(value.type)[1]:
        for writer in aliases.writers(value, deep=False):
            yield from writer.inputs
