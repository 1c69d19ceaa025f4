"""Shape rules say as much as partial knowledge allows, and no more."""

import pytest

from inspector.ir.dtypes import DType
from inspector.ir.types import TensorType
from inspector.runtime.unknown import UNKNOWN, Undecided
from tests.runtime.nn.calling import predict

ANY_RANK = TensorType(DType.FLOAT32)


def floats(*sizes):
    return TensorType(DType.FLOAT32, sizes)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("add.Tensor", (floats(None, 1, None), floats(3, 1)), floats(None, 3, None)),
        ("add.Tensor", (floats(None), floats(3)), floats(3)),
        ("add.Tensor", (floats(3), ANY_RANK), ANY_RANK),
        ("lt.Scalar", (TensorType(None, (2,)), UNKNOWN), TensorType(DType.BOOL, (2,))),
        ("view", (ANY_RANK, [UNKNOWN, -1, 4]), floats(None, None, 4)),
        ("view", (floats(2, 6), [-1, 4]), floats(3, 4)),
        ("flatten.using_ints", (ANY_RANK, 1), floats(None, None)),
        ("permute", (ANY_RANK, [1, 0]), floats(None, None)),
        ("transpose.int", (floats(2, 3), UNKNOWN, 0), floats(None, None)),
        ("squeeze.dim", (floats(None, 3), 0), ANY_RANK),
        ("squeeze.dim", (floats(None, 1), 1), floats(None)),
        ("slice.Tensor", (floats(5, None), 1, 0, 2), floats(5, None)),
        ("expand", (floats(1, 3), [UNKNOWN, UNKNOWN]), floats(None, 3)),
        ("cat", ([floats(2, None), floats(3, 4)], 0), floats(5, 4)),
        ("cat", ([floats(None), ANY_RANK], 0), ANY_RANK),
        ("cat", ([floats(None), floats(3, 4)], 0), floats(None, 4)),
        ("mean.dim", (floats(None, 8, None, None), [2, 3], True), floats(None, 8, 1, 1)),
        ("sum", (TensorType(DType.BOOL),), TensorType(DType.INT64, ())),
        ("index.Tensor", (floats(5, 6), [TensorType(None, (5, 6))]), ANY_RANK),
        ("split_with_sizes", (floats(None, 4), [1, UNKNOWN]), [floats(1, 4), floats(None, 4)]),
        ("dim", (floats(None, None),), 2),
        ("numel", (floats(None, 0),), 0),
        ("prim::dtype", (ANY_RANK,), 6),
    ],
)
def test_partial_knowledge(name, arguments, expected):
    assert predict(name, *arguments) == expected


def test_sizes_that_are_not_known_come_as_unknown():
    assert repr(predict("size", floats(None, 3))) == "[?, 3]"


def test_the_number_of_chunks_depends_on_the_size():
    with pytest.raises(Undecided):
        predict("chunk", floats(None), 3)
