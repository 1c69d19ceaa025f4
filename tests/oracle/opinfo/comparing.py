"""How the results of one call differ from PyTorch's."""

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.ir.values import tensors_in

_TOLERANCES = {
    DType.FLOAT16: 2e-3,
    DType.BFLOAT16: 1.6e-2,
    DType.FLOAT32: 2e-5,
    DType.COMPLEX64: 2e-5,
    DType.FLOAT64: 1e-9,
    DType.COMPLEX128: 1e-9,
}
"""Relative to an element plus the typical size of the elements, as sums lose digits to cancellation."""


def differences(ours, theirs, our_arguments, their_arguments, compare_values):
    """Pairs of the aspect that differs and how."""
    if isinstance(theirs, list):
        if not isinstance(ours, list | tuple) or len(ours) != len(theirs):
            yield "sizes", f"{ours} for {theirs}"
            return
        for our_part, their_part in zip(ours, theirs, strict=True):
            yield from differences(our_part, their_part, our_arguments, their_arguments, compare_values)
    elif not isinstance(theirs, Tensor):
        is_undefined = theirs is None and isinstance(ours, Tensor)
        if not is_undefined and (type(ours) is not type(theirs) or repr(ours) != repr(theirs)):
            yield "values", f"{ours!r} for {theirs!r}"
    elif not isinstance(ours, Tensor) or ours.sizes != theirs.sizes:
        yield "sizes", f"{ours} for {theirs}"
    elif ours.dtype is not theirs.dtype:
        yield "dtype", f"{ours} for {theirs}"
    else:
        if _stepped(ours) != _stepped(theirs):
            yield "strides", f"{ours.strides} for {theirs.strides} with sizes {ours.sizes}"
        if _origin(ours, our_arguments) != _origin(theirs, their_arguments):
            yield "aliasing", f"{_origin(ours, our_arguments)} for {_origin(theirs, their_arguments)}"
        if compare_values and (wrong := value_difference(ours, theirs)):
            yield "values", wrong


def _stepped(x):
    """The strides that have any effect."""
    return [stride for size, stride in zip(x.sizes, x.strides, strict=True) if size > 1 and x.numel]


def _origin(x, arguments):
    tensors = tensors_in(arguments)
    for position, argument in enumerate(tensors):
        if x is argument:
            return f"argument {position}"
    for position, argument in enumerate(tensors):
        if x.storage is argument.storage:
            return f"a view of argument {position} at {x.offset if x.numel else 0}"
    return "fresh"


def value_difference(ours, theirs):
    a, b = ours.to_numpy(), theirs.to_numpy()
    if a.tobytes() == b.tobytes():
        return None
    if theirs.dtype in _TOLERANCES:
        a, b = a.astype(np.complex128 if theirs.dtype.is_complex else np.float64), b * np.float64(1)
        finite = np.abs(b[np.isfinite(b)])
        typical = max(1.0, np.median(finite)) if finite.size else 1.0
        tolerance = _TOLERANCES[theirs.dtype]
        wrong = ~np.isclose(a, b, tolerance, tolerance * typical, equal_nan=True)
    else:
        wrong = a != b
    return f"{a[wrong][:3]} for {b[wrong][:3]}, in {wrong.sum()} of {a.size}" if wrong.any() else None
