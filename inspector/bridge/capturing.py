"""Any live model as a program."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import _C, fx
from torch.utils import _pytree as pytree

from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.signature import form_of
from inspector.bridge.torchscript.importer import program_of_script
from inspector.bridge.values import Exchange, cloned
from inspector.errors import InspectorError
from inspector.ir.program import Program
from inspector.ir.verifier import verify

_SCRIPTED = (torch.jit.ScriptModule, _C.ScriptModule, _C.ScriptFunction)


@dataclass(frozen=True)
class Arguments:
    positional: tuple[Any, ...]
    named: Mapping[str, Any]

    @staticmethod
    def of(inputs: Any) -> "Arguments | None":
        """A tuple or list holds positional arguments and a dict named ones. Anything else is the only one."""
        if inputs is None:
            return None
        inputs = pytree.tree_map_only(np.ndarray, torch.tensor, inputs)
        if isinstance(inputs, Mapping):
            return Arguments((), dict(inputs))
        return Arguments(tuple(inputs) if isinstance(inputs, list | tuple) else (inputs,), {})

    def copied(self) -> "Arguments":
        return Arguments(*cloned((self.positional, self.named)))

    def flat(self) -> list[Any]:
        return list(pytree.tree_leaves((self.positional, self.named)))

    def bound(self, parameters: Sequence[str], defaults: Mapping[str, Any]) -> list[Any]:
        rest, known = parameters[len(self.positional) :], {**defaults, **self.named}
        if len(self.positional) > len(parameters) or not self.named.keys() <= {*rest} <= known.keys():
            given = ", ".join(["_"] * len(self.positional) + [f"{name}=_" for name in self.named])
            raise InspectorError(f"the model takes ({', '.join(parameters)}), but the inputs are ({given})")
        return [*self.positional, *(known[name] for name in rest)]


@dataclass(frozen=True)
class Captured:
    program: Program
    form: Any
    """The scripted, exported or FX form that the program was read from."""
    line_up: Callable[[Arguments], list[Any]]
    """Gives PyTorch's value for each of the program's arguments."""
    follower: Follower | None
    how: str | None = None


def is_scripted(model: Any) -> bool:
    return isinstance(model, _SCRIPTED)


def is_fx(model: Any) -> bool:
    return isinstance(model, fx.GraphModule)


def is_model(value: Any) -> bool:
    return isinstance(value, (*_SCRIPTED, torch.nn.Module, torch.export.ExportedProgram))


def capture(
    model: Any, arguments: Arguments | None, exchange: Exchange, ways: Sequence[str], entry: str | None
) -> Captured:
    """Python code is captured in the first of `ways` that works. Any other model is read as it is."""
    if is_scripted(model) or isinstance(model, fx.GraphModule | torch.export.ExportedProgram):
        return _read(model, arguments, exchange, entry)
    if not callable(model):
        raise InspectorError(f"a {type(model).__name__} is no model: give a module, a function or the path of a file")
    failures = []
    for way in ways:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", r".*torch\.jit\.\w+. is deprecated")
                form = WAYS[way][1](model, arguments)
        except Exception as error:
            said = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
            failures.append(f"{WAYS[way][0]} failed: {said.strip()[:200].rstrip('.:')}.")
            continue
        read = _read(form, arguments, exchange, entry)
        read.program.notices += [*failures, f"Captured with {WAYS[way][0]}."]
        return Captured(read.program, form, read.line_up, read.follower, way)
    raise InspectorError(" ".join(["the model cannot be captured.", *failures]))


def _needed(arguments: Arguments | None) -> Arguments:
    if arguments is None:
        raise InspectorError("it needs inputs")
    return arguments.copied()


class _Function(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.forward = function


def _export(model: Any, arguments: Arguments | None) -> Any:
    given = _needed(arguments)
    module = copy.deepcopy(model) if isinstance(model, torch.nn.Module) else _Function(model)
    return torch.export.export(module, given.positional, dict(given.named))


def _trace(model: Any, arguments: Arguments | None) -> Any:
    given = _needed(arguments)
    examples = {"example_kwarg_inputs": given.named} if given.named else {"example_inputs": given.positional}
    # Tracing runs the model, which may change its state.
    return torch.jit.trace(copy.deepcopy(model), **examples, check_trace=False, strict=False)


def _symbolic_trace(model: Any, arguments: Arguments | None) -> Any:
    _needed(arguments)
    return fx.symbolic_trace(copy.deepcopy(model))


WAYS: dict[str, tuple[str, Callable[[Any, Arguments | None], Any]]] = {
    "script": ("torch.jit.script", lambda model, _: torch.jit.script(model)),
    "export": ("torch.export", _export),
    "trace": ("torch.jit.trace", _trace),
    "fx": ("torch.fx.symbolic_trace", _symbolic_trace),
}


def _read(form: Any, arguments: Arguments | None, exchange: Exchange, entry: str | None) -> Captured:
    line_up: Callable[[Arguments], list[Any]] = Arguments.flat
    follower = None
    if is_scripted(form):
        program = program_of_script(getattr(form, "_c", form), exchange, entry or "forward")
        line_up = _binder(
            [argument.base_name for argument in program.arguments], exchange.theirs(dict(program.graph.defaults))
        )
    else:
        is_exported = isinstance(form, torch.export.ExportedProgram)
        if is_exported and arguments is None and form.example_inputs:
            arguments = Arguments(form.example_inputs[0], form.example_inputs[1] or {})
        if not is_exported and not getattr(form, "_in_spec", None):
            inputs = [node for node in form.graph.nodes if node.op == "placeholder"]
            line_up = _binder([node.target for node in inputs], {n.target: n.args[0] for n in inputs if n.args})
        follower = Follower.read(form_of(form), cloned(line_up(arguments)) if arguments else None, exchange)
        program = follower.program
    if arguments is not None:
        program.samples = exchange.ours(line_up(arguments))
        assert program.samples is not None
        if len(program.samples) != len(program.arguments):
            raise InspectorError(f"the model takes {len(program.arguments)} inputs, and not {len(program.samples)}")
    return Captured(program, form, line_up, follower)


def _binder(parameters: Sequence[str], defaults: Mapping[str, Any]) -> Callable[[Arguments], list[Any]]:
    return lambda arguments: arguments.bound(parameters, defaults)


def require_well_formed(program: Program) -> None:
    if flaw := verify(program):
        raise InspectorError(f"the program is not well formed: {flaw}")
