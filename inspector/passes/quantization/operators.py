"""Which operators have a quantized form, and how quantized values pass through the graph."""

from typing import NamedTuple

from inspector.analysis import effects
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.families import TRANSPOSED
from inspector.ir.graph import Node, Value
from inspector.passes.driver import Driver
from inspector.passes.rules import Rewrite, Rule

OBSERVE = "inspector::observe"

CONVOLUTIONS = frozenset(f"aten::conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3))
LAYERS = CONVOLUTIONS | {"aten::linear"}
"""These have a weight, which is quantized and packed."""

JOINS = frozenset({"aten::add", "aten::mul", "aten::cat"})
"""These gain nothing by themselves, so they are quantized only if all of their operands already are."""


class Form(NamedTuple):
    """The `quantized::` operator of the same name takes the operands, these arguments, a scale and a zero point."""

    arguments: tuple[str, ...] = ()
    takes_relu: bool = False


FORMS = {
    **{kind: Form(takes_relu=kind not in TRANSPOSED) for kind in LAYERS},
    "aten::add": Form(takes_relu=True),
    "aten::mul": Form(takes_relu=True),
    "aten::cat": Form(("dim",)),
    "aten::hardswish": Form(),
    "aten::batch_norm": Form(("weight", "bias", "running_mean", "running_var", "eps"), takes_relu=True),
    "aten::group_norm": Form(("num_groups", "weight", "bias", "eps")),
    "aten::layer_norm": Form(("normalized_shape", "weight", "bias", "eps")),
}

SHAPE_QUERIES = effects.READS_ONLY_SHAPE - {"prim::dtype"}
FIXED_RANGE = frozenset({"aten::sigmoid", "aten::hardsigmoid", "aten::tanh"})
_INHERITING = FIXED_RANGE | {
    f"aten::{name}"
    for names in (
        "relu relu6 leaky_relu hardtanh clamp mean upsample_bilinear2d",
        "flatten reshape reshape_as permute transpose t squeeze unsqueeze contiguous clone repeat slice select",
        *(f"upsample_nearest{n}d" for n in (1, 2, 3)),
        *(f"max_pool{n}d avg_pool{n}d adaptive_avg_pool{n}d _adaptive_avg_pool{n}d" for n in (1, 2, 3)),
    )
    for name in names.split()
}


def quantized_name(node: Node) -> str:
    return node.kind.replace("aten::", "quantized::")


def operands(node: Node) -> tuple[Value, ...]:
    """The activations that an operator in `FORMS` reads."""
    if node.kind == "aten::cat":
        items = node.inputs[0].node
        return items.inputs if items.kind == "prim::ListConstruct" else ()
    return node.inputs[: 2 if node.kind in JOINS else 1]


def has_quantized_form(node: Node, edit: Rewrite) -> bool:
    if node.kind not in FORMS or not node.schema or node.schema.is_mutable or not operands(node):
        return False
    if not all(isinstance(value.type, types.TensorType) for value in (*operands(node), node.output)):
        return False
    if node.kind == "aten::batch_norm":
        statistics = (node.argument(name).type for name in ("running_mean", "running_var"))
        return node.constant("training") is False and all(isinstance(each, types.TensorType) for each in statistics)
    if node.kind == "aten::cat":
        return not edit.aliases.writer(node.inputs[0], deep=False)
    return not node.has_argument("alpha") or node.constant("alpha") == 1


def only_reader(value: Value) -> Node | None:
    """The one node that reads a value's elements, if it is in the same block. Others may ask for its shape."""
    readers = [use.node for use in value.uses if use.node.kind not in SHAPE_QUERIES]
    return readers[0] if len(readers) == 1 and readers[0].block is value.node.block else None


def relu_after(node: Node) -> Node | None:
    """The relu that the quantized form of a node can do too, by clamping at the zero point."""
    reader = only_reader(node.output) if FORMS[node.kind].takes_relu else None
    return reader if reader and reader.kind == "aten::relu" and len(reader.inputs) == 1 else None


def inherits(node: Node) -> bool:
    """Whether the node works on a quantized tensor as it is, and needs no observer for its result."""
    if node.kind not in _INHERITING or not node.schema or node.schema.is_mutable:
        return False
    if not isinstance(node.inputs[0].type, types.TensorType):
        return False
    if node.kind in ("aten::hardtanh", "aten::clamp"):
        # Only 0 is sure to be in the input's range, so other bounds could move results out of it.
        low, high = (0 if value.constant is None else value.constant for value in node.inputs[1:])
        return isinstance(low, int | float) and isinstance(high, int | float) and low <= 0 <= high
    if node.kind == "aten::leaky_relu":
        return isinstance(slope := node.constant("negative_slope"), int | float) and 0 <= slope <= 1
    ignores_padding = node.has_argument("count_include_pad") and node.constant("count_include_pad") is not True
    if ignores_padding and node.constant("padding") not in ([0], [0, 0], [0, 0, 0]):
        return False  # qnnpack counts it all the same.
    return all(node.constant(name) is None for name in ("dtype", "divisor_override") if node.has_argument(name))


def dequantized_from(value: Value, edit: Rewrite) -> Value | None:
    """The quantized activation that a float value is made from, if it still stands for the same numbers."""
    if value.node.kind != "aten::dequantize" or edit.aliases.writer(value):
        return None
    source = value.node.inputs[0]
    is_activation = isinstance(source.type, types.TensorType) and source.type.dtype is DType.QUINT8
    return source if is_activation and source.node.kind != "aten::quantize_per_channel" else None


def in_dtype(value: Value, dtype: DType) -> types.TensorType:
    """The type of a tensor like this one in another dtype."""
    return types.TensorType(dtype, value.type.sizes if isinstance(value.type, types.TensorType) else None)


def dequantize(edit: Rewrite, quantized: Value) -> Value:
    return edit.insert("aten::dequantize", [quantized], [in_dtype(quantized, DType.FLOAT32)]).output


def remove_with_conversions(edit: Rewrite, node: Node) -> None:
    """Remove a node, and the conversions in front of it that nothing else uses."""
    edit.remove(node)
    for maker in dict.fromkeys(value.node for value in node.inputs):
        converts = maker.kind == "prim::ListConstruct" or any(
            part in maker.kind for part in ("::quantize_per", "::dequantize", "_unpack", "::_choose_qparams")
        )
        if converts and maker.alive and not any(value.uses for value in maker.outputs):
            remove_with_conversions(edit, maker)


def sweep_with(driver: Driver, rule: Rule, *extra: object) -> None:
    """`Driver.sweep` for one rule that takes further arguments."""
    for node in [node for node in driver.program.graph.walk() if node.kind in rule.kinds]:
        if node.alive:
            driver.attempt(rule, node, *extra)
