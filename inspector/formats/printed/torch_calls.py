"""The calls of Dynamo's graphs, such as `x @ w`, `F.softmax(x, dim=0)` and `x[..., None]`.

They are ordinary PyTorch, so each is compiled as a tiny TorchScript function and copied into the graph.
"""

import ast
import copy
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from inspector.errors import InspectorError
from inspector.formats.export.building import Builder
from inspector.formats.torchscript.source import compile_source
from inspector.ir import types
from inspector.ir.copying import Copier, flatten
from inspector.ir.graph import Block, Node, Origin, Value


def call_as_source(builder: Builder, code: ast.expr | ast.Assign, lookup: Callable[[str], Any]) -> Value | None:
    """None if TorchScript has no such call or assignment. `lookup` gives the symbol of a name, or None."""
    spelling = _Spelling(builder, lookup)
    body = ast.unparse(spelling.visit(copy.deepcopy(code)))
    body = f"{body}; return None" if isinstance(code, ast.Assign) else f"return {body}"
    parameters = ", ".join(f"v{index}: {_annotation(value)}" for index, value in enumerate(spelling.operands))
    block = _compiled(f"def call({parameters}):\n    {body}\n")
    if block is None:
        return None
    origin = builder.editor.origin
    (result,) = _Inliner(builder).splice(block, spelling.operands)
    builder.editor.origin = origin
    return result


@lru_cache(maxsize=4096)
def _compiled(source: str) -> Block | None:
    try:
        return flatten(compile_source(source, "<printed>")).program.graph.block
    except InspectorError:
        return None


def _annotation(value: Value) -> str:
    def spelled(type_: types.Type) -> str:
        if isinstance(type_, types.ListType | types.TupleType):
            container = "List" if isinstance(type_, types.ListType) else "Tuple"
            return f"{container}[{', '.join(map(spelled, types.parts(type_)))}]"
        return str(type_)

    return spelled(types.unshaped(value.type))


class _Spelling(ast.NodeTransformer):
    """Spells what FX prints as a person would have written it."""

    def __init__(self, builder: Builder, lookup: Callable[[str], Any]) -> None:
        self._builder, self._lookup = builder, lookup
        self.operands: list[Value] = []

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id == "Ellipsis":
            return ast.Constant(...)
        if (symbol := self._lookup(node.id)) is None:
            return node
        self.operands.append(self._builder.value(symbol))
        return ast.Name(f"v{len(self.operands) - 1}")

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        match node.func, node.args, node.keywords:
            case ast.Name("slice"), [*bounds], _ if len(bounds) == 3:
                return ast.Slice(*(None if ast.unparse(bound) == "None" else bound for bound in bounds))
            case ast.Name("device"), _, [ast.keyword("type", ast.Constant(str(kind))), *index]:
                text = kind + "".join(f":{ast.unparse(each.value)}" for each in index)
                return ast.Call(ast.Attribute(ast.Name("torch"), "device"), [ast.Constant(text)], [])
            case ast.Attribute(ast.Name("torch"), "tensor"), [data, *_], _:
                _make_alike([each for each in ast.walk(data) if isinstance(each, ast.Constant)])
        return node


def _make_alike(numbers: Sequence[ast.Constant]) -> None:
    """A TorchScript list cannot hold ints beside floats."""
    if any(isinstance(number.value, float) for number in numbers):
        for number in numbers:
            number.value = float(number.value) if isinstance(number.value, int) else number.value


class _Inliner(Copier):
    """The copies get the statement's origin, and share the graph's constants."""

    def __init__(self, builder: Builder) -> None:
        super().__init__(builder.editor)
        self._builder, self._origin = builder, builder.editor.origin

    def copy_node(self, node: Node) -> None:
        if node.kind == "prim::Constant":
            self.copies[node.output] = self._builder.constant(node.output.constant, node.output.type)
        else:
            super().copy_node(node)

    def origin_of(self, node: Node) -> Origin:
        return self._origin
