"""What a plugin sees of a program: nodes, values, blocks and tensors that can be read and not changed.

The program that a rule edits is also the reference, some steps earlier. So whatever could be changed in place crosses
this boundary, in either direction, as a facade or a copy.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Generic, NoReturn, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from inspector.analysis import effects
from inspector.ir import graph, tensor, values
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array
from inspector.ir.types import TensorType, Type

T = TypeVar("T")

NEW_CONSTANT = "Make a new one with edit.constant(...), and give it to its user with edit.set_input(...)."
_NEW_NODE = "Add the node that you want with edit.call(...), and put it in this one's place with edit.replace(...)."
_NEW_INPUT = "Use edit.set_input(node, position, value)."

# While a plugin holds a facade it gets the same one again, so `is` compares as it would on the things themselves.
_facades: WeakValueDictionary[int, Facade[Any]] = WeakValueDictionary()
_kinds: dict[type, type[Facade[Any]]] = {}


class ReadOnlyError(TypeError):
    """A plugin tried to change the program without `edit`."""


class Facade(Generic[T]):
    __slots__ = ("__weakref__", "_held")
    _held: T
    _advice: ClassVar[str] = "Change the program through `edit`."
    _advice_for: ClassVar[Mapping[str, str]] = {}

    def __init_subclass__(cls, of: type) -> None:
        super().__init_subclass__()
        _kinds[of] = cls

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        advice = self._advice_for.get(name, self._advice)
        raise ReadOnlyError(f"{type(self).__name__.lower()}.{name} cannot be assigned. {advice}")

    __delattr__ = __setattr__

    def __copy__(self, *memo: object) -> Facade[T]:
        return self

    __deepcopy__ = __copy__

    def __repr__(self) -> str:
        return repr(self._held)


def facade(held: Any) -> Any:
    """What a plugin is given for something of ours."""
    if kind := _kinds.get(type(held)):
        if (made := _facades.get(id(held))) is None:
            made = _facades[id(held)] = object.__new__(kind)
            object.__setattr__(made, "_held", held)
        return made
    if isinstance(held, dict):
        return {facade(key): facade(item) for key, item in held.items()}
    if isinstance(held, list | tuple):
        return (list if isinstance(held, list) else tuple)(map(facade, held))
    return held


def behind(given: Any) -> Any:
    """Ours for something of a plugin's."""
    if isinstance(given, Facade):
        return given._held
    if isinstance(given, np.ndarray):
        return tensor.Tensor.of(np.array(given))
    if isinstance(given, Mapping):
        return {behind(key): behind(item) for key, item in given.items()}
    if isinstance(given, list | tuple):
        return (list if isinstance(given, list) else tuple)(map(behind, given))
    return given.code if isinstance(given, DType) else given


class _Inputs(tuple["Value", ...]):
    __slots__ = ()

    def __setitem__(self, *_: object) -> NoReturn:
        raise ReadOnlyError(f"node.inputs cannot be changed. {_NEW_INPUT}")

    __delitem__ = append = insert = pop = remove = __setitem__


class _Attributes(Mapping[str, Any]):
    def __init__(self, node: graph.Node) -> None:
        self._node = node

    def __getitem__(self, name: str) -> Any:
        return facade(self._node.attributes[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._node.attributes)

    def __len__(self) -> int:
        return len(self._node.attributes)

    def __setitem__(self, *_: object, **__: object) -> NoReturn:
        if self._node.kind == "prim::Constant":
            raise ReadOnlyError(f"a constant cannot be changed. {NEW_CONSTANT}")
        raise ReadOnlyError(f"node.attributes cannot be changed. {_NEW_NODE}")

    __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = __setitem__

    def __repr__(self) -> str:
        return repr(dict(self))


def _forwarded(name: str) -> Any:
    """The property that reads a field of the thing itself."""
    return property(lambda self: facade(getattr(self._held, name)))


class Node(Facade[graph.Node], of=graph.Node):
    """One operator with its inputs and outputs."""

    __slots__ = ()
    _advice = _NEW_NODE
    _advice_for: ClassVar = {"inputs": _NEW_INPUT, "args": _NEW_INPUT, "kwargs": _NEW_INPUT}

    kind: str = _forwarded("kind")
    alive: bool = _forwarded("alive")
    outputs: tuple[Value, ...] = _forwarded("outputs")
    output: Value = _forwarded("output")
    parent: Node | None = _forwarded("parent")
    block: Block = _forwarded("block")
    blocks: tuple[Block, ...] = _forwarded("blocks")
    previous: Node = _forwarded("previous")
    next: Node = _forwarded("next")

    @property
    def inputs(self) -> tuple[Value, ...]:
        return _Inputs(map(facade, self._held.inputs))

    @property
    def attributes(self) -> Mapping[str, Any]:
        return _Attributes(self._held)

    @property
    def overload(self) -> str | None:
        return self._held.schema.full_name if self._held.schema else None

    @property
    def argument_names(self) -> tuple[str, ...]:
        return tuple(argument.name for argument in self._held.schema.arguments) if self._held.schema else ()

    @property
    def module(self) -> str:
        return self._held.origin.scope

    @property
    def is_pure(self) -> bool:
        return effects.is_pure(self._held)

    def has_argument(self, name: str) -> bool:
        return self._held.has_argument(name)

    def position_of(self, name: str) -> int:
        if not self.has_argument(name):
            raise KeyError(f"{self.kind} has no argument {name}; it has {', '.join(self.argument_names) or 'none'}")
        return self._held.position_of(name)

    def argument(self, name: str) -> Value:
        return self.inputs[self.position_of(name)]

    def dominates(self, other: Node) -> bool:
        return self._held.dominates(other._held)


class Value(Facade[graph.Value], of=graph.Value):
    """What one output of a node, or one parameter of a block, holds."""

    __slots__ = ()
    _advice = "Let another value take its place with edit.replace_uses(old, new)."

    node: Node = _forwarded("node")
    name: str = _forwarded("name")
    type: Type = _forwarded("type")
    users: list[Node] = _forwarded("users")

    @property
    def uses(self) -> list[tuple[Node, int]]:
        return [(facade(node), position) for node, position in self._held.uses]

    @property
    def is_tensor(self) -> bool:
        return isinstance(self._held.type, TensorType)


class Block(Facade[graph.Block], of=graph.Block):
    """The nodes of the graph itself, of one branch of a `prim::If`, or of the body of a `prim::Loop`."""

    __slots__ = ()
    _advice = "Use edit.set_results(block, values), edit.move(node, before) or edit.remove(node)."

    nodes: list[Node] = _forwarded("nodes")
    parameters: tuple[Value, ...] = _forwarded("parameters")
    results: tuple[Value, ...] = _forwarded("results")
    owner: Node | None = _forwarded("owner")
    end: Node = _forwarded("tail")

    def __repr__(self) -> str:
        return f"<block of {self._held.owner or 'the graph'}>"


class Tensor(Facade[tensor.Tensor], of=tensor.Tensor):
    """A constant, or an argument of a kernel."""

    __slots__ = ()
    _advice = f"A tensor never changes. {NEW_CONSTANT}"

    sizes: tuple[int, ...] = _forwarded("sizes")
    strides: tuple[int, ...] = _forwarded("strides")
    rank: int = _forwarded("rank")
    numel: int = _forwarded("numel")
    dtype: DType = _forwarded("dtype")

    @staticmethod
    def of(array: Array | np.generic, dtype: DType | None = None) -> Tensor:
        """A tensor with a copy of the array, in its dtype unless another is given."""
        made: Tensor = facade(tensor.Tensor.of(np.array(array, dtype and dtype.numpy)))
        return made

    def to_numpy(self) -> Array:
        """A read-only copy. The flag alone would not do, as `torch.from_numpy` and others write in spite of it."""
        array = np.array(self._held.to_numpy())
        array.flags.writeable = False
        return array

    def __setitem__(self, *_: object) -> NoReturn:
        raise ReadOnlyError(self._advice)


class _Object(Facade[values.Object], of=values.Object):
    """A module or packed weights, which a plugin can only pass on."""

    __slots__ = ()
