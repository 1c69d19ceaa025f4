"""Writing back the new values that a functionalized graph returns for its inputs and buffers."""

from collections.abc import Iterator, Sequence

from inspector.formats.export.building import Builder
from inspector.ir.graph import Value


def written_back(builder: Builder, outputs: Sequence[tuple[Value, Value | None]]) -> list[Value]:
    """Store each output that comes with a target there, and give the others: the user's own results."""
    editor, written = builder.editor, {target for _, target in outputs if target}
    # An output may be the old contents of something that is about to be written.
    values = [
        value
        if written.isdisjoint(_viewed(value))
        else editor.insert("aten::clone", [value, builder.constant(None)]).output
        for value, _ in outputs
    ]
    for value, (_, target) in zip(values, outputs, strict=True):
        if target:
            editor.insert("aten::copy_", [target, value, builder.constant(False)])
    return [value for value, (_, target) in zip(values, outputs, strict=True) if not target]


def _viewed(value: Value) -> Iterator[Value]:
    """A value and those of which it is a view."""
    while True:
        yield value
        node = value.node
        is_view = node.kind == "prim::ListUnpack" or (node.schema and any(r.alias for r in node.schema.results))
        if not is_view or not node.inputs:
            return
        value = node.inputs[0]
