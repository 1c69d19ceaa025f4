"""IR text in PyTorch's form."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from inspector.ir.device import Device
from inspector.ir.graph import Block, Graph, Node, Value
from inspector.ir.scanner import ESCAPES
from inspector.ir.schema_table import means_the_same, overloads, resolve
from inspector.ir.tensor import Tensor, format_sizes
from inspector.ir.types import Type, unshaped
from inspector.ir.values import EnumMember, Missing, Object

_NEEDS_ESCAPE = re.compile(r'[\\"\x00-\x1f\x7f\x85\xa0\u2028\u2029]')


class Line(NamedTuple):
    text: str
    node: Node
    """For a header, the block's parameter node; for a line of results, its return node."""


def print_graph(graph: Graph, locations: bool = False) -> str:
    return "".join(f"{line.text}\n" for line in graph_lines(graph, locations))


def graph_lines(graph: Graph, locations: bool = False, handles: bool = False) -> Iterator[Line]:
    """With `handles`, a constant that text cannot hold exactly is printed as its node's id, for `reparsing`."""
    header = ",\n      ".join(map(_declaration, graph.parameters))
    for text in f"graph({header}):".split("\n"):
        yield Line(text, graph.block.head)
    yield from _block_lines(graph.block, "  ", "return", locations, handles)


def _block_lines(block: Block, indent: str, closer: str, locations: bool, handles: bool) -> Iterator[Line]:
    for node in block.nodes:
        source = node.origin.source if locations else None
        yield Line(indent + node_text(node, handles) + (f" # {_escape(str(source))}" if source else ""), node)
        for index, inner in enumerate(node.blocks):
            yield Line(f"{indent}  block{index}({', '.join(map(_declaration, inner.parameters))}):", inner.head)
            yield from _block_lines(inner, indent + "    ", "->", locations, handles)
    yield Line(f"{indent}{closer} ({_names(block.results)})", block.tail)


def node_text(node: Node, handles: bool = False) -> str:
    """A node's own line, without its blocks."""
    attributes = ", ".join(
        f"{name}={_handle(node, value) if handles and not _is_plain(value) else _attribute(value)}"
        for name, value in {**node.attributes, **_overload(node)}.items()
    )
    outputs = ", ".join(map(_declaration, node.outputs))
    return f"{outputs} = {node.kind}{f'[{attributes}]' if attributes else ''}({_names(node.inputs)})"


def _overload(node: Node) -> dict[str, str]:
    """PyTorch's text names no overloads. Ours does where the types alone would be read as another operator."""
    if node.schema is None or len(overloads(node.kind)) < 2:
        return {}
    found = resolve(node.kind, tuple([unshaped(value.type) for value in node.inputs]))
    return (
        {"overload": node.schema.overload or "default"} if found and not means_the_same(found[0], node.schema) else {}
    )


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str | Device | Type | Missing)


def _handle(node: Node, value: Any) -> str:
    if not isinstance(value, Tensor):
        return f"<{type(value).__name__} @{node.id}>"
    is_number = value.numel == 1 and value.quantizer is None
    return f"<Tensor @{node.id} {value.dtype} {literal(value) if is_number else format_sizes(value.sizes)}>"


def _declaration(value: Value) -> str:
    return f"%{value.name} : {value.type}"


def _names(values: Sequence[Value]) -> str:
    return ", ".join(f"%{value.name}" for value in values)


def _attribute(value: Any) -> str:
    return str(int(value)) if isinstance(value, bool) else literal(value)


def literal(value: Any) -> str:
    """A constant as IR text has it. A tensor is only `<Tensor>` unless it can be printed briefly and exactly."""
    match value:
        case float():
            return repr(value).removesuffix("0") if repr(value).endswith(".0") else repr(value)
        case complex():
            return f"{literal(value.real)}{'' if repr(value.imag).startswith('-') else '+'}{literal(value.imag)}j"
        case str() | Device():
            return f'"{_escape(str(value))}"'
        case Tensor() if value.numel == 1 and value.quantizer is None:
            return f"{{{_attribute(value.to_numpy().item())}}}"
        case Tensor():
            return _small_tensor(value) or "<Tensor>"
        case list() if any(isinstance(item, Tensor) for item in value):
            return "[<Tensors>]"
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case tuple():
            return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
        case dict():
            return f"{{{', '.join(f'{literal(key)}: {literal(item)}' for key, item in value.items())}}}"
        case Object():
            return f"object({value.class_name})"
        case EnumMember():
            return f"{value.class_name}.{value.name}"
        case Missing():
            return value.text
        case None | int() | Type():
            return str(value)
    raise TypeError(f"a {type(value).__name__} has no form in IR text")


def _small_tensor(tensor: Tensor) -> str | None:
    """A few whole numbers, in PyTorch's form."""
    if tensor.numel > 10 or tensor.rank > (2 if tensor.numel else 3) or tensor.quantizer or tensor.dtype.is_complex:
        return None
    numbers = tensor.to_numpy().ravel().tolist()
    if not all(abs(number) < 1e8 and number == int(number) for number in numbers):
        return None
    elements = "".join(f" {number:.0f} " for number in numbers)
    return f"{elements}[ CPU{tensor.dtype.ir_name}Type{{{','.join(map(str, tensor.sizes))}}} ]"


def _escape(text: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        character = found[0]
        if character in '\\"' or character in ESCAPES:
            return "\\" + ESCAPES.get(character, character)
        return "".join(f"\\{byte:03o}" for byte in character.encode())

    return _NEEDS_ESCAPE.sub(escaped, text)
