"""Prepacking: a layer's narrow weight, bias and settings become the one object that a quantized kernel takes."""

import numpy as np

from inspector.analysis.explanation import label
from inspector.ir.dtypes import DType
from inspector.ir.graph import Node, Value
from inspector.ir.journal import TensorChange
from inspector.ir.tensor import Tensor
from inspector.passes.constant_propagation import preview
from inspector.passes.driver import Driver
from inspector.passes.quantization.operators import LAYERS, dequantize, quantized_name
from inspector.passes.rules import Applied, Outcome, Rewrite, rewrite

_SETTINGS = ("stride", "padding", "output_padding", "dilation", "groups")


@rewrite(*LAYERS)
def prepack_weight(node: Node, edit: Rewrite) -> Outcome:
    """Until it is fused the layer is still a float one, so it unpacks the object again."""
    maker = node.inputs[1].node if node.schema else node
    if maker.kind == "aten::_saturate_weight_to_fp16" and node.kind == "aten::linear" and _is_fixed(maker, edit):
        edit.set_input(node, 1, _repack(node, edit, maker.output, "_fp16"))
        before = preview(maker, edit)
        rounded = Tensor.of(before.array.astype(np.float16))
        return Applied(
            "Packed the weight and the bias for the float16 kernel. This is where the weights are rounded, "
            f"none by more than {np.abs(rounded.array - before.array).max(initial=0):.3g}.",
            "w′ = float32(float16(w))",
            (TensorChange("weight", before, rounded),),
        )
    if maker.kind != "aten::dequantize" or not _is_int8_weight(maker.inputs[0].node, edit):
        return None
    edit.set_input(node, 1, dequantize(edit, _repack(node, edit, maker.inputs[0])))
    if not maker.output.uses:
        edit.remove(maker)
    return Applied(
        f"Packed the int8 weight and the float bias into the object that the quantized {label(node)} takes. "
        "All of it is constant, so the packing will be done once and not on each call."
    )


def _is_fixed(conversion: Node, edit: Rewrite) -> bool:
    return isinstance(edit.known(conversion.inputs[0]), Tensor)


def _is_int8_weight(quantize: Node, edit: Rewrite) -> bool:
    if quantize.kind not in ("aten::quantize_per_tensor", "aten::quantize_per_channel"):
        return False
    if quantize.has_argument("axis") and quantize.constant("axis") != 0:
        return False
    return quantize.constant("dtype") == DType.QINT8.code and _is_fixed(quantize, edit)


def _repack(layer: Node, edit: Rewrite, weight: Value, suffix: str = "") -> Value:
    """Pack and unpack. The layer gets the bias that comes out, and the weight is returned."""
    settings = [layer.argument(name) for name in _SETTINGS if layer.has_argument(name)]
    packed = edit.call(f"{quantized_name(layer)}_prepack{suffix}", weight, layer.argument("bias"), *settings).output
    edit.rename(packed, "packed")
    unpacked, bias = edit.call(f"{quantized_name(layer)}_unpack{suffix}", packed).outputs
    edit.set_input(layer, layer.position_of("bias"), bias)
    return unpacked


def prepack(driver: Driver) -> None:
    driver.sweep(prepack_weight)
