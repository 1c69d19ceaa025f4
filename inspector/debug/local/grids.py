"""Where a region rounds to a grid, how far that may move its result, and what it clips.

Nothing here works out a scale or an axis. The integers are moved by one and the region is computed again, so the
graph's own arithmetic says what a step is worth, however it is spelled.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.operations import Adapt, Call
from inspector.debug.local.regions import LAYERS, Region, Side, call_of, family
from inspector.debug.local.terms import Term, ancestry
from inspector.ir.dtypes import DType
from inspector.ir.families import Family, Precision, precision_of
from inspector.ir.tensor import Array, Tensor
from inspector.ir.values import Object, walk

Steps = Callable[[tuple[int, ...]], Array]
"""For a shape, which way each element moves: 1 or -1."""

_HALF_MAX = 65504.0
_ROUNDING = frozenset({"round", "floor", "ceil", "trunc"})
_SCALING = frozenset({"mul", "div", "multiply", "divide", "true_divide", "addcmul", "fma"})
_CLAMPING = frozenset({"clamp", "clip", "clamp_min", "clamp_max", "hardtanh", "minimum", "maximum"})


@dataclass
class Grids:
    """Of the candidate's side of a region."""

    points: list[Term]
    """The terms that hold what was rounded: integers, quantized tensors and packed weights."""
    hidden: list[Term]
    """The layers that quantize their own input, over its range."""
    adapted: dict[Term, Term]
    """The shared operands that the candidate only has on a grid, each with that form of it."""

    def __bool__(self) -> bool:
        return bool(self.points or self.hidden)


def grids_of(region: Region, evaluator: Evaluator) -> Grids:
    side, points, adapted = region.candidate, [], {}
    for term in (*side.own_leaves, *side.terms):
        if isinstance(term.operation, Adapt):
            (source,) = term.inputs
            readers = [each for each in side.terms if source in each.inputs]
            if term.operation.quantizer and source.dtype and source.dtype.is_floating and readers == [term]:
                adapted[source] = term
            elif term.operation.quantizer:
                points.append(term)
        elif _rounds(term, side, evaluator) or _holds_weights(term, region):
            points.append(term)
    layers = [term for term in side.terms if precision_of(term.kind) is Precision.DYNAMIC and family(term) in LAYERS]
    return Grids(points, layers, adapted)


def _name(term: Term) -> str:
    return call_of(term).kind.partition("::")[2].removesuffix("_")


def _is_integer(term: Term) -> bool:
    return term.dtype is not None and term.dtype.category == 1 and not term.dtype.is_quantized


def _rounds(term: Term, side: Side, evaluator: Evaluator) -> bool:
    group = family(term)
    if term.layout is None:
        is_packed = (term.operation is None or group is Family.PACK) and isinstance(evaluator.value(term), Object)
        # Packing rounds only floats, to half precision.
        return is_packed and (not term.operation or precision_of(term.kind) is Precision.HALF)
    if term.layout.quantizer:
        return term.operation is None or group not in (Family.SHAPE, Family.PACK)
    if group is Family.QUANTIZE or (group is Family.FAKE_QUANTIZE and term.layout.dtype.is_floating):
        return True
    source = term.inputs[0] if term.inputs else None
    if not source or not source.dtype or not source.dtype.is_floating:
        return False
    is_small = _is_integer(term) and term.layout.dtype.itemsize <= 2
    if is_small and group is Family.OTHER:
        return term.layout.numel >= (source.layout.numel if source.layout else 0) // 2
    if not (_name(term) in _ROUNDING or (is_small and group is Family.CAST)):
        return False
    # Rounding is quantizing only between a scale and its undoing. A cast after a `round` rounds nothing more.
    inside = set(side.terms)
    before = ancestry([source], lambda each: each not in inside or _name(each) in _ROUNDING)
    is_scaled = any(_name(each) in _SCALING for each in before)
    if not is_scaled or (is_small and any(_name(given) in _ROUNDING for each in before for given in each.inputs)):
        return False
    return any(_name(each) in _SCALING or family(each) in (*LAYERS, Family.DEQUANTIZE) for each in _after(term, side))


def _after(term: Term, side: Side) -> list[Term]:
    found = {term: None}
    for each in side.terms:
        if any(given in found for given in each.inputs):
            found[each] = None
    return list(found)[1:]


def _holds_weights(term: Term, region: Region) -> bool:
    """Whether these are constant integers in the place of float weights, as they are just before they are used."""
    side = region.candidate
    if not (term.is_fixed and term.layout and _is_integer(term)):
        return False
    readers = [each for each in side.terms if term in each.inputs]
    if not readers or any(each.is_fixed and _is_integer(each) for each in readers):
        return False
    # Integers that were rounded from floats here are a point already, and 64-bit ones are indices.
    sources = ancestry([term])
    stored = max(
        (each.layout for each in sources if each.layout and not each.operation), key=lambda t: t.numel, default=None
    )
    if stored is None or stored.dtype.category != 1 or stored.dtype.itemsize > 4:
        return False
    floats = [each.layout for each in region.reference.constants if each.layout and each.layout.dtype.is_floating]
    matrices = [each for each in floats if each.numel > max(each.sizes, default=1)] or floats
    return any(2 * term.layout.numel >= each.numel > 1 for each in matrices)


def moved(term: Term, value: Any, steps: Steps, evaluator: Evaluator) -> Any:
    """A point's value with each element one step of its grid away."""
    if isinstance(value, Object):
        slots = {
            name: moved(term, held, steps, evaluator) if _is_rounded_slot(name, held) else held
            for name, held in value.slots.items()
        }
        return Object(value.class_name, slots)
    array, way = value.array, steps(value.sizes)
    if not value.dtype.is_floating:
        limits = np.iinfo(array.dtype)
        low, high = (array.min(), array.max()) if term.is_fixed and not value.quantizer else (limits.min, limits.max)
        low, high = (low, high) if low < high else (limits.min, limits.max)
        array = np.where(((way > 0) & (array < high)) | (array <= low), array + 1, array - 1)
    elif term.layout is None:
        array = array + way * np.spacing(np.abs(array).clip(0, _HALF_MAX / 2).astype(np.float16)).astype(array.dtype)
    elif precision_of(term.kind) is not Precision.HALF:
        array = (array + way * _step_of(term, evaluator)).astype(array.dtype)
    return replace(Tensor.of(array, value.device), dtype=value.dtype, quantizer=value.quantizer)


def _is_rounded_slot(name: str, held: Any) -> bool:
    return isinstance(held, Object) or (isinstance(held, Tensor) and name == "weight")


def _step_of(term: Term, evaluator: Evaluator) -> Any:
    """What a step is worth in the floats of a point: its scale if it fakes quantization, and else 1."""
    maker = call_of(term)
    if family(term) is not Family.FAKE_QUANTIZE or not isinstance(maker.operation, Call) or not term.layout:
        return 1
    arguments, sizes = maker.arguments_with(evaluator.value), term.layout.sizes
    scale, axis = (
        maker.operation.named(arguments, "scale", "scales"),
        maker.operation.named(arguments, "axis", "ch_axis"),
    )
    if not isinstance(scale, Tensor):
        return scale
    return scale.to_numpy().reshape(
        [-1 if scale.numel > 1 and dim == axis % len(sizes) else 1 for dim in range(len(sizes))]
    )


def with_moved_input(layer: Term, arguments: list[Any], steps: Steps) -> list[Any]:
    """The arguments of a layer that quantizes its own input, with that input a step away."""
    assert isinstance(layer.operation, Call)
    x = arguments[0]
    array = np.nan_to_num(x.array, posinf=0, neginf=0)
    levels = 255 if layer.operation.named(arguments, "reduce_range") is False else 127
    step = (array.max(initial=0) - array.min(initial=0)) / levels
    # The state of a recurrent layer is quantized too, on each step, and is out of reach.
    step *= 2 if family(layer) is Family.RECURRENT else 1
    return [Tensor.of((x.array + steps(x.sizes) * step).astype(array.dtype), x.device), *arguments[1:]]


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
        if _name(term) in _CLAMPING or family(term) in (Family.QUANTIZE, Family.FAKE_QUANTIZE, Family.DEQUANTIZE)
        for number in term.arguments_with(evaluator.value)
        if type(number) in (int, float) or (isinstance(number, Tensor) and number.numel == 1)
    }
    maker = call_of(point)
    if family(point) is Family.FAKE_QUANTIZE and isinstance(maker.operation, Call):
        step = _step_of(point, evaluator)
        zero = maker.operation.named(maker.arguments_with(evaluator.value), "zero_point", "zero_points")
        zero = zero.to_numpy().reshape(np.shape(step)) if isinstance(zero, Tensor) else zero
        yield _at_ends(np.rint(evaluator.value(point).to_numpy() / step) + zero, stated)
        return
    if point.is_fixed and _is_integer(point):
        # Stored integers do not say how many bits they have, and their extremes do.
        stated |= {float(sign * 2**bits - less) for bits in range(16) for sign, less in ((1, 1), (-1, 0), (-1, -1))}
    for term in (point, *_after(point, side)):
        if term is point or _is_integer(term) or _name(term) in _CLAMPING:
            value = evaluator.value(term)
            if isinstance(value, Tensor) and value.numel == point.layout.numel:
                yield _at_ends(value.to_numpy(), stated | _ends_of(value))


def _ends_of(tensor: Tensor) -> set[float]:
    if tensor.dtype.is_floating:
        return {-_HALF_MAX, _HALF_MAX}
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
    parts = saturated.codes, saturated.low, saturated.high
    for codes, low, high in (parts, *([[part.T for part in parts]] if parts[0].ndim == 2 else [])):
        for rows in dict.fromkeys((1, original.shape[0] if original.ndim > 1 else 1)):
            numbers, steps = (array.reshape(rows, -1).astype(np.float64) for array in (original, codes))
            at_low, at_high = low.reshape(rows, -1), high.reshape(rows, -1)
            inner = ~(at_low | at_high)
            count = np.maximum(inner.sum(1, keepdims=True), 1)
            centres = [np.where(inner, array, 0).sum(1, keepdims=True) / count for array in (numbers, steps)]
            x, q = np.where(inner, numbers - centres[0], 0), np.where(inner, steps - centres[1], 0)
            with np.errstate(all="ignore"):
                slope = np.nan_to_num((x * q).sum(1, keepdims=True) / (x * x).sum(1, keepdims=True))
                if not inner.any() or np.square(x * slope - q).sum() > (0.2 + 1e-6 * steps * steps)[inner].sum():
                    continue
                exact = (numbers - centres[0]) * slope + centres[1]
                beyond = ((at_low & (exact < steps)) | (at_high & (exact > steps))) & (slope != 0)
                return np.where(beyond, (steps - centres[1]) / slope + centres[0], numbers).reshape(original.shape)
    return None
