"""Reading PyTorch's IR text."""

import re
from typing import Any

from inspector.errors import InspectorError
from inspector.ir import types
from inspector.ir.editor import Editor
from inspector.ir.graph import Block, Origin, SourceLocation, Value
from inspector.ir.literal_parser import as_type, parse_literal
from inspector.ir.program import Program
from inspector.ir.scanner import Scanner
from inspector.ir.type_parser import TypeParser
from inspector.ir.types import Type
from inspector.ir.verifier import node_flaw

_VALUE = re.compile(r"%([^\s,:()\[\]=#%]+)")
_KIND = re.compile(r"\w+::\w+")
_WORD = re.compile(r"\w+")
_BLOCK = re.compile(r"block[0-9]+\s*\(")
_PLAIN_TYPE = re.compile(r"(?:Tensor|int|float|bool|str|NoneType|Device)(?:\[\])?(?=[ ]*[=,)])")
_SCOPE = re.compile(r", scope: ([^#\n]*)")
_LOCATION = re.compile(r"[ \t]*# ([^#\n]*?):([0-9]{1,9}):([0-9]{1,9})")
_NUMBERED = re.compile(r"%(?:[^\s,:()%]*\.)?([0-9]{1,9})\b")
_NO_ORIGIN = Origin()


def parse_ir(text: str, start: int = 0) -> Program:
    """A program of the one graph that begins at `start`. Whatever follows its `return` line is left unread."""
    program = Program(entry="forward")
    # New values are named after their ids, which so must stay clear of the numbers in the text's own names.
    program.next_id = max(map(int, _NUMBERED.findall(text, start)), default=-1) + 1
    _Parser(Scanner(text, start), program).graph()
    return program


class _Parser:
    def __init__(self, scanner: Scanner, program: Program) -> None:
        self.scanner, self.program = scanner, program
        self.editor = Editor(program, verbatim_names=True)
        self.types = TypeParser(scanner)
        self.plain_types: dict[str, Type] = {}
        self.visible: dict[str, Value] = {}
        self.taken: set[str] = set()

    def graph(self) -> None:
        self.scanner.expect("graph")
        self.scanner.expect("(")
        self.block(self.editor.new_function(self.program.entry).block, "return")

    def block(self, block: Block, closer: str) -> None:
        scanner, outer = self.scanner, len(self.visible)
        for name, type_ in scanner.items(")", self.declaration):
            self.visible[name] = self.editor.add_parameter(block, type_, self.unique(name))
        scanner.expect(":")
        with self.editor.before(block.tail):
            while not scanner.take(closer):
                self.node(closer)
        scanner.expect("(")
        self.editor.set_results(block, scanner.items(")", self.use))
        while len(self.visible) > outer:
            self.visible.popitem()

    def node(self, closer: str) -> None:
        scanner, start = self.scanner, self.scanner.position
        outputs = scanner.items("=", self.declaration) if scanner.sees("%") or scanner.sees("=") else []
        kind = scanner.require(_KIND, "an operator" if outputs else f"a node or '{closer}'")[0]
        attributes = dict(scanner.items("]", self.attribute)) if scanner.take("[") else {}
        scanner.expect("(")
        inputs = scanner.items(")", self.use)
        self.editor.origin = self.origin()
        try:
            type_ = outputs[0][1] if kind == "prim::Constant" and outputs else types.ANY
            attributes = {name: as_type(value, type_) for name, value in attributes.items()}
        except (InspectorError, OverflowError, TypeError) as error:
            scanner.fail(f"this constant cannot be read: {error}", start)
        names = [self.unique(name) for name, _ in outputs]
        output_types = [type_ for _, type_ in outputs]
        node = self.editor.insert(kind, inputs, output_types, names=names, attributes=attributes)
        while scanner.match(_BLOCK):
            with scanner.nested():
                self.block(self.editor.add_block(node), "->")
        if flaw := node_flaw(self.program, node):
            scanner.fail(f"{kind}: {flaw}", start)
        self.visible.update(zip((name for name, _ in outputs), node.outputs, strict=True))

    def origin(self) -> Origin:
        scanner = self.scanner
        scope = scanner.match(_SCOPE)
        location = _LOCATION.match(scanner.text, scanner.token_end)
        # A traced scope reads `__module.layer1/__module.layer1.conv`.
        path = scope[1].strip().rpartition("/")[2].removeprefix("__module").lstrip(".") if scope else ""
        source = SourceLocation(location[1], int(location[2]), int(location[3])) if location else None
        return Origin(path, source) if path or source else _NO_ORIGIN

    def declaration(self) -> tuple[str, Type]:
        scanner, start = self.scanner, self.scanner.position
        name = scanner.require(_VALUE, "a value such as %x")[1]
        if name in self.visible:
            scanner.fail(f"%{name} is defined twice", start)
        if not scanner.take(":"):
            return name, types.TENSOR
        plain = _PLAIN_TYPE.match(scanner.text, scanner.position)
        if plain and plain[0] in self.plain_types:
            scanner.advance(plain.end())
            return name, self.plain_types[plain[0]]
        type_ = self.types.parse()
        if plain:
            self.plain_types[plain[0]] = type_
        return name, type_

    def unique(self, name: str) -> str:
        """Two blocks may each define the same name."""
        if name in self.taken:
            name = f"{name}.{self.program.new_id()}"
        self.taken.add(name)
        return name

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
        if name == "types" and scanner.take("["):
            return name, scanner.items("]", self.types.parse)
        return name, parse_literal(scanner)
