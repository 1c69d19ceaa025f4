"""Checking that a program is well formed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspector.ir import types
from inspector.ir.families import CONSTRUCTORS
from inspector.ir.graph import CALLS, REGIONS, Block, Node, Use, Value
from inspector.ir.program import Program, call_arguments
from inspector.ir.schema_table import result_types
from inspector.ir.types import Type
from inspector.ir.values import Missing, Object, walk

_BLOCKS = {"prim::If": 2, "prim::Loop": 1} | dict.fromkeys(REGIONS, 1)
# The numbers of inputs and outputs, where they are fixed.
_ARITIES: dict[str, tuple[int | None, int | None]] = {
    "prim::Constant": (0, 1),
    "prim::Uninitialized": (0, 1),
    "prim::CreateObject": (0, 1),
    "prim::If": (1, None),
    "prim::SetAttr": (2, 0),
    "prim::TupleIndex": (2, 1),
    **dict.fromkeys(("prim::ListConstruct", "prim::TupleConstruct", "prim::DictConstruct"), (None, 1)),
    **dict.fromkeys(("prim::ListUnpack", "prim::TupleUnpack"), (1, None)),
    **dict.fromkeys(("prim::GetAttr", "prim::TupleSlice", "prim::isinstance", "prim::unchecked_cast"), (1, 1)),
}
_ATTRIBUTES: dict[str, dict[str, type]] = {
    **{kind: {"name": str} for kind in ("prim::GetAttr", "prim::SetAttr", "prim::CallMethod")},
    "prim::TupleSlice": {"beg": int, "end": int},
    "prim::isinstance": {"types": list},
    "prim::Autocast": {"device": str, "dtype": int, "enabled": int},
}


@dataclass(frozen=True, slots=True)
class Flaw:
    message: str
    node: Node | None = None

    def __str__(self) -> str:
        return f"{self.node.kind}: {self.message}" if self.node else self.message


def verify(program: Program, every_function: bool = True) -> Flaw | None:
    """The first flaw of the program, or of its entry graph and module tree alone; None if it is well formed."""
    return next(_program_flaws(program, every_function), None)


def _program_flaws(program: Program, every_function: bool) -> Iterator[Flaw]:
    for graph in program.functions.values() if every_function else (program.graph,):
        yield from _block_flaws(program, graph.block, set())
    for path, held in walk(program.root):
        if isinstance(held, Object) and held.class_name in program.classes:
            for name in program.classes[held.class_name].attributes.keys() - held.slots.keys():
                yield Flaw(
                    f"{path or 'the root module'} has no slot for the attribute {name} of its class {held.class_name}"
                )


def _block_flaws(program: Program, block: Block, visible: set[Value]) -> Iterator[Flaw]:
    nodes = [block.head, *block.nodes, block.tail]
    for node in nodes:
        for position, value in enumerate(node.inputs):
            if value not in visible:
                yield Flaw(f"{value!r} is used where it is not defined", node)
            if Use(node, position) not in value.uses:
                yield Flaw(f"the use list of {value!r} lacks this node", node)
        for inner in node.blocks:
            yield from _block_flaws(program, inner, visible)
        if message := node_flaw(program, node):
            yield Flaw(message, node)
        for value in node.outputs:
            visible.add(value)
            if not all(user.alive and user.inputs[at : at + 1] == (value,) for user, at in value.uses):
                yield Flaw(f"the use list of {value!r} has a use that is gone", node)
    for node in nodes:
        visible.difference_update(node.outputs)


def node_flaw(program: Program, node: Node) -> str | None:
    """What is wrong with one node's arguments, results or blocks."""
    kind = node.kind
    if node.schema:
        return _operator_flaw(node)
    for what, wanted, found in zip(
        ("inputs", "outputs"), _ARITIES.get(kind, ()), (node.inputs, node.outputs), strict=False
    ):
        if wanted is not None and wanted != len(found):
            return f"the number of its {what} must be {wanted}, not {len(found)}"
    for name, python_type in _ATTRIBUTES.get(kind, {}).items():
        if not isinstance(node.attributes.get(name), python_type):
            return f"it needs the attribute {name}"
    if kind in _BLOCKS:
        return _control_flaw(node)
    if kind in CALLS:
        return _call_flaw(program, node)
    if kind in ("prim::GetAttr", "prim::SetAttr"):
        return _attribute_flaw(program, node)
    return _container_flaw(node)


def _operator_flaw(node: Node) -> str | None:
    assert node.schema is not None
    results = result_types(node.schema, tuple([types.unshaped(value.type) for value in node.inputs]), True)
    if results is None:
        return f"its arguments ({', '.join(str(value.type) for value in node.inputs)}) do not fit {node.schema}"
    if node.blocks:
        return "it cannot have blocks"
    if node.schema.variadic_results:
        return None
    if len(results) != len(node.outputs):
        return f"the number of its outputs must be {len(results)}, not {len(node.outputs)}"
    for result, value in zip(results, node.outputs, strict=True):
        if not types.is_subtype(result, value.type) and not types.is_subtype(value.type, result):
            return f"it returns {result}, but {value!r} has the type {value.type}"
    return None


def _control_flaw(node: Node) -> str | None:
    if len(node.blocks) != _BLOCKS[node.kind]:
        return f"the number of its blocks must be {_BLOCKS[node.kind]}, not {len(node.blocks)}"
    outputs = [value.type for value in node.outputs]
    if node.kind == "prim::Loop":
        (body,) = node.blocks
        carried = [value.type for value in body.parameters[1:]]
        return (
            _mismatch("inputs", node.inputs, [types.INT, types.BOOL, *carried])
            or _mismatch("body's parameters", body.parameters, [types.INT, *outputs])
            or _mismatch("body's results", body.results, [types.BOOL, *carried])
        )
    problems = [_mismatch("inputs", node.inputs, [types.BOOL] if node.kind == "prim::If" else [])]
    for block in node.blocks:
        problems += (
            _mismatch("block's parameters", block.parameters, []),
            _mismatch("block's results", block.results, outputs),
        )
    return next(filter(None, problems), None)


def _call_flaw(program: Program, node: Node) -> str | None:
    if not node.inputs:
        return "it needs something to call"
    callee = program.callee(node)
    if callee is None:
        return None
    return _mismatch("arguments", call_arguments(node), [value.type for value in callee.parameters]) or _mismatch(
        "callee's results", callee.results, [value.type for value in node.outputs]
    )


def _attribute_flaw(program: Program, node: Node) -> str | None:
    receiver, name = node.inputs[0].type, node.attributes["name"]
    if not isinstance(receiver, types.ClassType):
        return f"{node.inputs[0]!r} is not an object"
    definition = program.classes.get(receiver.name)
    return (
        f"the class {receiver.name} has no attribute {name}"
        if definition and name not in definition.attributes
        else None
    )


def _container_flaw(node: Node) -> str | None:
    match node.kind, (node.outputs[0].type if node.kind in CONSTRUCTORS else None):
        case "prim::ListConstruct", types.ListType(element):
            return _mismatch("elements", node.inputs, [element] * len(node.inputs))
        case "prim::TupleConstruct", types.TupleType(elements):
            return _mismatch("elements", node.inputs, elements)
        case "prim::DictConstruct", types.DictType(key, value):
            return _mismatch("keys and values", node.inputs, [key, value] * (len(node.inputs) // 2))
        case "prim::ListConstruct" | "prim::TupleConstruct" | "prim::DictConstruct", other:
            return f"it cannot make a {other}"
        case "prim::TupleUnpack", _:
            held = node.inputs[0].type
            if not isinstance(held, types.TupleType) or len(held.elements) != len(node.outputs):
                return f"a {held} cannot be unpacked into {len(node.outputs)} values"
        case "prim::Constant", _ if node.output.type != types.FUNCTION:
            constant = node.output.constant
            if not isinstance(constant, Missing) and not types.is_instance(constant, node.output.type):
                return f"its value is not of the type {node.output.type}"
    return None


def _mismatch(what: str, values: Sequence[Value], wanted: Sequence[Type]) -> str | None:
    if len(values) != len(wanted):
        return f"the number of its {what} must be {len(wanted)}, not {len(values)}"
    for value, type_ in zip(values, wanted, strict=True):
        if not types.is_subtype(value.type, type_):
            return f"among its {what}, {value!r} has the type {value.type} where {type_} is needed"
    return None
