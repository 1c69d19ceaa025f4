"""Keys that are equal only for interchangeable constants."""

import struct
from typing import Any

from inspector.ir.tensor import Tensor
from inspector.ir.values import Missing, Object

_SMALL_TENSOR = 1024
"""Up to this many elements tensors are compared by content; larger ones only by storage, so as not to read them."""


def constant_key(value: Any) -> object:
    """Python calls 1, 1.0 and True equal, and 0.0 and -0.0, but a program can tell them apart."""
    match value:
        case float() | complex():
            return type(value), struct.pack("dd", value.real, value.imag)
        case list() | tuple():
            return type(value), *map(constant_key, value)
        case dict():
            return dict, *map(constant_key, value.items())
        case Tensor():
            data = value.array.tobytes() if value.numel <= _SMALL_TENSOR else (id(value.storage), value.offset)
            return value.dtype, value.sizes, value.strides, value.device, value.quantizer, data
        case Object() | Missing():
            return id(value)
    return type(value), value
