"""The table of overlays. Each turns an analysis into colours, badges and a legend, and is imported at need."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from inspector.deferred import Deferred
from inspector.ir.graph import Site

if TYPE_CHECKING:
    from inspector.workspace.engine.analysis_cache import Look
    from inspector.workspace.engine.investigation import Investigation
    from inspector.workspace.overlays.overlay import Overlay


class Colouring(NamedTuple):
    title: str
    summary: str
    make: Callable[[Look, Site | None], Overlay]
    follows_selection: bool = False
    prepare: Callable[[Investigation, int], object] | None = None
    """Work that moves the journal, and so must be done before the analyses look at a position."""
    follows_steps: bool = False
    """It reads the steps, and so is made again once they are all there."""


_BY_ERROR, _PAIR_AT = (Deferred(f"workspace.overlays.divergence:{name}") for name in ("by_error", "pair_at"))

OVERLAYS = {
    "device": Colouring(
        "Device",
        "The device that each value is on, propagated from the inputs.",
        Deferred("workspace.overlays.devices:by_device"),
        follows_steps=True,
    ),
    "alias": Colouring(
        "Alias set",
        "Which values may share memory, and which nodes write to it.",
        Deferred("workspace.overlays.aliases:by_alias_set"),
    ),
    "overlap": Colouring(
        "Overlap",
        "How tensors really overlap in a run.",
        Deferred("workspace.overlays.overlap:by_overlap"),
        follows_selection=True,
    ),
    "error": Colouring(
        "Error", "How far each value is from the eager run's.", _BY_ERROR, prepare=_PAIR_AT, follows_steps=True
    ),
    "numbers": Colouring(
        "Your numbers",
        "Your own numbers, from a JSON or CSV file.",
        Deferred("workspace.overlays.user_numbers:by_own_numbers"),
    ),
    "local-error": Colouring(
        "Local error",
        "How much error each value makes itself, on the eager run's operands.",
        partial(_BY_ERROR, is_local=True),
        prepare=_PAIR_AT,
        follows_steps=True,
    ),
}
