"""Padding a quantized tensor with a value. The other modes only move its elements, and need no kernel here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.runtime.declare import on_quantized
from inspector.runtime.kernels.nn import padding
from inspector.runtime.kernels.quantized.rounding import per_tensor, quantize, stamped


@on_quantized("aten::pad", "aten::constant_pad_nd")
def pad(x: Tensor, amounts: Sequence[int], /, value: float | None, mode: str = "constant") -> Tensor:
    params = per_tensor(x)
    if mode != "constant":
        return padding.pad(x, amounts, mode, value)
    integers = replace(x, dtype=DType.from_numpy(x.dtype.numpy), quantizer=None)
    fill = int(quantize(np.asarray(value or 0, np.float32), params, x.dtype))
    return stamped(padding.pad(integers, amounts, mode, fill), x.dtype, params)
