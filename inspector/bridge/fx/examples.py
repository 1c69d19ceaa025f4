"""What the nodes of a live graph give on the sample inputs, as far as dtypes and sizes go.

An *example* is a `Like` for a tensor, a number, a container of examples, or `UNKNOWN`.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from inspector.bridge.fx.symbols import flat, mapped
from inspector.bridge.sizes import shape_of
from inspector.bridge.values import DTYPES, TORCH_DTYPES
from inspector.ir import types
from inspector.ir.types import TensorType, Type

UNKNOWN = object()

Autocast = tuple[tuple[str, Any, bool], ...]
"""The device type, the dtype and whether it is enabled, of each autocast region around a node."""

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_GUESS = 5
"""For a size that depends on data."""
_MOST_REMEMBERED = 20_000
_INFERRED: dict[Hashable, Any] = {}


@dataclass(frozen=True, slots=True)
class Like:
    dtype: Any
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    device: Any

    @staticmethod
    def contiguous(dtype: Any, sizes: Sequence[int], device: Any = None) -> "Like":
        strides = torch._prims_common.make_contiguous_strides_for(tuple(sizes))
        return Like(dtype, tuple(sizes), tuple(strides), device or torch.device("cpu"))

    @property
    def can_be_fake(self) -> bool:
        return not (self.dtype in DTYPES and DTYPES[self.dtype].is_quantized)

    def tensor(self) -> Any:
        """It is fake inside `faking`."""
        return torch.empty_strided(self.sizes, self.strides, dtype=self.dtype, device=self.device)


def example_of(result: Any) -> Any:
    """Of real or fake tensors. A symbolic size gives the hint that it has, which adds no guard."""
    return mapped(result, _leaf_example)


def _leaf_example(leaf: Any) -> Any:
    if not isinstance(leaf, torch.Tensor):
        return _hint(leaf) if isinstance(leaf, _SYMBOLIC) else leaf
    if leaf.is_nested:
        return UNKNOWN
    sizes = tuple([size if type(size) is int else _hint(size) for size in leaf.shape])
    strides = leaf.stride() if leaf.layout == torch.strided else None
    if strides is None or any(type(stride) is not int for stride in strides):
        return Like.contiguous(leaf.dtype, sizes, leaf.device)
    return Like(leaf.dtype, sizes, strides, leaf.device)


def _hint(number: Any) -> Any:
    hint = number.node.hint
    return number.node.pytype(_GUESS if hint is None else hint)


def example_of_type(type_: Type) -> Any:
    """Only a tensor type that says everything gives one."""
    if not isinstance(type_, TensorType) or type_.dtype is None or not is_static(type_) or type_.dtype.is_quantized:
        return UNKNOWN
    return Like.contiguous(TORCH_DTYPES[type_.dtype], [size or 0 for size in type_.sizes or ()])


def recorded_result(node: Any) -> Any:
    """The fake result that export, Dynamo or `make_fx` left on a node."""
    return node.meta.get("val", node.meta.get("example_value", UNKNOWN))


def recorded_type(leaf: Any) -> Type:
    """With its symbolic sizes. Strides and devices are left out, as the program also runs with others."""
    if isinstance(leaf, torch.Tensor):
        return types.TENSOR if leaf.is_nested else TensorType.of(DTYPES.get(leaf.dtype), shape_of(leaf.shape))
    return example_type(_leaf_example(leaf))


def example_type(example: Any, is_fixed: bool = True) -> Type:
    """Unless its sizes are known to be fixed, a tensor's are left open."""
    if isinstance(example, Like):
        return TensorType(DTYPES.get(example.dtype), example.sizes if is_fixed else (None,) * len(example.sizes))
    return types.TENSOR if example is UNKNOWN else types.unshaped(types.type_of(example))


def is_static(type_: Type) -> bool:
    return isinstance(type_, TensorType) and type_.sizes is not None and None not in type_.sizes


def agree(a: Any, b: Any) -> bool:
    """Whether two leaves have the same dtype and sizes, or are numbers of one type."""
    if isinstance(a, Like) and isinstance(b, Like):
        return bool(a.dtype == b.dtype and a.sizes == b.sizes)
    return type(a) is type(b)


def is_known(example: Any) -> bool:
    return all(leaf is not UNKNOWN for leaf in flat(example))


@cache
def _fake_mode() -> Any:
    return FakeTensorMode(allow_non_fake_inputs=True)


@contextmanager
def autocasting(regions: Autocast) -> Iterator[None]:
    with ExitStack() as stack:
        for device, dtype, enabled in regions:
            stack.enter_context(torch.autocast(device, dtype, enabled))
        yield


@contextmanager
def faking(regions: Autocast = ()) -> Iterator[None]:
    """Tensors have no data here. The mode is our own, so a compilation's shapes and guards are left alone."""
    # Without autograd, operators such as `linear` are seen whole, and not as what they are made of.
    with torch.inference_mode(), autocasting(regions), _fake_mode():
        yield


def made(example: Any) -> Any:
    return mapped(example, lambda leaf: leaf.tensor() if isinstance(leaf, Like) else leaf)


def fake(example: Any) -> Any:
    """As `meta["val"]` has it; unknown if it cannot."""
    if any(leaf is UNKNOWN or (isinstance(leaf, Like) and not leaf.can_be_fake) for leaf in flat(example)):
        return UNKNOWN
    with _fake_mode():
        return made(example)


def is_quantizing(operator: Any) -> bool:
    """The fake kernels of these give floats."""
    return str(operator).startswith(("aten.quantize_per", "quantized."))


def infer(operator: Callable[..., Any], given: Any, regions: Autocast = ()) -> Any:
    """The example of a function's result for those of its `args` and `kwargs`; unknown if it raises, or needs data."""
    arguments, keywords = given
    key = operator, repr(given), regions
    if key not in _INFERRED:
        if len(_INFERRED) > _MOST_REMEMBERED:
            _INFERRED.clear()
        _INFERRED[key] = _inferred(operator, arguments, keywords, regions)
    return _INFERRED[key]


def _inferred(operator: Callable[..., Any], arguments: Sequence[Any], keywords: Any, regions: Autocast) -> Any:
    if not is_known((arguments, keywords)) or is_quantizing(operator):
        return UNKNOWN
    try:
        with faking(regions):
            return example_of(operator(*made(arguments), **made(keywords)))
    except Exception:
        return UNKNOWN
