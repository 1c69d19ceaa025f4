"""Finding a convolution or linear layer with constant weights in front of a node, and giving it new ones."""

from inspector.analysis import effects
from inspector.analysis.explanation import label
from inspector.ir.families import TRANSPOSED
from inspector.ir.graph import NOT_CONSTANT, Node, Value
from inspector.ir.tensor import Tensor
from inspector.passes.folding.weights import Unfoldable, Weights
from inspector.passes.rules import Rewrite
from inspector.passes.support import in_autocast

CONVOLUTIONS = frozenset(
    {f"aten::conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)}
    | {"aten::convolution", "aten::_convolution"}
)


def constant_tensor(edit: Rewrite, node: Node, name: str) -> Tensor | None:
    value = node.argument(name)
    constant = edit.known(value)
    if constant is NOT_CONSTANT:
        writer = edit.aliases.writer(value)
        cause = f"{label(writer)} may write to it" if writer else "it is not a constant"
        raise Unfoldable(f"The {name} of {label(node)} may change: {cause}.")
    assert constant is None or isinstance(constant, Tensor)
    return constant


def weights_before(edit: Rewrite, node: Node, result: Value) -> Weights:
    """The weights of the layer that makes `result`, if `node` may be folded into them."""
    layer = result.node
    if layer.block is not node.block:
        raise Unfoldable(f"{label(node)} is in a branch or loop that {label(layer)} is not in.")
    if in_autocast(node):
        raise Unfoldable("Under autocast the layer does not run in the dtype of its weights.")
    others = [use.node for use in result.uses]
    others.remove(node)
    # The fold changes the numbers in the layer's result but not its shape.
    keeps_shape = not edit.aliases.is_reshaped(node.outputs[0])
    if blockers := [user for user in others if not (keeps_shape and user.kind in effects.READS_ONLY_SHAPE)]:
        blocker = min(blockers, key=lambda user: user.id)
        raise Unfoldable(f"{label(blocker)} also uses the result of {label(layer)}, and needs it as it is.")
    weight, bias = constant_tensor(edit, layer, "weight"), constant_tensor(edit, layer, "bias")
    if weight is None or weight.rank < 2 or not weight.dtype.is_floating:
        raise Unfoldable("The layer's weights are not a floating-point matrix or kernel.")
    transposed = layer.constant("transposed") if layer.has_argument("transposed") else layer.kind in TRANSPOSED
    groups = layer.constant("groups") if transposed else 1
    if NOT_CONSTANT in (transposed, groups):
        raise Unfoldable("It is not known which axis of the weights holds the output channels.")
    weights = Weights(weight, bias, transposed, groups)
    if groups < 1 or weight.sizes[0] % groups or (bias is not None and bias.sizes != (weights.channels,)):
        raise Unfoldable("The layer's weights, bias and groups do not fit together.")
    return weights


def absorb(edit: Rewrite, node: Node, result: Value, old: Weights, new: Weights) -> None:
    """Give the layer its new weights, so that it computes what `node` did, and remove `node`."""
    layer = result.node
    edit.origin = layer.origin
    with edit.before(layer):
        for change in old.changes_to(new):
            edit.set_input(layer, layer.position_of(change.label), edit.constant(change.after, name=change.label))
    edit.replace_uses(node.outputs[0], edit.renew(result))
    edit.remove(node)
