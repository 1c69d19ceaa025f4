"""Where the passes and pipelines that are not ours join those that are."""

from collections.abc import Sequence
from pathlib import Path

from inspector.bridge.table import PYTORCH
from inspector.passes.pipeline import check_names
from inspector.passes.table import BUILT_IN, Catalogue
from inspector.workspace.engine.request import Request
from inspector.workspace.plugins.guarding import guarded_pass
from inspector.workspace.plugins.loading import load_plugin
from inspector.workspace.plugins.watching import PluginError


def catalogue(plugins: Sequence[Path] = ()) -> Catalogue:
    """All that a pipeline may name. It runs the plugins' code, so the window's process must give none."""
    known = BUILT_IN | PYTORCH
    for plugin in map(load_plugin, plugins):
        passes = {each.name: guarded_pass(each, plugin.seconds) for each in plugin.of_kind("pass", "fx pass")}
        if taken := [name for name in passes if name in known]:
            raise PluginError(f"{plugin.path.name}: there is already a pass or pipeline called {taken[0]}; rename it")
        known |= Catalogue(passes)
    return known


def check_request(request: Request) -> None:
    """Refuse names that nothing answers to. It runs no plugin, so with one the passes are checked only as they run."""
    check_names(() if request.plugins else request.pipeline, request.faults, catalogue())
