"""What all view kernels share: carrying a quantizer along, and the in-place and copying form of each."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import PerChannel, PerTensor, Quantizer, Tensor
from inspector.runtime.declare import F, Function, kernel
from inspector.runtime.kernels.elementwise import aten
from inspector.runtime.kernels.transfers import clone
from inspector.runtime.layouts import CONTIGUOUS, check_allocation
from inspector.runtime.placement import Placement


def view_kernel(names: str, shape: Function | None) -> Callable[[F], F]:
    """Declare a view such as `squeeze`, with `squeeze_` and `squeeze_copy` where PyTorch has them."""

    def declare(function: F) -> F:
        @wraps(function)
        def in_place(x: Tensor, /, *rest: Any, **named: Any) -> Tensor:
            return become(x, function(x, *rest, **named))

        @wraps(function)
        def copying(*arguments: Any, **named: Any) -> Tensor | list[Tensor]:
            result = function(*arguments, **named)
            return clone(result, CONTIGUOUS) if isinstance(result, Tensor) else [clone(x, CONTIGUOUS) for x in result]

        for suffix, form in (("", function), ("_", in_place), ("_copy", copying)):
            for name, dot, overload in (name.partition(".") for name in aten(names)):
                kernel(name + suffix + dot + overload, shape=shape, device=Placement.FIRST)(form)
        return function

    return declare


def become(x: Tensor, view: Tensor) -> Tensor:
    x.storage, x.offset, x.sizes, x.strides = view.storage, view.offset, view.sizes, view.strides
    x.quantizer = view.quantizer
    return x


def view_of(x: Tensor, sizes: Sequence[int], strides: Sequence[int], offset: int | None = None) -> Tensor:
    # A view costs nothing, but one of absurd sizes would hang or exhaust whatever reads it.
    check_allocation(sizes, x.dtype)
    view = x.strided(sizes, strides, offset)
    if isinstance(x.quantizer, PerChannel) and view.numel:
        view.quantizer = _quantizer_of(view, x, x.quantizer)
    return view


def _quantizer_of(view: Tensor, x: Tensor, quantizer: PerChannel) -> Quantizer:
    """Label each element with its channel, and see along which of the view's dimensions the labels change."""
    labels = Tensor.empty([x.storage.data.size // x.dtype.itemsize], DType.INT32)
    along = np.moveaxis(labels.strided(x.sizes, x.strides, x.offset).writable(), quantizer.axis, -1)
    along[...] = np.arange(len(quantizer.scales))
    seen = labels.strided(view.sizes, view.strides, view.offset).array
    step = x.strides[quantizer.axis]
    for dim in sorted(range(view.rank), key=lambda dim: view.strides[dim] != step):
        lines = np.moveaxis(seen, dim, -1).reshape(-1, view.sizes[dim])
        if (lines == lines[0]).all() and (view.sizes[dim] == 1 or np.ptp(lines[0])):
            return PerChannel(quantizer.scales[lines[0]], quantizer.zero_points[lines[0]], dim)
    if np.ptp(seen):
        raise ValueError("a view cannot mix the channels of a tensor that is quantized per channel")
    return PerTensor(float(quantizer.scales[seen.flat[0]]), int(quantizer.zero_points[seen.flat[0]]))
