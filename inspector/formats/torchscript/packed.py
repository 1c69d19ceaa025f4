"""Packed weights, rebuilt from the state that PyTorch saves for them."""

from typing import Any

from inspector.errors import InspectorError
from inspector.ir.schema_table import overloads
from inspector.ir.tensor import Tensor
from inspector.ir.values import NATIVE_CLASS_PREFIX, Object
from inspector.runtime.context import Context
from inspector.runtime.operators import operator_for


def native_object(class_name: str, state: Any) -> Any:
    """An object of one of PyTorch's C++ classes. One that no kernel makes keeps its state, to be looked at."""
    try:
        if call := _packing_call(class_name.removeprefix(NATIVE_CLASS_PREFIX), state):
            name, *arguments = call
            schemas = overloads(name if "::" in name else f"quantized::{name}")
            if schemas and (operator := operator_for(schemas[0])):
                return operator(arguments, Context())
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InspectorError(f"the saved state of a {class_name} is damaged: {error}") from error
    return Object(class_name, {"state": state})


def _packing_call(name: str, state: Any) -> tuple[Any, ...] | None:
    match name, state:
        case "quantized.LinearPackedParamsBase", (weight, bias):
            return "linear_prepack" if weight.quantizer else "linear_prepack_fp16", weight, bias
        case "quantized.Conv2dPackedParamsBase" | "quantized.Conv3dPackedParamsBase", _:
            return _convolution(*_convolution_state(state))
        case "quantized.EmbeddingPackedParamsBase", (_, [weight], *_):
            return "embedding_bag_prepack", weight
        case "rnn.CellParamsBase", ("quantized_dynamic", biases, _, numbers, weights):
            return "make_quantized_cell_params_dynamic", *weights, *biases, bool(numbers and numbers[0])
        case "rnn.CellParamsBase", ("quantized_fp16", _, _, _, weights):
            return "make_quantized_cell_params_fp16", *weights
        case "xnnpack.LinearOpContext", _:
            return "prepacked::linear_clamp_prepack", *state
        case "xnnpack.Conv2dOpContext", _:
            return "prepacked::conv2d_clamp_prepack", *state
        case "xnnpack.TransposeConv2dOpContext", _:
            return "prepacked::conv2d_transpose_clamp_prepack", *state
    return None


def _convolution_state(state: Any) -> tuple[list[int], Tensor, Tensor | None]:
    """The settings, the weight and the bias, from any of the three versions of the state."""
    match state:
        case "2", [settings, weight], [bias]:
            return settings.array.tolist(), weight, bias
        case 3, settings, [_, weight, bias]:
            return settings, weight, bias
        case Tensor() as weight, bias, stride, padding, dilation, groups:
            numbers = [int(part.array.item()) for part in (*stride, *padding, *dilation)]
            return [len(stride), *numbers, *[0] * len(stride), int(groups.array.item()), 0], weight, bias
    raise ValueError("its version is not known")


def _convolution(settings: list[int], weight: Tensor, bias: Tensor | None) -> tuple[Any, ...]:
    rank, *numbers, groups, flags = settings
    if rank not in (2, 3) or len(numbers) != 4 * rank:
        raise ValueError("its settings are not those of a convolution")
    stride, padding, dilation, output_padding = (numbers[start : start + rank] for start in range(0, 4 * rank, rank))
    if flags & 1:
        return f"conv_transpose{rank}d_prepack", weight, bias, stride, padding, output_padding, dilation, groups
    return f"conv{rank}d_prepack", weight, bias, stride, padding, dilation, groups
