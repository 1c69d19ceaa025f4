import numpy as np
import pytest

from inspector.ir.dtypes import DType
from inspector.ir.parser import parse_ir
from inspector.ir.tensor import Tensor
from inspector.runtime.kernels.quantized.conversion import quantize_per_channel, quantize_per_tensor
from inspector.workspace.tensors.grids import FLOAT16, grid_after, grid_of
from inspector.workspace.tensors.portrait import portray
from inspector.workspace.tensors.slicing import Slice, pooled
from tests.pipelines import program_of


def floats(*values):
    return Tensor.of(np.array(values, np.float32))


def tallies(portrait):
    return {name: (count, first) for name, count, first in portrait.tallies}


def test_what_is_not_finite_is_counted_and_kept_out_of_the_rest():
    portrait = portray(floats([1.5, np.nan, -np.inf], [np.inf, 4.5, np.nan]))
    assert tallies(portrait) == {"NaN": (2, (0, 1)), "infinite": (2, (0, 2))}
    assert portrait.statistics[:3] == (1.5, 4.5, 3)
    assert portrait.extremes == ((0, 0), (1, 1))
    assert portrait.histogram.counts.sum() == 2


def test_values_that_quantizing_would_clip_are_marked():
    x = floats(-1.2, -1.0, 0.0, 24.5, 24.54, 24.6, 90)
    grid = grid_of(quantize_per_tensor(x, 0.1, 10, DType.QUINT8.code))
    portrait = portray(x, grid)
    assert portrait.array("marked").tolist() == [True, False, False, False, False, True, True]
    assert tallies(portrait) == {"clipped": (3, (0,))}
    assert portrait.histogram.limits == pytest.approx((-1, 24.5))
    assert portrait.histogram.clipped.sum() == 3


def test_each_channel_clips_at_its_own_scale():
    x, scales = floats([100, 200], [100, 200]), Tensor.of(np.array([1.0, 2.0]))
    quantized = quantize_per_channel(x, scales, Tensor.of(np.zeros(2, np.int64)), 0, DType.QINT8.code)
    assert portray(x, grid_of(quantized)).array("marked").tolist() == [[False, True], [False, False]]
    assert portray(quantized).array("integers").tolist() == [[100, 127], [50, 100]]
    assert tallies(portray(quantized)) == {"saturated": (1, (0, 1))}


def test_zeros_at_the_end_of_the_range_have_lost_nothing():
    assert not portray(quantize_per_tensor(floats(0, 0, 1), 0.1, 0, DType.QUINT8.code)).tallies


def test_float16_ends_at_65504():
    assert tallies(portray(floats(65504, -65532, 1), FLOAT16)) == {"clipped": (1, (1,))}
    assert portray(floats(0.25, -0.5), FLOAT16).histogram.high == 0.25


@pytest.mark.parametrize(
    ("call", "reach"),
    [
        ("aten::quantize_per_tensor(%x, %s, %z, %quint8)", (-1, 126.5)),
        ("aten::fake_quantize_per_tensor_affine(%x, %s, %z, %z, %quint8)", (0, 5.5)),
        ("aten::_saturate_weight_to_fp16(%x)", (-65504, 65504)),
        ("aten::relu(%x)", None),
    ],
)
def test_the_grid_that_a_node_rounds_to(call, reach):
    *_, node = parse_ir(f"""graph(%x : Tensor):
      %s : float = prim::Constant[value=0.5]()
      %z : int = prim::Constant[value=2]()
      %quint8 : int = prim::Constant[value=13]()
      %y : Tensor = {call}
      return (%y)""").graph.walk()
    grid = grid_after(node, floats(1), [value.constant for value in node.inputs])
    assert (grid and grid.reach) == reach


def test_an_expanded_tensor_is_not_spelled_out():
    portrait = portray(floats(1, np.nan).strided((10**12, 2), (0, 1)))
    assert tallies(portrait) == {"NaN": (10**12, (0, 1))}
    assert portrait.array("values")[10**11, 0] == 1


def test_the_histogram_spans_all_of_float64():
    most = np.finfo(np.float64).max
    counts = portray(Tensor.of(np.array([-most, 0, most]))).histogram.counts
    assert np.flatnonzero(counts).tolist() == [0, len(counts) // 2, len(counts) - 1]


@pytest.mark.parametrize(
    ("fixed", "shape"),
    [
        ((None, 0, None, None), (2, 12)),
        ((1, None, None, None), (3, 4)),
        ((1, 0, None, 2), (1, 3)),
        ((1, 0, 2, 3), (1, 1)),
    ],
)
def test_a_slice_reads_as_numpy_does(fixed, shape):
    values = np.arange(24).reshape(2, 1, 3, 4)
    chosen = Slice(values.shape, fixed)
    want = values[tuple(slice(None) if place is None else place for place in fixed)].reshape(shape)
    assert chosen.shape == shape
    assert (chosen.take(values, *map(np.arange, shape)) == want).all()
    for cell in np.ndindex(shape):
        assert values[chosen.index_at(*cell)] == want[cell]
        assert chosen.cell_of(chosen.index_at(*cell)) == cell


def test_pooling_loses_no_outlier():
    grid = np.ones((100, 100))
    grid[37, 61], grid[99, 99] = -9, np.nan
    small = pooled(grid, 10, 10)
    assert small[3, 6] == -9
    assert np.isnan(small).sum() == 1


def test_values_are_shown_against_an_observers_range_and_against_blocks():
    graph = program_of("""
    graph(%x : Float(2, 4), %scale : Float(2, 2), %zero : Char(2, 2)):
      %seen : Tensor = inspector::observe[min=-1., max=2.](%x)
      %block : int[] = prim::Constant[value=[1, 2]]()
      %int8 : int = prim::Constant[value=1]()
      %none : NoneType = prim::Constant()
      %q : Tensor = torchao::quantize_affine(%x, %block, %scale, %zero, %int8, %none, %none)
      return (%seen, %q)""").graph
    observer, *_, quantizer = graph.block.nodes
    x, scale = Tensor.of(np.ones((2, 4), "f4")), Tensor.of(np.float32([[1, 0.5], [0.25, 0.125]]))
    assert grid_after(observer, x, [x]).reach == (-1, 2)
    grid = grid_after(quantizer, x, [x, [1, 2], scale, Tensor.of(np.zeros((2, 2), "i1")), 1, None, None])
    assert grid.steps(x.array).tolist() == [[1, 1, 2, 2], [4, 4, 8, 8]] and (grid.least, grid.most) == (-128, 127)
