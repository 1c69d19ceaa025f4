"""Applying the user's functions to a live model, for the recorder."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any

from torch import fx

from inspector.bridge.capturing import is_model, is_scripted
from inspector.bridge.torchscript.passes import takes_graph


def applied(function: Callable[..., Any], model: Any, *arguments: Any, **keywords: Any) -> Any:
    """The model after the function: the one that it returns, or else the one that it was given."""
    given = model
    if is_scripted(model) and type(function).__name__ == "builtin_function_or_method":
        given = model.graph if takes_graph(function) else getattr(model, "_c", model)
    return _model_in(function(given, *arguments, **keywords), model)


def _model_in(result: Any, otherwise: Any) -> Any:
    result = getattr(result, "graph_module", result) if isinstance(result, tuple) else result
    model = result if is_model(result) else otherwise
    if isinstance(model, fx.GraphModule):
        model.recompile()
    elif is_scripted(model) and not callable(model):
        from torch.jit._recursive import wrap_cpp_module

        return wrap_cpp_module(model)
    return model


def reporting(manager: Any, after_pass: Callable[[Any, Callable[..., Any]], None]) -> Any:
    """A copy of an FX `PassManager` that hands the model on after each of its passes."""

    def reported(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def run(model: Any) -> Any:
            result = function(model)
            after_pass(_model_in(result, model), function)
            return result

        return run

    manager = copy.copy(manager)
    # Constraints name the passes themselves, so they are settled before those are wrapped.
    (getattr(manager, "solve_constraints", None) or manager.validate)()
    manager.passes, manager.constraints = list(map(reported, manager.passes)), []
    return manager
