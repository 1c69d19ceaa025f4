import numpy as np
import pytest

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.runtime.promotion import element, inferred_type, result_type
from inspector.runtime.unknown import UNKNOWN


def vector(dtype):
    return Tensor.empty([2], dtype)


def scalar(dtype):
    return Tensor.empty([], dtype)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (vector(DType.FLOAT16), 2.5, DType.FLOAT16),
        (vector(DType.UINT8), 300, DType.UINT8),
        (vector(DType.INT32), 2.5, DType.FLOAT32),
        (vector(DType.BOOL), 1, DType.INT64),
        (vector(DType.FLOAT16), scalar(DType.FLOAT64), DType.FLOAT16),
        (vector(DType.INT64), scalar(DType.FLOAT64), DType.FLOAT64),
        (scalar(DType.FLOAT16), scalar(DType.FLOAT64), DType.FLOAT64),
        (vector(DType.FLOAT16), vector(DType.BFLOAT16), DType.FLOAT32),
        (vector(DType.FLOAT64), 1j, DType.COMPLEX128),
    ],
)
def test_weaker_operands_only_raise_the_category(a, b, expected):
    assert result_type(a, b) is result_type(b, a) is expected


def test_an_unknown_rank_matters_only_where_it_could_change_the_answer():
    half, double = TensorType(DType.FLOAT16, (None,)), TensorType(DType.FLOAT64)
    assert inferred_type(half, double) is None
    assert inferred_type(half, TensorType(DType.INT64)) is DType.FLOAT16
    assert inferred_type(double, 2.5) is DType.FLOAT64


def test_an_unknown_number_may_be_of_any_kind():
    assert inferred_type(TensorType(DType.INT64, (3,)), UNKNOWN) is None


def test_a_quantized_dtype_is_not_promoted_by_a_number():
    assert inferred_type(TensorType(DType.QUINT8, (3,)), 0.0, 6.0) is DType.QUINT8


@pytest.mark.parametrize(("number", "dtype"), [(300, DType.UINT8), (-1e9, DType.FLOAT16), (np.inf, DType.INT64)])
def test_a_fill_value_must_fit(number, dtype):
    with pytest.raises(ValueError, match="overflow"):
        element(number, dtype)
