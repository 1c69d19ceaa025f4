"""A live TorchScript module or function as a program. Its graphs are read as they stand, and not compiled again."""

import linecache
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import _C

from inspector.bridge.torchscript.types import our_type
from inspector.bridge.values import Exchange
from inspector.errors import InspectorError
from inspector.ir import types
from inspector.ir.editor import Editor
from inspector.ir.graph import STRUCTURAL, Block, Origin, SourceLocation, Value
from inspector.ir.program import ClassDefinition, Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object

_LOCATION = re.compile(r'File "([^"\n]*)", line ([0-9]+)[^~]*\n( *)~')
_INSTANCE = re.compile(r"([^.()]+)\([^()]*\)")
_UNCHANGED = ("aten::wait", "prim::awaitable_wait", "prim::awaitable_nowait", "prim::profile", "prim::profile_ivalue")


def program_of_script(script: Any, exchange: Exchange, method: str = "forward", graph: Any = None) -> Program:
    """`script` is a `torch._C.ScriptModule` or a `ScriptFunction`. `graph` stands in for its entry's own."""
    exchange.next_stage()
    reader = _Reader(exchange, _is_compiled_from_python(script))
    program = reader.program
    if isinstance(script, _C.ScriptFunction):
        program.entry = script.qualified_name
        reader.function(program.entry, script, graph)
    elif script._has_method(method):
        root = reader.module(script)
        program.set_root(root)
        program.entry = reader.method(root.class_name, method, graph)
    else:
        raise InspectorError(
            f"there is no entry {method}; the module has {', '.join(script._method_names()) or 'none'}"
        )
    files = {node.origin.source.file for node in program.nodes.values() if node.origin.source}
    # Python has read whatever it compiled. A path that only a loaded model names is not opened.
    program.sources = {file: "".join(linecache.getlines(file)) for file in files if file in linecache.cache}
    return program


def _is_compiled_from_python(script: Any) -> bool:
    """Only then do the names of the functions that it calls mean those that Python's compilation unit has."""
    if isinstance(script, _C.ScriptFunction):
        return True
    return bool(torch.jit._state._python_cu.get_class(script._type().qualified_name()) == script._type())


class _Reader:
    def __init__(self, exchange: Exchange, knows_functions: bool) -> None:
        self.program, self.exchange, self._knows_functions = Program(), exchange, knows_functions
        self._modules: dict[Any, Object] = {}
        self._instances: dict[str, Any] = {}

    def module(self, module: Any) -> Object:
        if module in self._modules:
            return self._modules[module]
        name, held = module._type().qualified_name(), _C._jit_debug_module_iterators(module)
        made = self._modules[module] = Object(name)
        children = dict(_C.ModuleDict(module).items())
        for slot, value in held["named_attributes"]:
            made.slots[slot] = self.module(children[slot]) if slot in children else self.exchange.ours(value)
        if name not in self._instances:
            self._instances[name] = module
            concrete = _C.ConcreteModuleType.from_jit_type(module._type())
            declared = {slot: our_type(type_) for slot, (type_, _) in concrete.get_attributes().items()}
            attributes = {slot: declared.get(slot) or types.type_of(value) for slot, value in made.slots.items()}
            parameters, buffers = (tuple(dict(held[f"named_{role}"])) for role in ("parameters", "buffers"))
            self.program.classes[name] = ClassDefinition(name, attributes, parameters=parameters, buffers=buffers)
        return made

    def method(self, class_name: str, method: str, graph: Any = None) -> str:
        name, definition = f"{class_name}.{method}", self.program.classes[class_name]
        self.program.classes[class_name] = replace(definition, methods={**definition.methods, method: name})
        self.function(name, self._instances[class_name]._get_method(method), graph)
        return name

    def function(self, name: str, function: Any, graph: Any = None) -> None:
        if name in self.program.functions:
            return
        graph = graph or function.graph
        calls = [*graph.findAllNodes("prim::CallFunction"), *graph.findAllNodes("prim::CallMethod")]
        if not all(map(self._can_follow, calls)):
            graph = graph.copy()
            _C._jit_pass_inline(graph)
        defaults = {
            a.name: self.exchange.ours(a.default_value) for a in function.schema.arguments if a.has_default_value()
        }
        editor = Editor(self.program)
        _GraphReader(self, editor).block(editor.new_function(name, defaults).block, graph)

    def _can_follow(self, call: Any) -> bool:
        """Python is not shown the code of a script class, of an interface, or of a loaded model's functions."""
        name = call.inputsAt(0).type().annotation_str
        if call.kind() == "prim::CallMethod":
            return name in self._instances
        return self._knows_functions and torch.jit._state._python_cu.find_function(name) is not None


class _GraphReader:
    def __init__(self, reader: _Reader, editor: Editor) -> None:
        self.reader, self.editor = reader, editor
        self.values: dict[int, Value] = {}

    def block(self, target: Block, source: Any) -> None:
        parameters = [self.editor.add_parameter(target, our_type(v.type()), _name(v)) for v in source.inputs()]
        with self.editor.before(target.tail):
            self.editor.set_results(target, self.splice(source, parameters))

    def splice(self, source: Any, arguments: Sequence[Value]) -> list[Value]:
        self._bind(source.inputs(), arguments)
        for node in source.nodes():
            self._bind(node.outputs(), self._node(node, [self.values[value.unique()] for value in node.inputs()]))
        return [self.values[value.unique()] for value in source.outputs()]

    def _bind(self, theirs: Any, ours: Sequence[Value]) -> None:
        self.values.update((value.unique(), own) for value, own in zip(theirs, ours, strict=False))

    def _node(self, node: Any, inputs: list[Value]) -> Sequence[Value]:
        kind, editor = node.kind(), self.editor
        if node.hasAttribute("Subgraph"):  # A fork or a fused group computes what its graph does.
            return _GraphReader(self.reader, editor).splice(node.g("Subgraph"), inputs)
        if kind in _UNCHANGED:
            return inputs
        outputs = [our_type(value.type()) for value in node.outputs()]
        attributes = self._attributes(node, inputs)
        if kind == "prim::ConstantMKLDNNTensor":
            kind = "prim::Constant"
        if kind == "prim::Constant" and isinstance(attributes.get("value"), Tensor):
            outputs = [types.type_of(attributes["value"])]
        editor.origin = _origin(node)
        made = editor.insert(kind, inputs, outputs, names=list(map(_name, node.outputs())), attributes=attributes)
        for block in node.blocks():
            self.block(editor.add_block(made), block)
        return made.outputs

    def _attributes(self, node: Any, inputs: list[Value]) -> dict[str, Any]:
        kind, reader = node.kind(), self.reader
        if kind == "prim::Constant":
            if node.output().type().kind() != "FunctionType":
                # A number that tracing wrapped in a tensor would come out of `toIValue` as a number again.
                is_tensor = node.hasAttribute("value") and node.kindOf("value") == "t"
                value = node.t("value") if is_tensor else node.output().toIValue()
                return {} if value is None else {"value": reader.exchange.ours(value)}
            name = node.output().type().annotation_str
            if node.hasUses():
                reader.function(name, torch.jit._state._python_cu.find_function(name))
            return {"name": name}
        if kind == "prim::CallMethod" and str(inputs[0].type) in reader.program.classes:
            reader.method(str(inputs[0].type), node.s("name"))
        if kind == "prim::PythonOp":
            return {"name": node.pyname()}
        if kind == "prim::isinstance":
            return {"types": [our_type(type_) for type_ in node.tys("types")]}
        kinds = {name: node.kindOf(name) for name in node.attributeNames()}
        readable = ("i", "s") if kind in STRUCTURAL else ("i", "f", "s", "t", "is", "fs", "ss")
        return {name: reader.exchange.ours(getattr(node, of)(name)) for name, of in kinds.items() if of in readable}


def _name(value: Any) -> str:
    stem = re.sub(r"\.[0-9]+$", "", value.debugName())
    return "" if stem.isdigit() else re.sub(r"[^\w.]", "_", stem)


def _origin(node: Any) -> Origin:
    instances = _INSTANCE.findall(node.getModuleHierarchy())
    scope = ".".join(name for name in instances if name not in ("SELF", "UNKNOWN_INSTANCE", "INSTANCE_NAME_UNKNOWN"))
    found = _LOCATION.search(node.sourceRange())
    return Origin(scope, found and SourceLocation(found[1], int(found[2]), len(found[3])))
