"""Tensors and other values, from PyTorch and to it."""

import copy
import warnings
import zlib
from dataclasses import replace
from enum import Enum
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch.utils import _pytree as pytree

from inspector.errors import InspectorError
from inspector.formats.torchscript.packed import native_object
from inspector.ir.device import MKLDNN, Device
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, PerChannel, PerTensor, Quantizer, Storage, Tensor, unpacked
from inspector.ir.values import NATIVE_CLASS_PREFIX, EnumMember, Missing, Object

TORCH_DTYPES = {dtype: getattr(torch, str(dtype)) for dtype in DType if hasattr(torch, str(dtype))}
DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}
ENUMS = {
    "ScalarType": {dtype.code: theirs for dtype, theirs in TORCH_DTYPES.items()},
    "MemoryFormat": dict(
        enumerate((torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d))
    ),
    "Layout": {0: torch.strided},
}
"""TorchScript has an int where Python has one of these, by the type's name in a schema."""

_CODES = {member: code for members in ENUMS.values() for code, member in members.items()}
_RAW = {DType.QINT8: torch.int8, DType.QUINT8: torch.uint8, DType.QINT32: torch.int32}
_SAMPLED_BYTES = 4096
"""Equal bytes are looked up by about so many of them, and then compared."""


class Exchange:
    """Converts values both ways, by copying, so a write on one side never reaches the other.

    Tensors that share a storage still do. One that comes again unchanged gives the same tensor as before, and equal
    bytes are held once, so many stages of a model cost little more than one.
    """

    def __init__(self) -> None:
        # Each of PyTorch's objects is kept beside ours, so that its address is not reused.
        self._storages: dict[int, tuple[Any, Storage]] = {}
        self._tensors: dict[int, tuple[Any, Tensor]] = {}
        self._bytes: WeakValueDictionary[tuple[int, int], Array] = WeakValueDictionary()
        self._lent: dict[Storage | Tensor, Any] = {}
        self._fresh: set[int] = set()

    def next_stage(self) -> None:
        """PyTorch may have written to anything since now. What the last stage did not use is let go."""
        self._storages = {address: pair for address, pair in self._storages.items() if address in self._fresh}
        self._tensors = {address: pair for address, pair in self._tensors.items() if address in self._fresh}
        self._lent, self._fresh = {}, set()

    def ours(self, value: Any) -> Any:
        match value:
            case torch.Tensor() if (inner := inner_tensors(value)) is not None:
                return Object(f"{type(value).__module__}.{type(value).__name__}", self.ours(inner))
            case torch.Tensor():
                return self._our_tensor(value)
            case Enum():
                return EnumMember(torch._jit_internal._qualified_name(type(value)), value.name, value.value)
            case None | bool() | int() | float() | complex() | str():
                return value
            case list() | torch.Size():
                return [self.ours(item) for item in value]
            case tuple():
                return tuple(map(self.ours, value))
            case dict():
                return {self.ours(key): self.ours(item) for key, item in value.items()}
            case torch.device():
                return Device.parse(str(value))
            case torch.dtype() | torch.memory_format() | torch.layout() if value in _CODES:
                return _CODES[value]
            case torch.ScriptObject() if (name := value._type().qualified_name()).startswith(NATIVE_CLASS_PREFIX):
                state = value._get_method("__getstate__")() if value._has_method("__getstate__") else None
                return native_object(name, self.ours(state))
            case _ if torch.jit._state._get_script_class(type(value)):
                return Object(torch._jit_internal._qualified_name(type(value)), self.ours(vars(value)))
        raise InspectorError(f"a {type(value).__name__} cannot be taken over from PyTorch")

    def _our_tensor(self, tensor: Any) -> Tensor:
        is_hollow = not torch._C._has_storage(tensor) or type(tensor).__name__ == "FakeTensor"
        if is_hollow and tensor.layout == torch.strided:
            raise InspectorError("a tensor without data, such as a fake one, cannot be taken over from PyTorch")
        if tensor.is_mkldnn:
            return replace(self._our_tensor(tensor.to_dense()), device=MKLDNN)
        if tensor.layout != torch.strided or tensor.dtype not in DTYPES or tensor.is_nested or tensor.is_meta:
            kind = "nested" if tensor.is_nested else "meta" if tensor.is_meta else tensor.layout
            raise InspectorError(f"a {kind} tensor of {tensor.dtype} cannot be taken over from PyTorch")
        tensor = tensor.resolve_conj().resolve_neg() if tensor.is_conj() or tensor.is_neg() else tensor
        storage, dtype = self._our_storage(tensor.untyped_storage()), DTYPES[tensor.dtype]
        layout = unpacked(storage, dtype), tensor.storage_offset(), tuple(tensor.shape), tensor.stride(), dtype
        _, known = self._tensors.get(tensor._cdata, (None, None))
        if not known or layout != (known.storage, known.offset, known.sizes, known.strides, known.dtype):
            known = Tensor(*layout, Device.parse(str(tensor.device)), _quantizer(tensor))
        self._tensors[tensor._cdata] = tensor, known
        self._fresh.add(tensor._cdata)
        return known

    def _our_storage(self, storage: Any) -> Storage:
        address = storage._cdata
        if address not in self._fresh:
            data = _bytes_of(storage.cpu())
            if address not in self._storages or not np.array_equal(self._storages[address][1].data, data):
                self._storages[address] = storage, Storage(self._held_once(data))
            self._fresh.add(address)
        return self._storages[address][1]

    def _held_once(self, data: Array) -> Array:
        key = data.size, zlib.crc32(data[:: data.size // _SAMPLED_BYTES | 1].tobytes())
        held = self._bytes.get(key)
        if held is None or not np.array_equal(held, data):
            held = self._bytes[key] = np.array(data)
            held.flags.writeable = False
        return held

    def theirs(self, value: Any) -> Any:
        """Tensors arrive on the CPU, wherever they are simulated to be."""
        match value:
            case Tensor():
                if value not in self._lent:
                    made = self._lent[value] = self._their_tensor(value)
                    self._tensors[made._cdata] = made, value
                    self._fresh.add(made._cdata)
                return self._lent[value]
            case list() | tuple():
                return type(value)(map(self.theirs, value))
            case dict():
                return {self.theirs(key): self.theirs(item) for key, item in value.items()}
            case Device():
                return torch.device(str(value))
            case Object() if value.is_native:
                return self._packed(value)
            case Missing():
                raise InspectorError("PyTorch cannot be given this program, as it lacks its tensors' data")
            case None | bool() | int() | float() | complex() | str():
                return value
        raise InspectorError(f"PyTorch cannot be given {value!r}")

    def _their_tensor(self, tensor: Tensor) -> Any:
        if tensor.storage not in self._lent:
            storage = self._lent[tensor.storage] = torch.UntypedStorage(tensor.storage.data.size)
            _bytes_of(storage)[...] = tensor.storage.data
            self._storages[storage._cdata] = storage, tensor.storage
            self._fresh.add(storage._cdata)
        made = torch.empty(0, dtype=_RAW.get(tensor.dtype, TORCH_DTYPES[tensor.dtype]))
        made.set_(self._lent[tensor.storage], tensor.offset, tensor.sizes, tensor.strides)
        return made if tensor.quantizer is None else _quantized(made, tensor.quantizer)

    def take_back_writes(self) -> None:
        """Let what PyTorch has written to the tensors that it was lent reach ours, new sizes included."""
        for ours, theirs in self._lent.items():
            if isinstance(ours, Storage) and not np.array_equal(ours.data, data := _bytes_of(theirs)):
                ours.data = np.array(data)
            elif isinstance(ours, Tensor) and not theirs.is_quantized and theirs.layout == torch.strided:
                ours.offset, ours.sizes, ours.strides = theirs.storage_offset(), tuple(theirs.shape), theirs.stride()

    def _packed(self, packed: Object) -> Any:
        name, slots, ops = packed.class_name.rpartition(".")[2], self.theirs(packed.slots), torch.ops.quantized
        if name == "LinearPackedParamsBase":
            pack = ops.linear_prepack if slots["weight"].is_quantized else ops.linear_prepack_fp16
            return pack(slots["weight"], slots["bias"])
        if name in ("Conv2dPackedParamsBase", "Conv3dPackedParamsBase"):
            kind, extra = ("conv_transpose", ["output_padding"]) if slots["transposed"] else ("conv", [])
            order = ["weight", "bias", "stride", "padding", *extra, "dilation", "groups"]
            return getattr(ops, f"{kind}{name[4]}d_prepack")(*(slots[slot] for slot in order))
        raise InspectorError(f"PyTorch cannot be given packed weights of the class {name}")


def inner_tensors(tensor: Any) -> dict[str, Any] | None:
    """The data of a subclass that only wraps other tensors, as torchao's quantized weights do; None for any other."""
    if not hasattr(tensor, "__tensor_flatten__") or tensor.is_nested:
        return None
    return {name: getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]}


def cloned(value: Any) -> Any:
    """A copy that a run may write to. Tensors keep their strides, and share what they shared."""
    copies: dict[int, Any] = {}
    memo: dict[Any, Any] = {}

    def clone(tensor: Any) -> Any:
        if id(tensor) not in copies:
            is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
            copies[id(tensor)] = copy.deepcopy(tensor.detach(), memo) if is_plain else tensor.detach().clone()
        return copies[id(tensor)]

    return pytree.tree_map_only(torch.Tensor, clone, value)


def _bytes_of(storage: Any) -> Array:
    data: Array = torch.empty(0, dtype=torch.uint8).set_(storage).numpy()
    return data


def _quantized(integers: Any, quantizer: Quantizer) -> Any:
    with warnings.catch_warnings(action="ignore"):  # PyTorch says that these tensors are deprecated.
        if isinstance(quantizer, PerTensor):
            return torch._make_per_tensor_quantized_tensor(integers, quantizer.scale, quantizer.zero_point)
        scales, zero_points = torch.tensor(quantizer.scales), torch.tensor(quantizer.zero_points)
        return torch._make_per_channel_quantized_tensor(integers, scales, zero_points, quantizer.axis)


def _quantizer(tensor: Any) -> Quantizer | None:
    if not tensor.is_quantized:
        return None
    if tensor.qscheme() == torch.per_tensor_affine:
        return PerTensor(tensor.q_scale(), tensor.q_zero_point())
    scales, zero_points = tensor.q_per_channel_scales().double(), tensor.q_per_channel_zero_points()
    return PerChannel(np.array(scales.numpy()), np.array(zero_points.numpy()), tensor.q_per_channel_axis())
