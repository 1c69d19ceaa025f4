"""Faithful deep copies of live models.

`copy.deepcopy` falls short. It renames some FX nodes, drops what a `GraphModule`'s graph does not use along with its
hooks, turns plain tensors into buffers, and raises on a tensor that autograd has computed, as `weight_norm` leaves.
"""

import copy
import io
import warnings
from typing import Any

import torch
from torch import fx


def faithful_copy(model: Any) -> Any:
    """Of a module or an `ExportedProgram`. Anything else, such as a function, is given back as it is."""
    is_exported = isinstance(model, torch.export.ExportedProgram)
    if not is_exported and not isinstance(model, torch.nn.Module):
        return model
    memo: dict[int, Any] = {}
    modules = list((model.graph_module if is_exported else model).modules())
    for inner in modules:
        for held in (*vars(inner).values(), *dict(inner._buffers.items()).values()):
            if isinstance(held, torch.Tensor) and not held.is_leaf:
                memo[id(held)] = held.detach().clone()
            elif type(held) is torch.ScriptObject and not held._has_method("__getstate__"):
                memo[id(held)] = held
    graph_modules = [inner for inner in modules if isinstance(inner, fx.GraphModule)]
    memo.update((id(inner), inner.__new__(type(inner))) for inner in graph_modules)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        for inner in graph_modules:
            vars(memo[id(inner)]).update(copy.deepcopy(vars(inner), memo))
        for inner in graph_modules:
            _finish(memo[id(inner)], inner)
        return copy.deepcopy(model, memo)


def reloaded(model: Any) -> Any | None:
    """A copy of a scripted model with code of its own, which a deep copy shares; None if it cannot be saved."""
    try:
        # Saving a tensor subclass, as torchao's weights are, crashes the process.
        if any(type(tensor) not in (torch.Tensor, torch.nn.Parameter) for tensor in _held_tensors(model)):
            return None
        with warnings.catch_warnings(action="ignore"):
            return torch.jit.load(io.BytesIO(model.save_to_buffer()))
    except RuntimeError:
        return None


def _held_tensors(scripted: Any) -> list[Any]:
    """Its weights, and the constants that tracing or freezing has built into its code."""
    weights = [*scripted.parameters(), *scripted.buffers()] if isinstance(scripted, torch.nn.Module) else []
    constants = [node.output().toIValue() for node in scripted.graph.findAllNodes("prim::Constant")]
    return weights + [each for each in constants if isinstance(each, torch.Tensor)]


def _finish(twin: Any, original: Any) -> None:
    graph = twin._graph
    for node, theirs in zip(graph.nodes, original.graph.nodes, strict=True):
        if node.name != theirs.name:
            node.name = theirs.name
            graph._graph_namespace._rename_object(node, theirs.name)
    type(twin).__name__ = type(original).__name__
    twin.graph = graph
