"""Passing a schema's arguments to a Python function, as `declare` describes."""

from __future__ import annotations

import inspect
import keyword
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inspector.ir.schema import Argument
from inspector.runtime.declare import Function

# These change speed, autograd or placement, and never a value, so a kernel need not take them.
_IGNORABLE = frozenset(
    {"device", "layout", "pin_memory", "non_blocking", "requires_grad", "generator", "implicit", "sparse_grad"}
    | {"cudnn_enabled", "cudnn_enable", "benchmark", "deterministic", "allow_tf32"}
)


@dataclass(frozen=True, slots=True)
class Binding:
    function: Function
    positional: int | None
    """How many leading arguments go by position; None for all."""
    named: tuple[tuple[str, int], ...]
    wants_context: bool

    def __call__(self, arguments: Sequence[Any], context: object = None) -> Any:
        if not self.named and not self.wants_context:
            return self.function(*arguments[: self.positional])
        named = {name: arguments[index] for name, index in self.named}
        if self.wants_context:
            named["context"] = context
        return self.function(*arguments[: self.positional], **named)

    def takes(self, index: int) -> bool:
        return self.positional is None or index < self.positional or any(index == at for _, at in self.named)


def bind(function: Function, arguments: Sequence[Argument], partial: bool = False) -> Binding | None:
    """None if the function needs more than the arguments give or, unless `partial`, cannot take them all."""
    parameters = inspect.signature(function).parameters
    kinds = [parameter.kind for parameter in parameters.values()]
    takes_rest = inspect.Parameter.VAR_POSITIONAL in kinds
    positional = len(arguments) if takes_rest else min(kinds.count(inspect.Parameter.POSITIONAL_ONLY), len(arguments))
    named = {}
    for index, argument in enumerate(arguments[positional:], positional):
        name = argument.name + "_" if keyword.iskeyword(argument.name) else argument.name
        if name in parameters and parameters[name].kind is not inspect.Parameter.POSITIONAL_ONLY:
            named[name] = index
        elif not partial and name not in _IGNORABLE:
            return None
    given = {*list(parameters)[:positional], *named, "context"}
    for name, parameter in parameters.items():
        if (
            name not in given
            and parameter.default is parameter.empty
            and parameter.kind is not parameter.VAR_POSITIONAL
        ):
            return None
    return Binding(function, None if takes_rest else positional, tuple(named.items()), "context" in parameters)
