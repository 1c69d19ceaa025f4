"""The user's own classes among a model's arguments and results, as the plain containers that a program has."""

import copy
import dataclasses
from typing import Any

import torch
from torch.utils import _pytree as pytree

_ATOMS = (torch.Tensor, int, float, complex, str, type(None), torch.dtype, torch.device, torch.SymInt, torch.fx.Proxy)


def plain(value: Any, is_result: bool = True) -> Any:
    """A dataclass or a registered class becomes a tuple, and a dict or a list loses its subclass.

    Among results, any other object, such as a key-value cache, becomes a tuple of the tensors that it holds.
    """
    if isinstance(value, _ATOMS):
        return value
    if isinstance(value, dict):
        return {key: plain(item, is_result) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item, is_result) for item in value]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(plain(item, is_result) for item in value))
    if (items := _items(value)) is not None:
        return tuple(plain(item, is_result) for item in items)
    return tuple(_tensors_of(value, set())) if is_result and hasattr(value, "__dict__") else value


def like(example: Any, value: Any) -> Any:
    """The inverse of `plain`, for an argument."""
    if isinstance(example, dict):
        items = {key: like(example[key], item) for key, item in value.items()}
        return items if type(example) is dict else _rebuilt(example, list(items.values())) or items
    parts = None if isinstance(example, _ATOMS) else _items(example)
    return value if parts is None else _rebuilt(example, list(map(like, parts, value)))


def _items(value: Any) -> list[Any] | None:
    if isinstance(value, tuple | list):
        return list(value)
    if registered := pytree.SUPPORTED_NODES.get(type(value)):
        return list(registered.flatten_fn(value)[0])
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return None


def _rebuilt(example: Any, items: list[Any]) -> Any:
    if registered := pytree.SUPPORTED_NODES.get(type(example)):
        return registered.unflatten_fn(items, registered.flatten_fn(example)[1])
    if isinstance(example, tuple | list):
        return type(example)(*items) if hasattr(example, "_fields") else type(example)(items)
    if not dataclasses.is_dataclass(example):
        return None
    twin = copy.copy(example)
    for field, item in zip(dataclasses.fields(example), items, strict=True):
        object.__setattr__(twin, field.name, item)
    return twin


def _tensors_of(value: Any, seen: set[int]) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [value]
    if id(value) in seen or callable(value):
        return []
    seen.add(id(value))
    held = value if isinstance(value, dict | list | tuple) else getattr(value, "__dict__", ())
    return [
        tensor for item in (held.values() if isinstance(held, dict) else held) for tensor in _tensors_of(item, seen)
    ]
