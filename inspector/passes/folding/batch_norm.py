"""Folding a batch norm into the convolution or linear layer before it, once both have constant weights."""

from inspector.analysis.explanation import label
from inspector.ir.graph import NOT_CONSTANT, Node
from inspector.passes.driver import Driver
from inspector.passes.folding.layers import CONVOLUTIONS, absorb, constant_tensor, weights_before
from inspector.passes.folding.weights import BATCH_NORM_FORMULA, Statistics, Unfoldable, with_batch_norm
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite

BATCH_NORMS = (
    "aten::batch_norm",
    "aten::native_batch_norm",
    "aten::_native_batch_norm_legit",
    "aten::_native_batch_norm_legit_no_training",
)


@rewrite(*BATCH_NORMS)
def fold_into_convolution(node: Node, edit: Rewrite) -> Outcome:
    if not node.schema or node.inputs[0].node.kind not in CONVOLUTIONS:
        return None
    return _fold(node, edit, "an unbatched input would put the height on axis 1")


@rewrite(*BATCH_NORMS)
def fold_into_linear(node: Node, edit: Rewrite) -> Outcome:
    if not node.schema or node.inputs[0].node.kind != "aten::linear":
        return None
    return _fold(node, edit, "linear acts on the last axis and batch norm on axis 1")


def _fold(node: Node, edit: Rewrite, why_rank_matters: str) -> Outcome:
    """In eval mode a batch norm scales and shifts each channel by constants, and the layer can do that itself."""
    result = node.inputs[0]
    try:
        statistics = _statistics(node, edit)
        old = weights_before(edit, node, result)
        rank = edit.shapes.tensor_at(node, 0).rank
        if rank != old.weight.rank:
            known = "is not known" if rank is None else f"is {rank}"
            return Declined(f"The rank of {result!r} {known}, and must be {old.weight.rank}: {why_rank_matters}.")
        new = with_batch_norm(old, statistics)
    except Unfoldable as reason:
        return Declined(str(reason))
    absorb(edit, node, result, old, new)
    layer = label(result.node)
    return Applied(
        f"Folded the batch norm into {layer}. In eval mode it only scales and shifts each of the {old.channels} "
        f"channels by constants, and nothing else reads the values that {layer} makes, so the weights and the bias "
        "can do the same.",
        BATCH_NORM_FORMULA,
        old.changes_to(new),
    )


def _statistics(node: Node, edit: Rewrite) -> Statistics:
    if node.has_argument("training") and node.constant("training") is not False:
        raise Unfoldable("The batch norm may be training, and then it uses the statistics of each batch.")
    if any(value.uses for value in node.outputs[1:]):
        raise Unfoldable("The statistics that the batch norm returns are used.")
    mean, variance, gamma, beta = (
        constant_tensor(edit, node, name) if node.has_argument(name) else None
        for name in ("running_mean", "running_var", "weight", "bias")
    )
    if mean is None or variance is None:
        raise Unfoldable("The batch norm has no running statistics, so it uses those of each batch.")
    if node.constant("eps") is NOT_CONSTANT:
        raise Unfoldable("The batch norm's epsilon is not a constant.")
    return Statistics(mean, variance, gamma, beta, node.constant("eps"))


def fold_conv_batch_norms(driver: Driver) -> None:
    driver.sweep(fold_into_convolution)


def fold_linear_batch_norms(driver: Driver) -> None:
    driver.sweep(fold_into_linear)
