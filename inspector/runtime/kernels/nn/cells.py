"""One time step of an RNN, a GRU and an LSTM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import check_rank, finished, floats
from inspector.runtime.kernels.nn.products import project
from inspector.runtime.kernels.special import sigmoid
from inspector.runtime.promotion import cast

Linear = Callable[[Array], Array]
Rounding = Callable[[Array], Array]
State = Sequence[Array]
"""The hidden state, and for an LSTM the cell state after it."""


def _exact(values: Array) -> Array:
    return values


@dataclass(frozen=True, slots=True)
class Cell:
    """A cell's linear layers. They are functions so that quantized ones fit too."""

    of_input: Linear
    of_hidden: Linear
    projection: Linear | None = None
    narrow: Rounding = _exact
    """Under CPU autocast the gates have the block's dtype, while the state stays float32."""


Step = Callable[[Array, Array, State, Rounding], State]
"""The next state, from the gates' two summands and the state before."""


def _lstm_step(of_input: Array, of_hidden: Array, state: State, narrow: Rounding) -> State:
    admit, keep, candidate, emit = np.split(narrow(of_input + of_hidden), 4, -1)
    admit, keep, emit = (narrow(sigmoid(gate)) for gate in (admit, keep, emit))
    memory = keep * state[1] + narrow(admit * narrow(np.tanh(candidate)))
    return emit * np.tanh(memory), memory


def _gru_step(of_input: Array, of_hidden: Array, state: State, narrow: Rounding) -> State:
    gates = 2 * state[0].shape[-1]
    reset, update = np.split(narrow(sigmoid(narrow(of_input[:, :gates] + of_hidden[:, :gates]))), 2, -1)
    candidate = narrow(np.tanh(narrow(of_input[:, gates:] + narrow(reset * of_hidden[:, gates:]))))
    return (candidate + update * (state[0] - candidate),)


STEPS: dict[str, Step] = {
    "lstm": _lstm_step,
    "gru": _gru_step,
    "rnn_tanh": lambda of_input, of_hidden, state, narrow: (narrow(np.tanh(narrow(of_input + of_hidden))),),
    "rnn_relu": lambda of_input, of_hidden, state, narrow: (np.maximum(narrow(of_input + of_hidden), 0),),
}


def advance(step: Step, cell: Cell, of_input: Array, state: State) -> State:
    hidden, *rest = step(of_input, cell.of_hidden(state[0]), state, cell.narrow)
    after = (cell.projection(hidden) if cell.projection else hidden, *rest)
    if [part.shape for part in after] != [part.shape for part in state]:
        raise ValueError(f"the weights and the input do not suit a hidden state of sizes {list(state[0].shape)}")
    return after


def float_cell(x: Tensor, context: Context, *layers: tuple[Tensor, Tensor | None]) -> Cell:
    """`layers` are the weight and the bias for the input, for the hidden state, and for a projection."""
    dtype = context.autocast.get("cpu") if x.device.kind == "cpu" and x.dtype is not DType.FLOAT64 else None
    narrow: Rounding = _exact if dtype is None else lambda values: cast(values, dtype).astype(np.float32)

    def linear(weight: Tensor, bias: Tensor | None) -> Linear:
        matrix, shift = narrow(floats(weight, x)), None if bias is None else narrow(floats(bias, x))
        return lambda values: narrow(project(narrow(values), matrix, shift))

    of_input, of_hidden, *projection = starmap(linear, layers)
    return Cell(of_input, of_hidden, next(iter(projection), None), narrow)


def state_of(hx: Tensor | Sequence[Tensor], x: Tensor, rank: int) -> State:
    parts = [hx] if isinstance(hx, Tensor) else hx
    if not isinstance(hx, Tensor) and len(parts) != 2:
        raise ValueError(f"an LSTM needs a hidden and a cell state, but got {len(parts)} tensors")
    for part in parts:
        check_rank(part, rank, name="the hidden state")
    return [floats(part, x) for part in parts]


def run_cell(step: Step, cell: Cell, x: Tensor, hx: Tensor | Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
    check_rank(x, 2)
    state = advance(step, cell, cell.of_input(floats(x)), state_of(hx, x, rank=2))
    return finished(state[0], x) if len(state) == 1 else tuple(finished(part, x) for part in state)


def cell_shape(x: TensorType, hx: TensorType | Sequence[TensorType], /) -> TensorType | tuple[TensorType, ...]:
    if isinstance(hx, TensorType):
        return TensorType(x.dtype, hx.sizes or (None, None))
    return tuple(TensorType(x.dtype, part.sizes or (None, None)) for part in hx)


def _declare(name: str, step: Step) -> None:
    @kernel(f"aten::{name}_cell", shape=cell_shape)
    def cell(
        x: Tensor,
        hx: Tensor | Sequence[Tensor],
        /,
        w_ih: Tensor,
        w_hh: Tensor,
        b_ih: Tensor | None,
        b_hh: Tensor | None,
        context: Context,
    ) -> Tensor | tuple[Tensor, ...]:
        return run_cell(step, float_cell(x, context, (w_ih, b_ih), (w_hh, b_hh)), x, hx)


for _name, _step in STEPS.items():
    _declare(_name, _step)
