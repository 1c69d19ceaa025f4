import math

import numpy as np
import pytest

from inspector.errors import CannotRunError, RunError
from inspector.ir.dtypes import DType
from inspector.ir.tensor import PerTensor, Tensor
from inspector.runtime.kernels import special
from tests.runtime.nn.calling import call

INTS = np.array([-7, 7])


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("add.Tensor", (INTS, 1), np.array([-6, 8])),
        ("add.Scalar", (np.uint8([250]), 10), np.uint8([4])),
        ("sub.Scalar", (INTS, 1.5, 2), np.float32([-10, 4])),
        ("rsub.Scalar", (INTS, 1), np.array([8, -6])),
        ("div.Tensor", (1, np.array([2])), np.float32([0.5])),
        ("div.Scalar_mode", (INTS, 2, "floor"), np.array([-4, 3])),
        ("div.Scalar_mode", (INTS, 2, "trunc"), np.array([-3, 3])),
        ("remainder.Scalar", (INTS, 3), np.array([2, 1])),
        ("fmod.Scalar", (INTS, 3), np.array([-1, 1])),
        ("pow.Tensor_Tensor", (np.array([2, -1]), np.array([-1, -3])), np.array([0, -1])),
        ("mul.Scalar", (np.float16([0.25]), 1e5), np.float16([25000])),
        ("eq.Scalar", (np.float16([0.1]), 0.1), np.array([True])),
        ("clamp", (INTS, 0.5, None), np.float32([0.5, 7])),
        ("where.ScalarOther", (INTS > 0, np.float16([1, 2]), -1e9), np.float16([-np.inf, 2])),
        ("masked_fill.Scalar", (INTS, INTS > 0, 0), np.array([-7, 0])),
        ("sigmoid", (np.array([-1000, 0, 1000]),), np.float32([0, 0.5, 1])),
        ("sign", (np.float32([np.nan, -2]),), np.float32([0, -1])),
        ("round", (np.float32([0.5, 1.5]),), np.float32([0, 2])),
        ("abs", (np.complex64([3 + 4j]),), np.float32([5])),
        ("to.dtype", (np.float32([-1.5, 2.9]), DType.UINT8.code), np.uint8([255, 2])),
    ],
)
def test_values_and_dtypes(name, arguments, expected):
    np.testing.assert_array_equal(call(name, *arguments).array, expected, strict=True)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 5e-7), (np.float64, 1e-14)])
@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_erf_and_erfc_keep_their_relative_accuracy(name, dtype, tolerance):
    x = np.concatenate([np.linspace(-8, 8, 40_001), [1e-30, np.inf, -np.inf, np.nan]]).astype(dtype)
    result = getattr(special, name)(x)
    assert result.dtype == dtype
    np.testing.assert_allclose(result, [getattr(math, name)(point) for point in x.tolist()], rtol=tolerance)


def test_erf_reads_any_layout():
    x = np.linspace(-2, 2, 24, dtype=np.float32).reshape(2, 3, 4)
    for part in (x.transpose(2, 0, 1), x[:, ::2], np.broadcast_to(x[:, :1], x.shape)):
        np.testing.assert_array_equal(special.erf(part), special.erf(part.copy()))


@pytest.mark.parametrize("name", ["add_.Tensor", "mul_.Tensor", "sub_.Tensor", "copy_"])
def test_in_place_operators_refuse_what_pytorch_refuses(name):
    x = Tensor.of(np.arange(4.0))
    with pytest.raises(RunError, match="share part of their memory"):
        call(name, x.strided([3], [1], 1), x.strided([3], [1], 0))
    with pytest.raises(RunError, match="share one memory location"):
        call(name, x.strided([3], [0]), np.ones(3))
    with pytest.raises((RunError, ValueError)):
        call(name, x, np.ones((2, 4)))
    assert x.array.tolist() == [0, 1, 2, 3]
    assert call(name, x, x) is x


def test_an_in_place_result_must_fit_the_dtype():
    with pytest.raises(RunError, match="cannot be stored"):
        call("add_.Scalar", INTS, 0.5)


def test_integer_division_by_zero_raises():
    with pytest.raises(ZeroDivisionError):
        call("floor_divide", INTS, np.array([1, 0]))


@pytest.mark.parametrize(("name", "rest"), [("exp", ()), ("sub.Scalar", (1,)), ("cumsum", (0,)), ("tril", ())])
def test_raw_quantized_integers_are_never_computed_on(name, rest):
    x = Tensor.empty([2, 2], DType.QUINT8)
    x.quantizer = PerTensor(0.5, 3)
    with pytest.raises(CannotRunError, match="quantized"):
        call(name, x, *rest)
