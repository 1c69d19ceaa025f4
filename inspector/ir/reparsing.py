"""Reading the edited text of one of a program's graphs. What text cannot hold is taken from the graph as it was."""

import re
from collections.abc import Sequence
from typing import Any

from inspector.ir import types
from inspector.ir.graph import Graph, Node, Value
from inspector.ir.parser import Parser, first_free_number
from inspector.ir.program import Program
from inspector.ir.scanner import Scanner
from inspector.ir.schema import Schema
from inspector.ir.schema_table import result_types
from inspector.ir.types import Type

_HANDLE = re.compile(r"(\w+)=<\w+ @([0-9]{1,18})[^<>\n]*>")


def parse_in_place(text: str, program: Program, old: Graph) -> None:
    """Give the program, which lacks that graph, the one in the text under its name. Handles name nodes of `old`."""
    program.next_id = max(program.next_id, first_free_number(text))
    scanner = Scanner(text, 0)
    _Reparser(scanner, program, old).graph(old.name).defaults = old.defaults
    if scanner.position < len(text):
        scanner.fail("the graph has ended with its `return`, and nothing may follow")


class _Reparser(Parser):
    def __init__(self, scanner: Scanner, program: Program, old: Graph) -> None:
        super().__init__(scanner, program, set())
        self._by_id = {node.id: node for node in old.walk()}
        self._by_name = {node.outputs[0].name: node for node in old.walk() if node.outputs}
        self._last: Node | None = None
        self._twin: Node | None = None
        self._held: dict[str, Any] = {}

    def attribute(self) -> tuple[str, Any]:
        start = self.scanner.position
        if not (handle := self.scanner.match(_HANDLE)):
            return super().attribute()
        name, node = handle[1], self._by_id.get(int(handle[2]))
        if node is None or name not in node.attributes:
            self.scanner.fail(f"no constant has the handle @{handle[2]}", start + len(name) + 1)
        # It is put in later, as reading a literal would fit it to its type, and this is shared with the old graph.
        self._held[name] = node.attributes[name]
        return name, None

    def insert(
        self, kind: str, attributes: dict[str, Any], inputs: list[Value], outputs: Sequence[tuple[str, Type | None]]
    ) -> Node:
        """A node's module and source line are those of the old one with its name, else of the one before it."""
        follower = self._last and self._last.next
        self._twin = self._by_name.get(outputs[0][0]) if outputs else follower if _is(follower, kind) else None
        self._last = self._twin or self._last
        if self._last:
            self.editor.origin = self._last.origin
        attributes, self._held = attributes | self._held, {}
        return super().insert(kind, attributes, inputs, outputs)

    def overload(self, kind: str, inputs: list[Value]) -> tuple[Schema | None, Sequence[Type] | None]:
        """The text does not say which overload a node has, so it keeps its own for as long as that fits."""
        twin, given = self._twin, tuple(types.unshaped(value.type) for value in inputs)
        if twin and twin.kind == kind and twin.schema and given == tuple(types.unshaped(v.type) for v in twin.inputs):
            return twin.schema, result_types(twin.schema, given, True)
        return super().overload(kind, inputs)


def _is(node: Node | None, kind: str) -> bool:
    return node is not None and node.kind == kind
