"""Packed weights. They are plain, unchanging objects that belong to no engine, so they can be shown and saved."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import PerChannel, Storage, Tensor
from inspector.ir.values import NATIVE_CLASS_PREFIX, Object
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import check_rank, with_height, without_height
from inspector.runtime.kernels.nn.windows import per_axis
from inspector.runtime.kernels.quantized.conversion import saturate_to_fp16


def packed(kind: str, **slots: Any) -> Object:
    """`kind` is the class's name without its prefix, such as `quantized.LinearPackedParamsBase`."""
    return Object(NATIVE_CLASS_PREFIX + kind, {name: detached(value) for name, value in slots.items()})


def detached(value: Any) -> Any:
    """A value that no write can pass through, in either direction. Bytes that are read-only stay shared."""
    if not isinstance(value, Tensor):
        return list(value) if isinstance(value, list) else value
    data = value.storage.data
    return replace(value, storage=Storage(data.copy() if data.flags.writeable else data).fork())


def _check_weight(weight: Tensor, bias: Tensor | None, rank: int, axis: int = 0, groups: int = 1) -> None:
    """The outputs lie along `axis`, once for each of `groups`."""
    check_rank(weight, rank, name="the weight")
    if weight.dtype is not DType.QINT8:
        raise ValueError(f"the weight must be qint8, not {weight.dtype}")
    if isinstance(weight.quantizer, PerChannel) and weight.quantizer.axis != axis:
        raise ValueError(f"a weight quantized per channel must be so along axis {axis}")
    _check_bias(bias, weight.sizes[axis] * groups)


def _check_bias(bias: Tensor | None, outputs: int) -> None:
    if bias is not None and (bias.dtype, bias.sizes) != (DType.FLOAT32, (outputs,)):
        raise ValueError(f"the bias must be {outputs} float32 numbers, but is {bias}")


@kernel("quantized::linear_prepack", "_quantized::linear_prepack")
def linear_prepack(weight: Tensor, bias: Tensor | None, /) -> Object:
    _check_weight(weight, bias, rank=2)
    return packed("quantized.LinearPackedParamsBase", weight=weight, bias=bias)


@kernel("quantized::linear_prepack_fp16", "_quantized::linear_prepack_fp16")
def linear_prepack_fp16(weight: Tensor, bias: Tensor | None, /, context: Context) -> Object:
    """The packed weight is float32, and holds only values that float16 has."""
    check_rank(weight, 2, name="the weight")
    _check_bias(bias, weight.sizes[0])
    rounded = saturate_to_fp16(weight, context).astype(np.float16).astype(np.float32)
    return packed("quantized.LinearPackedParamsBase", weight=Tensor.of(rounded), bias=bias)


@kernel(
    "quantized::linear_unpack.default",
    "quantized::linear_unpack_fp16.default",
    "quantized::conv_unpack",
    *(f"quantized::conv{kind}{dims}d_unpack" for kind in ("", "_transpose") for dims in (2, 3)),
)
def unpack(weights: Object, /) -> tuple[Tensor, Tensor | None]:
    return detached(weights.slots["weight"]), detached(weights.slots["bias"])


@kernel("quantized::conv1d_unpack", "quantized::conv_transpose1d_unpack")
def unpack_1d(weights: Object, /) -> tuple[Tensor, Tensor | None]:
    weight, bias = unpack(weights)
    return without_height(weight), bias


def _declare_prepack(dims: int, *names: str) -> None:
    def setting(name: str, numbers: Sequence[int], neutral: int) -> list[int]:
        return [neutral, numbers[-1]] if dims == 1 else list(per_axis(name, numbers, dims))

    @kernel(*names)
    def prepack(
        weight: Tensor,
        bias: Tensor | None,
        /,
        stride: Sequence[int],
        padding: Sequence[int],
        dilation: Sequence[int],
        groups: int,
        output_padding: Sequence[int] | None = None,
    ) -> Object:
        transposed = output_padding is not None
        weight = with_height(weight) if dims == 1 and weight.rank == 3 else weight
        _check_weight(weight, bias, max(dims, 2) + 2, int(transposed), groups if transposed else 1)
        return packed(
            f"quantized.Conv{max(dims, 2)}dPackedParamsBase",
            weight=weight,
            bias=bias,
            stride=setting("the stride", stride, 1),
            padding=setting("the padding", padding, 0),
            dilation=setting("the dilation", dilation, 1),
            output_padding=setting("the output padding", output_padding or [0], 0),
            groups=groups,
            transposed=transposed,
        )


def _declare_query(query: str, slot: str) -> None:
    @kernel(*(f"quantized::conv{kind}{dims}d_{query}" for kind in ("", "_transpose") for dims in (2, 3)))
    def read(weights: Object, /) -> list[int] | int:
        value = weights.slots[slot]
        return list(value) if isinstance(value, list) else int(value)


_declare_prepack(2, "quantized::conv_prepack")
for _dims in (1, 2, 3):
    _declare_prepack(
        _dims,
        *(
            f"{space}::conv{kind}{_dims}d_prepack"
            for space in ("quantized", "_quantized")
            for kind in ("", "_transpose")
        ),
    )
for _slot in ("stride", "padding", "dilation", "output_padding", "groups"):
    _declare_query(_slot, _slot)
_declare_query("transpose", "transposed")
