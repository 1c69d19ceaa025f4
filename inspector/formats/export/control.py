"""Exported graphs, with their higher-order operators as branches, loops and regions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from inspector import limits
from inspector.errors import InspectorError
from inspector.formats.export.encoding import LITERALS, Json, flattened, tagged
from inspector.formats.export.frames import Frame
from inspector.formats.export.operators import add_operator
from inspector.formats.export.origins import Origins
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.graph import Block, Node, Value

_NO_END = 2**63 - 1


class Translator:
    """Adds the nodes of one exported graph at the editor's cursor."""

    def __init__(self, frame: Frame, origins: Origins, depth: int = 0) -> None:
        self.frame, self.editor = frame, frame.editor
        self._origins, self._depth = origins, depth

    def translate(self) -> None:
        editor, outer = self.editor, self.editor.origin
        for node in self.frame.graph["nodes"]:
            editor.origin = self._origins.of(node["metadata"], outer)
            if method := _HIGHER_ORDER.get(node["target"].removeprefix("torch.ops.higher_order.")):
                outputs = flattened(node["outputs"])
                results = method(self, outputs, *(argument["arg"] for argument in node["inputs"]))
                # A graph that returns nothing is saved as returning one None.
                for output, value in zip(outputs, results, strict=outputs != [{"as_none": True}]):
                    self.frame.bind(output, value)
            else:
                add_operator(self.frame, node)
            if len(editor.program.nodes) > limits.NODES:
                raise InspectorError(f"the graph is over the limit of {limits.NODES:,} nodes")
        editor.origin = outer

    def _inline(self, graph: Json, arguments: Sequence[Value]) -> list[Value]:
        if self._depth >= limits.NESTING:
            raise InspectorError(f"blocks are nested more than {limits.NESTING} levels deep")
        frame = Frame(graph["as_graph"]["graph"], self.editor, self.frame.constant)
        for declaration, value in zip(frame.graph["inputs"], arguments, strict=True):
            frame.bind(declaration, value)
        Translator(frame, self._origins, self._depth + 1).translate()
        return [frame.value(output) for output in flattened(frame.graph["outputs"])]

    def _values(self, *arguments: Json) -> list[Value]:
        return [self.frame.value(argument) for argument in flattened(list(arguments))]

    def _node(self, kind: str, inputs: Sequence[Value], outputs: Sequence[Json], **attributes: Any) -> Node:
        output_types, names = list(map(self.frame.type_of, outputs)), list(map(self.frame.name_of, outputs))
        return self.editor.insert(kind, inputs, output_types, names=names, attributes=attributes)

    @contextmanager
    def _block(self, node: Node) -> Iterator[Block]:
        block = self.editor.add_block(node)
        with self.editor.before(block.tail):
            yield block

    def _filled(self, node: Node, graphs: Sequence[Json], operands: Sequence[Value]) -> Sequence[Value]:
        for graph in graphs:
            with self._block(node) as block:
                results = self._inline(graph, operands)
                if not results and [value.type for value in node.outputs] == [types.NONE]:
                    results = [self.frame.constant(None)]
                self.editor.set_results(block, results)
        return node.outputs

    def cond(self, outputs: list[Json], test: Json, if_true: Json, if_false: Json, *operands: Json) -> Sequence[Value]:
        condition, values = self.frame.converted(self.frame.value(test), types.BOOL), self._values(*operands)
        return self._filled(self._node("prim::If", [condition], outputs), (if_true, if_false), values)

    def grad_mode(self, outputs: list[Json], enabled: Json, graph: Json, *operands: Json) -> Sequence[Value]:
        values = self._values(*operands)
        return self._filled(self._node("prim::GradMode", (), outputs, enabled=int(_literal(enabled))), [graph], values)

    def autocast(self, outputs: list[Json], *arguments: Json) -> Sequence[Value]:
        device, dtype, enabled = map(_literal, arguments[:3])
        graph, values = arguments[4], self._values(*arguments[5:])
        if dtype is None:
            dtype = (DType.BFLOAT16 if device == "cpu" else DType.FLOAT16).code
        node = self._node("prim::Autocast", (), outputs, device=device, dtype=dtype, enabled=int(enabled))
        return self._filled(node, [graph], values)

    def subgraph(self, outputs: list[Json], graph: Json, name: Json, *operands: Json) -> Sequence[Value]:
        return self._inline(graph, self._values(*operands))

    def while_loop(self, outputs: list[Json], test: Json, body: Json, first: Json, *extra: Json) -> Sequence[Value]:
        """The test runs before the loop and again at the end of each trip."""

        def goes_on(carried: Sequence[Value]) -> Value:
            (answer,) = self._inline(test, [*carried, *shared])
            return self.frame.converted(answer, types.BOOL)

        start, shared = self._values(first), self._values(*extra)
        loop = self._node("prim::Loop", [self.frame.constant(_NO_END), goes_on(start), *start], outputs)
        with self._block(loop) as block:
            _, *carried = self._loop_parameters(block, loop)
            results = self._inline(body, [*carried, *shared])
            self.editor.set_results(block, [goes_on(results), *results])
        return loop.outputs

    def map(self, outputs: list[Json], body: Json, rows: Json, *extra: Json) -> Sequence[Value]:
        return self.scan(outputs, body, {"as_tensors": []}, rows, *extra)

    def scan(self, outputs: list[Json], body: Json, first: Json, rows: Json, *extra: Json) -> Sequence[Value]:
        """The body takes what is carried and one row of each tensor; the rows that it returns are stacked."""
        editor, frame = self.editor, self.frame
        if len(extra) == 3:  # PyTorch 2.6 also saves a dimension and a direction.
            if _literal(extra[0]) or _literal(extra[1]):
                raise InspectorError("a scan that is reversed or not along dimension 0 is read from PyTorch 2.7 on")
            extra = extra[2:]
        start, tensors, shared = self._values(first), self._values(rows), self._values(*extra)
        zero, always = frame.constant(0), frame.constant(True)
        stacked = outputs[len(start) :]
        lists = [editor.insert("prim::ListConstruct", (), [types.ListType(types.TENSOR)]).output for _ in stacked]
        count = editor.insert("aten::size", [tensors[0], zero]).output
        loop = self._node("prim::Loop", [count, always, *start], outputs[: len(start)])
        with self._block(loop) as block:
            index, *carried = self._loop_parameters(block, loop)
            row = [editor.insert("aten::select", [tensor, zero, index]).output for tensor in tensors]
            results = self._inline(body, [*carried, *row, *shared])
            for collected, result in zip(lists, results[len(start) :], strict=True):
                editor.insert("aten::append", [collected, result])
            editor.set_results(block, [always, *results[: len(start)]])
        stacks = [
            self._node("aten::stack", [rows, zero], [output]) for rows, output in zip(lists, stacked, strict=True)
        ]
        return [*loop.outputs, *(stack.output for stack in stacks)]

    def _loop_parameters(self, body: Block, loop: Node) -> list[Value]:
        index = self.editor.add_parameter(body, types.INT, "i")
        return [index, *(self.editor.add_parameter(body, value.type, "carried") for value in loop.outputs)]


def _literal(argument: Json) -> Any:
    tag, content = tagged(argument)
    return LITERALS[tag](content)


_HIGHER_ORDER: dict[str, Callable[..., Sequence[Value]]] = {
    "cond": Translator.cond,
    "while_loop": Translator.while_loop,
    "map_impl": Translator.map,
    "scan": Translator.scan,
    "wrap_with_set_grad_enabled": Translator.grad_mode,
    "wrap_with_autocast": Translator.autocast,
    "invoke_subgraph": Translator.subgraph,
}
