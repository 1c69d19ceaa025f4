"""What a wrong pair comes to. Some differences cannot matter, such as a shift before a softmax."""

from __future__ import annotations

from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from inspector.debug.local.alignment import Alignment
from inspector.debug.local.clipping import CLAMPING
from inspector.debug.local.grids import name_of
from inspector.debug.local.operations import Adapt, widened
from inspector.debug.local.regions import Signs, call_of, family, in_reference_order, is_layer
from inspector.debug.local.terms import Term, ancestry
from inspector.debug.numerics.measures import array_of, gaps, is_inexact, is_numeric, measure_arrays, sizes_of, spacing
from inspector.debug.numerics.noise import scales_of
from inspector.errors import RunError
from inspector.ir.dtypes import DType
from inspector.ir.families import Family, precision_of
from inspector.ir.tensor import Tensor

_ABSORBED = 1.5
"""A difference is gone once it is no more than this many times what rounding at the same place would have become."""

_PUT_RIGHT = 10.0
"""In decibels: by how much a later pair is better without the stand-in, if that was a mistake."""


class Fate(Enum):
    MATTERS = auto()
    HARMLESS = auto()
    MISPAIRED = auto()


class _Three(NamedTuple):
    """One value as it follows from the reference's, from the candidate's, and from the reference's with noise."""

    plain: Any
    wrong: Any
    noisy: Any

    @property
    def ratio(self) -> float:
        """The difference as a multiple of the noise."""
        plain, wrong, noisy = map(array_of, self)
        if not plain.shape == wrong.shape == noisy.shape:
            return np.inf
        if not (difference := gaps(plain, wrong)).any():
            return 0.0
        if plain.dtype.kind not in "fc":
            return np.inf
        scale = scales_of(sizes_of(plain), difference)
        noise = np.nan_to_num(gaps(plain, noisy) / scale, posinf=0)
        return float(np.linalg.norm(difference / scale) / np.linalg.norm(noise))

    @property
    def keeps_order(self) -> bool:
        """Whether the rows differ only by a factor and a shift, as logits do before and after a temperature."""
        if not isinstance(self.plain, Tensor) or not self.plain.dtype.is_floating:
            return True
        plain, wrong, noisy = map(array_of, self)
        before, after = (rows - rows.mean(-1, keepdims=True) for rows in (plain, wrong))
        factor = (before * after).sum(-1, keepdims=True) / np.square(before).sum(-1, keepdims=True)
        is_affine = np.abs(after - factor * before).max() <= 2 * max(factor.max(), 1) * gaps(plain, noisy).max()
        return bool(plain.shape[-1] > 2 and is_affine and (factor > 0).all())


def fate_of(alignment: Alignment, doubt: Term, most_layers: int | None = None) -> Fate:
    """The difference is followed through the candidate, beside noise from the same place, until it is gone or seen."""
    match = alignment.matches[doubt]
    if doubt in alignment.targets or match.finding.difference is None or not match.reference.layout:
        return Fate.MATTERS
    try:
        with np.errstate(all="ignore"):
            return _followed(alignment, doubt, most_layers)
    except RunError:
        return Fate.MATTERS


def _followed(alignment: Alignment, doubt: Term, most_layers: int | None) -> Fate:
    finding, evaluator = alignment.matches[doubt].finding, alignment.evaluator
    wide = DType.FLOAT32 if finding.has_grid or finding.noise > 100 * spacing(DType.FLOAT32) else DType.FLOAT64
    runs = {doubt: _start(alignment, doubt, wide)}
    limit = _ABSORBED if finding.is_near_grid else min(_ABSORBED, runs[doubt].ratio / (4 if finding.has_grid else 3))
    rest = alignment.order[alignment.order.index(doubt) + 1 :]
    last_use = {each: term for term in rest for each in term.inputs}
    deciding, region, layers = _final_decisions(alignment), alignment.matches[doubt].region, 0
    has_other_weights = region is not None and bool(region.candidate.constants)
    for term in rest:
        if not (reached := [runs[each] for each in term.inputs if each in runs]):
            continue
        # After a grid a small difference looks like any other, so it is not followed there.
        rounds = precision_of(term.kind) and family(term) not in (Family.DEQUANTIZE, Family.PACK)
        if term in alignment.targets or term not in alignment.stand_ins:
            return Fate.MATTERS
        given = {
            each: runs.get(each) or [widened(evaluator.value(alignment.stand_ins[each]), wide)] * 3
            for each in term.inputs
        }
        assert term.operation is not None
        arguments = (
            term.arguments_with({each: values[run] for each, values in given.items()}.__getitem__) for run in range(3)
        )
        three = _Three(*(term.operation.apply(each, evaluator.settings, wide) for each in arguments))
        if _is_put_right(alignment, term, three, doubt):
            return Fate.MISPAIRED
        if rounds and not finding.is_near_grid:
            return Fate.MATTERS
        if term in deciding and not all(each.keeps_order for each in reached):
            return Fate.MATTERS
        if not is_numeric(three.plain) or three.ratio > limit:
            if term in alignment.candidate.choices:
                return Fate.MATTERS
            runs[term] = three
            layers += is_layer(term) and any(each.is_fixed for each in term.inputs)
            if layers == most_layers:
                return Fate.MATTERS
        elif has_other_weights and (family(term) in (Family.ACTIVATION, Family.MAX_POOL) or name_of(term) in CLAMPING):
            return Fate.MATTERS  # A wrong channel that these inputs leave switched off is still wrong.
        for each in term.inputs:
            # Where the run raised before its end, what was still to be read counts as a result.
            if last_use[each] is term:
                runs.pop(each, None)
    return Fate.MATTERS if runs and not alignment.targets else Fate.HARMLESS


def _start(alignment: Alignment, doubt: Term, wide: DType) -> _Three:
    match, evaluator = alignment.matches[doubt], alignment.evaluator
    source, difference = evaluator.value(match.reference), match.finding.difference
    assert match.region is not None and difference is not None
    if not is_inexact(source) or source.dtype.is_complex:
        plain, wrong = (evaluator.value(each[doubt]) for each in (alignment.stand_ins, alignment.forced))
        return _Three(plain, wrong, plain)
    plain = array_of(source).astype(wide.numpy)
    actual = in_reference_order(evaluator.value(match.region.candidate.result), match.region.axes, plain.shape)
    wrong = np.where(np.isfinite(plain + difference), plain + difference, actual)
    noise = match.finding.noise * scales_of(sizes_of(plain), np.abs(difference)) * Signs(0)(plain.shape)
    values = [
        Tensor.of(each.astype(wide.numpy).reshape(source.sizes), source.device)
        for each in (plain, wrong, plain + noise)
    ]
    if isinstance(adapt := alignment.stand_ins[doubt].operation, Adapt):
        values = [adapt.apply([each], evaluator.settings, wide) for each in values]
    return _Three(*values)


def _is_put_right(alignment: Alignment, term: Term, three: _Three, doubt: Term) -> bool:
    match = alignment.matches.get(term)
    if not match or match.is_wrong or not isinstance(three.plain, Tensor):
        return False
    expected, axes = array_of(alignment.evaluator.value(match.reference)), match.region.axes if match.region else None
    with_stand_in, without = (
        measure_arrays(expected, in_reference_order(each, axes, expected.shape)).snr for each in three[:2]
    )
    # A part of a decomposition may look like the operand that it is made of, and matter too little to show.
    operand = alignment.matches[doubt].reference
    is_decomposed = operand in match.reference.inputs and term.kind != match.reference.kind
    is_as_good = without > max(with_stand_in - _PUT_RIGHT, 120)
    if is_decomposed and is_as_good and operand in ancestry([alignment.forced[doubt]]):
        return True
    return without > with_stand_in + _PUT_RIGHT and with_stand_in < 60


def _final_decisions(alignment: Alignment) -> set[Term]:
    """The operators whose labels, flags and counts are results. That those came out the same excuses nothing."""

    def is_float(term: Term) -> bool:
        return term.dtype is not None and (term.dtype.category >= 2 or term.dtype.is_quantized)

    ends = [result.inputs[0] for result in alignment.targets if result.inputs[0].dtype]
    return {call_of(term) for term in ancestry([*ends, *alignment.candidate.choices], is_float)}
