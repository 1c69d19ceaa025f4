"""All that can be seen of a run from outside: results, written inputs and changed attributes, call by call."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from inspector.debug.numerics.measures import identical, snapshot
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object
from inspector.runtime.interpreter import Hook
from inspector.runtime.running import Call, Run, RunSettings, run

Kind = Literal["output", "input", "attribute"]


class Place(NamedTuple):
    """Where a tensor or number is seen. `path` leads through containers and modules; calls count from 1."""

    call: int
    kind: Kind
    path: str

    def __str__(self) -> str:
        return f"{self.kind} {self.path}" + (f" of call {self.call}" if self.call > 1 else "")


@dataclass
class Observation:
    values: dict[Place, Any] = field(default_factory=dict)
    """Each as its call left it."""
    changed: set[Place] = field(default_factory=set)
    """The inputs and attributes among them that the run changed."""
    messages: list[str] = field(default_factory=list)
    is_stateful: bool = False
    """Whether the run assigned or wrote to an attribute, even if only to put back what was there."""

    @property
    def attributes(self) -> set[str]:
        return {place.path for place in self.values if place.kind == "attribute"}


def observe(
    program: Program,
    arguments: Sequence[Any],
    settings: RunSettings,
    hooks: Sequence[Hook] = (),
    attributes: Collection[str] | None = None,
    runner: Callable[..., Run] = run,
) -> Observation:
    """Run the program. The attributes that are kept are those with the given paths, or else those that change."""
    seen = Observation()
    before = {"input": dict(_contents(list(arguments))), "attribute": dict(_contents(program.root))}
    calls = iter(range(1, settings.calls + 1))

    def after_call(call: Call, state: Object | None) -> None:
        number = next(calls)
        for path, value in _contents(_outputs(call.results)):
            seen.values[Place(number, "output", path)] = snapshot(value)
        held: dict[Kind, Any] = {"input": list(call.arguments), "attribute": state}
        for kind, holder in held.items():
            for path, value in _contents(holder):
                place = Place(number, kind, path)
                if path not in before[kind] or not identical(before[kind][path], value):
                    seen.changed.add(place)
                if kind == "attribute":
                    is_written = isinstance(value, Tensor) and value.storage.data.flags.writeable
                    seen.is_stateful |= is_written or place in seen.changed
                if kind == "input" or (place in seen.changed if attributes is None else path in attributes):
                    seen.values[place] = snapshot(value) if place in seen.changed else before[kind][path]

    seen.messages = runner(program, arguments, settings, hooks, after_call).messages
    return seen


def _outputs(results: Sequence[Any]) -> Any:
    """A returned tuple and several results are the same thing in different formats."""
    return results[0] if len(results) == 1 and isinstance(results[0], tuple | list | dict) else list(results)


def _contents(value: Any, path: str = "", around: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The leaves under every path that reaches them. An attribute's list also gives its length, which may change."""
    held = value.slots if isinstance(value, Object) and not value.is_native else value
    if not isinstance(held, dict | list | tuple):
        if path:
            yield path, value
    elif not any(value is outer for outer in around):
        if path and held is value and (not held or isinstance(around[-1], Object)):
            yield f"{path} (length)", len(held)
        for key, item in held.items() if isinstance(held, dict) else enumerate(held):
            yield from _contents(item, f"{path}.{key}" if path else str(key), (*around, value))
