"""Joining, indexing, scattering, reducing and sorting, on cases small enough to check by eye."""

import numpy as np
import pytest

from inspector.errors import CannotRunError
from inspector.ir.values import tensors_in
from inspector.runtime.context import Context
from tests.runtime.nn.calling import call

A = np.array([[3, 1, 3], [0, 5, 4]])
ROW = np.float32([1, 2, 3])
AT = np.array([0, 0, 2])


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("cat", ([A, np.zeros(0, np.int64), A[:, :1]], 1), [[[3, 1, 3, 3], [0, 5, 4, 0]]]),
        ("stack", ([ROW, -ROW], 1), [[[1, -1], [2, -2], [3, -3]]]),
        ("index.Tensor", (A, [None, np.array([-1, 0])]), [[[3, 3], [4, 0]]]),
        ("index.Tensor", (A, [A > 3]), [[5, 4]]),
        ("gather", (A, 1, np.array([[2], [1]])), [[[3], [5]]]),
        ("index_put", (ROW, [AT], ROW, True), [[4, 2, 6]]),
        ("scatter_add", (ROW, 0, AT, ROW), [[4, 2, 6]]),
        ("scatter_reduce.two", (ROW * 10, 0, AT, ROW, "mean", False), [[1.5, 20, 3]]),
        ("slice_scatter", (ROW, np.float32([9]), 0, 1, 2), [[1, 9, 3]]),
        ("masked_scatter", (ROW, ROW != 2, -ROW), [[-1, 2, -2]]),
        ("constant_pad_nd", (ROW, [-1, 2], 7), [[2, 3, 7, 7]]),
        ("roll", (ROW, [1], [0]), [[3, 1, 2]]),
        ("repeat_interleave.self_Tensor", (ROW, AT), [[3, 3]]),
        ("triu", (A, 1), [[[0, 1, 3], [0, 0, 4]]]),
        ("sum", (np.uint8([200, 200]),), [400]),
        ("mean.dim", (ROW, []), [2]),
        ("var.correction", (ROW,), [1]),
        ("any.dims", (A, []), [(A != 0).tolist()]),
        ("logsumexp", (np.float32([1000, -np.inf]), [0]), [1000]),
        ("cumsum", (A, 1), [[[3, 4, 7], [0, 5, 9]]]),
        ("max.dim", (A, 1), [[3, 5], [0, 1]]),
        ("sort", (A[0], 0, True), [[3, 3, 1], [0, 2, 1]]),
        ("topk", (A[1], 2), [[5, 4], [1, 2]]),
        ("_unique2", (A[0], True, True, True), [[1, 3], [1, 0, 1], [1, 2]]),
        ("nonzero", (A[:, 0],), [[[0]]]),
        ("arange.start_step", (5, 0, -2), [[5, 3, 1]]),
        ("linspace", (0, 1, 3), [[0, 0.5, 1]]),
        ("tensor", ([[1.5], [2.0]],), [[[1.5], [2]]]),
        ("fft_rfft", (np.float32([1, 0, -1, 0]),), [[0, 2, 0]]),
    ],
)
def test_values(name, arguments, expected):
    assert [x.array.tolist() for x in tensors_in(call(name, *arguments))] == expected


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("cat", ([A, A.T], 0), "must match"),
        ("gather", (A, 1, np.array([[-1]])), "out of range"),
        ("index_select", (A, 0, np.array([2])), "out of range"),
        ("index.Tensor", (A, [ROW]), "int64"),
        ("sum.dim_IntList", (A, [1, -1]), "twice"),
        ("mean", (A,), "floating-point"),
        ("split_with_sizes", (ROW, [1, 1]), "do not make up"),
    ],
)
def test_mistakes_raise(name, arguments, message):
    with pytest.raises((IndexError, ValueError), match=message):
        call(name, *arguments)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("zeros", ([2**20, 2**20],)),
        ("arange", (2**40,)),
        ("rand", ([2**40],)),
        ("repeat", (ROW, [2**40])),
        ("expand", (ROW, [2**40, 3])),
        ("constant_pad_nd", (ROW, [2**40, 0])),
        ("repeat_interleave.self_int", (ROW, 2**40)),
        ("one_hot", (AT, 2**40)),
        ("chunk", (ROW[:0], 2**40)),
        ("add.Tensor", (np.zeros((2**17, 1)), np.zeros(2**17))),
    ],
)
def test_absurd_sizes_are_refused_before_they_are_allocated(name, arguments):
    with pytest.raises(CannotRunError, match="limit"):
        call(name, *arguments)


@pytest.mark.parametrize(
    ("name", "arguments", "mean", "deviation"),
    [
        ("rand", ([4000],), 0.5, 12**-0.5),
        ("randn", ([4000],), 0, 1),
        ("randint.low", (2, 4, [4000]), 2.5, 0.5),
        ("normal_", (np.zeros(4000), 3.0, 0.5), 3, 0.5),
        ("uniform_", (np.zeros(4000), -1.0, 1.0), 0, 3**-0.5),
        ("random_.to", (np.zeros(4000), 2), 0.5, 0.5),
        ("bernoulli", (np.full(4000, 0.2),), 0.2, 0.4),
        ("exponential_", (np.zeros(4000), 2.0), 0.5, 0.5),
        ("multinomial", (np.float32([4, 1, 0]), 4000, True), 0.2, 0.4),
        ("multinomial", (np.float32([[4, 1, 0]] * 4000), 1), 0.2, 0.4),
    ],
)
def test_random_operators_follow_their_distribution_and_the_seed(name, arguments, mean, deviation):
    first, again, other = (call(name, *arguments, context=Context(seed=seed)).array for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
    assert (first.mean(), first.std()) == pytest.approx((mean, deviation), abs=0.05)


def test_rand_stays_below_1_in_half_precision():
    assert call("rand", [20_000], dtype=5).array.max() < 1
