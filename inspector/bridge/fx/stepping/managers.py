"""FX's two kinds of `PassManager`, a pass at a time."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any


def is_manager(function: Any) -> bool:
    return isinstance(getattr(function, "passes", None), list) and hasattr(function, "constraints")


def through(manager: Any, call: Callable[[Callable[[Any], Any], Any], Any]) -> Any:
    """A copy of a manager that runs each of its passes as `call(pass, model)`."""

    def wrapped(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        @wraps(function, updated=())
        def run(model: Any) -> Any:
            return call(function, model)

        return through(function, call) if is_manager(function) else run

    manager = copy.copy(manager)
    # Constraints name the passes themselves, so they are settled before those are wrapped.
    (getattr(manager, "solve_constraints", None) or manager.validate)()
    manager.passes, manager.constraints = list(map(wrapped, manager.passes)), []
    return manager
