"""The wrong functions that faults put in the place of sound ones."""

from collections.abc import Mapping
from dataclasses import replace

from inspector.analysis import effects
from inspector.analysis.dataflow import Facts
from inspector.ir.dtypes import DType
from inspector.ir.graph import Node, Value
from inspector.ir.program import Program
from inspector.ir.schema import Schema
from inspector.ir.values import Object
from inspector.passes.folding import modules
from inspector.passes.planning.policies import Place
from inspector.passes.rules import Applied, Rewrite

_UNANNOTATED = frozenset(
    f"aten::{name}"
    for name in ("flatten", "reshape", "reshape_as", "view_as", "expand_as", "contiguous", "detach", "pin_memory")
)


def schema_without_alias(schema: Schema) -> Schema:
    if schema.name not in _UNANNOTATED:
        return effects.true_schema(schema)
    return replace(schema, results=tuple(replace(result, alias=None) for result in schema.results))


def convolutions_by_suffix(program: Program) -> dict[str, list[Object]]:
    """The class is extended for the first instance that is met, and the next finds the attribute already there."""
    lookalikes = {name: objects[:1] for name, objects in modules.instances(program).items() if name.endswith("Conv2d")}
    return lookalikes | modules.float_convolutions(program)


def one_sweep_is_enough(before: Facts, after: Facts) -> bool:
    return True


def cast_to_half_and_back(observer: Node, edit: Rewrite) -> Applied:
    def cast(value: Value) -> Value:
        return edit.call("aten::to", edit.call("aten::to", value, DType.FLOAT16.code).output, DType.FLOAT32.code).output

    layers = observer.output.users
    edit.replace(observer, cast(observer.inputs[0]))
    for layer in layers:
        with edit.before(layer):
            edit.set_input(layer, 0, cast(layer.inputs[0]))
    return Applied("Cast the layer's weight and its input to float16 and back.", "x′ = float32(float16(x))")


def place_of_first_output(value: Value, places: Mapping[Value, Place]) -> Place:
    first = next(output for output in value.node.outputs if output in places)
    if first is value:
        return places[value]
    return Place(places[first].offset, f"It starts where {first!r} does, since both are outputs of one node.")
