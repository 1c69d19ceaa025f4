"""Which results are views, copies or the input itself, and what they carry along."""

import numpy as np
import pytest

from inspector.ir.device import CPU, CUDA, MKLDNN, Device
from inspector.ir.dtypes import DType
from inspector.ir.tensor import PerChannel, PerTensor, Tensor
from inspector.runtime.context import Context
from tests.runtime.nn.calling import call, operator_named


def cube():
    return Tensor.of(np.arange(24, dtype=np.float32).reshape(2, 3, 4).copy())


VIEWS = [
    ("select.int", (1, -1), lambda a: a[:, -1]),
    ("slice.Tensor", (2, 1, 2**63 - 1, 2), lambda a: a[..., 1::2]),
    ("narrow", (1, -2, 2), lambda a: a[:, 1:]),
    ("permute", ([2, 0, 1],), lambda a: a.transpose(2, 0, 1)),
    ("transpose.int", (0, 1), lambda a: a.swapaxes(0, 1)),
    ("movedim.int", (0, -1), lambda a: np.moveaxis(a, 0, -1)),
    ("unsqueeze", (0,), lambda a: a[None]),
    ("expand", ([5, -1, -1, -1],), lambda a: np.stack([a] * 5)),
    ("diagonal", (1, 1, 2), lambda a: a.diagonal(1, 1, 2)),
    ("unfold", (2, 2, 2), lambda a: a.reshape(2, 3, 2, 2)),
    ("view", ([2, 3, -1, 2],), lambda a: a.reshape(2, 3, 2, 2)),
    ("detach", (), lambda a: a),
]


@pytest.mark.parametrize(("name", "rest", "expected"), VIEWS)
def test_a_view_shares_the_storage(name, rest, expected):
    x = cube()
    view = call(name, x, *rest)
    assert view.storage is x.storage
    np.testing.assert_array_equal(view.array, expected(x.array))


def per_channel():
    x = Tensor.of(np.arange(24, dtype=np.int8).reshape(2, 3, 4).copy())
    x.dtype, x.quantizer = DType.QINT8, PerChannel(np.array([0.5, 2.0, 8.0]), np.array([0, 1, 2]), 1)
    return x


@pytest.mark.parametrize(("name", "rest", "expected"), [*VIEWS, ("clone", (), lambda a: a)])
def test_a_view_of_a_quantized_tensor_means_the_same_values(name, rest, expected):
    x = per_channel()
    np.testing.assert_array_equal(call(name, x, *rest).to_numpy(), expected(x.to_numpy()))


def test_channels_of_a_quantized_tensor_can_be_picked_but_not_scattered():
    assert call("select.int", per_channel(), 1, 1).quantizer == PerTensor(2.0, 1)
    with pytest.raises(ValueError, match="mix the channels"):
        call("view", per_channel(), [3, 8])


def test_reshape_copies_where_view_raises():
    turned = call("transpose.int", cube(), 0, 1)
    assert call("reshape", turned, [3, 2, 2, 2]).storage is turned.storage
    assert call("reshape", turned, [6, 4]).storage is not turned.storage
    with pytest.raises(ValueError, match="use reshape"):
        call("view", turned, [6, 4])


@pytest.mark.parametrize(
    ("name", "rest"),
    [("contiguous", ()), ("flatten.using_ints", (1, 1)), ("to.dtype", (6,)), ("type_as", (cube(),)), ("cpu", ())],
)
def test_with_nothing_to_do_the_input_itself_comes_back(name, rest):
    x = cube()
    assert call(name, x, *rest) is x


def test_an_in_place_view_changes_the_tensor_and_a_copying_one_does_not_alias():
    x = cube()
    assert operator_named("unsqueeze_")([x, 1], Context()) is x
    assert x.sizes == (2, 1, 3, 4)
    assert call("squeeze_copy", x).storage is not x.storage


def test_as_strided_stays_inside_the_storage():
    with pytest.raises(ValueError, match="do not fit"):
        call("as_strided", cube(), [5, 5], [5, 1])


def test_pieces_are_views_and_chunk_may_give_fewer_than_asked():
    x = cube()
    pieces = call("chunk", x, 3, 2)
    assert [(piece.sizes[2], piece.offset, piece.storage) for piece in pieces] == [(2, 0, x.storage), (2, 2, x.storage)]


@pytest.mark.parametrize(
    ("name", "rest", "device"),
    [("cuda", (), CUDA), ("to_mkldnn", (), MKLDNN), ("to.prim_Device", (Device("cuda", 1),), Device("cuda", 1))],
)
def test_a_transfer_is_a_copy(name, rest, device):
    x = cube()
    moved = call(name, x, *rest)
    assert (moved.device, x.device) == (device, CPU)
    assert moved.storage is not x.storage
    assert call("view_as", moved, x).device == device
    assert call("type_as", x, moved).device == device
    assert call("copy_", x, moved).device == CPU
