"""Dynamically quantized recurrent layers: the float ones, with dynamic linear layers in their cells."""

from collections.abc import Sequence
from functools import partial

from inspector.ir.tensor import Tensor
from inspector.ir.values import Object
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.cells import STEPS, Cell, Step, cell_shape, run_cell
from inspector.runtime.kernels.nn.recurrent import declare_recurrent
from inspector.runtime.kernels.quantized.linear import dynamic_linear
from inspector.runtime.kernels.quantized.packing import packed


@kernel("quantized::make_quantized_cell_params_dynamic", "quantized::make_quantized_cell_params_fp16")
def pack_cell(
    w_ih: Object, w_hh: Object, /, bias_ih: object = None, bias_hh: object = None, reduce_range: bool = False
) -> Object:
    """The biases that count are those inside the packed weights."""
    return packed("rnn.CellParamsBase", w_ih=w_ih, w_hh=w_hh, reduce_range=reduce_range)


def _cell(w_ih: Object, w_hh: Object, reduce_range: bool, context: Context) -> Cell:
    linear = partial(dynamic_linear, reduce_range=reduce_range, context=context)
    return Cell(partial(linear, packed=w_ih), partial(linear, packed=w_hh))


def _cells(x: Tensor, parameters: Sequence[Object], count: int, has_biases: bool, context: Context) -> list[Cell]:
    if len(parameters) != count:
        raise ValueError(f"{count} packed cells are needed, not {len(parameters)}")
    return [_cell(**cell.slots, context=context) for cell in parameters]


def _declare_cell(name: str, step: Step) -> None:
    @kernel(f"quantized::quantized_{name}_cell_dynamic", shape=cell_shape)
    def cell(
        x: Tensor,
        hx: Tensor | Sequence[Tensor],
        w_ih: Object,
        w_hh: Object,
        b_ih: Tensor,
        b_hh: Tensor,
        /,
        context: Context,
    ) -> Tensor | tuple[Tensor, ...]:
        """Unlike a whole layer, a cell always quantizes its input to seven bits."""
        return run_cell(step, _cell(w_ih, w_hh, True, context), x, hx)


for _name in ("lstm", "gru"):
    declare_recurrent(f"aten::quantized_{_name}", STEPS[_name], _cells)
for _name, _step in STEPS.items():
    _declare_cell(_name, _step)
