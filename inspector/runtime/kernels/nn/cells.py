"""One time step of an RNN, a GRU and an LSTM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import check_rank, finished, floats, operand
from inspector.runtime.kernels.nn.products import project
from inspector.runtime.kernels.special import sigmoid

Linear = Callable[[Array], Array]
State = Sequence[Array]
"""The hidden state, and for an LSTM the cell state after it."""


@dataclass(frozen=True, slots=True)
class Cell:
    """A cell's linear layers. They are functions so that quantized ones fit too."""

    of_input: Linear
    of_hidden: Linear
    projection: Linear | None = None


Step = Callable[[Array, Array, State], State]
"""The next state, from the gates' two summands and the state before."""


def _lstm_step(of_input: Array, of_hidden: Array, state: State) -> State:
    admit, keep, candidate, emit = np.split(of_input + of_hidden, 4, -1)
    memory = sigmoid(keep) * state[1] + sigmoid(admit) * np.tanh(candidate)
    return sigmoid(emit) * np.tanh(memory), memory


def _gru_step(of_input: Array, of_hidden: Array, state: State) -> State:
    width = state[0].shape[-1]
    reset, update = np.split(sigmoid(of_input[:, : 2 * width] + of_hidden[:, : 2 * width]), 2, -1)
    candidate = np.tanh(of_input[:, 2 * width :] + reset * of_hidden[:, 2 * width :])
    return (candidate + update * (state[0] - candidate),)


STEPS: dict[str, Step] = {
    "lstm": _lstm_step,
    "gru": _gru_step,
    "rnn_tanh": lambda of_input, of_hidden, state: (np.tanh(of_input + of_hidden),),
    "rnn_relu": lambda of_input, of_hidden, state: (np.maximum(of_input + of_hidden, 0),),
}


def advance(step: Step, cell: Cell, of_input: Array, state: State) -> State:
    hidden, *rest = step(of_input, cell.of_hidden(state[0]), state)
    after = (cell.projection(hidden) if cell.projection else hidden, *rest)
    if [part.shape for part in after] != [part.shape for part in state]:
        raise ValueError(f"the weights and the input do not suit a hidden state of sizes {list(state[0].shape)}")
    return after


def float_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Linear:
    return partial(project, weight=floats(weight, x), bias=operand(bias, x))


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
    ) -> Tensor | tuple[Tensor, ...]:
        return run_cell(step, Cell(float_linear(x, w_ih, b_ih), float_linear(x, w_hh, b_hh)), x, hx)


for _name, _step in STEPS.items():
    _declare(_name, _step)
