"""Folding the addition, subtraction, multiplication or division of a constant into the convolution before it."""

import numpy as np

from inspector.analysis.explanation import label
from inspector.ir.dtypes import promote
from inspector.ir.graph import NOT_CONSTANT, Node
from inspector.ir.tensor import Tensor, format_sizes
from inspector.passes.driver import Driver
from inspector.passes.folding.layers import CONVOLUTIONS, absorb, weights_before
from inspector.passes.folding.weights import Unfoldable, Weights
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite

_FORMULAS = {
    "add": "b′ = b + α · c",
    "sub": "b′ = b − α · c",
    "mul": "w′ = w · c\nb′ = b · c",
    "div": "w′ = w / c\nb′ = b / c",
}


@rewrite(*(f"aten::{name}{in_place}" for name in _FORMULAS for in_place in ("", "_")))
def fold_arithmetic(node: Node, edit: Rewrite) -> Outcome:
    """A convolution is linear, so a constant with one number a channel can move into its weights and bias."""
    if not node.schema or node.has_argument("out"):
        return None
    operation = label(node).rstrip("_")
    alpha = node.constant("alpha") if node.has_argument("alpha") else 1
    commutes = label(node) in ("add", "mul") and alpha == 1
    side = int(commutes and node.inputs[1].node.kind in CONVOLUTIONS)
    result, operand = node.inputs[side], edit.known(node.inputs[1 - side])
    if result.node.kind not in CONVOLUTIONS or not isinstance(operand, Tensor | int | float) or alpha is NOT_CONSTANT:
        return None
    if node.has_argument("rounding_mode") and node.constant("rounding_mode") is not None:
        return Declined("Division with rounding is not linear.")
    try:
        old = weights_before(edit, node, result)
        if isinstance(operand, Tensor):
            _require_per_channel(operand, old, edit.shapes.tensor_at(node, side).rank)
        new = _folded(old, operation, operand, alpha)
    except Unfoldable as reason:
        return Declined(str(reason))
    absorb(edit, node, result, old, new)
    return Applied(
        f"Folded {label(node)} into {label(result.node)}: its constant is the same all over each channel.",
        _FORMULAS[operation],
        old.changes_to(new),
    )


def _require_per_channel(operand: Tensor, layer: Weights, result_rank: int | None) -> None:
    weight = layer.weight
    # Broadcasting lines sizes up from the right, where the channels come just before the spatial axes.
    channel_axis = operand.rank - (weight.rank - 1)
    if any(size != 1 and (axis != channel_axis or size != layer.channels) for axis, size in enumerate(operand.sizes)):
        raise Unfoldable(f"A {format_sizes(operand.sizes)} constant does not broadcast along the channels alone.")
    if operand.rank > (result_rank or weight.rank - 1):
        raise Unfoldable("The input may be unbatched, and then the constant would add an axis to the result.")
    if (
        operand.dtype.category > 2
        or operand.quantizer
        or (operand.rank and promote(weight.dtype, operand.dtype) != weight.dtype)
    ):
        raise Unfoldable(f"A {operand.dtype} constant changes the dtype of the result.")
    if operand.device != weight.device and (operand.rank or operand.device.kind != "cpu"):
        raise Unfoldable(f"The constant is on {operand.device} and the weights are on {weight.device}.")


def _folded(layer: Weights, operation: str, operand: Tensor | float, alpha: float) -> Weights:
    with np.errstate(all="ignore"):
        constant = layer.exact(operand)
        if operation in ("add", "sub"):
            return layer.changed(None, layer.exact(layer.bias) + constant * (alpha if operation == "add" else -alpha))
        scale = constant if operation == "mul" else 1 / constant
        return layer.changed(scale, None if layer.bias is None else layer.exact(layer.bias) * scale)


def fold_conv_arithmetic(driver: Driver) -> None:
    driver.sweep(fold_arithmetic)
