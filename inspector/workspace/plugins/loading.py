"""Running a plugin's file, and collecting what it declares."""

import linecache
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from inspector.errors import InspectorError
from inspector.workspace.plugins.declaring import Declared
from inspector.workspace.plugins.guarding import guarded
from inspector.workspace.plugins.watching import PluginCall, PluginError

_SECONDS, _SECONDS_TO_LOAD = 10, 30
"""Loading gets longer, as it may import torch."""


@dataclass(frozen=True, eq=False)
class Plugin:
    """A plugin's file once it has run: what it declares, and how many seconds each call may take."""

    path: Path
    declared: list[Declared]
    seconds: float

    def of_kind(self, *kinds: str) -> list[Declared]:
        return [each for each in self.declared if each.kind in kinds]


def load_plugin(path: Path) -> Plugin:
    """The file is run again only when its text has changed."""
    try:
        code = path.read_bytes()
    except OSError as error:
        raise PluginError(f"the plugin {path} cannot be read: {error.strerror}") from None
    loaded = _loaded(path.absolute(), code)
    if isinstance(loaded, InspectorError):
        raise loaded
    return loaded


def lent_operators(paths: Sequence[Path]) -> list[str]:
    return [name for plugin in map(load_plugin, paths) for each in plugin.declared for name in each.operators]


@lru_cache(maxsize=32)
def _loaded(path: Path, code: bytes) -> Plugin | PluginError:
    # The name cannot be imported, so the window never runs the file to unpickle something that it defines.
    module = sys.modules[f"<plugin {path}>"] = ModuleType(f"<plugin {path}>")
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    linecache.checkcache(str(path))
    try:
        with guarded(PluginCall(f"loading {path.name}", str(path), 1, _SECONDS_TO_LOAD)):
            exec(compile(code, str(path), "exec", dont_inherit=True), vars(module))
    except PluginError as error:
        return error
    declared = list(dict.fromkeys(held for held in vars(module).values() if isinstance(held, Declared)))
    seconds = getattr(module, "TIME_LIMIT", _SECONDS)
    if not isinstance(seconds, int | float):
        return PluginError(f"TIME_LIMIT in {path.name} must be a number of seconds, or 0 for no limit")
    if not declared:
        return PluginError(
            f"{path.name} offers nothing: mark a function with @graph_pass, @fx_pass, @kernel or @overlay"
        )
    return Plugin(path, declared, seconds)
