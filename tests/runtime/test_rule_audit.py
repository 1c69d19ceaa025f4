"""The audit of shape rules must itself catch the mistakes that it is there for."""

from dataclasses import replace

import pytest

from inspector.ir.dtypes import DType
from inspector.ir.schema_table import schema_named
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.runtime.binding import bind
from inspector.runtime.operators import operator_for
from tests.runtime.rule_audit import audit, described

NEG = operator_for(schema_named("aten::neg.default"))
X = Tensor.empty([2, 3], DType.FLOAT64)


@pytest.mark.parametrize(
    "rule",
    [
        lambda x, /: TensorType(x.dtype, x.sizes and x.sizes[::-1]),
        lambda x, /: TensorType(x.dtype or DType.FLOAT32, x.sizes),
        lambda x, /: TensorType(x.dtype, x.sizes or ()),
    ],
    ids=["wrong sizes", "guesses a dtype", "takes an unknown rank for 0"],
)
def test_an_unsound_rule_is_caught(rule):
    assert audit(NEG, described([X]), X) is None
    assert "claims" in audit(replace(NEG, shape=bind(rule, NEG.schema.arguments)), described([X]), X)
