"""Each observer becomes a trip to the narrow type and back. The operators stay float, but see quantization's error."""

import numpy as np

from inspector.errors import counted
from inspector.ir.dtypes import DType
from inspector.ir.graph import NOT_CONSTANT, Node, Value
from inspector.ir.journal import TensorChange
from inspector.ir.tensor import Tensor
from inspector.passes.constant_propagation import preview
from inspector.passes.driver import Driver
from inspector.passes.quantization.observers import Observer, observer_of
from inspector.passes.quantization.operators import OBSERVE, dequantize, in_dtype
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.runtime.kernels.quantized import qparams
from inspector.runtime.kernels.quantized.conversion import FLOAT16_MAX

_AFFINE = (
    "s = (max − min) / 127, with 0 in the range\nz = −round(min / s)\n"
    "q = clamp(round(x / s) + z, 0, 255)\nx′ = (q − z) · s"
)
_SYMMETRIC = "s = max|w| / 127.5\nq = clamp(round(w / s), −128, 127)\nw′ = q · s"


def _through(node: Node, edit: Rewrite, dtype: DType, *parameters: object, kind: str = "per_tensor") -> Node:
    """Put quantize and dequantize in an observer's place, and return the first."""
    quantize = edit.call(f"aten::quantize_{kind}", node.inputs[0], *parameters, dtype.code)
    edit.set_type(quantize.output, in_dtype(node.inputs[0], dtype))
    edit.replace(node, dequantize(edit, quantize.output))
    return quantize


def _activation(node: Node, edit: Rewrite) -> Applied:
    observed, low, high = node.inputs[0], node.attributes["min"], node.attributes["max"]
    chosen = qparams.min_max_per_tensor(low, high, DType.QUINT8, reduce_range=True)
    _through(node, edit, DType.QUINT8, chosen.scale, chosen.zero_point)
    return Applied(
        f"{observed!r} ran from {low:.6g} to {high:.6g}, so it gets the scale {chosen.scale:.6g} and the zero point "
        f"{chosen.zero_point}. That range takes only 0 to 127, as fbgemm's 16-bit sums could overflow with more.",
        _AFFINE,
    )


def _dynamic(node: Node, edit: Rewrite) -> Applied:
    observed = node.inputs[0]
    _through(node, edit, DType.QUINT8, *edit.call("aten::_choose_qparams_per_tensor", observed, True).outputs)
    return Applied(f"{observed!r} is quantized over its own range on each call, so it needs no calibration.", _AFFINE)


def _weight(node: Node, edit: Rewrite, per_channel: bool) -> Applied:
    weight = node.inputs[0].constant
    low, high = (
        node.attributes[end].array if per_channel else np.asarray(node.attributes[end]) for end in ("min", "max")
    )
    scales, zero_points = qparams.min_max(low, high, qparams.integer_range(DType.QINT8), symmetric=True)
    if per_channel:
        quantize = _through(node, edit, DType.QINT8, Tensor.of(scales), Tensor.of(zero_points), 0, kind="per_channel")
        scale = f"one scale an output channel, from {scales.min():.3g} to {scales.max():.3g}"
    else:
        quantize, scale = _through(node, edit, DType.QINT8, float(scales), 0), f"the scale {scales:.6g}"
    integers = preview(quantize, edit)
    gaps = integers.to_numpy()
    gaps -= weight.array
    error = np.abs(gaps, out=gaps).max()
    return Applied(
        f"Quantized {counted(weight.numel, 'weight')} to int8 with {scale}. None moves by more than {error:.3g}.",
        _SYMMETRIC,
        (TensorChange("weight", weight, integers),),
    )


def to_float16(node: Node, edit: Rewrite) -> Applied:
    """A cast would turn a weight beyond float16's range into infinity, so it is clamped. Packing rounds it later."""
    weight = node.inputs[0].constant
    saturate = edit.call("aten::_saturate_weight_to_fp16", node.inputs[0])
    edit.replace(node, saturate.output)
    clamped = int(np.count_nonzero(np.abs(weight.array) > FLOAT16_MAX))
    return Applied(
        f"Clamped {clamped:,} of {counted(weight.numel, 'weight')} to ±{FLOAT16_MAX:.0f}, the range of float16, so "
        "that none can round to infinity. The activations stay float32.",
        f"w′ = clamp(w, −{FLOAT16_MAX:.0f}, {FLOAT16_MAX:.0f})",
        (TensorChange("weight", weight, preview(saturate, edit) if clamped else weight),),
    )


@rewrite(OBSERVE)
def replace_observer(node: Node, edit: Rewrite) -> Outcome:
    observer, observed = observer_of(node), node.inputs[0]
    if observer is Observer.DYNAMIC:
        return _dynamic(node, edit)
    if observer is not Observer.FLOAT16 and not (observer and {"min", "max"} <= node.attributes.keys()):
        return _stay_float(node, edit, observed)
    if observer is Observer.ACTIVATION:
        return _activation(node, edit)
    if edit.known(observed) is NOT_CONSTANT:
        return Declined(f"{observed!r} may change, or its data is not in the file.")
    if observer is Observer.FLOAT16:
        return edit.driver.logic(to_float16)(node, edit)
    return _weight(node, edit, per_channel=observer is Observer.PER_CHANNEL)


def _stay_float(node: Node, edit: Rewrite, observed: Value) -> Applied:
    edit.replace(node, observed)
    return Applied(f"Calibration found no range for {observed!r}, so it stays float and the observer goes.")


def insert_quant_dequant(driver: Driver) -> None:
    driver.sweep(replace_observer)
