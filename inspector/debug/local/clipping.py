"""Which elements a grid's range cuts off. That is loss, and no fault."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.grids import HALF_MAX, Grids, computed_from, is_integer, name_of, step_of
from inspector.debug.local.operations import Call
from inspector.debug.local.regions import Region, Side, call_of, family, in_reference_order
from inspector.debug.local.terms import Term
from inspector.ir.dtypes import DType
from inspector.ir.families import GRID_FAMILIES, Family, Precision, precision_of
from inspector.ir.tensor import Array, Tensor
from inspector.ir.values import Object, walk

CLAMPING = frozenset({"clamp", "clip", "clamp_min", "clamp_max", "hardtanh", "minimum", "maximum"})


@dataclass
class Saturated:
    """Integers, with which of them are at an end of their range."""

    codes: Array
    low: Array
    high: Array


def saturations(grids: Grids, side: Side, evaluator: Evaluator) -> Iterator[Saturated]:
    """A range is what the graph states: a type's, or the bounds of a clamp or of a quantizing operator."""
    for point in grids.points:
        value = evaluator.value(point)
        if isinstance(value, Object):
            weights = [held for path, held in walk(value) if path.endswith("weight") and isinstance(held, Tensor)]
            found = [_at_ends(weight.array, _ends_of(weight)) for weight in weights]
        elif value.quantizer or precision_of(point.kind) is Precision.HALF:
            found = [_at_ends(value.array, _ends_of(value) - _rectified_end(point, evaluator))]
        else:
            found = list(_plain_saturations(point, side, evaluator))
        yield from (each for each in found if each.low.any() or each.high.any())


def _plain_saturations(point: Term, side: Side, evaluator: Evaluator) -> Iterator[Saturated]:
    assert point.layout is not None
    stated = {
        float(number.to_numpy().item() if isinstance(number, Tensor) else number)
        for term in side.terms
        if name_of(term) in CLAMPING or family(term) in GRID_FAMILIES
        for number in term.arguments_with(evaluator.value)
        if type(number) in (int, float) or (isinstance(number, Tensor) and number.numel == 1)
    }
    maker = call_of(point)
    if family(point) is Family.FAKE_QUANTIZE and isinstance(maker.operation, Call):
        step = step_of(point, evaluator)
        zero = maker.operation.named(maker.arguments_with(evaluator.value), "zero_point", "zero_points")
        zero = zero.to_numpy().reshape(np.shape(step)) if isinstance(zero, Tensor) else zero
        yield _at_ends(np.rint(evaluator.value(point).to_numpy() / step) + zero, stated)
        return
    if point.is_fixed and is_integer(point):
        # Stored integers do not say how many bits they have, and their extremes do.
        stated |= {float(sign * 2**bits - less) for bits in range(16) for sign, less in ((1, 1), (-1, 0), (-1, -1))}
    for term in (point, *computed_from(point, side)):
        if term is point or is_integer(term) or name_of(term) in CLAMPING:
            value = evaluator.value(term)
            if isinstance(value, Tensor) and value.numel == point.layout.numel:
                yield _at_ends(value.to_numpy(), stated | _ends_of(value))


def _ends_of(tensor: Tensor) -> set[float]:
    if tensor.dtype.is_floating:
        return {-HALF_MAX, HALF_MAX}
    limits = np.iinfo(tensor.dtype.numpy)
    return {limits.min, limits.max, -limits.max if tensor.dtype in (DType.QINT8, DType.INT8) else limits.min}


def _rectified_end(point: Term, evaluator: Evaluator) -> set[float]:
    """The low end of the range if a fused relu, and not the grid, is what stops there. A higher zero point shows it."""
    call, value = point.operation, evaluator.value(point)
    names = (
        call.schema.positions.keys() & {"zero_point", "output_zero_point", "Y_zero_point_i"}
        if isinstance(call, Call) and call.schema
        else ()
    )
    if not names or not value.quantizer or family(point) is Family.QUANTIZE:
        return set()
    assert isinstance(call, Call) and call.schema
    limits, arguments = np.iinfo(value.dtype.numpy), point.arguments_with(evaluator.value)
    arguments[call.schema.positions[min(names)]] = limits.min + 1
    raised = call.apply(arguments, evaluator.settings, None)
    return {limits.min} if raised.array.min(initial=limits.max) > limits.min else set()


def _at_ends(codes: Array, ends: set[float]) -> Saturated:
    low, high = (float(codes.min()), float(codes.max())) if codes.size else (0.0, 0.0)
    # All at one value, they are at one end and not at both.
    is_low, is_high = low in ends and (low < high or low <= 0), high in ends and (low < high or high > 0)
    return Saturated(codes, (codes == low) & is_low, (codes == high) & is_high)


def clipped_like(original: Array, saturated: Saturated) -> Array | None:
    """`original` as the integers clipped it; None if they do not stand for it, with one scale or with one a row."""
    row_counts = list(dict.fromkeys((1, original.shape[0] if original.ndim > 1 else 1)))
    if saturated.codes.dtype.kind == "f" and np.abs(saturated.codes).max() == HALF_MAX:
        # Halves have no scale to fit, which needs many elements that are not at an end.
        halved = original.clip(-HALF_MAX, HALF_MAX)
        if np.allclose(saturated.codes.reshape(halved.shape), halved, rtol=2.0**-10, atol=2.0**-24):
            return halved
        # Through two elements a row, a line would fit any other operand of this size too.
        inner = np.count_nonzero(~(saturated.low | saturated.high))
        row_counts = [rows for rows in row_counts if inner > 2 * rows]
    parts = [saturated.codes, saturated.low, saturated.high]
    for codes, low, high in (parts, *([[part.T for part in parts]] if parts[0].ndim == 2 else [])):
        for rows in row_counts:
            whole = [array.reshape(rows, -1) for array in (original, codes, low, high)]
            # Most tries are in vain, which a corner shows.
            if _clipped_rows(*(array[:8, :4096] for array in whole)) is not None:
                clipped = _clipped_rows(*whole)
                if clipped is not None:
                    return clipped.reshape(original.shape)
    return None


def _clipped_rows(original: Array, codes: Array, low: Array, high: Array) -> Array | None:
    """A line is fitted to each row's elements that are not at an end."""
    numbers, steps, inner = original.astype(np.float64), codes.astype(np.float64), ~(low | high)
    count = np.maximum(inner.sum(1, keepdims=True), 1)
    centres = [np.where(inner, array, 0).sum(1, keepdims=True) / count for array in (numbers, steps)]
    x, q = np.where(inner, numbers - centres[0], 0), np.where(inner, steps - centres[1], 0)
    slope = np.nan_to_num((x * q).sum(1, keepdims=True) / (x * x).sum(1, keepdims=True))
    if not inner.any() or np.square(x * slope - q).sum() > (0.2 + 1e-6 * steps * steps)[inner].sum():
        return None
    exact = (numbers - centres[0]) * slope + centres[1]
    beyond = ((low & (exact < steps - 0.5)) | (high & (exact > steps + 0.5))) & (slope != 0)
    return np.where(beyond, (steps - centres[1]) / slope + centres[0], numbers)


def cut_off(region: Region, grids: Grids, evaluator: Evaluator, expected: Array, actual: Array) -> Array:
    """The elements of a result that are at an end of their range while the reference's lie beyond it."""
    cut, layout = np.zeros(expected.shape, bool), region.candidate.result.layout
    for each in saturations(grids, region.candidate, evaluator):
        if layout and each.codes.size == expected.size:
            low, high = (
                in_reference_order(mask.reshape(layout.sizes), region.axes, cut.shape) for mask in (each.low, each.high)
            )
            cut |= (low & (expected < actual)) | (high & (expected > actual))
    return cut


def clipped_operands(region: Region, grids: Grids, evaluator: Evaluator) -> Iterator[tuple[Term, Array, float]]:
    """The reference's weights and operands as the candidate's integers clipped them, each with the share that is."""
    for each in saturations(grids, region.candidate, evaluator):
        for leaf in (*region.reference.constants, *region.shared):
            if leaf.layout and leaf.layout.dtype.is_floating and leaf.layout.numel == each.codes.size:
                original = evaluator.value(leaf).to_numpy()
                if (clipped := clipped_like(original, each)) is not None and (share := np.mean(clipped != original)):
                    yield leaf, clipped, float(share)
