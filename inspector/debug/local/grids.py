"""Where a region rounds to a grid, and how far that may move its result.

Nothing here works out a scale or an axis. The integers are moved by one and the region is computed again, so the
graph's own arithmetic says what a step is worth, however it is spelled.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.operations import Adapt, Call
from inspector.debug.local.regions import LAYERS, Region, Side, call_of, family, in_reference_order
from inspector.debug.local.terms import Term, ancestry
from inspector.ir.dtypes import DType
from inspector.ir.families import Family, Precision, precision_of
from inspector.ir.tensor import Array, Tensor
from inspector.ir.values import Object
from inspector.runtime.kernels.quantized.conversion import quantize_dynamically

Steps = Callable[[tuple[int, ...]], Array]
"""For a shape, which way each element moves: 1 or -1."""

HALF_MAX = 65504.0
_ROUNDING = frozenset({"round", "floor", "ceil", "trunc"})
_SCALING = frozenset({"mul", "div", "multiply", "divide", "true_divide", "addcmul", "fma"})
_RESCALING = frozenset({Family.BATCH_NORM, Family.LAYER_NORM, Family.NORM, Family.DEQUANTIZE})


@dataclass
class Grids:
    """Of the candidate's side of a region."""

    points: list[Term]
    """The terms that hold what was rounded: integers, quantized tensors and packed weights."""
    hidden: list[Term]
    """The layers that quantize their own input, over its range."""
    adapted: dict[Term, Term]
    """The shared operands that the candidate only has on a grid, each with the term that puts it there."""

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
    for layer in layers:
        operand = layer.inputs[0]
        source = operand.inputs[0] if isinstance(operand.operation, Adapt) and not operand.operation.axes else operand
        readers = [each for each in side.terms if each is not operand and {source, operand} & set(each.inputs)]
        if family(layer) is Family.PRODUCT and source in region.shared and readers == [layer]:
            adapted[source] = layer
    return Grids(points, layers, adapted)


def may_clip(result: Term, terms: list[Term]) -> bool:
    """Whether the terms that lead to a result put it, or something of its size, within a range."""
    assert result.layout is not None
    size = result.layout.numel
    return any(
        family(term) is Family.FAKE_QUANTIZE or name_of(term) == "clamp" or (term.dtype and term.dtype.category == 1)
        for term in terms
        if term.layout and term.layout.numel == size and not term.is_fixed
    )


def operands_of_layers(terms: list[Term]) -> set[Term]:
    """What a layer reads or a grid rounds. Its error must be judged before theirs is added."""
    found = [each for term in terms if family(term) in LAYERS or precision_of(term.kind) for each in term.inputs]
    scaled = (each for term in terms if name_of(term) in _ROUNDING for each in term.inputs if name_of(each) in _SCALING)
    found += [term.inputs[0] for term in scaled]
    return _with_sources(found)


def scaled_layers(terms: list[Term]) -> set[Term]:
    """The layers whose results have their final magnitude, since no scale or norm comes next."""
    scaling = [term for term in terms if name_of(term) in _SCALING or family(term) in _RESCALING]
    unscaled = _with_sources([each for term in scaling for each in term.inputs])
    return {term for term in terms if family(term) in LAYERS and (term not in unscaled or precision_of(term.kind))}


def _with_sources(terms: list[Term]) -> set[Term]:
    """These, and what they are views or casts of."""
    for term in terms:
        if term.inputs and family(term) in (Family.SHAPE, Family.CAST):
            terms.append(term.inputs[0])
    return set(terms)


def on_grid(source: Term, reader: Term, evaluator: Evaluator) -> Tensor:
    """An adapted operand as the candidate has it, in floats and laid out as the reference's."""
    assert source.layout is not None
    if isinstance(reader.operation, Call):
        arguments = reader.arguments_with(evaluator.value)
        context, is_reduced = evaluator.settings.context(), bool(reader.operation.named(arguments, "reduce_range"))
        value, axes = quantize_dynamically(arguments[0], DType.QUINT8.code, is_reduced, context), None
    else:
        value, axes = evaluator.value(reader), getattr(reader.operation, "axes", None)
    numbers = in_reference_order(value, axes, source.layout.sizes)
    return Tensor.of(numbers.copy(order="K"), source.layout.device)


def name_of(term: Term) -> str:
    return call_of(term).kind.partition("::")[2].removesuffix("_")


def is_integer(term: Term) -> bool:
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
    is_small = is_integer(term) and term.layout.dtype.itemsize <= 2
    if is_small and group is Family.OTHER:
        return term.layout.numel >= (source.layout.numel if source.layout else 0) // 2
    if not (name_of(term) in _ROUNDING or (is_small and group is Family.CAST)):
        return False
    # Rounding is quantizing only between a scale and its undoing. A cast after a `round` rounds nothing more.
    inside = set(side.terms)
    before = ancestry([source], lambda each: each not in inside or name_of(each) in _ROUNDING)
    is_scaled = any(name_of(each) in _SCALING for each in before)
    if not is_scaled or (is_small and any(name_of(given) in _ROUNDING for each in before for given in each.inputs)):
        return False
    return any(
        name_of(each) in _SCALING or family(each) in (*LAYERS, Family.DEQUANTIZE) for each in computed_from(term, side)
    )


def computed_from(term: Term, side: Side) -> list[Term]:
    found = {term: None}
    for each in side.terms:
        if any(given in found for given in each.inputs):
            found[each] = None
    return list(found)[1:]


def _holds_weights(term: Term, region: Region) -> bool:
    """Whether these are constant integers in the place of float weights, as they are just before they are used."""
    side = region.candidate
    if not (term.is_fixed and term.layout and is_integer(term)):
        return False
    readers = [each for each in side.terms if term in each.inputs]
    if not readers or any(each.is_fixed and is_integer(each) for each in readers):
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
        array = array + way * np.spacing(np.abs(array).clip(0, HALF_MAX - 32).astype(np.float16)).astype(array.dtype)
    elif precision_of(term.kind) is not Precision.HALF:
        array = (array + way * step_of(term, evaluator)).astype(array.dtype)
    return replace(Tensor.of(array, value.device), dtype=value.dtype, quantizer=value.quantizer)


def _is_rounded_slot(name: str, held: Any) -> bool:
    return isinstance(held, Object) or (isinstance(held, Tensor) and name == "weight")


def step_of(term: Term, evaluator: Evaluator) -> Any:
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
