"""The table of overlays. Each turns an analysis into colours, badges and a legend."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from inspector.ir.graph import Site
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.overlays.aliases import by_alias_set
from inspector.workspace.overlays.devices import by_device
from inspector.workspace.overlays.divergence import by_error, pair_at
from inspector.workspace.overlays.overlap import by_overlap
from inspector.workspace.overlays.overlay import Overlay
from inspector.workspace.overlays.user_numbers import by_own_numbers


class Colouring(NamedTuple):
    title: str
    summary: str
    make: Callable[[Look, Site | None], Overlay]
    follows_selection: bool = False
    prepare: Callable[[Investigation, int], object] | None = None
    """Work that moves the journal, and so must be done before the analyses look at a position."""
    follows_steps: bool = False
    """It reads the steps, and so is made again once they are all there."""


OVERLAYS = {
    "device": Colouring(
        "Device", "The device that each value is on, propagated from the inputs.", by_device, follows_steps=True
    ),
    "alias": Colouring("Alias set", "Which values may share memory, and which nodes write to it.", by_alias_set),
    "overlap": Colouring("Overlap", "How tensors really overlap in a run.", by_overlap, follows_selection=True),
    "error": Colouring(
        "Error", "How far each value is from the eager run's.", by_error, prepare=pair_at, follows_steps=True
    ),
    "numbers": Colouring("Your numbers", "Your own numbers, from a JSON or CSV file.", by_own_numbers),
    "local-error": Colouring(
        "Local error",
        "How much error each value makes itself, on the eager run's operands.",
        partial(by_error, is_local=True),
        prepare=pair_at,
        follows_steps=True,
    ),
}
