"""Fusion: a float operator between dequantize and quantize becomes the one that works on integers."""

from inspector.analysis.explanation import label
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.graph import NOT_CONSTANT, Node, Value
from inspector.passes.driver import Driver
from inspector.passes.quantization.operators import (
    FORMS,
    LAYERS,
    dequantized_from,
    has_quantized_form,
    only_reader,
    operands,
    quantized_name,
    relu_after,
    remove_with_conversions,
)
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite

_SUM = "acc = Σ (qx − zx) · qw, exactly"


def _packed_weight(layer: Node, edit: Rewrite, suffix: str = "") -> Value | None:
    """The object that the layer's weight and bias are unpacked from."""
    weight = layer.inputs[1]
    if not suffix and weight.node.kind == "aten::dequantize":
        weight = weight.node.inputs[0]
    unpack = weight.node
    if unpack.kind != f"{quantized_name(layer)}_unpack{suffix}" or unpack.outputs != (weight, layer.inputs[2]):
        return None
    return None if any(map(edit.aliases.writer, layer.inputs[1:3])) else unpack.inputs[0]


def _replace(node: Node, edit: Rewrite, kind: str, *arguments: object) -> None:
    fused = edit.call(kind, *arguments).output
    edit.set_type(fused, node.output.type)
    edit.replace_uses(node.output, fused)
    remove_with_conversions(edit, node)


@rewrite("aten::linear")
def fuse_float16(node: Node, edit: Rewrite) -> Outcome:
    if not has_quantized_form(node, edit) or not (packed := _packed_weight(node, edit, "_fp16")):
        return None
    _replace(node, edit, "quantized::linear_dynamic_fp16", node.inputs[0], packed)
    return Applied(
        "The kernel reads the float16 weights as they are packed, which is half the memory, and computes in float32.",
        "y = x · float32(w₁₆)ᵀ + b",
    )


@rewrite("aten::linear")
def fuse_dynamic(node: Node, edit: Rewrite) -> Outcome:
    source = dequantized_from(node.inputs[0], edit) if has_quantized_form(node, edit) else None
    if not source or source.node.kind != "aten::quantize_per_tensor" or not (packed := _packed_weight(node, edit)):
        return None
    x, scale, zero_point = source.node.inputs[:3]
    choose = scale.node
    if choose.kind != "aten::_choose_qparams_per_tensor" or (choose.inputs[0], zero_point.node) != (x, choose):
        return None
    if writer := edit.aliases.writer_between(x, choose, node):
        return Declined(f"{label(writer)} may write to {x!r} after it is quantized.")
    _replace(node, edit, "quantized::linear_dynamic", x, packed, choose.inputs[1])
    return Applied(
        "One kernel chooses the scale, quantizes the input, multiplies integers and gives floats.",
        f"{_SUM}\ny = acc · sx · sw + b",
    )


@rewrite(*FORMS)
def fuse_static(node: Node, edit: Rewrite) -> Outcome:
    """The fused operator stands where the float one did, so it reads its arguments at the same moment."""
    if not has_quantized_form(node, edit):
        return None
    packed = _packed_weight(node, edit) if node.kind in LAYERS else None
    sources = [source for value in operands(node) if (source := dequantized_from(value, edit))]
    if not (packed if node.kind in LAYERS else len(sources) == len(operands(node))):
        return None
    relu = relu_after(node)
    result = (relu or node).output
    quantize = only_reader(result)
    if not sources or not quantize or not _has_fixed_range(quantize):
        return Declined(f"The {'result' if sources else 'input'} of {label(node)} has no scale, so it stays float.")

    if node.kind == "aten::cat":
        sources = [edit.insert("prim::ListConstruct", sources, [types.ListType(types.TENSOR)]).output]
    arguments = [packed] if packed else map(node.argument, FORMS[node.kind].arguments)
    kind = quantized_name(node) + ("_relu" if relu else "")
    fused = edit.call(kind, *sources, *arguments, quantize.constant("scale"), quantize.constant("zero_point")).output
    edit.set_type(fused, quantize.output.type)
    edit.rename(fused, result.base_name)
    edit.replace(quantize, fused)
    for gone in filter(None, (relu, node)):
        for query, position in list(gone.output.uses):
            edit.set_input(query, position, fused)
        remove_with_conversions(edit, gone)
    edit.replaced[result.id] = fused.id
    low = "zy" if relu else "0"
    return Applied(
        f"Fused dequantize, {label(node)}{', relu' if relu else ''} and quantize into {kind}, so no float tensor is "
        f"made in between.{' The relu is only a higher lower bound.' if relu else ''}",
        f"{_SUM}\nqy = clamp(round((acc · sx · sw + b) / sy) + zy, {low}, 255)"
        if packed
        else f"qy = clamp(round({label(node)}((q − z) · s, …) / sy) + zy, {low}, 255)",
    )


def _has_fixed_range(quantize: Node) -> bool:
    if not quantize.schema or quantize.schema.full_name != "aten::quantize_per_tensor.default":
        return False
    scale, zero_point, dtype = (value.constant for value in quantize.inputs[1:])
    return NOT_CONSTANT not in (scale, zero_point) and dtype == DType.QUINT8.code


def fuse_quantized(driver: Driver) -> None:
    driver.sweep(fuse_float16, fuse_dynamic, fuse_static)
