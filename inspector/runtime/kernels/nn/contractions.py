"""Sums of products over named or numbered axes: einsum and its special cases."""

import re
import string
from collections import Counter
from collections.abc import Sequence

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import check_rank, check_size, finished, operand
from inspector.runtime.kernels.nn.rules import decided, size_at
from inspector.runtime.promotion import cast, inferred_type, result_type, widened
from inspector.runtime.shapes import axis, broadcast_sizes, same_dtype, sizes_of
from inspector.runtime.unknown import UNKNOWN

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


def _spelled_out(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with unused letters in place of the ellipsis."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks) or not all(map(_TERM.fullmatch, [*terms, output])):
        raise ValueError(f"{equation!r} is no equation for {len(ranks)} operands")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    if any(count < 0 or (count and "..." not in term) for term, count in zip(terms, hidden, strict=True)):
        raise ValueError(f"{equation!r} does not suit operands of ranks {list(ranks)}")
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)[: max(hidden)]
    if not arrow:
        output = "..." + "".join(
            sorted(label for label, uses in Counter(left).items() if uses == 1 and label.isalpha())
        )
    inputs = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, hidden, strict=True)]
    output = output.replace("...", spare)
    if len(set(output)) < len(output) or not set(output) <= set("".join(inputs)):
        raise ValueError(f"the result of {equation!r} repeats a label or has one that no operand has")
    return inputs, output


def _label_sizes(labels: str, inputs: Sequence[str], all_sizes: Sequence[Sequence[int | None]]) -> tuple[int, ...]:
    pairs = [pair for term, sizes in zip(inputs, all_sizes, strict=True) for pair in zip(term, sizes, strict=True)]
    return tuple(broadcast_sizes(*([size] for named, size in pairs if named == label))[0] for label in labels)


def _einsum_shape(equation: str, tensors: Sequence[TensorType], /) -> TensorType:
    if equation is UNKNOWN:
        return TensorType()
    dtypes = {tensor.dtype for tensor in tensors if isinstance(tensor, TensorType)}
    all_sizes = [sizes_of(tensor) for tensor in tensors]
    inputs, output = _spelled_out(equation, [len(sizes) for sizes in all_sizes])
    dtype = dtypes.pop() if len(dtypes) == 1 else None
    return TensorType(dtype if dtype and dtype.is_floating else None, _label_sizes(output, inputs, all_sizes))


def _storage_order(inputs: Sequence[str], output: str) -> str:
    """PyTorch contracts a pair with `bmm` and permutes: shared axes lie outermost, then each operand's own."""
    if len(inputs) != 2 or not set(inputs[0]) & set(inputs[1]) - set(output):
        return output
    left, right = ([label for label in output if label not in other] for other in reversed(inputs))
    if left and right and output.index(right[-1]) < output.index(left[0]):
        left, right = right, left
    return "".join([label for label in output if label not in left + right] + left + right)


@kernel("aten::einsum", shape=_einsum_shape)
def einsum(equation: str, tensors: Sequence[Tensor], /, path: Sequence[int] | None) -> Tensor | Array:
    inputs, output = _spelled_out(equation, [tensor.rank for tensor in tensors])
    sizes = _label_sizes(output, inputs, [tensor.sizes for tensor in tensors])
    if len(tensors) == 1 and set(inputs[0]) == set(output):
        np.einsum(f"{inputs[0]}->{output}", tensors[0].array)  # Raises if a diagonal is not square.
        steps = list(zip(inputs[0], tensors[0].strides, strict=True))
        return tensors[0].strided(sizes, [sum(step for named, step in steps if named == label) for label in output])
    dtype, order = result_type(*tensors), _storage_order(inputs, output)
    if len(tensors) == 1 and dtype.category < 2:
        dtype = DType.INT64  # One operand is reduced by `sum`, which widens integers.
    arrays = [widened(tensor, dtype) for tensor in tensors]
    check_size(sizes, arrays[0])
    result = cast(np.einsum(f"{','.join(inputs)}->{order}", *arrays, optimize=len(arrays) > 1), dtype)
    return np.asarray(result, order="C").transpose([order.index(label) for label in output])


def _tensordot_shape(a: TensorType, b: TensorType, left: Sequence[int], right: Sequence[int], /) -> TensorType:
    kept = []
    for sizes, dims in ((sizes_of(a), left), (sizes_of(b), right)):
        summed = [axis(dim, len(sizes)) for dim in dims]
        kept += [size for dim, size in enumerate(sizes) if dim not in summed]
    return TensorType(a.dtype or b.dtype, tuple(kept))


@kernel("aten::tensordot", shape=_tensordot_shape)
def tensordot(a: Tensor, b: Tensor, left: Sequence[int], right: Sequence[int], /) -> Tensor:
    x, y = operand(a), operand(b, a)
    for one, other in zip(left, right, strict=True):
        # An axis of size 1 broadcasts, which is the same as summing its partner first.
        if y.shape[other] == 1:
            x = x.sum(one, x.dtype, keepdims=True)
        elif x.shape[one] == 1:
            y = y.sum(other, y.dtype, keepdims=True)
    return finished(np.tensordot(x, y, (left, right)), a)


@kernel("aten::inner", shape=lambda a, b, /: TensorType(inferred_type(a, b)))
def inner(a: Tensor, b: Tensor, /) -> Tensor:
    return finished(np.inner(operand(a), operand(b, a)), a)


def _outer_shape(a: TensorType, b: TensorType, /) -> TensorType:
    return TensorType(inferred_type(a, b), (decided(lambda: size_at(a, 0)), decided(lambda: size_at(b, 0))))


@kernel("aten::outer", "aten::ger", shape=_outer_shape)
def outer(a: Tensor, b: Tensor, /) -> Array:
    check_rank(a, 1, name="the first vector")
    check_rank(b, 1, name="the second vector")
    check_size((a.numel, b.numel), a.array)
    dtype = result_type(a, b)
    return cast(np.outer(widened(a, dtype), widened(b, dtype)), dtype)


def _bilinear_shape(a: TensorType, /, weight: TensorType) -> TensorType:
    return TensorType(a.dtype, a.sizes and (*a.sizes[:-1], decided(lambda: size_at(weight, 0))))


@kernel("aten::bilinear", shape=_bilinear_shape)
def bilinear(a: Tensor, b: Tensor, /, weight: Tensor, bias: Tensor | None) -> Tensor:
    if a.sizes[:-1] != b.sizes[:-1] or weight.sizes[1:] != (a.sizes[-1], b.sizes[-1]):
        raise ValueError(f"a weight of sizes {list(weight.sizes)} cannot join {list(a.sizes)} and {list(b.sizes)}")
    result = np.einsum("...i,oij,...j->...o", operand(a), operand(weight, a), operand(b, a), optimize=True)
    if bias is not None:
        result += operand(bias, a)
    return finished(result, a)


@kernel("aten::_trilinear", shape=same_dtype)
def trilinear(
    a: Tensor,
    b: Tensor,
    c: Tensor,
    /,
    expand1: Sequence[int],
    expand2: Sequence[int],
    expand3: Sequence[int],
    sumdim: Sequence[int],
    unroll_dim: int,
) -> Tensor:
    """What `bilinear` is exported as. Each list names the axes that one operand, or the result, lacks."""
    rank = a.rank + len(expand1)
    first, second, third, output = (
        sorted(set(range(rank)) - {axis(dim, rank) for dim in lacking})
        for lacking in (expand1, expand2, expand3, sumdim)
    )
    return finished(np.einsum(operand(a), first, operand(b, a), second, operand(c, a), third, output, optimize=True), a)
