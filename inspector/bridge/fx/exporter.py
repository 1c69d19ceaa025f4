"""A program as an FX graph of ATen operators, as torch.export would give it.

What FX cannot say, such as a branch or a loop, becomes the call of a function that stands for that one node.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import torch
from torch import fx

from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.operands import CONSTANT
from inspector.bridge.fx.seeding import Made, has_symbolic_sizes, seed
from inspector.bridge.fx.signature import form_of
from inspector.bridge.operators import their_argument, their_operator
from inspector.bridge.torchscript.exporter import script_of
from inspector.bridge.values import Exchange
from inspector.debug.graph_diff.contents import Contents
from inspector.debug.graph_diff.stages import without_calls
from inspector.errors import InspectorError
from inspector.ir import types
from inspector.ir.copying import Copier
from inspector.ir.editor import Editor
from inspector.ir.graph import Node, Value
from inspector.ir.program import Program, attribute_path
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, walk

_ON_INTS = {
    **{
        f"aten::{name}": getattr(operator, name)
        for name in ("add", "sub", "mul", "floordiv", "eq", "ne", "lt", "le", "gt", "ge")
    },
    "aten::remainder": operator.mod,
}
_LIST_READERS = ("prim::ListUnpack", "prim::Return", "prim::TupleConstruct")


def follower_of(program: Program, exchange: Exchange, samples: Sequence[Any] | None = None) -> Follower:
    """A `GraphModule` made from a program without calls, and the follower that maps it back to that program.

    With `samples`, PyTorch's values for the arguments, its nodes have `meta["val"]`.
    """
    exchange.next_stage()
    writer = _Writer(without_calls(program), exchange)
    follower = Follower(program, form_of(writer.write()), samples, exchange)
    seed(follower, writer.made)
    return follower


def graph_module_of(program: Program, exchange: Exchange) -> Any:
    exchange.next_stage()
    return _Writer(without_calls(program), exchange).write()


class _Writer:
    def __init__(self, program: Program, exchange: Exchange) -> None:
        self.program, self.exchange = program, exchange
        self.graph, self.attributes = fx.Graph(), dict[str, Any]()
        self.symbols: dict[Value, Any] = {}
        self.made: dict[Any, Made] = {}
        self._is_symbolic = has_symbolic_sizes(program)
        modules = ((path, held) for path, held in walk(program.root) if isinstance(held, Object))
        self._classes = {path: types.demangle(held.class_name).removeprefix("__torch__.") for path, held in modules}
        _hoist_attribute_reads(program)
        self.contents = Contents(program)

    def write(self) -> Any:
        names = [argument.base_name.replace(".", "_") or "argument" for argument in self.program.arguments]
        for position, (argument, name) in enumerate(zip(self.program.arguments, names, strict=True)):
            self.symbols[argument] = self.graph.placeholder(f"{name}_{position}" if name in names[:position] else name)
        for node in self.program.graph.block.nodes:
            self.symbols.update(zip(node.outputs, self._node(node), strict=True))
        results = self._symbols(self.program.graph.results)
        self.graph.output(results[0] if len(results) == 1 else tuple(results))
        module = fx.GraphModule(self.attributes, self.graph)
        for path in self.attributes.keys() & _parameter_paths(self.program):
            owner, _, name = path.rpartition(".")
            if isinstance(held := self.attributes[path], torch.Tensor) and held.is_floating_point():
                setattr(module.get_submodule(owner), name, torch.nn.Parameter(held))
        return module

    def _symbols(self, values: Iterable[Value]) -> list[Any]:
        if any(self.symbols.get(value, _MODULE) is _MODULE for value in values):
            raise InspectorError("FX cannot be given a program that assigns its attributes or passes a module around")
        return [self.symbols[value] for value in values]

    def _node(self, node: Node) -> list[Any]:
        if node.kind in ("prim::Constant", "prim::GetAttr") and self.contents.is_operand(node):
            return [self._held(self.contents.held(node.output), attribute_path(node.output))]
        inputs = self._symbols(node.inputs)
        if node.kind == "prim::TupleConstruct":
            return [tuple(inputs)]
        if node.kind == "prim::ListConstruct" and all(map(_only_reads_lists, node.output.users)):
            return [inputs]
        if node.kind in ("prim::TupleUnpack", "prim::ListUnpack"):
            return self._items(inputs[0], node.outputs)
        target = node.schema and not node.schema.variadic and their_operator(node.schema, like_export=True)
        if self._is_symbolic and (function := _on_sizes(node)):
            made = self.graph.call_function(function, tuple(inputs))
        elif target:
            formals = zip(target._schema.arguments, inputs, strict=False)
            named = [(formal, their_argument(formal, symbol)) for formal, symbol in formals]
            positional = [pair for pair in named if not pair[0].kwarg_only]
            while positional and _is_default(*positional[-1]):
                positional.pop()
            arguments = [symbol for _, symbol in positional]
            keywords = {f.name: symbol for f, symbol in named if f.kwarg_only and not _is_default(f, symbol)}
            made = self.graph.call_function(target, tuple(arguments), keywords)
        else:
            free = _free_values(node)
            made = self.graph.call_function(_stand_in(node, free), tuple(self._symbols(free)))
        self._describe(made, node)
        self.made[made] = Made(node.id, tuple(value.id for value in node.outputs))
        return [made] if len(node.outputs) == 1 else self._items(made, node.outputs)

    def _describe(self, made: Any, node: Node) -> None:
        """Passes tell nodes apart by their names and modules."""
        if len(node.outputs) == 1 and node.output.base_name:
            made._rename(node.output.base_name)
        steps = node.origin.scope.split(".") if node.origin.scope else []
        paths = [".".join(steps[:count]) for count in range(len(steps) + 1)]
        made.meta["nn_module_stack"] = {path: (path, self._classes.get(path, "torch.nn.Module")) for path in paths}

    def _items(self, whole: Any, values: tuple[Value, ...]) -> list[Any]:
        if not isinstance(whole, fx.Node):
            return list(whole)
        items = [self.graph.call_function(operator.getitem, (whole, index)) for index in range(len(values))]
        self.made.update((item, Made(None, (value.id,))) for item, value in zip(items, values, strict=True))
        return items

    def _held(self, held: Any, path: str | None = None) -> Any:
        if isinstance(held, Object) and not held.is_native:
            return _MODULE
        if isinstance(held, list | tuple):
            return type(held)(map(self._held, held))
        if not isinstance(held, Tensor | Object):
            return self.exchange.theirs(held)
        path = path or f"{CONSTANT}{len(self.attributes)}"
        self.attributes[path] = self.exchange.theirs(held)
        return self.graph.create_node("get_attr", path)


_MODULE = object()


def _on_sizes(node: Node) -> Any:
    """What export calls for a size, and for arithmetic on sizes, so that they stay symbolic."""
    if node.schema and node.schema.full_name == "aten::size.int":
        return torch.ops.aten.sym_size.int
    is_whole = all(value.type == types.INT for value in node.inputs)
    return _ON_INTS.get(node.kind) if is_whole and len(node.inputs) == 2 else None


def _parameter_paths(program: Program) -> set[str]:
    modules = [
        (path, program.classes.get(held.class_name)) for path, held in walk(program.root) if isinstance(held, Object)
    ]
    return {f"{path}.{name}".lstrip(".") for path, class_ in modules if class_ for name in class_.parameters}


def _is_default(formal: Any, symbol: Any) -> bool:
    return formal.has_default_value() and type(symbol) is type(formal.default_value) and symbol == formal.default_value


def _only_reads_lists(user: Node) -> bool:
    """A list that something may change or keep has an identity, which a list in FX's arguments lacks."""
    if user.schema is None:
        return user.kind in _LIST_READERS
    lists = (formal for formal in user.schema.arguments if isinstance(formal.type, types.ListType))
    return user.parent is None and not any(formal.alias for formal in lists)


def _hoist_attribute_reads(program: Program) -> None:
    """So that a block needs tensors from outside, and not the modules that hold them."""
    editor = Editor(program)
    for outer in program.graph.block.nodes:
        for node in outer.walk():
            if node is not outer and node.kind == "prim::GetAttr" and attribute_path(node.output) is not None:
                editor.move(node, outer)


def _free_values(node: Node) -> list[Value]:
    inside = {value for inner in node.walk() for value in inner.outputs}
    return list(dict.fromkeys(value for inner in node.walk() for value in inner.inputs if value not in inside))


def _alone(node: Node, free: list[Value], results: Iterable[Value]) -> Program:
    program = Program(entry="forward")
    editor = Editor(program)
    body, copier = editor.new_function(program.entry), Copier(editor)
    copier.copies.update((value, editor.add_parameter(body.block, value.type, value.base_name)) for value in free)
    copier.copy_node(node)
    editor.set_results(body.block, copier.mapped(list(results)))
    return program


def _stand_in(node: Node, free: list[Value]) -> Callable[..., Any]:
    """A function that does what the node does. Its `body` is the graph of that node alone."""
    # TorchScript works on copies of Python's lists and dicts, so it hands them back for their changes to be kept.
    lent = [index for index, value in enumerate(free) if isinstance(value.type, types.ListType | types.DictType)]
    running, count = _alone(node, free, [*node.outputs, *(free[index] for index in lent)]), len(node.outputs)
    compiled = cache(lambda: script_of(running, Exchange()).holder)

    def stand_in(*arguments: Any) -> Any:
        if torch.overrides.has_torch_function(arguments) and any(isinstance(a, fx.Proxy) for a in arguments):
            return torch.overrides.handle_torch_function(stand_in, arguments, *arguments)
        with torch.jit.optimized_execution(False):
            results = compiled()(*arguments)
        results = [results] if count + len(lent) == 1 else list(results or ())
        for index, after in zip(lent, results[count:], strict=True):
            _refill(arguments[index], after)
        return results[0] if count == 1 else tuple(results[:count]) or None

    stand_in.__name__ = stand_in.__qualname__ = node.kind.replace("::", "_")
    stand_in.__dict__["body"] = _alone(node, free, node.outputs).graph
    if node.blocks or not node.outputs or (node.schema and node.schema.is_mutable):
        fx.node.has_side_effect(stand_in)
    return stand_in


def _refill(container: Any, contents: Any) -> None:
    """The lists among FX's own arguments cannot be changed, and no node that changes one is given such a list."""
    if type(container) is list:
        container[:] = contents
    elif type(container) is dict:
        container.clear()
        container.update(contents)
