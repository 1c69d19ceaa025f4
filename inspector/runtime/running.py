"""One whole run of a program, and all that can be observed of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from inspector.ir.program import Program
from inspector.ir.values import Forker, Object
from inspector.runtime.context import Context, Engine
from inspector.runtime.executor import NUMPY, Executor
from inspector.runtime.interpreter import BeforeHook, Hook, Interpreter
from inspector.runtime.planned import with_plan
from inspector.runtime.runnable import require_runnable


@dataclass(frozen=True)
class RunSettings:
    """How a program is run."""

    calls: int = 1
    engine: Engine = "fbgemm"
    seed: int = 0
    executor: Executor = field(default=NUMPY, compare=False, repr=False)

    def context(self) -> Context:
        """A fresh one, for one run."""
        return Context(self.engine, self.seed)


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
    borrowed: dict[str, str] = field(default_factory=dict)
    """The operators that our kernels did not run, each with who did."""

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
    require_runnable(program, settings.executor)
    interpreter = Interpreter(program, settings.context(), with_plan(program, hooks), before, settings.executor)
    calls = []
    for _ in range(settings.calls):
        copies = Forker()(list(arguments))
        calls.append(Call(interpreter.call(copies), copies))
        if after_call:
            after_call(calls[-1], interpreter.state)
    return Run(calls, interpreter.state, interpreter.context.messages, interpreter.context.borrowed)


def leaves(value: Any) -> list[Any]:
    """Results with tuples, lists and dict values flattened in order, and `None` left out."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]
