"""Tensors with edge-case values, of the types and sizes of the given ones."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.program import Program
from inspector.ir.tensor import Array, Tensor
from inspector.ir.values import tensors_in

_SEEDS = (1, 2, 3)
_MOST_ALONE = 4


def other_values(program: Program, given: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Each with its name. What may make the program raise is tried on one argument at a time."""
    yield from _other_ranges(given)
    yield "an infinity", _mapped(given, _sprinkled(np.inf, 1), floats=True)
    yield "a negative infinity", _mapped(given, _sprinkled(-np.inf, 1), floats=True)
    kinds: list[tuple[str, Callable[[Tensor], bool], Callable[[Tensor], Array]]] = [
        ("NaN in {}", lambda tensor: tensor.dtype.is_floating, _sprinkled(np.nan, 3)),
        ("negative integers in {}", _is_signed_integer, _with_negatives),
        ("{} as a mask with padding", _is_mask, _padded),
        ("{} as a mask with holes", _is_mask, _with_holes),
    ]
    for name, suits, change in kinds:
        suited = [index for index, value in enumerate(given) if any(map(suits, tensors_in(value)))]
        groups = [[index] for index in suited[: _MOST_ALONE - 1]] + [suited[_MOST_ALONE - 1 :]]
        for group in filter(None, groups):
            changed = _mapped(given, lambda t: change(t) if suits(t) else t.array, only=group)  # noqa: B023
            yield name.format(", ".join(argument_name(program, index) for index in group)), changed


def _sprinkled(number: float, most: int) -> Callable[[Tensor], Array]:
    """Only a few, as one spoils all that it is summed with."""
    random = np.random.default_rng(0)

    def sprinkle(tensor: Tensor) -> Array:
        array = np.array(tensor.to_numpy(), order="C")
        array.flat[random.integers(tensor.numel, size=min(most, tensor.numel // 4) or 1)] = number
        return array

    return sprinkle


def _is_signed_integer(tensor: Tensor) -> bool:
    return not tensor.quantizer and tensor.dtype.numpy.kind == "i"


def _with_negatives(tensor: Tensor) -> Array:
    """Two in three become `-1 - n`, which as an index is in range whenever `n` is, and as a divisor is never 0."""
    chosen = np.arange(tensor.numel).reshape(tensor.sizes) % 3 != 1
    return np.where(chosen & (tensor.array >= 0), -1 - tensor.array, tensor.array)


def _is_mask(tensor: Tensor) -> bool:
    return not tensor.quantizer and tensor.numel > 1 and bool(((tensor.array == 0) | (tensor.array == 1)).all())


def _padded(tensor: Tensor) -> Array:
    """Each row has ones and then zeros, and no row is empty."""
    width = tensor.sizes[-1]
    lengths = 1 + (np.arange(tensor.numel // width) + (width - 1) // 2) % width
    return (np.arange(width) < lengths[:, None]).reshape(tensor.sizes)


def _with_holes(tensor: Tensor) -> Array:
    mask = np.random.default_rng(0).random(tensor.sizes) < 0.6
    mask[..., 0], mask.flat[-1] = True, False
    return mask


def _other_ranges(given: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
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


def _mapped(
    given: Sequence[Any], change: Callable[[Tensor], Array], floats: bool = False, only: Sequence[int] | None = None
) -> list[Any]:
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

    return [mapped(value) if only is None or index in only else value for index, value in enumerate(given)]


def argument_name(program: Program, index: int) -> str:
    return program.arguments[index].base_name or f"argument {index}"
