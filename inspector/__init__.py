"""Pass Inspector, a debugger for graph compilers.

What is exported here and from `inspector.plugin` is public. The other modules may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from inspector.api.commands import assert_preserves, check, show
    from inspector.api.fuzzing import fuzz
    from inspector.api.loading import load
    from inspector.api.recorder import Recorder
    from inspector.api.report import Report
    from inspector.api.timeline import Timeline
    from inspector.errors import InspectorError

__all__ = ["InspectorError", "Recorder", "Report", "Timeline", "assert_preserves", "check", "fuzz", "load", "show"]

_HOMES = {
    **dict.fromkeys(("assert_preserves", "check", "show"), "api.commands"),
    "Report": "api.report",
    "Timeline": "api.timeline",
    "fuzz": "api.fuzzing",
    "load": "api.loading",
    "Recorder": "api.recorder",
    "InspectorError": "errors",
}

if not TYPE_CHECKING:  # A type checker would take every misspelt name for one of these.

    def __getattr__(name: str) -> object:
        """Each is imported when it is first used, so that the commands start quickly."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
