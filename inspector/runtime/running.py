"""One whole run of a program, and all that can be observed of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from inspector.ir.program import Program
from inspector.ir.values import Forker, Object
from inspector.runtime.context import Context, Engine
from inspector.runtime.interpreter import BeforeHook, Hook, Interpreter
from inspector.runtime.planned import with_plan
from inspector.runtime.runnable import require_runnable


@dataclass(frozen=True)
class RunSettings:
    calls: int = 1
    engine: Engine = "fbgemm"
    seed: int = 0


@dataclass(frozen=True)
class Call:
    results: Sequence[Any]
    arguments: Sequence[Any]
    """As the call left them."""


@dataclass(frozen=True)
class Run:
    calls: list[Call]
    state: Object | None
    """The module as the last call left it."""
    messages: list[str]

    @property
    def last(self) -> Call:
        return self.calls[-1]


def run(
    program: Program,
    arguments: Sequence[Any],
    settings: RunSettings | None = None,
    hooks: Sequence[Hook] = (),
    after_call: Callable[[Call, Object | None], None] | None = None,
    before: BeforeHook | None = None,
) -> Run:
    """Call the entry. Module state carries over between calls, and each gets fresh copies of the arguments."""
    settings = settings or RunSettings()
    require_runnable(program)
    interpreter = Interpreter(program, Context(settings.engine, settings.seed), with_plan(program, hooks), before)
    calls = []
    for _ in range(settings.calls):
        copies = Forker()(list(arguments))
        calls.append(Call(interpreter.call(copies), copies))
        if after_call:
            after_call(calls[-1], interpreter.state)
    return Run(calls, interpreter.state, interpreter.context.messages)


def leaves(value: Any) -> list[Any]:
    """Results with tuples, lists and dict values flattened in order, and `None` left out."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]
