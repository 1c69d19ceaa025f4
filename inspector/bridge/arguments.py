"""The inputs that the user gives with a live model, and how they line up with a program's arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from inspector.bridge.structures import like, plain
from inspector.bridge.values import cloned
from inspector.errors import InspectorError


@dataclass(frozen=True)
class Arguments:
    positional: tuple[Any, ...]
    named: Mapping[str, Any]

    @staticmethod
    def of(inputs: Any) -> "Arguments | None":
        """A tuple or list holds positional arguments and a dict named ones. Anything else is the only one."""
        if inputs is None:
            return None
        if isinstance(inputs, Mapping):
            given = Arguments((), dict(inputs))
        else:
            given = Arguments(tuple(inputs) if isinstance(inputs, list | tuple) else (inputs,), {})
        try:
            return given.like(pytree.tree_map_only(np.ndarray, torch.tensor, given.plain()))
        except TypeError as error:
            raise InspectorError(f"an array among the inputs cannot be a tensor: {error}") from None

    def plain(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The positional and the named ones, without classes of the user's."""
        return plain(self.positional, is_result=False), plain(self.named, is_result=False)

    def like(self, values: tuple[Any, Any]) -> "Arguments":
        """The inverse of `plain`, with other values."""
        return Arguments(like(self.positional, values[0]), like(dict(self.named), values[1]))

    def copied(self) -> "Arguments":
        return self.like(cloned(self.plain()))


class Flattened:
    """A program that takes the leaves of the arguments, as an exported one does. `names` orders the named ones."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self._names = list(names)

    def line_up(self, arguments: Arguments) -> list[Any]:
        """PyTorch's value for each of the program's arguments."""
        return list(pytree.tree_leaves(self._ordered(arguments)))

    def with_values(self, arguments: Arguments, values: Sequence[Any]) -> Arguments:
        """The inverse of `line_up`, with other tensors and numbers."""
        leaves, spec = pytree.tree_flatten(self._ordered(arguments))
        return arguments.like(pytree.tree_unflatten(list(map(_other, leaves, values)), spec))

    def _ordered(self, arguments: Arguments) -> tuple[Any, dict[str, Any]]:
        positional, named = arguments.plain()
        return positional, {name: named[name] for name in self._names if name in named} | named


class Bound:
    """A program that takes the arguments as the model's signature does."""

    def __init__(self, parameters: Sequence[str], defaults: Mapping[str, Any]) -> None:
        self._parameters, self._defaults = parameters, defaults

    def line_up(self, arguments: Arguments) -> list[Any]:
        positional, named, parameters = arguments.positional, arguments.named, self._parameters
        if parameters and parameters[-1].startswith("*") and not named:  # FX gives the rest as one tuple.
            positional = (*positional[: len(parameters) - 1], positional[len(parameters) - 1 :])
        rest, known = parameters[len(positional) :], {**self._defaults, **named}
        if len(positional) > len(parameters) or not named.keys() <= {*rest} <= known.keys():
            given = ", ".join(["_"] * len(positional) + [f"{name}=_" for name in named])
            raise InspectorError(f"the model takes ({', '.join(parameters)}), but the inputs are ({given})")
        return [*positional, *(known[name] for name in rest)]

    def with_values(self, arguments: Arguments, values: Sequence[Any]) -> Arguments:
        others = list(map(_other, self.line_up(arguments), values))
        if self._parameters and self._parameters[-1].startswith("*"):
            return Arguments((*others[:-1], *others[-1]), {})
        count = len(arguments.positional)
        return Arguments(tuple(others[:count]), dict(zip(self._parameters[count:], others[count:], strict=True)))


Convention = Flattened | Bound


def _other(given: Any, value: Any) -> Any:
    """A dtype or an enum has become a number on the way."""
    return value if isinstance(given, torch.Tensor | list | tuple | dict) or type(given) is type(value) else given
