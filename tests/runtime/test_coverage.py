"""What the operator table must hold."""

from inspector.ir.schema_table import operator_names, overloads
from inspector.ir.types import TENSOR
from inspector.runtime.operators import operator_for

CORE = [schema for name in operator_names() for schema in overloads(name) if "core" in schema.tags]


def test_every_core_overload_has_a_kernel():
    assert len(CORE) > 180
    assert [schema.full_name for schema in CORE if not operator_for(schema)] == []


def test_every_core_overload_that_returns_a_tensor_has_a_shape_rule():
    returning = [schema for schema in CORE if schema.results[0].type == TENSOR]
    assert [schema.full_name for schema in returning if not operator_for(schema).shape] == []
