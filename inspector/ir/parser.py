"""Reading PyTorch's IR text."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from inspector import limits
from inspector.errors import InspectorError
from inspector.ir import types
from inspector.ir.editor import Editor
from inspector.ir.graph import STRUCTURAL, Block, Graph, Node, Origin, SourceLocation, Value
from inspector.ir.literal_parser import as_type, parse_literal
from inspector.ir.program import Program
from inspector.ir.scanner import Scanner
from inspector.ir.schema import Schema
from inspector.ir.schema_table import overloads, resolve, result_types, schema_named
from inspector.ir.type_parser import TypeParser
from inspector.ir.types import Type
from inspector.ir.verifier import node_flaw

_NAME = r"(?:[^\s,:()\[\]=#%]++|::)++"
_VALUE = re.compile(f"%({_NAME})")
_KIND = re.compile(r"\w+::\w+")
_WORD = re.compile(r"\w+")
_BLOCK = re.compile(r"block[0-9]+\s*\(")
_PYTHON_CALL = re.compile(r"\^([\w.<>]+)(?:\[[^\n]{0,2000}?\])?\([^\n]{0,2000}?\)(?=\((?:%|\)))")
_SCOPE = re.compile(r", scope: ([^#\n]*)")
_LOCATION = re.compile(r"[ \t]*# ([^#\n]*?):([0-9]{1,9}):([0-9]{1,9})")
_NUMBERED = re.compile(r"[%.]([0-9]{1,9})(?= ?[:,=)])")
_SUBGRAPH = re.compile(r"with (\w+::\w+_[0-9]+) = (?=graph)")
# Most of a graph is spelled just as PyTorch prints it, and these take whole pieces of that in one match.
_USUAL_DECLARATION = re.compile(rf"%({_NAME}) : ([^\n%]{{1,200}}?)(?= = |, %|,\n|\):)")
_USUAL_USES = re.compile(rf"\((?:%({_NAME}(?:, %{_NAME})*+))?\)")
_NO_ORIGIN = Origin()
_WAITS = ("aten::wait", "prim::awaitable_wait", "prim::awaitable_nowait")


class _Group(NamedTuple):
    """A node whose graph is printed after the main one, and which is read as a call of that graph."""

    kind: str
    call: Node
    position: int


def parse_ir(text: str, start: int = 0) -> Program:
    """A program of the graph that begins at `start`, and of its subgraphs. Whatever follows them is left unread."""
    program = Program(entry="forward")
    program.next_id = first_free_number(text, start)
    Parser(Scanner(text, start), program, set(_SUBGRAPH.findall(text, start))).graph(program.entry)
    return program


def first_free_number(text: str, start: int = 0) -> int:
    """New values are named after their ids, which so must stay clear of the numbers in the text's own names."""
    return max(map(int, _NUMBERED.findall(text, start)), default=-1) + 1


class Parser:
    """Reads one graph. Each node is verified as it is read, so that a flaw has a line."""

    def __init__(self, scanner: Scanner, program: Program, subgraphs: set[str]) -> None:
        self.scanner, self.program, self.subgraphs = scanner, program, subgraphs
        self.editor = Editor(program, verbatim_names=True)
        self.types = TypeParser(scanner)
        self.types_by_text: dict[str, Type] = {}
        self.visible: dict[str, Value] = {}
        self.taken: set[str] = set()
        self.groups: list[_Group] = []

    def graph(self, name: str) -> Graph:
        scanner = self.scanner
        scanner.expect("graph")
        scanner.expect("(")
        graph = self.editor.new_function(name)
        self.block(graph.block, "return")
        for kind, call, position in self.groups:
            scanner.expect(f"with {kind} =")
            with scanner.nested():
                callee = Parser(scanner, self.program, self.subgraphs).graph(call.inputs[0].constant)
            # A differentiable graph also returns what its backward pass needs.
            self.editor.set_results(callee.block, callee.results[: len(call.outputs)])
            self.verify(call, position)
        return graph

    def block(self, block: Block, closer: str) -> None:
        scanner, outer = self.scanner, len(self.visible)
        for name, type_ in scanner.items(")", self.declaration):
            self.visible[name] = self.editor.add_parameter(block, type_ or types.TENSOR, self.unique(name))
        scanner.expect(":")
        with self.editor.before(block.tail):
            while not scanner.take(closer):
                self.node(closer)
        self.editor.set_results(block, self.uses())
        while len(self.visible) > outer:
            self.visible.popitem()

    def node(self, closer: str) -> None:
        scanner, start = self.scanner, self.scanner.position
        outputs = scanner.items("=", self.declaration) if scanner.sees(("%", "=")) else []
        if python := scanner.match(_PYTHON_CALL):
            kind, attributes = "prim::PythonOp", {"name": python[1]}
        else:
            kind = scanner.require(_KIND, "an operator" if outputs else f"a node or '{closer}'")[0]
            attributes = dict(scanner.items("]", self.attribute)) if scanner.take("[") else {}
        inputs = self.uses()
        self.editor.origin = self.origin()
        if attributes:
            try:
                type_ = outputs[0][1] if kind == "prim::Constant" and outputs else None
                attributes = {name: as_type(value, type_ or types.ANY) for name, value in attributes.items()}
            except (InspectorError, OverflowError, TypeError, ValueError) as error:
                scanner.fail(f"this constant cannot be read: {error}", start)
        node = self.insert(kind, attributes, inputs, outputs)
        if kind in self.subgraphs:
            self.groups.append(_Group(kind, node, start))
        while scanner.match(_BLOCK):
            with scanner.nested(limits.BLOCK_NESTING):
                self.block(self.editor.add_block(node), "->")
        self.verify(node, start)
        for (name, _), value in zip(outputs, node.outputs, strict=True):
            self.visible[name] = value

    def insert(
        self, kind: str, attributes: dict[str, Any], inputs: list[Value], outputs: Sequence[tuple[str, Type | None]]
    ) -> Node:
        editor, schema = self.editor, None
        inferred: Sequence[Type] | None = None
        if kind in self.subgraphs:
            name = {"name": f"{kind.partition('::')[2]}.{self.program.next_id}"}
            inputs.insert(0, editor.insert("prim::Constant", (), [types.FUNCTION], attributes=name).output)
            kind, attributes = "prim::CallFunction", {}
        elif kind in _WAITS:
            kind = "prim::unchecked_cast"
        elif schema := schema_named(f"{kind}.{attributes.get('overload')}"):
            del attributes["overload"]
            inferred = result_types(schema, tuple(types.unshaped(value.type) for value in inputs), True)
        elif kind not in STRUCTURAL:
            schema, inferred = self.overload(kind, inputs)
        declared = [type_ for _, type_ in outputs if type_]
        if len(declared) < len(outputs):
            inferred = inferred or _built_type(kind, attributes, inputs)
            inferred = inferred if len(inferred) == len(outputs) else [types.TENSOR] * len(outputs)
            declared = [type_ or fallback for (_, type_), fallback in zip(outputs, inferred, strict=True)]
        names = [self.unique(name) for name, _ in outputs]
        return editor.insert(kind, inputs, declared, names=names, attributes=attributes, schema=schema)

    def overload(self, kind: str, inputs: list[Value]) -> tuple[Schema | None, Sequence[Type] | None]:
        """Older releases print fewer arguments; the defaults of those that came later are added to `inputs`."""
        given = tuple([types.unshaped(value.type) for value in inputs])
        if found := resolve(kind, given):
            return found
        for schema in overloads(kind):
            rest = schema.arguments[len(given) :]
            defaults = [types.members(a.type)[0] if type(a.default) is list else types.type_of(a.default) for a in rest]
            results = result_types(schema, (*given, *defaults))
            if results is not None and all(argument.has_default for argument in rest):
                inputs += map(self.editor.constant, (argument.default for argument in rest), defaults)
                return schema, results
        return None, None

    def verify(self, node: Node, position: int) -> None:
        if flaw := node_flaw(self.program, node):
            self.scanner.fail(f"{node.kind}: {flaw}", position)

    def origin(self) -> Origin:
        scanner = self.scanner
        scope = scanner.match(_SCOPE)
        location = _LOCATION.match(scanner.text, scanner.token_end)
        if not scope and not location:
            return _NO_ORIGIN
        source = SourceLocation(location[1], int(location[2]), int(location[3])) if location else None
        return Origin(_module_path(scope[1].strip()) if scope else "", source)

    def declaration(self) -> tuple[str, Type | None]:
        scanner, start = self.scanner, self.scanner.position
        usual = _USUAL_DECLARATION.match(scanner.text, start)
        if usual and usual[2] in self.types_by_text and usual[1] not in self.visible:
            scanner.advance(usual.end())
            return usual[1], self.types_by_text[usual[2]]
        name = scanner.require(_VALUE, "a value such as %x")[1]
        if name in self.visible:
            scanner.fail(f"%{name} is defined twice", start)
        if not scanner.take(":"):
            return name, None
        type_ = _without_futures(self.types.parse())
        if usual and usual.end() == scanner.token_end:
            self.types_by_text[usual[2]] = type_
        return name, type_

    def unique(self, name: str) -> str:
        """Two blocks may each define the same name."""
        if name in self.taken:
            name = f"{name}.{self.program.new_id()}"
        self.taken.add(name)
        return name

    def uses(self) -> list[Value]:
        scanner = self.scanner
        if usual := _USUAL_USES.match(scanner.text, scanner.position):
            names = usual[1].split(", %") if usual[1] else ()
            if all(map(self.visible.__contains__, names)):
                scanner.advance(usual.end())
                return [self.visible[name] for name in names]
        scanner.expect("(")
        return scanner.items(")", self.use)

    def use(self) -> Value:
        start = self.scanner.position
        name = self.scanner.require(_VALUE, "a value such as %x")[1]
        if name not in self.visible:
            self.scanner.fail(f"%{name} is not defined here", start)
        return self.visible[name]

    def attribute(self) -> tuple[str, Any]:
        scanner = self.scanner
        name = scanner.require(_WORD, "the name of an attribute")[0]
        scanner.expect("=")
        if name == "types":
            scanner.expect("[")
            return name, scanner.items("]", self.types.parse)
        return name, self.types.parse() if name == "profiled_type" else parse_literal(scanner)


def _without_futures(type_: Type) -> Type:
    """A fork runs at once, so a future is its result."""
    inner = [_without_futures(part) for part in types.parts(type_)]
    return inner[0] if isinstance(type_, types.FutureType) else types.with_parts(type_, inner)


def _built_type(kind: str, attributes: dict[str, Any], inputs: Sequence[Value]) -> Sequence[Type]:
    """The output types of a built-in node for which the text gives none. Nested containers need theirs written."""
    given = tuple(types.unshaped(value.type) for value in inputs)
    match kind:
        case "prim::Constant":
            return [types.type_of(attributes.get("value"))]
        case "prim::ListConstruct" if given and not any(map(types.parts, given)):
            return [types.ListType(types.union(given))]
        case "prim::TupleConstruct" if not any(map(types.parts, given)):
            return [types.TupleType(given)]
        case "prim::TupleUnpack" if given:
            return types.parts(given[0])
    return ()


def _module_path(scope: str) -> str:
    """A traced scope reads `__module.body/__module.body.conv`, or in old releases `Net/Block[body]/Conv2d[conv]`."""
    if names := re.findall(r"\[([^\[\]]*)\]", scope):
        return ".".join(names)
    return scope.rpartition("/")[2].removeprefix("__module").lstrip(".")
