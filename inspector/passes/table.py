"""The passes, and the pipelines made of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from inspector.passes import constant_pooling, constant_propagation, cse, dce, dropout, freeze, inline
from inspector.passes.driver import Driver
from inspector.passes.faults import FAULTS

__all__ = ["FAULTS", "PASSES", "PIPELINES", "Pass", "Pipeline", "Repeat", "Stage"]


@dataclass(frozen=True)
class Pass:
    run: Callable[[Driver], None]
    summary: str
    quantizes: bool = False
    """It may change results by as much as quantization does."""
    edits_classes: bool = False
    """It changes methods other than the entry."""
    trivial: bool = False
    """Its steps are many and routine, so a list may show them as one."""


@dataclass(frozen=True)
class Repeat:
    """Stages that run in turn until nothing changes."""

    stages: tuple[Stage, ...]


Stage = str | Repeat


@dataclass(frozen=True)
class Pipeline:
    summary: str
    stages: tuple[Stage, ...]


PASSES = {
    "inline": Pass(inline.inline, "Replaces each call by the body of its callee.", trivial=True),
    "freeze-flags": Pass(freeze.freeze_flags, "Makes constants of attributes such as `training`.", trivial=True),
    "freeze-attributes": Pass(
        freeze.freeze_attributes, "Makes constants of attributes that never change.", trivial=True
    ),
    "constant-propagation": Pass(
        constant_propagation.propagate_constants,
        "Runs nodes whose inputs are constant, and takes known branches.",
        trivial=True,
    ),
    "constant-pooling": Pass(constant_pooling.pool_constants, "Merges equal constants.", trivial=True),
    "cse": Pass(cse.eliminate_common_subexpressions, "Reuses a result that was computed before."),
    "dce": Pass(dce.eliminate_dead_code, "Removes nodes that nothing needs."),
    "remove-dropout": Pass(dropout.remove_dropouts, "Removes dropout outside training."),
}

_CLEAN_UP = ("constant-propagation", "constant-pooling", "cse", "dce")

PIPELINES = {
    "optimize": Pipeline("Inlines, then cleans up until nothing changes.", ("inline", Repeat(_CLEAN_UP))),
    "freeze": Pipeline(
        "Makes constants of the weights, optimizes, and folds batch norms into convolutions.",
        ("inline", "freeze-flags", "constant-propagation", Repeat(("freeze-attributes", *_CLEAN_UP)), "remove-dropout"),
    ),
}
