"""One recorded compilation of a live model, and the eager run that Dynamo's part in it is held against."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from inspector.bridge.inductor import hooks
from inspector.bridge.inductor.copies import current_modes, in_modes
from inspector.bridge.inductor.log import Compilation, Modes, Switch
from inspector.bridge.inductor.outcomes import Difference, Outcome, leaves
from inspector.bridge.inductor.session import Session
from inspector.bridge.inductor.state import State, copy_of_arguments
from inspector.errors import InspectorError

_MOST_CALLS, _MOST_GRAPHS = 64, 256
_GRADIENT = "the gradient of"


@dataclass(frozen=True)
class Conditions:
    """The grad mode, autocast and Inductor's settings that were in force when it was made."""

    modes: Modes = field(default_factory=current_modes)
    options: dict[str, Any] = field(default_factory=hooks.changed_options)

    @contextmanager
    def restored(self) -> Iterator[None]:
        with in_modes(self.modes), hooks.with_options(self.options):
            yield


@dataclass
class Recorded:
    compilations: list[Compilation]
    notices: list[str]
    paths: Mapping[int, str] = field(default_factory=dict)
    """The path of each of the model's tensors, by the `id` that a compilation has noted for it."""
    dynamo_difference: Difference | None = None
    """Between eager, and Dynamo's own code and graphs with no back end."""
    dynamo_error: str = ""
    end_difference: Difference | None = None
    """Between eager and the compiled model. It counts only for graphs that cannot be judged one by one."""
    is_compared: bool = False
    """Whether that comparison was made."""
    difference_between_graphs: Difference | None = None
    """What is left of `end_difference` when each graph's numbers are put right."""
    error_between_graphs: str = ""
    """What the compiled model raises, if no graph does and Dynamo alone does not."""
    conditions: Conditions = field(default_factory=Conditions)
    is_whole: bool = True
    """Whether every call of every graph was kept."""
    has_gradients: bool = True


@dataclass(frozen=True)
class Call:
    model: Any
    positional: tuple[Any, ...]
    named: Mapping[str, Any]
    count: int = 1
    backward: bool = False


def compiled_by_default(model: Any) -> Any:
    """None for TorchScript, which Dynamo does not trace."""
    return None if isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction) else torch.compile(model)


def record(call: Call, generates_code: bool = True, left_out: Collection[Switch] = frozenset()) -> Recorded:
    """The model, its inputs and the random state are left as they were."""
    hooks.forget_compiled_code()
    with Session(_MOST_CALLS, _MOST_GRAPHS, generates_code, left_out) as session, hooks.keeping_parameters():
        state = State(call.model, session.vault)
        paths = {id(tensor): path for path, tensor in reversed(state.named_tensors().items())}
        session.before_call = state.keep_tensors
        compiled, _ = _run(call, state)
        session.on_aten = True
        with torch.compiler.set_stance("force_eager"):
            eager, has_drawn = _run(call, state)
        if isinstance(eager, Exception):
            raise InspectorError(f"the model raises on these inputs in eager PyTorch: {_said(eager)}") from eager
        recorded = Recorded(session.compilations, session.notices, paths, has_gradients=call.backward)
        recorded.is_whole = (
            session.sees_graphs
            and not session.unrecorded_graphs
            and all(each.call_count <= _MOST_CALLS for each in session.compilations)
        )
        if isinstance(compiled, Outcome) and not has_drawn:
            recorded.end_difference = eager.difference(compiled)
            recorded.is_compared = not any(each.not_run for each in session.compilations)
        if session.sees_graphs and (isinstance(compiled, Outcome) or not any(map(_has_raised, session.compilations))):
            _judge_dynamo(recorded, call, state, eager)
        if isinstance(compiled, Exception) and not any(map(_has_raised, session.compilations)):
            recorded.error_between_graphs = "" if recorded.dynamo_error else _said(compiled)
        if recorded.end_difference and not recorded.dynamo_difference and _has_code_between(session.compilations):
            session.on_aten, session.corrects = False, True
            if isinstance(corrected := _run(call, state)[0], Outcome):
                recorded.difference_between_graphs = eager.without(_GRADIENT).difference(corrected.without(_GRADIENT))
    return recorded


def _has_code_between(compilations: list[Compilation]) -> bool:
    """Whether anything but the caller may use what a graph returns."""
    return sum(each.call_count + bool(each.graph_break) for each in compilations) > 1


def _has_raised(compilation: Compilation) -> bool:
    return compilation.has_failed or any(call.error for call in compilation.calls)


def _judge_dynamo(recorded: Recorded, call: Call, state: State, eager: Outcome) -> None:
    traced, _ = _run(call, state)
    if isinstance(traced, Exception):
        recorded.dynamo_error = _said(traced)
    elif difference := eager.difference(traced, longest_sum=0):  # Both have eager's kernels.
        with torch.compiler.set_stance("force_eager"):
            again, _ = _run(call, state)
        if isinstance(again, Outcome) and not eager.difference(again, longest_sum=0):
            recorded.dynamo_difference = difference
        else:
            recorded.end_difference, recorded.is_compared = None, False
            recorded.notices.append("Dynamo was not compared with eager, as two eager runs differ from each other.")


def _run(call: Call, state: State) -> tuple[Outcome | Exception, bool]:
    """What the calls leave or raise, and whether they drew random numbers."""
    seen = {}
    try:
        with torch.set_grad_enabled(call.backward or torch.is_grad_enabled()):
            for number in range(1, call.count + 1):
                positional, named = copy_of_arguments((call.positional, dict(call.named)), call.backward)
                results = call.model(*positional, **named)
                groups: dict[str, Any] = {
                    "input": {**dict(enumerate(positional)), **named},
                    "attribute": state.changed_tensors() | state.counters(),
                }
                groups["output"] = results if isinstance(results, list | tuple | dict) else [results]
                if call.backward:
                    groups[_GRADIENT] = _gradients(results, groups["input"], state)
                suffix = f" of call {number}" * (number > 1)
                outcome = Outcome.of(**groups).copied()
                seen[suffix] = outcome
    except Exception as error:
        return error, False
    else:
        values = {name + suffix: value for suffix, each in seen.items() for name, value in each.values.items()}
        return Outcome(values, seen[""].sharing), state.has_drawn
    finally:
        state.restore()


def _gradients(results: Any, inputs: Any, state: State) -> dict[str, Any]:
    def differentiable(named: Any) -> dict[str, Any]:
        return {name: value for name, value in named if isinstance(value, torch.Tensor) and value.requires_grad}

    outputs = list(differentiable(leaves([results], "")).values())
    wanted = differentiable([*leaves(inputs, "input"), *state.named_tensors().items()])
    if not outputs or not wanted:
        return {}
    gradients = torch.autograd.grad(outputs, list(wanted.values()), tangents_for(outputs), allow_unused=True)
    pairs = zip(wanted.items(), gradients, strict=True)
    return {name: torch.zeros_like(tensor) if gradient is None else gradient for (name, tensor), gradient in pairs}


def tangents_for(outputs: list[Any]) -> list[Any]:
    """Seeded and random, since a gradient of ones hides much: that of a softmax is then zero."""
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(each.shape, generator=generator).to(each.device, each.dtype) for each in outputs]


def _said(error: BaseException) -> str:
    error = hooks.cause_of(error)
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
