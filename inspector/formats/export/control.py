"""The nodes of an exported graph, and the graphs inside its higher-order operators."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from inspector import limits
from inspector.errors import InspectorError
from inspector.formats.export.building import Builder
from inspector.formats.export.encoding import LITERALS, Json, elements, flattened, identifier, tagged, unwrapped
from inspector.formats.export.frames import Frame
from inspector.formats.export.higher_order import HIGHER_ORDER, Call
from inspector.formats.export.operators import add_operator, schema_of
from inspector.formats.export.origins import Origins
from inspector.formats.tensor_subclasses import ACCESS, KNOWN
from inspector.ir import types
from inspector.ir.graph import Node, Value

_KEYWORD = 2
"""The `kind` of a saved argument that is given by name."""


def _wraps_unknown_operator(node: Json) -> bool:
    """A file does not hold the schemas of custom operators, so such a call stays one unknown node."""
    operators = (each["arg"].get("as_operator") for each in node["inputs"])
    return any(name and not schema_of(name) for name in operators)


class Translator:
    """Adds the nodes of one exported graph at the editor's cursor."""

    def __init__(self, frame: Frame, origins: Origins, depth: int = 0) -> None:
        self.frame, self.editor = frame, frame.editor
        self._origins, self._depth = origins, depth

    def translate(self) -> None:
        editor, outer = self.editor, self.editor.origin
        for node in self.frame.graph["nodes"]:
            editor.origin = self._origins.of(node["metadata"], outer)
            name = node["target"].removeprefix("torch.ops.higher_order.")
            # A saved node has the types of an unknown operator's results, which `add_operator` can use.
            if name in HIGHER_ORDER and name != "with_effects" and not _wraps_unknown_operator(node):
                self._add_higher_order(name, node)
            elif node["target"] == ACCESS:
                self._add_inner_tensor(node)
            else:
                add_operator(self.frame, node)
                self._refuse_subclasses(editor.cursor.previous)
            if len(editor.program.nodes) > limits.NODES:
                raise InspectorError(f"the graph is over the limit of {limits.NODES:,} nodes")
        editor.origin = outer

    def _add_inner_tensor(self, node: Json) -> None:
        whole, name = (self._symbol(each["arg"]) for each in node["inputs"])
        (output,), frame = node["outputs"], self.frame
        if not isinstance(whole.type, types.ClassType):
            add_operator(frame, node)
            return
        read = self.editor.insert(
            "prim::GetAttr", [whole], [frame.type_of(output)], names=[identifier(name)], attributes={"name": name}
        )
        frame.bind(output, read.output)

    def _refuse_subclasses(self, node: Node) -> None:
        for type_ in (value.type for value in node.inputs if node.kind.startswith("aten::")):
            if isinstance(type_, types.ClassType) and (name := type_.name.rpartition(".")[2]) in KNOWN:
                raise InspectorError(
                    f"{node.kind} is given a whole {name}, and only torchao's code says what that does; saving the "
                    "program after run_decompositions() spells it out"
                )

    def _add_higher_order(self, name: str, node: Json) -> None:
        frame, outputs = self.frame, flattened(node["outputs"])
        call = Call(Builder(self.editor, frame.constant), [(frame.type_of(o), frame.name_of(o)) for o in outputs])
        arguments = [self._symbol(each["arg"]) for each in node["inputs"] if each.get("kind") != _KEYWORD]
        keywords = {each["name"]: self._symbol(each["arg"]) for each in node["inputs"] if each.get("kind") == _KEYWORD}
        results = HIGHER_ORDER[name](call, *arguments, **keywords)
        # A graph that returns nothing is saved as returning one None.
        for output, value in zip(outputs, results, strict=[type_ for type_, _ in call.outputs] != [types.NONE]):
            frame.bind(output, value)

    def _symbol(self, argument: Json) -> Any:
        if (items := elements(argument)) is not None:
            return list(map(self._symbol, items))
        tag, content = tagged(argument)
        if tag == "as_graph":
            return partial(self._inline, content["graph"])
        if tag == "as_operator":
            return schema_of(content) or content
        tag, content = unwrapped(argument)
        return LITERALS[tag](content) if tag in LITERALS else self.frame.value(argument)

    def _inline(self, graph: Json, arguments: Sequence[Value]) -> list[Value]:
        if self._depth >= limits.NESTING:
            raise InspectorError(f"blocks are nested more than {limits.NESTING} levels deep")
        frame = Frame(graph, self.editor, self.frame.constant, self.frame.symbols)
        for declaration, value in zip(graph["inputs"], arguments, strict=True):
            frame.bind(declaration, value)
        Translator(frame, self._origins, self._depth + 1).translate()
        return [frame.value(output) for output in flattened(graph["outputs"])]
