"""Fusion: two operators become the one that does both."""

from inspector.analysis import effects
from inspector.analysis.explanation import label
from inspector.ir import types
from inspector.ir.graph import Node, Value
from inspector.ir.tensor import Tensor
from inspector.passes.driver import Driver
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.passes.support import in_autocast


@rewrite("aten::relu", "aten::relu_")
def fuse_add_with_relu(node: Node, edit: Rewrite) -> Outcome:
    """The fused operator stands where the addition did, so it reads its operands at the same moment."""
    add = node.inputs[0].node
    if add.kind not in ("aten::add", "aten::add_") or not node.schema or add.has_argument("out"):
        return None
    if not add.schema or not all(isinstance(value.type, types.TensorType) for value in add.inputs[:2]):
        return None
    if reason := _why_not_fused(add, node):
        return Declined(reason)
    in_place = add.kind == "aten::add_"
    if in_place:
        if node.kind != "aten::relu_":
            return Declined(f"{add.inputs[0]!r} must keep the sum, without the relu.")
        if reader := _reader_between(add, node, edit):
            return Declined(f"{label(reader)} may use the sum before the relu is applied to it.")
    with edit.before(add):
        fused = edit.insert("aten::_add_relu_" if in_place else "aten::_add_relu", add.inputs, [node.output.type])
    edit.replace(node, fused.output)
    edit.remove(add)
    return Applied(
        "Only the relu uses the sum, so one operator can do both in one pass over memory.", "y = max(a + α · b, 0)"
    )


def _why_not_fused(first: Node, second: Node) -> str | None:
    if len(first.output.uses) > 1:
        return f"The result of {label(first)} has another use."
    if first.block is not second.block:
        return f"{label(second)} is in a branch or loop that {label(first)} is not in."
    return None


def _reader_between(write: Node, last: Node, edit: Rewrite) -> Node | None:
    memory = set(edit.aliases.locations(write.output))
    node = write.next
    while node is not last:
        for inner in node.walk():
            if effects.is_opaque(inner) or any(not memory.isdisjoint(edit.aliases.reachable(v)) for v in inner.inputs):
                return inner
        node = node.next
    return None


@rewrite("aten::matmul", "aten::mm", "aten::addmm")
def product_as_linear(node: Node, edit: Rewrite) -> Outcome:
    """A product with a transposed or constant matrix is a linear layer."""
    if not node.schema or node.schema.overload:
        return None
    at = int(node.kind == "aten::addmm")
    x, matrix = node.inputs[at : at + 2]
    if matrix.node.kind != "aten::t" and not isinstance(edit.known(matrix), Tensor):
        return None
    if node.kind == "aten::matmul" and edit.shapes.tensor_at(node, 1).rank != 2:
        return Declined(f"{matrix!r} may not be a matrix.")
    if edit.aliases.is_reshaped(matrix):
        return Declined(f"{matrix!r} may be reshaped in place.")
    if at and (node.constant("alpha") != 1 or node.constant("beta") != 1):
        return Declined("linear has no place for the alpha and beta of addmm.")
    if at and edit.shapes.tensor_at(node, 0).rank != 1:
        return Declined(f"{node.inputs[0]!r} may not be a vector.")
    linear = edit.call("aten::linear", x, _transposed(matrix, edit), node.inputs[0] if at else None)
    edit.replace(node, linear.output)
    return Applied(f"{label(node)} with a transposed matrix is what linear computes.", "y = x · wᵀ + b")


def _transposed(matrix: Value, edit: Rewrite) -> Value | Tensor:
    if matrix.node.kind == "aten::t":
        return matrix.node.inputs[0]
    constant: Tensor = matrix.constant
    return constant.strided(constant.sizes[::-1], constant.strides[::-1])


@rewrite("aten::add", "aten::add_")
def add_as_bias(node: Node, edit: Rewrite) -> Outcome:
    linear = node.inputs[0].node
    if linear.kind != "aten::linear" or linear.constant("bias") is not None or not node.schema or in_autocast(node):
        return None
    if node.schema.overload != "Tensor" or node.constant("alpha") != 1:
        return None
    if reason := _why_not_fused(linear, node):
        return Declined(reason)
    weight, bias = edit.shapes.tensor_at(linear, 1), edit.shapes.tensor_at(node, 1)
    features = weight.sizes[0] if weight.sizes and weight.rank == 2 else None
    if features is None or bias.sizes != (features,) or bias.dtype is None or bias.dtype is not weight.dtype:
        return Declined(
            f"{node.inputs[1]!r} is not known to have one element an output feature, in the weights' dtype."
        )
    for value in linear.inputs:
        if writer := edit.aliases.writer_between(value, linear, node):
            return Declined(f"{label(writer)} may write to {value!r} between the two.")
    edit.replace(node, edit.call("aten::linear", *linear.inputs[:2], node.inputs[1]).output)
    edit.remove(linear)
    return Applied("The vector that is added is the layer's bias.", "y = x · wᵀ + b")


def fuse_add_relu(driver: Driver) -> None:
    driver.sweep(fuse_add_with_relu)


def fuse_linear(driver: Driver) -> None:
    driver.sweep(product_as_linear, add_as_bias)
