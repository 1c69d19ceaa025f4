"""All that can be seen of a run from outside: results, written inputs and changed attributes, call by call."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from inspector.debug.numerics.measures import identical, snapshot
from inspector.ir.graph import Node, Site
from inspector.ir.program import Program
from inspector.ir.tensor import Storage, Tensor
from inspector.ir.values import Object, tensors_in
from inspector.runtime.interpreter import Hook
from inspector.runtime.running import Call, Run, RunSettings, run

Kind = Literal["output", "input", "attribute"]

_MOST_NEIGHBOURS = 64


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
    shared: list[tuple[Place, Place | None]] = field(default_factory=list)
    """Each output with an input or an earlier output whose memory it shares, or with None for a weight."""
    strides: dict[Place, tuple[int, ...]] = field(default_factory=dict)
    """Of the outputs, along the axes that are longer than 1."""
    borrowed: dict[str, str] = field(default_factory=dict)
    """The operators that our kernels did not run, each with who did."""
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
    on_value: Callable[[Place, Any], None] = lambda place, value: None,
) -> Observation:
    """Run the program. The attributes that are kept are those with the given paths, or else those that change.

    `on_value` is shown each value that is kept, as the call left it and before it is copied.
    """
    seen, constants = Observation(), list[Tensor]()
    before = {"input": dict(_contents(list(arguments))), "attribute": dict(_contents(program.root))}
    calls = iter(range(1, settings.calls + 1))

    def note_constant(site: Site, node: Node, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        if node.kind == "prim::Constant" and isinstance(results[0], Tensor | list | tuple | dict):
            constants.extend(tensors_in(results[0]))

    def after_call(call: Call, state: Object | None) -> None:
        number = next(calls)
        results = {Place(number, "output", path): value for path, value in _contents(_outputs(call.results))}
        for place, value in results.items():
            on_value(place, value)
            seen.values[place] = snapshot(value)
            if isinstance(value, Tensor) and value.numel:
                seen.strides[place] = tuple(
                    step for size, step in zip(value.sizes, value.strides, strict=True) if size > 1
                )
        inputs = [(Place(number, "input", path), value) for path, value in _contents(list(call.arguments))]
        weights = [(None, value) for value in (*constants, *(value for _, value in _contents(state)))]
        seen.shared += _sharing(results, [*inputs, *weights])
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
                    on_value(place, value)

    done = runner(program, arguments, settings, [*hooks, note_constant], after_call)
    seen.messages, seen.borrowed = done.messages, done.borrowed
    return seen


def _sharing(results: dict[Place, Any], others: list[tuple[Place | None, Any]]) -> list[tuple[Place, Place | None]]:
    """Only an element in common counts, so slices of one buffer that lie side by side share nothing."""
    holders: dict[Storage, list[tuple[Place | None, Tensor]]] = {}
    found: dict[tuple[Place, Place | None], None] = {}
    for place, value in (*others, *results.items()):
        if isinstance(value, Tensor) and value.numel:
            neighbours = holders.setdefault(value.storage, [])
            if place in results:
                found.update(
                    {(place, other): None for other, tensor in neighbours[:_MOST_NEIGHBOURS] if _overlap(value, tensor)}
                )
            neighbours.append((place, value))
    return list(found)


def _overlap(a: Tensor, b: Tensor) -> bool:
    try:
        return bool(np.shares_memory(a.array, b.array, max_work=100_000))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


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
