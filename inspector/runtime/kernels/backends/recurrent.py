"""oneDNN's LSTM layer, into which `lstm` decomposes on the CPU, and its gradient."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from inspector.errors import CannotRunError
from inspector.ir.device import MKLDNN
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TENSOR, TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import finished, floats
from inspector.runtime.kernels.special import sigmoid
from inspector.runtime.shapes import same_shape
from inspector.runtime.unknown import UNKNOWN

_LSTM = 2


class _Layer:
    """One direction of one layer. The input always has time on its first axis."""

    def __init__(self, tensors: tuple[Tensor, ...], reverse: bool, mode: int, has_biases: bool) -> None:
        if mode != _LSTM or tensors[1].device == MKLDNN:
            raise CannotRunError("it has a kernel only for an LSTM whose weights are not packed")
        self.x, self.of_input, self.of_hidden, first_bias, second_bias, *state = map(floats, tensors)
        self.bias = first_bias + second_bias if has_biases else 0
        self.state = [part.reshape(part.shape[-2:]) for part in state]
        self.times = range(len(self.x))[:: -1 if reverse else 1]

    def steps(self) -> Iterator[tuple[Array, ...]]:
        """For each time: the hidden state and the memory before, the four gates, and the two after."""
        (hidden, memory), inputs = self.state, self.x @ self.of_input.T + self.bias
        for time in self.times:
            admit, keep, candidate, emit = np.split(inputs[time] + hidden @ self.of_hidden.T, 4, -1)
            gates = admit, keep, candidate, emit = sigmoid(admit), sigmoid(keep), np.tanh(candidate), sigmoid(emit)
            before, memory = (hidden, memory), keep * memory + admit * candidate
            hidden = emit * np.tanh(memory)
            yield *before, *gates, hidden, memory


def _shape(x: TensorType, /, hx_: TensorType, cx_: TensorType) -> tuple[Any, ...]:
    return TensorType(x.dtype, (None,) * 3), same_shape(hx_), same_shape(cx_), UNKNOWN


@kernel("aten::mkldnn_rnn_layer", shape=_shape)
def lstm_layer(*arguments: Any) -> tuple[Tensor, ...]:
    """The last result is oneDNN's workspace. Our gradient works the gates out again, and needs none."""
    x, *_, first_hidden, first_memory = arguments[:7]
    reverse, _, mode, _, _, has_biases = arguments[7:13]
    layer = _Layer(arguments[:7], reverse, mode, has_biases)
    states = [step[-2:] for step in layer.steps()]
    output = np.stack([states[time][0] for time in layer.times])
    hidden, memory = states[-1][0].reshape(first_hidden.sizes), states[-1][1].reshape(first_memory.sizes)
    return *(finished(each, x) for each in (output, hidden, memory)), Tensor.empty([0], DType.UINT8)


@kernel("aten::mkldnn_rnn_layer_backward", shape=lambda: (TENSOR,) * 7)
def lstm_layer_backward(*arguments: Any) -> tuple[Tensor, ...]:
    """The gradients of the input, the two weights, the two biases, and the first hidden state and memory."""
    x, *_, first_hidden, first_memory = arguments[:7]
    of_output, *of_last = arguments[10:13]
    reverse, mode, _, _, has_biases = arguments[13:18]
    layer = _Layer(arguments[:7], reverse, mode, has_biases)
    zero = np.zeros_like(layer.state[0])
    of_hidden, of_memory = (zero if each is None else floats(each).reshape(zero.shape) for each in of_last)
    of_gates = np.empty((*layer.x.shape[:2], len(layer.of_input)), zero.dtype)
    earlier = np.empty((len(layer.x), *zero.shape), zero.dtype)
    for time, step in reversed(list(zip(layer.times, layer.steps(), strict=True))):
        earlier[time], old_memory, admit, keep, candidate, emit, _, memory = step
        of_hidden, squashed = of_hidden + (0 if of_output is None else floats(of_output)[time]), np.tanh(memory)
        of_memory = of_memory + of_hidden * emit * (1 - squashed**2)
        parts = [
            of_memory * candidate * admit * (1 - admit),
            of_memory * old_memory * keep * (1 - keep),
            of_memory * admit * (1 - candidate**2),
            of_hidden * squashed * emit * (1 - emit),
        ]
        of_gates[time] = np.concatenate(parts, -1)
        of_hidden, of_memory = of_gates[time] @ layer.of_hidden, of_memory * keep
    gradients = (
        of_gates @ layer.of_input,
        *(np.tensordot(of_gates, each, ((0, 1), (0, 1))) for each in (layer.x, earlier)),
        *(of_gates.sum((0, 1)) for _ in range(2)),
        of_hidden.reshape(first_hidden.sizes),
        of_memory.reshape(first_memory.sizes),
    )
    return tuple(finished(each, x) for each in gradients)
