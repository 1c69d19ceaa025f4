"""Terms: what a run computed, as expressions without control flow or writes.

Equal expressions are one object, in every run that shares a `Terms`. So what a rewrite left alone is recognized without
computing anything, and any part of a run can be computed again on other operands.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Protocol
from weakref import WeakValueDictionary

from inspector.debug.local.sketches import sketch_of
from inspector.debug.numerics.measures import address_of, identical, snapshot
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.values import Object
from inspector.runtime.running import RunSettings


class Operation(Protocol):
    """Makes a value of others. Operations that do the same are equal."""

    @property
    def kind(self) -> str: ...

    def apply(self, arguments: list[Any], settings: RunSettings, wide: DType | None) -> Any:
        """With `wide`, no float that it makes is narrower than that."""


@dataclass(eq=False, repr=False, slots=True, weakref_slot=True)
class Term:
    """An operation on arguments, which are terms, plain values and lists of them; or, with none, a leaf."""

    operation: Operation | None
    arguments: tuple[Any, ...]
    inputs: tuple[Term, ...]
    is_fixed: bool
    """Whether it depends on no input of the program."""
    held: Any = None
    """A leaf's value."""
    layout: Tensor | None = None
    """Of a term that is a tensor, once it has been computed: that tensor without its storage."""
    sketch: Array | None = None
    fills_storage: bool = False
    """Whether a run has shown its value to be all of a storage, which nothing else then holds a part of."""
    serial: int = field(default_factory=count().__next__)
    """Greater than that of each input."""

    @property
    def kind(self) -> str:
        return self.operation.kind if self.operation else ""

    @property
    def dtype(self) -> DType | None:
        return self.layout.dtype if self.layout else None

    def describe(self, value: Any) -> None:
        """Keep the little that is remembered of each value."""
        # What a write through a view leaves has its layout before it has a value.
        if self.sketch is None and isinstance(value, Tensor):
            self.layout, self.sketch = self.layout or replace(value, storage=_NO_STORAGE), sketch_of(value)

    def arguments_with(self, value_of: Callable[[Term], Any]) -> list[Any]:
        return [_filled(argument, value_of) for argument in self.arguments]


_NO_STORAGE = Tensor.empty([0], DType.UINT8).storage


class Terms:
    """Makes terms, each only once."""

    def __init__(self) -> None:
        self._made: WeakValueDictionary[Hashable, Term] = WeakValueDictionary()

    def find(self, operation: Operation, arguments: Iterable[Any]) -> Term | None:
        return self._made.get((operation, *map(_key, arguments)))

    def make(self, operation: Operation, arguments: Iterable[Any]) -> Term:
        arguments = tuple(arguments)
        key = operation, *map(_key, arguments)
        if (term := self._made.get(key)) is None:
            inputs = tuple(dict.fromkeys(_terms_in(arguments)))
            term = self._made[key] = Term(operation, arguments, inputs, all(each.is_fixed for each in inputs))
        return term

    def rebuilt(self, term: Term, replacement: Callable[[Term], Term]) -> Term:
        """The same operation on other inputs."""
        return self.make(term.operation, term.arguments_with(replacement)) if term.operation else term

    def leaf(self, value: Tensor | Object, is_fixed: bool) -> Term:
        """For a weight, an input or packed weights. Equal contents give one term."""
        # Weights are read again by every run, and read-only bytes cannot have changed.
        is_mapped = isinstance(value, Tensor) and not value.storage.data.flags.writeable
        address = (address_of(value), is_fixed) if isinstance(value, Tensor) and is_mapped else None
        if term := self._made.get(address):
            return term
        outline = _outline(value)
        for rank in count():
            term = self._made.get(key := (outline, is_fixed, rank))
            if term is None:
                term = self._made[key] = Term(None, (), (), is_fixed, snapshot(value))
                term.describe(value)
                if address:
                    self._made[address] = term
            elif not _same_contents(term.held, value):
                continue
            return term
        raise AssertionError


def ancestry(ends: Iterable[Term], stops: Callable[[Term], bool] = lambda term: False) -> list[Term]:
    """These terms and all that they are computed from, inputs first. What `stops` is left out and not looked behind."""
    found: set[Term] = set()
    pending = list(ends)
    while pending:
        term = pending.pop()
        if term not in found and not stops(term):
            found.add(term)
            pending += term.inputs
    return sorted(found, key=lambda term: term.serial)


def _filled(argument: Any, value_of: Callable[[Term], Any]) -> Any:
    if type(argument) is Term:
        return value_of(argument)
    if type(argument) in (list, tuple):
        return type(argument)(_filled(item, value_of) for item in argument)
    return argument


def _terms_in(arguments: Iterable[Any]) -> Iterable[Term]:
    for argument in arguments:
        if type(argument) is Term:
            yield argument
        elif type(argument) in (list, tuple):
            yield from _terms_in(argument)


def _key(argument: Any) -> Hashable:
    """1, 1.0 and True are not the same argument, and nor are 0.0 and -0.0."""
    kind = type(argument)
    if kind is Term or kind is int or argument is None:
        return argument  # type: ignore[no-any-return]
    return (kind, *map(_key, argument)) if kind in (list, tuple) else (kind, repr(argument))


def _outline(value: Any) -> Hashable:
    if isinstance(value, Object):
        return value.class_name, *((name, _outline(slot)) for name, slot in value.slots.items())
    if isinstance(value, Tensor):
        return value.dtype, value.sizes, value.strides, value.offset, value.device, sketch_of(value).tobytes()
    return _key(value)


def _same_contents(a: Any, b: Any) -> bool:
    if isinstance(a, Object):
        return a is b or all(map(_same_contents, a.slots.values(), b.slots.values()))
    if not isinstance(a, Tensor):
        return True
    if a.quantizer is not b.quantizer:
        return identical(a, b) and bool((a.array == b.array).all())
    bits = f"u{min(a.dtype.itemsize, 8)}"
    if address_of(a) == address_of(b):
        return True
    return identical(a, b) if a.dtype.is_complex else bool((a.array.view(bits) == b.array.view(bits)).all())
