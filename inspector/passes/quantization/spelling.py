"""Tracing and export have other names for operators that quantization knows by one."""

from inspector.analysis.explanation import label
from inspector.ir.families import Family, family_of
from inspector.ir.graph import NOT_CONSTANT, Node, Value
from inspector.passes.driver import Driver
from inspector.passes.quantization.operators import CONVOLUTIONS
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite


def _respell(node: Node, edit: Rewrite, kind: str, *arguments: object) -> Value:
    """The first output takes the place of the node's; the others must be unused."""
    old, new = node.outputs[0], edit.call(kind, *arguments).output
    edit.set_type(new, old.type)
    edit.rename(new, old.base_name)
    edit.replace_uses(old, new)
    edit.remove(node)
    return new


@rewrite("aten::convolution", "aten::_convolution")
def name_convolution(node: Node, edit: Rewrite) -> Outcome:
    if not node.schema or node.schema.is_mutable:
        return None
    rank, transposed = edit.shapes.tensor_at(node, 1).rank, node.constant("transposed")
    if rank not in (3, 4, 5) or transposed is NOT_CONSTANT:
        return Declined("It is not known which kind of convolution this is.")
    settings = ("output_padding", "groups", "dilation") if transposed else ("dilation", "groups")
    kind = f"aten::conv{'_transpose' if transposed else ''}{rank - 2}d"
    new = _respell(node, edit, kind, *node.inputs[:5], *map(node.argument, settings))
    return Applied(f"With a weight of rank {rank}, {label(node)} is {label(new.node)}.")


@rewrite(*CONVOLUTIONS)
def count_padding(node: Node, edit: Rewrite) -> Outcome:
    """A packed weight holds its padding as numbers."""
    if not node.schema or not isinstance(word := node.constant("padding"), str):
        return None
    sizes, dilation = edit.shapes.tensor_at(node, 1).sizes, edit.known(node.argument("dilation"))
    kernel = [size for size in (sizes or ())[2:] if size]
    if dilation is NOT_CONSTANT or len(kernel) != len(dilation):
        return Declined("The size of the kernel is not known.")
    totals = [(size - 1) * step if word == "same" else 0 for size, step in zip(kernel, dilation, strict=True)]
    if any(total % 2 for total in totals):
        return Declined("It pads one side more than the other.")
    padding = [total // 2 for total in totals]
    _respell(node, edit, node.kind, *node.inputs[:4], padding, *node.inputs[5:])
    return Applied(f"For this kernel, the padding {word!r} is {padding}.")


@rewrite(
    *(f"aten::max_pool{rank}d_with_indices" for rank in (1, 2, 3)),
    "aten::native_layer_norm",
    "aten::_native_batch_norm_legit_no_training",
)
def drop_extra_results(node: Node, edit: Rewrite) -> Outcome:
    if not node.schema or node.schema.is_mutable or any(value.uses for value in node.outputs[1:]):
        return None
    if family_of(node.kind) is Family.BATCH_NORM:
        new = _respell(node, edit, "aten::batch_norm", *node.inputs[:5], False, *node.inputs[5:], False)
    else:
        new = _respell(node, edit, node.kind.removesuffix("_with_indices").replace("native_", ""), *node.inputs)
    return Applied(f"Only the first result of {label(node)} is used, and {label(new.node)} gives that.")


@rewrite("aten::view", "aten::_unsafe_view", "aten::view_as")
def view_as_reshape(node: Node, edit: Rewrite) -> Outcome:
    if not node.schema or node.schema.overload:
        return None
    _respell(node, edit, "aten::reshape_as" if node.kind == "aten::view_as" else "aten::reshape", *node.inputs)
    return Applied(
        f"reshape is {label(node)} wherever that works, and copies where it would raise, "
        "as it would on the channels-last result of a quantized convolution."
    )


def respell(driver: Driver) -> None:
    driver.sweep(name_convolution, count_padding, drop_extra_results, view_as_reshape)
