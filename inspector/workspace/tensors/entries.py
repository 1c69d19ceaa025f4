"""Values taken apart into the tensors and plain things that a user can pick from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from inspector.ir.graph import NOT_CONSTANT, Node, Value
from inspector.ir.printer import literal
from inspector.ir.tensor import Storage, Tensor
from inspector.ir.values import Object, walk
from inspector.runtime.kernels.quantized.packing import detached
from inspector.workspace.tensors.grids import Grid, grid_after
from inspector.workspace.tensors.portrait import describe

_MOST_PARTS, _DEEPEST, _LONGEST_TEXT = 256, 8, 120


class Entry(NamedTuple):
    name: str
    value: Tensor | str
    grid: Grid | None = None
    before: Tensor | None = None

    @property
    def summary(self) -> str:
        return self.value if isinstance(self.value, str) else describe(self.value)


def text_of(value: Any) -> str:
    if isinstance(value, Tensor):
        return describe(value) + (f" = {literal(value)[1:-1]}" if value.numel == 1 and not value.quantizer else "")
    if isinstance(value, Object):
        return value.class_name.rpartition(".")[2]
    try:
        text = literal(value[:_LONGEST_TEXT] if isinstance(value, list) else value)
    except (TypeError, RecursionError):
        text = type(value).__name__
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"


def members(value: Any) -> dict[str, Any]:
    """What an object holds, or a container with more than plain things in it."""
    if isinstance(value, Object):
        return value.slots
    if not isinstance(value, list | tuple | dict) or not any(isinstance(it, Tensor | Object) for _, it in walk(value)):
        return {}
    return {str(key): item for key, item in (value.items() if isinstance(value, dict) else enumerate(value))}


def parts(name: str, value: Any, depth: int = 0) -> Iterator[Entry]:
    """Packed weights are opened. Modules are not: the Module panel is for them."""
    inside = members(value) if depth < _DEEPEST and (not isinstance(value, Object) or value.is_native) else {}
    if not inside:
        yield Entry(name, value if isinstance(value, Tensor) else text_of(value))
    yield from islice(
        (part for key, item in inside.items() for part in parts(f"{name}.{key}", item, depth + 1)), _MOST_PARTS
    )


def argument_entries(node: Node, arguments: Sequence[Any]) -> list[Entry]:
    """Those that are `NOT_CONSTANT` are left out."""
    names = [argument.name for argument in node.schema.arguments] if node.schema else []
    entries = []
    for place, (value, given) in enumerate(zip(node.inputs, arguments, strict=True)):
        name = f"argument {names[place]}" if place < len(names) else f"argument {value!r}"
        if place == 0 and isinstance(given, Tensor):
            entries.append(Entry(name, given, grid_after(node, given, arguments)))
        elif given is not NOT_CONSTANT:
            entries += parts(name, given)
    return entries


def result_name(value: Value) -> str:
    return f"{'parameter' if value.node.kind == 'prim::Param' else 'result'} {value!r}"


def result_entries(node: Node, results: Sequence[Any]) -> list[Entry]:
    entries = []
    for value, result in zip(node.outputs, results, strict=True):
        if isinstance(result, Tensor):
            entries.append(Entry(result_name(value), result, _next_grid(value, result)))
        elif result is not NOT_CONSTANT:
            entries += parts(result_name(value), result)
    return entries


def _next_grid(value: Value, tensor: Tensor) -> Grid | None:
    users = sorted((use.node for use in value.uses if use.position == 0), key=lambda user: user.id)
    grids = (grid_after(user, tensor, [given.constant for given in user.inputs]) for user in users)
    return next(filter(None, grids), None)


class Freezer:
    """Copies tensors so that no later write reaches them. Views of one storage share one copy."""

    def __init__(self) -> None:
        self.copies: dict[Storage, Storage] = {}
        self.bytes = 0

    def tensor(self, tensor: Tensor) -> Tensor:
        if tensor.storage not in self.copies:
            self.copies[tensor.storage] = detached(tensor).storage
            self.bytes += tensor.storage.data.size * tensor.storage.data.flags.writeable
        return replace(tensor, storage=self.copies[tensor.storage])

    def entries(self, entries: Sequence[Entry]) -> list[Entry]:
        return [it._replace(value=self.tensor(it.value)) if isinstance(it.value, Tensor) else it for it in entries]
