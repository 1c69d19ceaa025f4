"""Where PyTorch's passes, and the passes and kernels of plugins, join ours."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from inspector.passes.catalogue import Catalogue
from inspector.passes.faults import require_faults
from inspector.passes.notation import parse_pipeline, switched_on
from inspector.passes.table import BUILT_IN
from inspector.workspace.engine.request import Request
from inspector.workspace.plugins.watching import PluginError


def catalogue(plugins: Sequence[Path] = ()) -> Catalogue:
    """All that a pipeline may name. It runs the plugins' code, so the window's process must give none."""
    from inspector.bridge.table import PYTORCH
    from inspector.workspace.plugins.guarding import guarded_pass
    from inspector.workspace.plugins.loading import load_plugin

    known = BUILT_IN | PYTORCH
    for plugin in map(load_plugin, plugins):
        passes = {each.name: guarded_pass(each, plugin.seconds) for each in plugin.of_kind("pass", "fx pass")}
        if taken := [name for name in passes if name in known]:
            raise PluginError(f"{plugin.path.name}: there is already a pass or pipeline called {taken[0]}; rename it")
        known |= Catalogue(passes)
    return known


def with_kernels(request: Request) -> Request:
    """The request, with its plugins' kernels in its executor. It runs the plugins' code."""
    from inspector.workspace.plugins.guarding import guarded_kernel
    from inspector.workspace.plugins.loading import load_plugin

    kernels = {
        name: guarded_kernel(each, plugin.seconds)
        for plugin in map(load_plugin, request.plugins)
        for each in plugin.of_kind("kernel")
        for name in each.operators
    }
    executor = request.settings.executor.with_kernels(kernels)
    return replace(request, settings=replace(request.settings, executor=executor))


def check_request(request: Request) -> None:
    """Refuse names that nothing answers to. It runs no plugin, so with one the passes are checked only as they run."""
    stages = switched_on(parse_pipeline(request.passes))
    if stages and not request.plugins:
        catalogue().require_known(stages)
    require_faults(request.faults)
