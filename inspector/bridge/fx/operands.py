"""The weights and constants of a live graph, as attribute reads and constants at the top of ours."""

from collections.abc import Iterator
from typing import Any

import torch

from inspector.bridge.fx.reusing import ReusingEditor
from inspector.bridge.fx.signature import Form, Weight
from inspector.bridge.fx.symbols import Held, is_same_constant
from inspector.bridge.values import Exchange, inner_tensors
from inspector.formats.export.encoding import identifier
from inspector.formats.export.modules import module_tree
from inspector.ir import types
from inspector.ir.graph import Node, Origin, Value
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType, Type
from inspector.ir.values import Object

CONSTANT = "_tensor_constant"
"""How the names begin of attributes that are constants, here as in FX."""


def weights_of(form: Form) -> Iterator[Weight]:
    """A tensor subclass counts as a module that holds its inner tensors."""
    return (plain for weight in _weights(form) for plain in _unwrapped(weight))


def _unwrapped(weight: Weight) -> Iterator[Weight]:
    if (inner := inner_tensors(weight.tensor)) is None:
        yield weight
    for name, tensor in (inner or {}).items():
        yield from _unwrapped(Weight(f"{weight.path}.{name}", tensor, ""))


def _weights(form: Form) -> Iterator[Weight]:
    """The tensors that the signature lifts, then those that the module holds."""
    yield from (each for each in form.signature.inputs or () if isinstance(each, Weight))
    for prefix, inner in form.module.named_modules(remove_duplicate=False):
        for role, slots in (("parameter", inner._parameters), ("buffer", inner._buffers), ("", vars(inner))):
            for name, held in slots.items():
                if isinstance(held, torch.Tensor) and not name.startswith(CONSTANT):
                    yield Weight(f"{prefix}.{name}" if prefix else name, held, role)


def empty_module(form: Form, exchange: Exchange, class_names: dict[str, str]) -> Program:
    """A program with the form's weights, whose `forward` is yet to be made."""
    weights = list(weights_of(form))
    named = {path: f"{type(inner).__module__}.{type(inner).__name__}" for path, inner in form.module.named_modules()}
    root, classes = module_tree(
        {weight.path: exchange.ours(weight.tensor) for weight in weights},
        {weight.path: weight.role for weight in weights},
        {**named, "": type(form.module).__name__, **class_names},
    )
    program = Program(classes=classes, entry=classes[root.class_name].methods["forward"])
    program.set_root(root)
    return program


class Weights:
    """Tells which attribute of the program a live tensor is.

    The program's module never changes. A weight that a pass has made or changed is a constant, so that the step which
    first uses it holds it.
    """

    def __init__(self, program: Program, exchange: Exchange) -> None:
        self._exchange = exchange
        self._slots = dict(_slots(program.root, "")) if program.root else {}
        self._paths: dict[int, str] = {}
        self._held: dict[int, Held] = {}
        self._vacated: list[str] = []

    def look_again(self, form: Form) -> None:
        """Forget what the tensors held, as a pass may have written to any."""
        self._exchange.next_stage()
        weights = list(weights_of(form))
        present = {weight.path for weight in weights}
        self._paths, self._held = {id(weight.tensor): weight.path for weight in reversed(weights)}, {}
        self._vacated = [path for path in self._slots if path not in present]

    def symbol(self, held: Any, name: str = "") -> Any:
        if not isinstance(held, torch.Tensor | torch.ScriptObject):
            return held
        if isinstance(held, torch.Tensor) and (inner := inner_tensors(held)) is not None:
            return {key: self.symbol(tensor, f"{name}.{key}") for key, tensor in inner.items()}
        if id(held) not in self._held:
            ours, name = self._exchange.ours(held), self._paths.get(id(held), name)
            self._held[id(held)] = Held(held, ours, self._path_of(ours, name), name)
        return self._held[id(held)]

    def _path_of(self, ours: Any, name: str) -> str | None:
        if name in self._slots:
            return name if is_same_constant(self._slots[name], ours) else None
        if name.startswith(CONSTANT) or not isinstance(ours, Tensor):
            return None
        # It may only have been renamed. The exchange holds equal bytes once.
        alike = [path for path in self._vacated if self._slots[path].storage.data is ours.storage.data]
        return alike[0] if len(alike) == 1 and is_same_constant(self._slots[alike[0]], ours) else None


def _slots(module: Object, prefix: str) -> Iterator[tuple[str, Tensor]]:
    for name, held in module.slots.items():
        if isinstance(held, Tensor):
            yield prefix + name, held
        elif isinstance(held, Object) and not held.is_native:
            yield from _slots(held, f"{prefix}{name}.")


class Operands:
    """Gives one node for each distinct constant and attribute. It is called with a symbol's leaf."""

    def __init__(self, editor: ReusingEditor, exchange: Exchange) -> None:
        self._editor, self._exchange = editor, exchange
        self._made: dict[Any, int] = {}
        self.frontier: Node | None = None
        """While a graph is first read, the last of them. Later ones go above all else, where every node sees them."""

    def __call__(self, leaf: Any, type_: Type | None = None) -> Value:
        if isinstance(leaf, Held) and leaf.path is not None:
            return self._attribute(leaf.path)[1]
        value = leaf.ours if isinstance(leaf, Held) else self._exchange.ours(leaf)
        is_trained = (
            isinstance(leaf, Held) and isinstance(leaf.theirs, torch.nn.Parameter) and leaf.theirs.requires_grad
        )
        type_ = TensorType(value.dtype, value.sizes, requires_grad=True) if is_trained else type_ or _type_of(value)
        # A constant keeps its tensor alive, so the address is not reused.
        key = id(value) if isinstance(value, Tensor | Object) else (repr(value), type_)
        if (known := self._known(key)) and (not isinstance(key, int) or known.constant is value):
            return known
        name = identifier(leaf.name.rpartition(".")[2]) if isinstance(leaf, Held) else ""
        return self._add(key, "prim::Constant", (), type_, name, {} if value is None else {"value": value}, Origin())

    def _attribute(self, path: str) -> tuple[Any, Value]:
        program = self._editor.program
        if not path:
            return program.root, program.graph.parameters[0]
        owner, _, name = path.rpartition(".")
        module, receiver = self._attribute(owner)
        held = module.slots[name]
        read = self._known(path) or self._add(
            path, "prim::GetAttr", (receiver,), _type_of(held), identifier(name), {"name": name}, Origin(owner)
        )
        return held, read

    def _known(self, key: Any) -> Value | None:
        value = self._editor.program.values.get(self._made.get(key, -1))
        return value if value and value.node.alive else None

    def _add(
        self, key: Any, kind: str, inputs: tuple[Value, ...], type_: Type, name: str, attributes: Any, origin: Origin
    ) -> Value:
        editor = self._editor
        after = self.frontier or (inputs[0].node if inputs else editor.program.graph.block.head)
        origin, editor.origin = editor.origin, origin
        with editor.before(after.next):
            names = [f"_{name}" if name[:1].isdigit() else name]
            node = editor.create(kind, inputs, [type_], names=names, attributes=attributes)
        editor.origin, self.frontier, self._made[key] = origin, self.frontier and node, node.output.id
        return node.output


def _type_of(value: Any) -> Type:
    return TensorType(value.dtype, value.sizes) if isinstance(value, Tensor) else types.type_of(value)
