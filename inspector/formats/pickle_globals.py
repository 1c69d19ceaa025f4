"""The fixed list of names that a pickle may use, each with our own stand-in that only builds data."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inspector import limits
from inspector.errors import InspectorError
from inspector.formats import tensor_subclasses
from inspector.ir.device import CPU, Device
from inspector.ir.dtypes import DType
from inspector.ir.tensor import PerChannel, PerTensor, Storage, Tensor, format_sizes, unpacked


@dataclass(frozen=True, slots=True)
class SavedStorage:
    """What a persistent id stands for."""

    storage: Storage
    dtype: DType
    device: Device


def saved_device(name: str) -> Device:
    """A backend that is not simulated here counts as the CPU, as with `map_location`."""
    try:
        return Device.parse(name)
    except InspectorError:
        return CPU


def checked_tensor(saved: SavedStorage, offset: Any, sizes: Any, strides: Any) -> Tensor:
    """A view that a file describes, once it is known to lie inside its storage."""
    numbers = (offset, *sizes, *strides)
    if len(sizes) > limits.RANK or not all(type(number) is int and abs(number) < 1 << 58 for number in numbers):
        raise InspectorError("the file is damaged: a tensor has impossible sizes or strides")
    tensor = Tensor(saved.storage, offset, tuple(sizes), tuple(strides), saved.dtype, saved.device)
    if not tensor.fits_storage():
        raise InspectorError(
            f"a {saved.dtype} tensor of sizes {format_sizes(sizes)}, strides {list(strides)} and offset {offset} "
            f"reaches outside its storage of {saved.storage.data.size:,} bytes, so the file is damaged"
        )
    # A stride of 0 lets a few bytes stand for any number of elements.
    if math.prod(size or 1 for size in sizes) * saved.dtype.itemsize > max(
        limits.ALLOCATION_BYTES, saved.storage.data.size
    ):
        raise InspectorError(
            f"a tensor of sizes {format_sizes(sizes)} is over the limit of {limits.ALLOCATION_BYTES >> 30} GiB"
        )
    return tensor


def _tensor(saved: SavedStorage, offset: int, sizes: Any, strides: Any, *rest: Any) -> Tensor:
    """After the strides come `requires_grad`, hooks, in version 3 a dtype, and the lazy `conj` and `neg` bits."""
    dtype = next((item for item in rest if isinstance(item, DType)), saved.dtype)
    tensor = checked_tensor(replace(saved, dtype=dtype), offset, sizes, strides)
    bits = rest[-1] if len(rest) > 2 and isinstance(rest[-1], dict) else {}
    for bit, resolve in (("conj", np.conj), ("neg", np.negative)):
        if bits.get(bit):
            tensor = Tensor.of(resolve(tensor.array), tensor.device)
    return tensor


def _quantized_tensor(saved: SavedStorage, offset: int, sizes: Any, strides: Any, scheme: Any, *_: Any) -> Tensor:
    tensor = checked_tensor(replace(saved, storage=unpacked(saved.storage, saved.dtype)), offset, sizes, strides)
    if not tensor.dtype.is_quantized:
        raise ValueError(f"a {tensor.dtype} tensor cannot be quantized")
    if scheme[0] == "per_tensor_affine":
        tensor.quantizer = PerTensor(float(scheme[1]), int(scheme[2]))
        return tensor
    scales, zero_points = (np.asarray(part.array if isinstance(part, Tensor) else part) for part in scheme[1:3])
    axis = range(tensor.rank)[scheme[3]]
    if not scales.shape == zero_points.shape == (tensor.sizes[axis],):
        raise ValueError("a quantized tensor needs one scale and one zero point for each channel")
    offsets = zero_points.astype(np.float32 if scheme[0] == "per_channel_affine_float_qparams" else np.int64)
    tensor.quantizer = PerChannel(scales.astype(np.float64), offsets, axis)
    return tensor


def _first(value: Any, *_: Any) -> Any:
    return value


def _ordered_dict(pairs: Any = ()) -> dict[Any, Any]:
    return {checked_key(key): value for key, value in pairs}


def checked_key(key: Any) -> Any:
    """Hashing a deeply nested tuple would overflow the C stack."""
    if type(key) is tuple and any(type(part) is tuple for part in key):
        raise ValueError("a dict key is a nested tuple")
    return key


def _device(kind: str, index: int | None = None) -> Device:
    if type(kind) is not str or type(index) not in (int, type(None)):
        raise ValueError("a device needs a name")
    return saved_device(kind if index is None else f"{kind}:{index}")


def _refusal(what: str) -> Callable[..., Any]:
    def refuse(*_: Any) -> None:
        raise InspectorError(f"the file holds {what}, which cannot be read")

    return refuse


def _with_python_state(rebuild: Any, class_: Any, arguments: Any, state: Any = None) -> Any:
    """A tensor on which Python attributes were set, or a subclass that holds its data in them."""
    if rebuild is tensor_subclasses.wrapper:
        return tensor_subclasses.subclass_object(class_, state)
    if rebuild not in (_tensor, _quantized_tensor):
        raise ValueError("a tensor is rebuilt by something else than a tensor's function")
    return rebuild(*arguments)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"torch._utils._rebuild_tensor{version}": _tensor for version in ("", "_v2", "_v3")},
    "torch._utils._rebuild_qtensor": _quantized_tensor,
    "torch._utils._rebuild_parameter": _first,
    "torch._utils._rebuild_parameter_with_state": _first,
    "torch._tensor._rebuild_from_type_v2": _with_python_state,
    **{f"torch.jit._pickle.build_{kind}list": _first for kind in ("int", "double", "bool", "tensor")},
    "torch.jit._pickle.restore_type_tag": _first,
    "collections.OrderedDict": _ordered_dict,
    # `mark_dynamic` leaves these among a tensor's Python attributes, which are dropped.
    **dict.fromkeys(("builtins.set", "__builtin__.set"), _first),
    "torch._dynamo.decorators._DimRange": dict,
    "torch.Size": lambda sizes: [int(size) for size in sizes],
    "torch.device": _device,
    "builtins.complex": complex,
    "__builtin__.complex": complex,
    "torch._utils._rebuild_sparse_tensor": _refusal("a sparse tensor"),
    "torch._utils._rebuild_nested_tensor": _refusal("a nested tensor"),
    "torch._utils._rebuild_wrapper_subclass": tensor_subclasses.wrapper,
    "torch._utils._rebuild_meta_tensor_no_storage": _refusal("a meta tensor, with no data"),
    "torch.serialization._get_layout": _first,
    **tensor_subclasses.FUNCTIONS,
}

# A storage class stands for the dtype of its elements.
CONSTANTS: dict[str, Any] = {
    **{f"torch.{dtype.ir_name}Storage": dtype for dtype in DType},
    **{f"torch.{dtype}": dtype for dtype in DType},
    "torch.storage.UntypedStorage": DType.UINT8,
    **{f"torch.{name}": name for name in ("per_tensor_affine", "per_channel_affine", "Tensor")},
    "torch.per_channel_affine_float_qparams": "per_channel_affine_float_qparams",
    **tensor_subclasses.CONSTANTS,
}
