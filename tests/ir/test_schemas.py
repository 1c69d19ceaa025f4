import pytest

from inspector.ir import types
from inspector.ir.schema import Alias
from inspector.ir.schema_table import operator_names, overloads, resolve, schema_named

TENSORS = types.ListType(types.TENSOR)


def test_every_schema_parses_and_has_a_name_of_its_own():
    names = [schema.full_name for name in operator_names() for schema in overloads(name)]
    assert len(set(names)) == len(names) > 4000


def test_annotations_and_defaults():
    chunk, add = schema_named("aten::chunk.default"), schema_named("aten::add.out")
    assert chunk.arguments[0].alias == Alias(frozenset("a"), escapes=True)
    assert chunk.results[0].alias == Alias(frozenset("a"), on_elements=True)
    assert [argument.name for argument in add.arguments if argument.is_out] == ["out"]
    assert schema_named("aten::conv2d.default").arguments[3].default == [1, 1]


@pytest.mark.parametrize(
    ("name", "arguments", "overload", "result"),
    [
        ("aten::add", (types.INT, types.FLOAT), "int_float", types.FLOAT),
        ("aten::add", (types.TENSOR, types.FLOAT, types.INT), "Scalar", types.TENSOR),
        ("aten::add", (TENSORS, TENSORS), "t", TENSORS),
        ("aten::__getitem__", (types.DictType(types.STR, TENSORS), types.STR), "Dict_str", TENSORS),
    ],
)
def test_resolution(name, arguments, overload, result):
    schema, results = resolve(name, arguments)
    assert (schema.overload, results) == (overload, (result,))


def test_a_type_variable_binds_once():
    assert resolve("aten::append", (TENSORS, types.STR)) is None
