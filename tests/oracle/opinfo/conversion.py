"""PyTorch's values as ours. Tensors keep their strides, and those that share a storage still do."""

import numpy as np
import torch

from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Storage, Tensor

DTYPES = {getattr(torch, str(dtype)): dtype for dtype in DType if not dtype.is_quantized}
_CODES = {
    **{torch_dtype: dtype.code for torch_dtype, dtype in DTYPES.items()},
    torch.contiguous_format: 0,
    torch.preserve_format: 1,
    torch.channels_last: 2,
    torch.channels_last_3d: 3,
    torch.strided: 0,
}


class Foreign(Exception):
    """A value of a kind that the product does not have, such as a sparse tensor."""


class Converter:
    """Takes a snapshot: later writes on either side do not reach the other."""

    def __init__(self):
        self._storages, self._tensors = {}, {}

    def __call__(self, value):
        if isinstance(value, torch.Tensor):
            if id(value) not in self._tensors:
                self._tensors[id(value)] = value, self._tensor(value)
            return self._tensors[id(value)][1]
        if isinstance(value, list | tuple):
            return [self(item) for item in value]
        if isinstance(value, torch.device):
            return Device.parse(str(value))
        if value is None or isinstance(value, int | float | complex | str):
            return value
        if isinstance(value, torch.dtype | torch.memory_format | torch.layout) and value in _CODES:
            return _CODES[value]
        raise Foreign

    def _tensor(self, tensor):
        is_plain = tensor.layout == torch.strided and tensor.is_cpu and not (tensor.is_conj() or tensor.is_neg())
        if not is_plain or tensor.dtype not in DTYPES or tensor.is_nested or tensor._is_zerotensor():
            raise Foreign
        storage = tensor.untyped_storage()
        if storage._cdata not in self._storages:
            data = torch.empty(0, dtype=torch.uint8).set_(storage).numpy()
            self._storages[storage._cdata] = Storage(np.array(data))
        return Tensor(
            self._storages[storage._cdata],
            tensor.storage_offset(),
            tuple(tensor.shape),
            tensor.stride(),
            DTYPES[tensor.dtype],
        )


def their_operator(schema):
    """None if this PyTorch lacks it."""
    namespace, name = schema.name.split("::")
    return getattr(getattr(getattr(torch.ops, namespace), name, None), schema.overload or "default", None)


def all_arguments(schema, args, kwargs):
    """The arguments in the schema's order, with the defaults filled in."""
    rest = schema.arguments[len(args) :]
    return [*args, *(kwargs.get(argument.name, argument.default) for argument in rest)]
