"""What a program computes with, beside tensors and Python's own numbers, strings and containers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from inspector.ir.tensor import Tensor

NATIVE_CLASS_PREFIX = "__torch__.torch.classes."
"""Classes that PyTorch implements in C++, such as packed weights. Their objects never change."""

_PLAIN = frozenset({bool, int, float, str, type(None)})
"""Most arguments are of these types, which hold nothing, so walks pass over them first."""


@dataclass(eq=False, repr=False, slots=True, weakref_slot=True)
class Object:
    """An instance of a module or class. Those in a program's module tree have an id, by which edits name them."""

    class_name: str
    slots: dict[str, Any] = field(default_factory=dict)
    id: int | None = None

    @property
    def is_native(self) -> bool:
        return self.class_name.startswith(NATIVE_CLASS_PREFIX)

    def __repr__(self) -> str:
        return f"object({self.class_name})"


@dataclass(frozen=True, slots=True)
class EnumMember:
    class_name: str
    name: str
    value: int | float | str


@dataclass(frozen=True, slots=True)
class Missing:
    """A constant whose data IR text leaves out; `text` is what stood in its place, such as `<Tensor>`."""

    text: str


def walk(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """A value and all that it holds, each with its dotted path. What is held twice comes once."""
    seen: set[int] = set()
    pending = [(path, value)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, Object | Tensor | list | dict | tuple):
            if id(value) in seen:
                continue
            seen.add(id(value))
        yield path, value
        held = value.slots if isinstance(value, Object) else value
        if isinstance(held, dict | list | tuple):
            items = held.items() if isinstance(held, dict) else enumerate(held)
            pending += reversed([(f"{path}.{key}" if path else str(key), item) for key, item in items])


def tensors_in(value: Any) -> list[Tensor]:
    """The tensors of a value in order, with tuples, lists and dict values flattened."""
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, (list, tuple)):
        return []
    return [tensor for item in value if type(item) not in _PLAIN for tensor in tensors_in(item)]


class Forker:
    """Copies values for one run. What the originals share, the copies share; bytes are copied on first write."""

    def __init__(self) -> None:
        # The original is kept beside its copy so that its id() is not reused.
        self._copies: dict[int, tuple[object, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, tuple):
            return tuple(map(self, value))
        if not isinstance(value, Tensor | Object | list | dict):
            return value
        if id(value) in self._copies:
            return self._copies[id(value)][1]
        if isinstance(value, Tensor):
            return self._remember(value, self._tensor(value))
        # A container is remembered before it is filled, as it may hold itself.
        if isinstance(value, list):
            copy = self._remember(value, [])
            copy.extend(map(self, value))
        elif isinstance(value, dict):
            copy = self._remember(value, {})
            copy.update((self(key), self(item)) for key, item in value.items())
        elif value.is_native:
            copy = value
        else:
            copy = self._remember(value, Object(value.class_name, {}, value.id))
            copy.slots.update((name, self(item)) for name, item in value.slots.items())
        return copy

    def _tensor(self, tensor: Tensor) -> Tensor:
        if id(tensor.storage) not in self._copies:
            self._remember(tensor.storage, tensor.storage.fork())
        return replace(tensor, storage=self._copies[id(tensor.storage)][1])

    def _remember(self, original: object, copy: Any) -> Any:
        self._copies[id(original)] = original, copy
        return copy
