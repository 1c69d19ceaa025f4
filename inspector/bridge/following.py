"""Applying the user's functions to a live model, for the recorder."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

import torch
from torch import fx

from inspector.bridge.capturing import is_model, is_scripted
from inspector.bridge.executorch import hooks as executorch_hooks
from inspector.bridge.executorch.hooks import is_manager
from inspector.bridge.executorch.lowering import Lowering
from inspector.bridge.fx.signature import form_of
from inspector.bridge.fx.stepping.passes import LiveGraph
from inspector.bridge.fx.stepping.stepper import Stepper
from inspector.bridge.stages import handover_of
from inspector.bridge.torchao import hooks as torchao_hooks
from inspector.bridge.torchscript.passes import takes_graph
from inspector.bridge.values import inner_tensors
from inspector.passes.driver import Driver

T = TypeVar("T")


def applied(function: Callable[..., Any], model: Any, *arguments: Any, **keywords: Any) -> Any:
    """The model after the function: the one that it returns, or else the one that it was given."""
    given = model
    if is_scripted(model) and type(function).__name__ == "builtin_function_or_method":
        given = model.graph if takes_graph(function) else getattr(model, "_c", model)
    return model_in(function(given, *arguments, **keywords), model)


def model_in(result: Any, otherwise: Any) -> Any:
    result = getattr(result, "graph_module", result) if isinstance(result, tuple) else result
    model = result if is_model(result) else otherwise
    if isinstance(model, fx.GraphModule):
        model.recompile()
    elif is_scripted(model) and not callable(model):
        from torch.jit._recursive import wrap_cpp_module

        return wrap_cpp_module(model)
    return model


def is_graph(model: Any) -> bool:
    return isinstance(model, fx.GraphModule | torch.export.ExportedProgram) or is_manager(model)


def usual_ways(ways: Sequence[T]) -> Sequence[T]:
    """Only export takes torchao's weights and ExecuTorch's entry points, and stages should be captured alike."""
    is_export_first = torchao_hooks.is_in_use() or executorch_hooks.is_in_use()
    return sorted(ways, key=lambda way: way != "export") if is_export_first else ways


def has_subclass_weights(model: Any) -> bool:
    return isinstance(model, torch.nn.Module) and any(inner_tensors(each) is not None for each in model.parameters())


def follow(driver: Driver, model: Any, change: Callable[[Any], Any], author: Any) -> tuple[Any, bool]:
    """Record what `change` makes of a live graph in single rewrites, and return the model and whether that was done.

    It is not, if the program is no longer that graph or the result is none. The caller then takes a whole stage.
    """
    handover = handover_of(driver.journal)
    live = handover.take(driver.journal)
    if not isinstance(live, LiveGraph) or not is_graph(model):
        return change(model), False
    stepper = Stepper(live.follower, driver.pass_name, author)
    lowering = Lowering(stepper) if executorch_hooks.is_in_use() else None
    try:
        with stepper.watching(), lowering.watching(model) if lowering else nullcontext():
            given, model = model, change(model)
            if is_manager(model) or (lowering and isinstance(model, torch.export.ExportedProgram)):
                (lowering or Lowering(stepper)).finish(model, given)
            elif is_graph(model):
                stepper.flush(form_of(model))
    except BaseException:
        stepper.discard()
        raise
    if stepper.record(driver) and is_graph(model):
        handover.leave(driver.journal, LiveGraph(stepper.follower, is_users=True))
    return model, is_graph(model)
