import numpy as np
import pytest

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.runtime import layouts

SIZES, PLANES, PIXELS = (2, 3, 4, 5), (60, 20, 5, 1), (60, 1, 15, 3)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (((SIZES, PIXELS), (SIZES, PLANES)), PIXELS),
        (((SIZES, PLANES), (SIZES, PIXELS)), PLANES),
        ((((3, 1, 1), (1, 1, 1)), (SIZES, PIXELS)), PIXELS),
        (((SIZES, (120, 2, 30, 6)), ((), ())), PIXELS),
    ],
)
def test_the_first_input_with_an_opinion_orders_a_pointwise_result(inputs, expected):
    assert layouts.pointwise_strides(SIZES, inputs) == expected


def test_a_format_is_suggested_despite_gaps():
    gapped = Tensor.empty(SIZES, DType.FLOAT32, (120, 2, 30, 6))
    assert layouts.suggested_format(gapped) == layouts.CHANNELS_LAST
    assert not layouts.has_format(gapped, layouts.CHANNELS_LAST)
    assert layouts.copy_strides(gapped) == PIXELS


def test_a_result_is_copied_only_when_its_layout_is_wrong():
    array = np.arange(6.0).reshape(2, 3)
    assert np.shares_memory(layouts.laid_out(array).array, array)
    transposed = layouts.laid_out(array, (1, 2))
    assert not np.shares_memory(transposed.array, array)
    assert transposed.array.tolist() == array.tolist()
