"""Lists and dicts, and what strings share with them."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from inspector import limits
from inspector.errors import CannotRunError
from inspector.ir.device import Device
from inspector.ir.tensor import Tensor
from inspector.runtime.declare import builtin
from inspector.runtime.kernels.builtins.numbers import wrapped
from inspector.runtime.kernels.comparison import equals
from inspector.runtime.kernels.queries import item, truth
from inspector.runtime.shapes import broadcast_sizes

_BYTES_PER_ELEMENT = 64
"""A generous cost for an element, which keeps the longest list or string well under the limit on a tensor."""


def check_length(length: int) -> None:
    most = limits.ALLOCATION_BYTES // _BYTES_PER_ELEMENT
    if length > most:
        raise CannotRunError(f"a list or string of {length:,} elements is over the limit of {most:,}")


def _encoded(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    return list(map(_encoded, value)) if isinstance(value, list) else value


def _decoded(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return type(value)(map(_decoded, value)) if isinstance(value, list | tuple) else value


def on_bytes(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a function bytes for its strings, and take strings for the bytes that it returns. No byte is lost."""
    return wraps(function)(lambda *arguments: _decoded(function(*map(_encoded, arguments))))


def _with_tensors(*names: str) -> list[str]:
    """These operators, with their overloads for lists of tensors and for dicts with tensors as keys."""
    return [f"aten::{name}{overload}" for name in names for overload in ("", ".Tensor")]


@builtin("aten::add")
def add(a: Any, b: Any, /) -> Any:
    if isinstance(a, list | bytes):
        check_length(len(a) + len(b))
    return wrapped(a + b)


@builtin("aten::mul")
def multiply(a: Any, b: Any, /) -> Any:
    if isinstance(a, list) or isinstance(b, list):
        check_length(len(a) * b if isinstance(a, list) else a * len(b))
    return wrapped(a * b)


@builtin("aten::add_")
def add_in_place(items: list[Any], more: list[Any], /) -> list[Any]:
    extend(items, more)
    return items


@builtin("aten::mul_")
def multiply_in_place(items: list[Any], times: int, /) -> list[Any]:
    items[:] = multiply(items, times)
    return items


@builtin("aten::eq", "aten::eq.Tensor_list")
def equal(a: Any, b: Any, /) -> bool:
    if isinstance(a, list):
        return len(a) == len(b) and all(map(equal, a, b))
    return truth(equals(a, b)) if isinstance(a, Tensor) else bool(a == b)


@builtin("aten::ne", "aten::ne.Tensor_list")
def unequal(a: Any, b: Any, /) -> bool:
    return not equal(a, b)


@builtin("aten::__is__")
def identical(a: Any, b: Any, /) -> bool:
    """Numbers have no identity in TorchScript: only None, bools and what is held by reference."""
    return a is b and (isinstance(a, bool) or not isinstance(a, int | float | complex | Device))


@builtin("aten::__isnot__")
def not_identical(a: Any, b: Any, /) -> bool:
    return not identical(a, b)


@builtin("aten::len", "aten::len.Dict_Tensor")
def length(container: Any, /) -> int:
    return len(container)


@builtin("aten::__getitem__", "aten::__getitem__.Dict_Tensor", "aten::select", "prim::TupleIndex")
def get_item(container: Any, key: Any, /) -> Any:
    if isinstance(container, dict) and key not in container:
        raise ValueError(f"the dict has no key {key!r}")
    return container[key]


@builtin(*_with_tensors("_set_item"))
def set_item(container: Any, key: Any, value: Any, /) -> Any:
    container[key] = value
    return container


@builtin("aten::Delete", "aten::Delete.Dict_Tensor")
def delete(container: Any, key: Any, /) -> None:
    pop(container, key)


@builtin("aten::pop", "aten::pop.Dict_Tensor", "aten::pop.Dict_default_Tensor")
def pop(container: Any, key: Any, /, *default: Any) -> Any:
    if not default:
        get_item(container, key)
    return container.pop(key, *default)


@builtin(*_with_tensors("__contains__"))
def contains(container: Any, wanted: Any, /) -> bool:
    return wanted in container if isinstance(container, dict) else any(equal(x, wanted) for x in container)


@builtin("aten::slice")
def sliced(items: Any, start: int | None, end: int | None, step: int, /) -> Any:
    return items[start:end:step]


@builtin("aten::append")
def append(items: list[Any], value: Any, /) -> list[Any]:
    items.append(value)
    return items


@builtin("aten::extend")
def extend(items: list[Any], more: list[Any], /) -> None:
    check_length(len(items) + len(more))
    items.extend(more)


@builtin("aten::index", "aten::index.list_Tensor")
def index(items: list[Any], wanted: Any, /) -> int:
    for position, x in enumerate(items):
        if equal(x, wanted):
            return position
    raise ValueError(f"{wanted!r} is not in the list")


@builtin(*_with_tensors("count"))
def count(items: list[Any], wanted: Any, /) -> int:
    return sum(equal(x, wanted) for x in items)


@builtin(*_with_tensors("remove"))
def remove(items: list[Any], wanted: Any, /) -> None:
    del items[index(items, wanted)]


@builtin(*_with_tensors("sort"))
def sort(items: list[Any], reverse: bool, /) -> None:
    items.sort(key=_sort_key, reverse=reverse)


@builtin(*_with_tensors("sorted"))
def sorted_copy(items: list[Any], /) -> list[Any]:
    return sorted(items, key=_sort_key)


def _sort_key(value: Any) -> Any:
    return item(value) if isinstance(value, Tensor) else value


@builtin("aten::list", "aten::Size", *_with_tensors("keys"))
def listed(container: Any, /) -> list[Any]:
    return list(container)


@builtin("prim::rangelist")
def range_list(length: int, /) -> list[int]:
    check_length(length)
    return list(range(length))


@builtin("aten::dict", "aten::dict.default", "aten::dict.Tensor", "aten::dict.Dict_Tensor")
def new_dict(pairs: Any = (), /) -> dict[Any, Any]:
    return dict(pairs)


@builtin(*_with_tensors("values"))
def values(mapping: dict[Any, Any], /) -> list[Any]:
    return list(mapping.values())


@builtin(*_with_tensors("items"))
def pairs(mapping: dict[Any, Any], /) -> list[tuple[Any, Any]]:
    return list(mapping.items())


@builtin(*_with_tensors("popitem"))
def pop_pair(mapping: dict[Any, Any], /) -> tuple[Any, Any]:
    """TorchScript takes the first pair, where Python takes the last."""
    if not mapping:
        raise ValueError("the dict is empty")
    key = next(iter(mapping))
    return key, mapping.pop(key)


@builtin("aten::_infer_size", "aten::broadcast_shapes")
def infer_size(a: list[int], b: list[int], /) -> list[int]:
    return list(broadcast_sizes(a, b))


def _declare_method(method: str, *names: str) -> None:
    builtin(*names)(lambda container, /, *rest: getattr(container, method)(*rest))


for _method in ("insert", "reverse", "clear", "update", "setdefault"):
    _declare_method(_method, *_with_tensors(_method))
_declare_method("get", *_with_tensors("get"), "aten::get.default_Tensor")
_declare_method("copy", "aten::copy", "aten::copy.Dict_Tensor")
builtin("aten::all")(lambda items, /: all(items))
builtin("aten::any")(lambda items, /: any(items))
builtin("aten::sum")(lambda items, /: wrapped(sum(items)))
builtin("aten::sum.float")(lambda items, /: sum(items, 0.0))
builtin("aten::sum.complex")(lambda items, /: sum(items, 0j))
