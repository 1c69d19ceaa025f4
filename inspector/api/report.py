"""What a check found, for scripts."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np

from inspector.bridge.findings import AGREES_WITH_EAGER
from inspector.debug import check as checks
from inspector.debug.losses import by_layer
from inspector.debug.reporting import blame_lines
from inspector.debug.verdicts import Pair
from inspector.ir.journal import Journal
from inspector.ir.tensor import Tensor

Verdict = Literal["same", "lossy", "different", "broken"]


@dataclass(frozen=True)
class Value:
    """A result, written input or changed attribute. Tensors are numpy arrays, dequantized and bfloat16 widened."""

    name: str
    verdict: Verdict
    reference: Any = field(repr=False, compare=False)
    candidate: Any = field(repr=False, compare=False)
    max_error: float
    snr: float | None


@dataclass(frozen=True)
class Report:
    """What a check found. It is true if the verdict is `same` or `lossy`, and prints as a summary for people."""

    verdict: Verdict
    reason: str
    step: int | None
    """The first bad step, counted from 1."""
    pass_name: str | None
    """The pass that made that step."""
    _text: str = field(repr=False)
    path: Path | None = None
    """For a failure that fuzzing found and saved, its reproducer."""
    rule: str | None = None
    """The function, pattern or class that made that step."""
    phase: str | None = None
    """For `torch.compile`, the phase of that step."""
    modules: list[str] = field(default_factory=list, hash=False)
    """The paths of the guilty nodes' modules, from the model's root."""
    source: str | None = None
    """The user's line behind them, as `model.py:12`."""
    snr: float | None = None
    """In decibels, of the worst result at the end; None if it is exact."""
    values: list[Value] = field(default_factory=list, repr=False, hash=False)
    """All that was compared, just after the first bad step or else at the end."""
    layers: dict[str, float] = field(default_factory=dict, repr=False, hash=False)
    """For a quantized program, each layer's own signal-to-noise ratio by its module path, worst first."""

    def __bool__(self) -> bool:
        return self.verdict in ("same", "lossy")

    def __str__(self) -> str:
        return self._text


def report_of(journal: Journal, found: checks.Report) -> Report:
    blame, reason = found.first_bad, found.deciding.reason
    # Under a bad verdict, a reader would take it to be about the passes.
    notices = [text for text in journal.program.notices if not (found.verdict.is_bad and text == AGREES_WITH_EAGER)]
    lines = *blame_lines(journal, found), "", *notices, *found.coverage.lines()
    return Report(
        cast(Verdict, str(found.verdict)),
        reason,
        blame.step if blame else None,
        blame.pass_name if blame else None,
        "\n".join([f"{found.verdict}: {reason}", *lines]),
        rule=blame.rule if blame else None,
        phase=blame.phase if blame else None,
        modules=list(blame.modules) if blame else [],
        source=blame.source if blame else None,
        snr=found.snr,
        values=[_value(pair) for pair in found.deciding.pairs],
        layers={loss.modules[0]: loss.snr for loss in by_layer(found.end.losses) if loss.modules},
    )


def _value(pair: Pair) -> Value:
    sides = (np.asarray(side.to_numpy()) if isinstance(side, Tensor) else side for side in (pair.eager, pair.optimized))
    reference, candidate = sides
    snr = pair.snr if math.isfinite(pair.snr) else None
    return Value(pair.name, cast(Verdict, str(pair.verdict)), reference, candidate, pair.max_error, snr)
