"""Moving each dequantize down, past the operators that work on quantized tensors as they are."""

from inspector.analysis.explanation import label
from inspector.ir.dtypes import DType
from inspector.ir.graph import Node
from inspector.passes.driver import Driver
from inspector.passes.quantization.operators import (
    FIXED_RANGE,
    SHAPE_QUERIES,
    dequantize,
    dequantized_from,
    in_dtype,
    inherits,
    remove_with_conversions,
)
from inspector.passes.quantization.strides import StrideReaders
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.passes.support import in_autocast


@rewrite()
def stay_quantized(node: Node, edit: Rewrite, strides: StrideReaders) -> Outcome:
    source = dequantized_from(node.inputs[0], edit)
    if source is None or in_autocast(node):
        return None
    old, arguments = node.output, [source, *node.inputs[1:]]
    if node.kind in SHAPE_QUERIES:
        edit.replace_uses(old, edit.insert(node.kind, arguments, [old.type], schema=node.schema).output)
        remove_with_conversions(edit, node)
        return Applied(f"{source!r} has the same shape, so nothing need be dequantized for {label(node)}.")
    if reason := strides.why_fixed(old):
        return Declined(reason)
    new = edit.insert(node.kind, arguments, [in_dtype(old, DType.QUINT8)], names=[old.base_name], schema=node.schema)
    edit.replace_uses(old, dequantize(edit, new.output))
    edit.replaced[old.id] = new.output.id  # The dequantize may go, and the integers stand for the same numbers.
    remove_with_conversions(edit, node)
    how = "has a fixed range, and so a fixed scale" if node.kind in FIXED_RANGE else "keeps the scale of its input"
    return Applied(
        f"The result of {label(node)} {how}, so it can work on the integers.",
        f"{label(node)}(dequantize(q))  →  dequantize({label(node)}(q))",
    )


def propagate_quantization(driver: Driver) -> None:
    strides = StrideReaders(driver.aliases)
    for node in list(driver.program.graph.walk()):
        if inherits(node) or (node.kind in SHAPE_QUERIES and node.schema):
            driver.attempt(stay_quantized, node, strides)
