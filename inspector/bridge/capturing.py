"""Any live model as a program."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import _C, fx

from inspector.bridge.arguments import Arguments, Bound, Convention, Flattened
from inspector.bridge.copying import faithful_copy
from inspector.bridge.executorch import hooks as executorch_hooks
from inspector.bridge.executorch.lowering import program_of, read_lowered
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.signature import form_of
from inspector.bridge.structures import plain
from inspector.bridge.torchscript.importer import program_of_script
from inspector.bridge.values import Exchange, cloned
from inspector.errors import InspectorError, counted, first_line
from inspector.ir.program import Program
from inspector.ir.verifier import verify

_SCRIPTED = (torch.jit.ScriptModule, _C.ScriptModule, _C.ScriptFunction)


class Way(NamedTuple):
    """One way to capture Python code. With `is_plain`, its form takes and returns plain containers."""

    title: str
    make: Callable[[Any, Arguments | None], Any]
    is_plain: bool = True


@dataclass(frozen=True)
class Captured:
    program: Program
    form: Any
    """The scripted, exported or FX form that the program was read from."""
    convention: Convention
    follower: Follower | None = None
    way: Way | None = None
    """None if the model was given in that form."""


def is_scripted(model: Any) -> bool:
    return isinstance(model, _SCRIPTED)


def is_model(value: Any) -> bool:
    return isinstance(
        value, (*_SCRIPTED, torch.nn.Module, torch.export.ExportedProgram)
    ) or executorch_hooks.is_manager(value)


def capture(
    model: Any, arguments: Arguments | None, exchange: Exchange, ways: Sequence[str], entry: str | None
) -> Captured:
    """In the first of `ways` that can be read."""
    return next(captures(model, arguments, exchange, ways, entry, []))


def captures(
    model: Any,
    arguments: Arguments | None,
    exchange: Exchange,
    ways: Sequence[str],
    entry: str | None,
    failures: list[str],
) -> Iterator[Captured]:
    """Python code in each of `ways` that can be read, or any other model as it is. There is at least one.

    A sentence is added to `failures` for each way that cannot.
    """
    model = program_of(model)
    if is_scripted(model) or isinstance(model, fx.GraphModule | torch.export.ExportedProgram):
        yield _read(model, arguments, exchange, entry)
        return
    if not callable(model):
        raise InspectorError(f"a {type(model).__name__} is no model: give a module, a function or the path of a file")
    has_served = False
    for way in (WAYS[name] for name in ways):
        trouble = f"{way.title} failed"
        try:
            with _quietly():
                form = way.make(model, arguments)
            trouble = f"What {way.title} made cannot be used"
            captured = replace(_read(form, arguments, exchange, entry), way=way)
        except Exception as error:
            failures.append(f"{trouble}: {first_line(error)}.")
        else:
            has_served = True
            yield captured
    if not has_served:
        raise InspectorError(" ".join(["the model cannot be captured.", *failures]))


@contextmanager
def _quietly() -> Iterator[None]:
    """An export that fails prints the graph so far. Tracing runs the model, which may draw random numbers."""
    with warnings.catch_warnings(), redirect_stderr(io.StringIO()), torch.random.fork_rng(devices=[]):
        warnings.filterwarnings("ignore", r".*torch\.jit\.\w+. is deprecated")
        depth = _C._functorch.get_dynamic_layer_stack_depth()
        try:
            yield
        finally:  # One that fails inside `vmap` leaves the whole process inside it.
            _C._functorch.pop_dynamic_layer_stack_and_undo_to_depth(depth)


def _needed(arguments: Arguments | None) -> Arguments:
    if arguments is None:
        raise InspectorError("it needs inputs")
    return arguments


class _Function(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.forward = function


def _with_plain_ends(model: Any, arguments: Arguments) -> Any:
    """A copy that takes and returns plain containers. Hooks do that without changing any module's path."""

    def before(_: Any, positional: Any, named: Any) -> Any:
        given = arguments.like((positional, named))
        return given.positional, dict(given.named)

    module = faithful_copy(model) if isinstance(model, torch.nn.Module) else _Function(model)
    module.register_forward_pre_hook(before, with_kwargs=True, prepend=True)
    module.register_forward_hook(lambda _, __, result: plain(result))
    return module


def _export(model: Any, arguments: Arguments | None) -> Any:
    given = _needed(arguments)
    return torch.export.export(_with_plain_ends(model, given), *cloned(given.plain()), strict=False)


def _trace(model: Any, arguments: Arguments | None) -> Any:
    positional, named = cloned(_needed(arguments).plain())
    if named and positional:
        raise InspectorError("it takes positional or named inputs, and not both")
    examples = {"example_kwarg_inputs": named} if named else {"example_inputs": positional}
    is_function = not isinstance(model, torch.nn.Module)
    traced = model if is_function else _with_plain_ends(model, _needed(arguments))
    return torch.jit.trace(traced, **examples, check_trace=False, strict=False)


def _symbolic_trace(model: Any, arguments: Arguments | None) -> Any:
    _needed(arguments)
    tracer = fx.Tracer()
    tracer.record_stack_traces = True
    graph = tracer.trace(faithful_copy(model))
    return fx.GraphModule(tracer.root, graph, getattr(model, "__name__", type(model).__name__))


WAYS = {
    "script": Way("torch.jit.script", lambda model, _: torch.jit.script(model), is_plain=False),
    "export": Way("torch.export", _export),
    "trace": Way("torch.jit.trace", _trace),
    "fx": Way("torch.fx.symbolic_trace", _symbolic_trace, is_plain=False),
}


def _read(form: Any, arguments: Arguments | None, exchange: Exchange, entry: str | None) -> Captured:
    follower = None
    if is_scripted(form):
        program = program_of_script(getattr(form, "_c", form), exchange, entry or "forward")
        names = [argument.base_name for argument in program.arguments]
        convention: Convention = Bound(names, exchange.theirs(dict(program.graph.defaults)))
    else:
        if arguments is None and (examples := getattr(form, "example_inputs", None)):
            arguments = Arguments(examples[0], examples[1] or {})
        convention = _convention_of(form)
        given = cloned(convention.line_up(arguments)) if arguments else None
        may_be_lowered = executorch_hooks.is_in_use() and isinstance(form, torch.export.ExportedProgram)
        follower = (
            read_lowered(form, given, exchange) if may_be_lowered else Follower.read(form_of(form), given, exchange)
        )
        program = follower.program
    if arguments is not None:
        program.samples = samples = exchange.ours(convention.line_up(arguments))
        if len(samples) != len(program.arguments):
            raise InspectorError(f"the model takes {counted(len(program.arguments), 'input')}, and not {len(samples)}")
    if flaw := verify(program):
        raise InspectorError(f"the program is not well formed: {flaw}")
    return Captured(program, form, convention, follower)


def _convention_of(form: Any) -> Convention:
    spec = form.call_spec.in_spec if isinstance(form, torch.export.ExportedProgram) else getattr(form, "_in_spec", None)
    if spec is None:
        inputs = [node for node in form.graph.nodes if node.op == "placeholder"]
        return Bound([node.target for node in inputs], {node.target: node.args[0] for node in inputs if node.args})
    parts = spec.children() if hasattr(spec, "children") else spec.children_specs
    return Flattened(parts[1].context if len(parts) == 2 and parts[1].type is dict else ())
