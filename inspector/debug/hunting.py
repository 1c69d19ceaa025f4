"""Edge-case inputs: those that rewrites tend to forget, made from the given ones."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from inspector.debug.numerics.measures import describe, is_inexact, numbers
from inspector.debug.other_sizes import admits, other_sizes
from inspector.debug.other_values import argument_name, other_values
from inspector.ir.edits import SetType
from inspector.ir.journal import Journal
from inspector.ir.program import Program
from inspector.ir.size_constraints import violation
from inspector.ir.tensor import Array, Tensor, contiguous_strides
from inspector.ir.types import TensorType
from inspector.ir.values import walk

_MOST_PAIRS = 6


def edge_case_inputs(program: Program, given: Sequence[Any]) -> list[tuple[str, list[Any]]]:
    """Each with its name. The program's types admit them all."""
    variants = [
        *other_values(program, given),
        *_other_layouts(program, given),
        *_other_numbers(program, given),
        *other_sizes(program, given),
    ]
    return [
        (name, values)
        for name, values in variants
        if any(a is not b for a, b in zip(values, given, strict=True)) and violation(program, values) is None
    ]


def why_left_out(arguments: Sequence[Any], seen: Iterable[Any], usual: Iterable[Any] = ()) -> str | None:
    """Why a sound rewrite may differ on these inputs. `seen` is what the reference left on them, `usual` on others.

    Algebra does not hold for `inf - inf` or past an overflow. A NaN that is put in must come out where it did.
    """
    seen = list(seen)
    if _holds(np.isnan, arguments):
        return None
    if _holds(np.isinf, arguments):
        return "which the reference turns into NaN" if _holds(np.isnan, seen) else None
    is_new = _holds(_is_not_finite, seen) and not _holds(_is_not_finite, usual)
    return "on which the reference overflows" if is_new else None


def admitted_until(journal: Journal, arguments: Sequence[Any], end: int) -> int:
    """The last position, up to `end`, before a pass narrows the arguments' types so that these no longer fit."""
    with journal.visiting(0):
        for run in (run for run in journal.passes if run.start < min(run.end, end)):
            edits = (edit for step in journal.steps[run.start : run.end] for edit in step.edits)
            own = {argument.id for argument in journal.program.arguments}
            if any(isinstance(edit, SetType) and edit.value in own for edit in edits):
                journal.seek(run.end)
                if not admits(journal.program, arguments):
                    return run.start
    return end


def _is_not_finite(array: Array) -> Array:
    return ~np.isfinite(array)


def _holds(test: Callable[[Array], Array], values: Iterable[Any]) -> bool:
    return any(test(numbers(held)).any() for _, held in walk(list(values)) if is_inexact(held))


def _other_layouts(program: Program, given: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    types = [value.type for value in program.arguments]
    yield (
        "non-contiguous tensors",
        [
            gapped(value)
            if isinstance(value, Tensor) and not (isinstance(type_, TensorType) and type_.strides)
            else value
            for value, type_ in zip(given, types, strict=True)
        ],
    )
    tensors = [index for index, value in enumerate(given) if isinstance(value, Tensor)]
    alike = [(a, b) for a, b in combinations(tensors, 2) if describe(given[a]) == describe(given[b])]
    for a, b in alike[:_MOST_PAIRS]:
        yield (
            f"one tensor as both {argument_name(program, a)} and {argument_name(program, b)}",
            _with(given, b, given[a]),
        )


def gapped(tensor: Tensor) -> Tensor:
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
            others = [0.0, -value, math.inf, math.nan]
        for other in dict.fromkeys(other for other in others if other != value):
            yield f"{argument_name(program, index)} = {other}", _with(given, index, other)


def _with(given: Sequence[Any], index: int, value: Any) -> list[Any]:
    return [*given[:index], value, *given[index + 1 :]]
