"""Exported nodes that are plain operators, or arithmetic on sizes."""

from collections.abc import Sequence

from inspector.formats.export.encoding import Json, elements, identifier
from inspector.formats.export.frames import Frame, common_type
from inspector.ir import types
from inspector.ir.graph import STRUCTURAL, Value
from inspector.ir.schema import Schema
from inspector.ir.schema_table import means_the_same, resolve, result_types, schema_named
from inspector.ir.types import Type

_RENAMED = {f"aten::sym_{name}": f"aten::{name}" for name in ("size", "numel", "stride", "storage_offset")}
ARITHMETIC = {
    **{name: f"aten::{name}" for name in ("add", "sub", "mul", "floordiv", "pow", "neg", "floor", "ceil")},
    **{name: f"aten::{name}" for name in ("eq", "ne", "lt", "le", "gt", "ge", "sqrt", "round")},
    **{name: f"aten::__{name}__" for name in ("and", "or", "not", "xor", "lshift", "rshift")},
    **{name: f"prim::{name}" for name in ("min", "max", "abs")},
    "truediv": "aten::div",
    "mod": "aten::remainder",
}
_CONVERSIONS = ("int", "float", "trunc", "pos")


def add_operator(frame: Frame, node: Json) -> None:
    """An operator that is not in the table becomes a node without a schema, so that the program still opens."""
    target = node["target"]
    if target == "torch.ops.higher_order.with_effects":
        # Tokens keep effects in order, which the order of our nodes does already.
        token, operator, *arguments = node["inputs"]
        frame.bind(node["outputs"][0], frame.value(token["arg"]))
        target = operator["arg"]["as_operator"]
        node = {"target": target, "inputs": arguments, "outputs": node["outputs"][1:]}
    if not target.startswith("torch.ops.") and _add_arithmetic(frame, node):
        return
    kind, schema = _names(target)[0], schema_of(target)
    if kind in STRUCTURAL:
        raise ValueError(f"{target} is not an operator")
    inputs = _arguments(frame, schema, node["inputs"]) if schema else None
    if inputs is None:
        schema, inputs = None, [frame.value(argument["arg"]) for argument in node["inputs"]]
    given = tuple(types.unshaped(value.type) for value in inputs)
    results = result_types(schema, given, True) if schema else None
    outputs = node["outputs"]
    if results == ():
        outputs = []
    made = frame.editor.insert(
        kind,
        inputs,
        [_output_type(frame, output, results[index] if results else None) for index, output in enumerate(outputs)],
        names=["" if elements(output) is not None else frame.name_of(output) for output in outputs],
        schema=None if schema is None or results is None else as_printed(schema, given, results),
    )
    for output, value in zip(outputs, made.outputs, strict=True):
        _bind(frame, output, value)


def schema_of(target: str) -> Schema | None:
    """The schema of a target such as `torch.ops.aten.add.Tensor`, if the table has it."""
    return schema_named(".".join(_names(target)))


def _names(target: str) -> tuple[str, str]:
    namespace, name, overload = [*map(identifier, target.removeprefix("torch.ops.").split(".")), "", ""][:3]
    return kind_of(f"{namespace or '_'}::{name or '_'}"), overload or "default"


def kind_of(name: str) -> str:
    """TorchScript's name for an operator of an exported graph."""
    return _RENAMED.get(name, name)


def _arguments(frame: Frame, schema: Schema, saved: Sequence[Json]) -> list[Value] | None:
    """All of the schema's arguments; None if the saved ones are those of another release's schema."""
    given = {argument["name"] or schema.arguments[index].name: argument["arg"] for index, argument in enumerate(saved)}
    if given.keys() - schema.positions.keys() or not all(a.has_default or a.name in given for a in schema.arguments):
        return None
    inputs = [
        frame.value(given[formal.name], formal.type, formal.length)
        if formal.name in given
        else frame.constant(formal.default, types.members(formal.type)[0] if type(formal.default) is list else None)
        for formal in schema.arguments
    ]
    numbers = [value for value, formal in zip(inputs, schema.arguments, strict=True) if formal.type == types.TENSOR]
    if numbers and all(value.type in (types.INT, types.FLOAT, types.BOOL) for value in numbers):
        # `mul.Tensor(2, 3)` returns a tensor, but would be printed like the product of two ints.
        inputs[inputs.index(numbers[0])] = frame.editor.call("aten::tensor", numbers[0]).output
    return inputs


def as_printed(schema: Schema, given: tuple[Type, ...], results: tuple[Type, ...]) -> Schema:
    """Export writes `add.Tensor(x, 1)` where TorchScript would find `add.Scalar`, which means the same."""
    found = resolve(schema.name, given)
    return found[0] if found and found[1] == results and means_the_same(found[0], schema) else schema


def _output_type(frame: Frame, output: Json, declared: Type | None) -> Type:
    if declared and not isinstance(declared, types.UnionType) and ("as_none" in output or elements(output) is not None):
        return declared
    return types.ListType(types.TENSOR) if elements(output) is not None else frame.type_of(output)


def _bind(frame: Frame, output: Json, value: Value) -> None:
    items = elements(output)
    if items is None:
        frame.bind(output, value)
    elif items:
        item_types, names = list(map(frame.type_of, items)), list(map(frame.name_of, items))
        unpacked = frame.editor.insert("prim::ListUnpack", [value], item_types, names=names)
        for item, part in zip(items, unpacked.outputs, strict=True):
            frame.bind(item, part)


def arithmetic_schema(name: str, given: tuple[Type, ...]) -> Schema | None:
    """TorchScript's own power of two ints is a float, which loses digits past 2**53."""
    if name == "pow" and given == (types.INT, types.INT):
        return schema_named("aten::pow.int_to_int")
    found = resolve(ARITHMETIC[name], given)
    return found[0] if found else None


def _add_arithmetic(frame: Frame, node: Json) -> bool:
    """Python's operators on sizes, such as `_operator.add` and `torch.sym_max`, as TorchScript's on numbers."""
    name = node["target"].rpartition(".")[2].strip("_").removeprefix("sym_")
    if name not in (*ARITHMETIC, *_CONVERSIONS, "ite"):
        return False
    editor = frame.editor
    (output,) = node["outputs"]
    inputs = [frame.value(argument["arg"]) for argument in node["inputs"]]
    if name in _CONVERSIONS:
        (result,) = inputs
    elif name == "ite":
        choice = editor.insert("prim::If", inputs[:1], [common_type(inputs[1:])], names=[frame.name_of(output)])
        for value in inputs[1:]:
            editor.set_results(editor.add_block(choice), [value])
        result = choice.output
    else:
        if not (schema := arithmetic_schema(name, tuple(value.type for value in inputs))):
            return False
        result = editor.insert(schema.name, inputs, names=[frame.name_of(output)], schema=schema).output
    frame.bind(output, frame.converted(result, frame.type_of(output)))
    return True
