"""A program as a live TorchScript module or function, built node by node, so that nothing is compiled on the way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import _C

from inspector.bridge.torchscript.types import their_type
from inspector.bridge.values import Exchange
from inspector.errors import InspectorError
from inspector.ir import types
from inspector.ir.graph import CALLS, STRUCTURAL, Block, Graph, Node, Value
from inspector.ir.program import Program, call_arguments
from inspector.ir.types import Type
from inspector.ir.values import NATIVE_CLASS_PREFIX, Object


@dataclass(frozen=True)
class Script:
    """A `torch._C.ScriptModule` with the name of its entry, or a `ScriptFunction`."""

    holder: Any
    method: str = "forward"

    @property
    def is_module(self) -> bool:
        return not isinstance(self.holder, _C.ScriptFunction)

    @property
    def entry(self) -> Any:
        return self.holder._get_method(self.method) if self.is_module else self.holder


def script_of(program: Program, exchange: Exchange, as_module: bool = False) -> Script:
    """Calls of methods stay calls, and those of functions are expanded. `as_module` wraps a function in a module."""
    exchange.next_stage()
    writer = _Writer(program, exchange)
    if program.root is None and not as_module:
        graph = _C.Graph()
        writer.fill(graph, program.graph, [graph.addInput() for _ in program.graph.parameters])
        return Script(_C._create_function_from_graph("forward", graph))
    root = program.root or Object("__torch__.Function")
    module = writer.module(root)
    methods = program.classes[root.class_name].methods if root.class_name in program.classes else {}
    free_name = "entry" if "forward" in methods else "forward"
    method = next((name for name, function in methods.items() if function == program.entry), free_name)
    writer.method(root.class_name, method, program.graph, has_self=program.root is not None)
    return Script(module, method)


class _Writer:
    def __init__(self, program: Program, exchange: Exchange) -> None:
        self.program, self.exchange = program, exchange
        self._classes: dict[str, Any] = {}
        self._modules: dict[Object, Any] = {}
        self._instances: dict[str, Any] = {}

    def type(self, type_: Type) -> Any:
        return their_type(type_, self._class_named)

    def _class_named(self, name: str) -> Any:
        if name.startswith(NATIVE_CLASS_PREFIX):
            return next(_C.parse_ir(f"graph(%x : {name}):\n  return (%x)").inputs()).type()
        if name not in self._classes:
            raise InspectorError(f"PyTorch cannot be given {types.demangle(name)}, which is no module of this program")
        return self._classes[name].jit_type

    def module(self, held: Object) -> Any:
        if held not in self._modules:
            definition = self.program.classes.get(held.class_name)
            if definition and not definition.is_module:
                raise InspectorError(f"PyTorch cannot be given an object of {types.demangle(held.class_name)}")
            slots = {
                name: self.module(v) if _is_module(v) else self.exchange.theirs(v) for name, v in held.slots.items()
            }
            if held.class_name not in self._classes:
                self._classes[held.class_name] = self._class_of(held)
            module = self._modules[held] = _C._create_module_with_type(self._class_named(held.class_name))
            self._instances.setdefault(held.class_name, module)
            for name, value in slots.items():
                module.setattr(name, value)
        return self._modules[held]

    def _class_of(self, held: Object) -> Any:
        # Module passes know a layer by its class's name.
        name = types.demangle(held.class_name)
        builder = _C.ConcreteModuleTypeBuilder(type("Module", (), {"_jit_override_qualname": name}))
        definition = self.program.classes.get(held.class_name)
        for slot, value in held.slots.items():
            if _is_module(value):
                builder.add_module(slot, self._classes[value.class_name])
            elif definition and slot in definition.attributes:
                roles = slot in definition.parameters, slot in definition.buffers
                builder.add_attribute(slot, self.type(definition.attributes[slot]), *roles)
            else:
                builder.add_attribute(slot, self.type(types.unshaped(types.type_of(value))), False, False)
        return builder.build()

    def method(self, class_name: str, name: str, graph: Graph, has_self: bool = True) -> None:
        """Python can make a method only from source. So it gets one with the right signature, and then the graph."""
        module = self._instances[class_name]
        if module._has_method(name):
            return
        parameters = [f"a{index}: {self._annotation(v.type)}" for index, v in enumerate(graph.parameters[has_self:])]
        results = [value.type for value in graph.results]
        result = self._annotation(results[0] if len(results) == 1 else types.TupleType(tuple(results)))
        source = f"def {name}({', '.join(['self', *parameters])}) -> {result}:\n  assert False\n"
        module._define(self._classes[class_name], source, torch._jit_internal.createResolutionCallbackFromEnv(torch))
        target = module._get_method(name).graph
        target.eraseOutput(0)
        for node in reversed(list(target.nodes())):
            node.destroy()
        self.fill(target, graph, list(target.inputs())[not has_self :])

    def _annotation(self, type_: Type) -> str:
        text: str = self.type(types.unshaped(type_)).annotation_str
        return "Any" if "__torch__" in text else text

    def fill(self, target: Any, graph: Graph, parameters: Sequence[Any]) -> None:
        results = _GraphWriter(self, target).body(graph.block, target, parameters)
        for result in results:
            target.registerOutput(result)
        if len(results) != 1:
            target.makeMultiOutputIntoTuple()


class _GraphWriter:
    def __init__(self, writer: _Writer, graph: Any) -> None:
        self.writer, self.graph = writer, graph
        self.values: dict[Value, Any] = {}

    def body(self, source: Block, target: Any, parameters: Sequence[Any]) -> list[Any]:
        self._describe(source.parameters, parameters)
        with self.graph.insert_point_guard(target.block() if target is self.graph else target):
            return self._splice(source, parameters)

    def _describe(self, ours: Sequence[Value], theirs: Sequence[Any]) -> None:
        for value, made in zip(ours, theirs, strict=True):
            made.setType(self.writer.type(value.type))
            if value.base_name and not value.base_name.isdigit():
                made.setDebugName(value.base_name)

    def _splice(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        self.values.update(zip(block.parameters, arguments, strict=True))
        for node in block.nodes:
            if node.kind != "prim::Constant" or node.output.type != types.FUNCTION:
                self.values.update(zip(node.outputs, self._node(node), strict=True))
        return [self.values[value] for value in block.results]

    def _node(self, node: Node) -> Sequence[Any]:
        inputs, callee = [self.values[value] for value in call_arguments(node)], self.writer.program.callee(node)
        if node.kind in ("prim::GradMode", "prim::Delegate"):
            return self._splice(node.blocks[0], ())
        if node.kind == "prim::CallFunction" and callee:
            return self._splice(callee.block, inputs)
        if node.kind == "prim::CallMethod" and callee:
            self.writer.method(str(node.inputs[0].type), node.attributes["name"], callee)
        elif node.kind in CALLS:
            raise InspectorError("PyTorch cannot be given this program, as it calls code that is not in the file")
        elif node.kind == "prim::Constant":
            return [self._constant(node.output.constant, node.output.type, node.output.base_name)]
        made = self.graph.insertNode(self.graph.create(node.kind, inputs, len(node.outputs)))
        self._describe(node.outputs, list(made.outputs()))
        if node.kind == "prim::Autocast" or (node.kind not in STRUCTURAL and made.schema() == "(no schema)"):
            arguments = ", ".join(str(types.unshaped(value.type)) for value in node.inputs)
            raise InspectorError(f"this PyTorch has no TorchScript operator {node.kind}({arguments})")
        for name, value in node.attributes.items():
            if name == "types":
                made.tys_(name, list(map(self.writer.type, value)))
            else:
                (made.s_ if isinstance(value, str) else made.i_)(name, value)
        for source in node.blocks:
            block = made.addBlock()
            for result in self.body(source, block, [block.addInputToBlock() for _ in source.parameters]):
                block.registerOutput(result)
        return list(made.outputs())

    def _constant(self, value: Any, type_: Type, name: str = "") -> Any:
        if (isinstance(value, list | dict) and types.type_of(value) != types.unshaped(type_)) or value in ([], {}):
            # PyTorch would guess the type from the contents, so the container is built with its own.
            type_ = next(member for member in types.members(type_) if types.is_instance(value, member))
            items = value if isinstance(value, list) else [part for pair in value.items() for part in pair]
            kind = "prim::ListConstruct" if isinstance(value, list) else "prim::DictConstruct"
            inputs = [self._constant(item, types.type_of(item)) for item in items]
            return self.graph.insertNode(self.graph.create(kind, inputs, 1)).output().setType(self.writer.type(type_))
        theirs = self.writer.exchange.theirs(value)
        if isinstance(value, Object):
            made = self.graph.insertNode(self.graph.create("prim::Constant").ival_("value", theirs)).output()
        else:
            made = self.graph.insertConstant(theirs)
        if value is None or isinstance(value, Object):
            made.setType(self.writer.type(type_))
        return made.setDebugName(name) if name and not name.isdigit() else made


def _is_module(value: Any) -> bool:
    return isinstance(value, Object) and not value.is_native
