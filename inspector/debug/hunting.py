"""Awkward inputs: those that rewrites tend to forget, made from the given ones."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from inspector.debug.numerics.measures import describe
from inspector.ir.dtypes import DType
from inspector.ir.program import Program
from inspector.ir.tensor import Array, Tensor, contiguous_strides
from inspector.ir.types import TensorType

_SEEDS = (1, 2, 3)
_MOST_PAIRS = 6


def awkward_inputs(program: Program, given: Sequence[Any]) -> list[tuple[str, list[Any]]]:
    """Each with its name. They keep every dtype, size and device, so the program's types admit them all."""
    variants = [*_other_values(given), *_other_layouts(program, given), *_other_numbers(program, given)]
    return [(name, values) for name, values in variants if any(a is not b for a, b in zip(values, given, strict=True))]


def _other_values(given: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    for seed in _SEEDS:
        yield f"random values (seed {seed})", _mapped(given, _redrawn(np.random.default_rng(seed)))
    yield "zeros", _mapped(given, lambda tensor: np.zeros(tensor.sizes))
    yield "huge values", _mapped(given, lambda t: t.to_numpy() * (64.0 if t.dtype.itemsize == 2 else 1e6), floats=True)
    # A branch on data mostly tests a sign or a threshold, so these two take it both ways.
    yield "positive values", _mapped(given, lambda tensor: np.abs(tensor.to_numpy()) + 1, floats=True)
    yield "negative values", _mapped(given, lambda tensor: -np.abs(tensor.to_numpy()) - 1, floats=True)


def _redrawn(random: np.random.Generator) -> Callable[[Tensor], Array]:
    def redraw(tensor: Tensor) -> Array:
        if tensor.dtype.category >= 2:
            return np.asarray(random.standard_normal(tensor.sizes))
        # Integers may be indices, so they stay within the range of the given ones.
        low, high = (0, 1) if tensor.dtype is DType.BOOL else (tensor.array.min(), tensor.array.max())
        return np.asarray(random.integers(low, high, tensor.sizes, endpoint=True))

    return redraw


def _mapped(given: Sequence[Any], change: Callable[[Tensor], Array], floats: bool = False) -> list[Any]:
    def mapped(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(mapped, value))
        if (
            not isinstance(value, Tensor)
            or value.quantizer
            or not value.numel
            or (floats and not value.dtype.is_floating)
        ):
            return value
        copy = Tensor.empty(value.sizes, value.dtype, value.strides if value.is_dense() else None, value.device)
        copy.writable()[...] = change(value)
        return copy

    return [mapped(value) for value in given]


def _other_layouts(program: Program, given: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    types = [value.type for value in program.arguments]
    yield (
        "non-contiguous tensors",
        [
            _gapped(value)
            if isinstance(value, Tensor) and not (isinstance(type_, TensorType) and type_.strides)
            else value
            for value, type_ in zip(given, types, strict=True)
        ],
    )
    tensors = [index for index, value in enumerate(given) if isinstance(value, Tensor)]
    alike = [(a, b) for a, b in combinations(tensors, 2) if describe(given[a]) == describe(given[b])]
    for a, b in alike[:_MOST_PAIRS]:
        yield f"one tensor as both {_name(program, a)} and {_name(program, b)}", _with(given, b, given[a])


def _gapped(tensor: Tensor) -> Tensor:
    """The same values, with the axes reversed in memory and a gap after each element."""
    if tensor.numel < 2:
        return tensor
    strides = [2 * stride for stride in reversed(contiguous_strides(tensor.sizes[::-1]))]
    copy = Tensor.empty(tensor.sizes, tensor.dtype, strides, tensor.device)
    copy.writable()[...] = tensor.array
    copy.quantizer = tensor.quantizer
    return copy


def _other_numbers(program: Program, given: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Flags take the other branch, and counts give loops zero, one and one more trip."""
    for index, value in enumerate(given):
        others: list[Any] = []
        if isinstance(value, bool):
            others = [not value]
        elif isinstance(value, int):
            others = [0, 1, value + 1, -1]
        elif isinstance(value, float):
            others = [0.0, -value]
        for other in dict.fromkeys(other for other in others if other != value):
            yield f"{_name(program, index)} = {other}", _with(given, index, other)


def _with(given: Sequence[Any], index: int, value: Any) -> list[Any]:
    return [*given[:index], value, *given[index + 1 :]]


def _name(program: Program, index: int) -> str:
    return program.arguments[index].base_name or f"argument {index}"
