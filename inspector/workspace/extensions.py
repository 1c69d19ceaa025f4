"""Where the passes and pipelines that are not ours join those that are."""

from collections.abc import Sequence
from pathlib import Path

from inspector.bridge.table import PYTORCH
from inspector.passes.pipeline import check_names
from inspector.passes.table import BUILT_IN, Catalogue
from inspector.workspace.request import Request


def catalogue(plugins: Sequence[Path] = ()) -> Catalogue:
    """All that a pipeline may name. It runs the plugins' code, so the window's process must give none."""
    return BUILT_IN | PYTORCH


def check_request(request: Request) -> None:
    """Refuse names that nothing answers to. It runs no plugin, so with one the passes are checked only as they run."""
    check_names(() if request.plugins else request.pipeline, request.faults, catalogue())
