"""Arguments of other sizes than the given ones, wherever the program's types admit them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from inspector.debug.other_values import argument_name
from inspector.ir.program import Program
from inspector.ir.size_constraints import argument_symbols, symbol_values, violation
from inspector.ir.sizes import Expression, Symbol, evaluate
from inspector.ir.tensor import Tensor, format_sizes
from inspector.ir.types import TensorType, members

Dimension = tuple[int, int]
"""The position of an argument, and one of its axes."""
Resizing = dict[Dimension, int]

_MOST_SYMBOLS, _MOST_GROUPS, _MOST_ALONE = 4, 4, 4
_FARTHEST = 64
"""How far from a wished size to look for one that the guards allow, as they may ask for a multiple."""


def other_sizes(program: Program, given: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Each with its name. Without symbols, which sizes go together is a guess, and the program may raise."""
    seen = {_name(program, given, given)}
    for resizing in (*_by_symbols(program, given), *_by_guessing(program, given)):
        values = [resized(value, _sizes(index, value, resizing)) for index, value in enumerate(given)]
        if (name := _name(program, given, values)) not in seen:
            seen.add(name)
            yield name, values


def admits(program: Program, arguments: Sequence[Any]) -> bool:
    """Whether the program's types allow arguments of these sizes."""
    for declared, given in zip(_declared(program), arguments, strict=True):
        if isinstance(given, Tensor) and declared.sizes is not None:
            pairs = zip(declared.sizes, given.sizes, strict=False)
            if declared.rank != given.rank or any(wanted not in (None, size) for wanted, size in pairs):
                return False
    return violation(program, arguments) is None


def resized(value: Any, sizes: Sequence[int]) -> Any:
    """A tensor of other sizes with elements of this one, so that indices stay in range and masks stay masks."""
    if not isinstance(value, Tensor) or value.sizes == tuple(sizes):
        return value
    copy = Tensor.empty(sizes, value.dtype, None, value.device)
    copy.quantizer = value.quantizer
    if value.numel and value.dtype.category >= 2:
        copy.writable()[...] = np.random.default_rng(0).choice(value.array.ravel(), tuple(sizes))
    elif value.numel:
        repeats = [np.arange(new) % old for old, new in zip(value.sizes, sizes, strict=True)]
        copy.writable()[...] = value.array[np.ix_(*repeats)]
    return copy


def _by_symbols(program: Program, given: Sequence[Any]) -> Iterator[Resizing]:
    """Each symbol a little larger and as small as it may be, and then all of them twice as large."""
    values = symbol_values(program, given)
    symbols = [symbol for symbol in argument_symbols(program) if symbol.name in values][:_MOST_SYMBOLS]
    for symbol in symbols:
        for wish in (values[symbol.name] + 1, 1):
            yield _resizing(program, _nearest(program, given, values, symbol, wish))
    doubled = values
    for symbol in symbols:
        wish = values[symbol.name] + values[symbol.name] // len(symbols) + 1
        doubled = _nearest(program, given, doubled, symbol, wish)
    yield _resizing(program, doubled)


def _nearest(
    program: Program, given: Sequence[Any], values: dict[str, int], symbol: Symbol, wish: int
) -> dict[str, int]:
    low, high = symbol.bounds
    wish = int(min(max(wish, low), high))
    for number in (wish + sign * distance for distance in range(_FARTHEST) for sign in (1, -1)):
        tried = values | {symbol.name: number}
        if number != values[symbol.name] and max(low, 1) <= number <= high:
            resizing = _resizing(program, tried)
            types = [
                TensorType(None, _sizes(index, value, resizing)) if isinstance(value, Tensor) else value
                for index, value in enumerate(given)
            ]
            if min(resizing.values()) > 0 and violation(program, types) is None:
                return tried
    return values


def _resizing(program: Program, values: dict[str, int]) -> Resizing:
    return {
        (index, axis): number
        for index, declared in enumerate(_declared(program))
        for axis, size in enumerate(declared.shape or ())
        if isinstance(size, Expression) and (number := evaluate(size, values)) is not None
    }


def _by_guessing(program: Program, given: Sequence[Any]) -> Iterator[Resizing]:
    """Of the sizes that the types leave open, those that are equal change together, and then one at a time."""
    open_sizes = {
        (index, axis): size
        for index, (declared, value) in enumerate(zip(_declared(program), given, strict=True))
        if isinstance(value, Tensor) and value.numel and not declared.strides and not value.quantizer
        for axis, size in enumerate(value.sizes)
        if declared.shape is None or declared.shape[axis : axis + 1] == (None,)
    }
    groups = [[at for at in open_sizes if open_sizes[at] == size] for size in dict.fromkeys(open_sizes.values())]
    batches = [[at for at in group if at[1] == 0] for group in groups[:1]]
    for group in (*batches, *groups[:_MOST_GROUPS]):
        yield {at: open_sizes[at] + 1 for at in group}
    for group in batches:
        yield dict.fromkeys(group, 1)
    for at in [at for group in groups if len(group) > 1 for at in group][:_MOST_ALONE]:
        yield {at: open_sizes[at] + 1}


def _declared(program: Program) -> list[TensorType]:
    options = (members(argument.type) for argument in program.arguments)
    return [next((each for each in types if isinstance(each, TensorType)), TensorType()) for types in options]


def _sizes(index: int, value: Any, resizing: Resizing) -> tuple[int, ...]:
    sizes = value.sizes if isinstance(value, Tensor) else ()
    return tuple(resizing.get((index, axis), size) for axis, size in enumerate(sizes))


def _name(program: Program, given: Sequence[Any], values: Sequence[Any]) -> str:
    return ", ".join(
        f"{argument_name(program, index)} of shape {format_sizes(new.sizes)}"
        for index, (old, new) in enumerate(zip(given, values, strict=True))
        if new is not old
    )
