"""What a verdict says of an error where it is made: a fault, or the cost of quantizing."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from inspector.debug.end_to_end import summary
from inspector.debug.local.regions import family
from inspector.debug.local.tape import Tape
from inspector.debug.placing import described
from inspector.debug.verdicts import Comparison, LocalError, Pair, Verdict
from inspector.ir.families import Family
from inspector.ir.tensor import Tensor

RUINED = 10.0
"""In decibels. Below this a result is mostly noise."""


def where(error: LocalError) -> str:
    return f"{error.operator} {described(error.modules, error.source, most=2)}".strip()


def faulty_verdict(position: int, pairs: list[Pair], fault: LocalError) -> Comparison:
    found = summary(position, pairs)
    reason = f"{found.reason}; {_fault_text(fault)}" if found.verdict.is_bad else _fault_text(fault)
    return replace(found, verdict=Verdict.DIFFERENT, reason=reason, fault=fault)


def lossy_verdict(position: int, pairs: list[Pair], losses: list[LocalError], reference: Tape) -> Comparison:
    pairs = [
        replace(pair, verdict=Verdict.LOSSY if pair.max_error else Verdict.SAME, reason="", excess=0.0)
        for pair in pairs
    ]
    if not any(pair.max_error for pair in pairs):
        reason = "every result is identical on these inputs, though the program is quantized"
        return Comparison(position, Verdict.LOSSY, reason, pairs, losses=losses)
    agreement = _top_1_agreement(pair for pair in pairs if _is_scores(reference, pair))
    reason = _loss_text(pairs, losses, agreement)
    return Comparison(position, Verdict.LOSSY, reason, pairs, losses=losses, agreement=agreement)


def _fault_text(fault: LocalError) -> str:
    if fault.narrowed_to:
        return (
            f"{where(fault)} is narrowed to {fault.narrowed_to}, which is at {fault.snr:.0f} dB there; if that is "
            "meant, --min-snr accepts it"
        )
    text = f"{where(fault)} is wrong where it is made"
    if math.isfinite(fault.snr) and math.isfinite(fault.allowed):
        cause = "grid" if fault.has_grid else "rounding"
        text += f": {fault.snr:z.0f} dB on the reference's operands, where its {cause} gives {fault.allowed:.0f} dB"
    return text + (f"; it stands out in {fault.part}" if fault.part else "")


def by_layer(losses: Iterable[LocalError]) -> list[LocalError]:
    """The worst loss of each layer, worst first."""
    layers: dict[object, LocalError] = {}
    for loss in sorted(losses, key=lambda loss: loss.snr):
        layers.setdefault(loss.modules[0] if loss.modules else loss.site, loss)
    return list(layers.values())


def _loss_text(pairs: list[Pair], losses: list[LocalError], agreement: float | None) -> str:
    """The ratio, the top-1 agreement and the layer that costs most."""
    worst = min(pairs, key=lambda pair: pair.snr)
    parts = [f"{worst.place} is at {worst.snr:.1f} dB" if math.isfinite(worst.snr) else f"{worst.place} is changed"]
    if worst.snr < RUINED:
        parts[0] = f"RUINED, though each step is as exact as its grid allows: {parts[0]}"
    if agreement is not None:
        parts.append(f"top-1 agrees in {agreement:.1%}")
    text = " and ".join(parts)
    if not losses:
        return text
    costliest = by_layer(losses)[0]
    cause = f", in {costliest.narrowed_to}" if costliest.narrowed_to else ""
    if costliest.clipped:
        cause = f", mostly from clipping {costliest.clipped:.2%} of its values"
    return f"{text}; {where(costliest)} costs most, at {costliest.snr:.1f} dB{cause}"


def _top_1_agreement(pairs: Iterable[Pair]) -> float | None:
    """Of results that are scores along their last axis: the share of rows whose best is the same."""
    agree = [
        (pair.eager.to_numpy().argmax(-1) == pair.optimized.to_numpy().argmax(-1)).ravel()
        for pair in pairs
        if isinstance(pair.eager, Tensor) and isinstance(pair.optimized, Tensor)
        if pair.eager.sizes == pair.optimized.sizes
        and pair.eager.numel
        and pair.eager.rank
        and pair.eager.sizes[-1] > 1
    ]
    return float(np.concatenate(agree).mean()) if agree else None


def _is_scores(tape: Tape, pair: Pair) -> bool:
    """Whether a result comes from a linear layer or a softmax, so that its largest element is an answer."""
    term = tape.results.get(pair.place) if pair.place.kind == "output" else None
    while term and family(term) in (Family.SHAPE, Family.CAST, Family.DEQUANTIZE):
        term = next((each for each in term.inputs if not each.is_fixed), None)
    return term is not None and family(term) in (Family.PRODUCT, Family.SOFTMAX)
