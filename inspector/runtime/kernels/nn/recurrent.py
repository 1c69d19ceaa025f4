"""Recurrent layers over whole sequences. A padded batch runs as a packed one whose batch never shrinks."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.cells import STEPS, Cell, State, Step, advance, float_cell, state_of
from inspector.runtime.kernels.nn.dropout import drop
from inspector.runtime.kernels.nn.operands import allocate, check_rank, finished, floats
from inspector.runtime.placement import Shared
from inspector.runtime.promotion import cast, element

CellReader = Callable[[Tensor, Sequence[Any], int, bool, Context], list[Cell]]
"""From the input, the flat parameters, the number of cells and whether they have biases, the cells."""


def _sweep(step: Step, cell: Cell, rows: Array, batches: Sequence[int], first: State, reverse: bool) -> State:
    """One layer in one direction: its output rows, then its last state."""
    of_input, state = cell.of_input(rows), [part.copy() for part in first]
    output = allocate((len(rows), state[0].shape[1]), rows)
    times = list(zip(accumulate(batches), batches, strict=True))
    for stop, batch in reversed(times) if reverse else times:
        after = advance(step, cell, of_input[stop - batch : stop], [part[:batch] for part in state])
        for part, new in zip(state, after, strict=True):
            part[:batch] = new
        output[stop - batch : stop] = after[0]
    return output, *state


def _float_cells(x: Tensor, parameters: Sequence[Tensor], count: int, has_biases: bool, context: Context) -> list[Cell]:
    each, cells = len(parameters) // count, []
    if len(parameters) % count or each - 2 * has_biases not in (2, 3):
        raise ValueError(f"{len(parameters)} parameters do not make {count} cells")
    for start in range(0, len(parameters), each):
        w_ih, w_hh, *rest = parameters[start : start + each]
        b_ih, b_hh = rest[:2] if has_biases else (None, None)
        projection = [(rest[-1], None)] if each % 2 else []
        cells.append(float_cell(x, context, (w_ih, b_ih), (w_hh, b_hh), *projection))
    return cells


def _sequence_shape(x: TensorType, /, hx: TensorType | Sequence[TensorType]) -> tuple[TensorType, ...]:
    states = [hx] if isinstance(hx, TensorType) else hx
    output = TensorType(x.dtype, x.sizes and (*x.sizes[:-1], None))
    return output, *(TensorType(x.dtype, state.sizes or (None,) * 3) for state in states)


def declare_recurrent(name: str, step: Step, read_cells: CellReader) -> None:
    @kernel(f"{name}.input", f"{name}.data", shape=_sequence_shape, device=Shared(on_host="batch_sizes"))
    def recurrent(
        x: Tensor,
        /,
        hx: Tensor | Sequence[Tensor],
        params: Sequence[Any],
        has_biases: bool,
        num_layers: int,
        dropout: float,
        train: bool,
        bidirectional: bool,
        context: Context,
        batch_first: bool = False,
        batch_sizes: Tensor | None = None,
        dtype: int | None = None,
        use_dynamic: bool = True,
    ) -> tuple[Tensor | Array, ...]:
        """`dtype` and `use_dynamic` repeat what the packed cells of a quantized layer already say."""
        check_rank(x, 3 if batch_sizes is None else 2)
        values = floats(x).swapaxes(0, 1) if batch_first else floats(x)
        batches = [values.shape[1]] * len(values) if batch_sizes is None else _batches(batch_sizes, len(values))
        first, directions = state_of(hx, x, rank=3), 1 + bidirectional
        if not batches or any(part.shape[:2] != (num_layers * directions, batches[0]) for part in first):
            raise ValueError(f"an input of sizes {list(x.sizes)} does not suit a state of {list(first[0].shape)}")
        cells = read_cells(x, params, num_layers * directions, has_biases, context)
        rows, last = values.reshape(sum(batches), x.sizes[-1]), []
        for layer in range(num_layers):
            if layer and train and dropout:
                rows = drop(rows, dropout, context)[0]
            sweeps = [
                _sweep(step, cells[index], rows, batches, [part[index] for part in first], bool(index % directions))
                for index in range(layer * directions, (layer + 1) * directions)
            ]
            rows = np.concatenate([sweep[0] for sweep in sweeps], 1)
            last += [sweep[1:] for sweep in sweeps]
        output = cast(rows.reshape(*values.shape[:-1], rows.shape[1]), x.dtype)
        states = (finished(np.stack(parts), x) for parts in zip(*last, strict=True))
        return output.swapaxes(0, 1) if batch_first else output, *states


for _name, _step in STEPS.items():
    declare_recurrent(f"aten::{_name}", _step, _float_cells)


def _batches(batch_sizes: Tensor, rows: int) -> list[int]:
    if batch_sizes.rank != 1 or batch_sizes.dtype is not DType.INT64:
        raise ValueError(f"the batch sizes must be a vector of int64, not {batch_sizes}")
    batches: list[int] = batch_sizes.array.tolist()
    if not batches or sum(batches) != rows or batches != sorted(batches, reverse=True) or batches[-1] < 0:
        raise ValueError(f"the batch sizes must never rise and must add up to the {rows} rows of the data")
    return batches


_COUNTS = TensorType(DType.INT64, (None,))


def _packed_shape(x: TensorType, /) -> tuple[TensorType, TensorType]:
    return TensorType(x.dtype, x.sizes and (None, *x.sizes[2:])), _COUNTS


@kernel("aten::_pack_padded_sequence", shape=_packed_shape, device=Shared(on_host="lengths", host_results=(1,)))
def pack_padded_sequence(x: Tensor, lengths: Tensor, /, batch_first: bool) -> tuple[Array, Array]:
    values, steps = x.array.swapaxes(0, 1) if batch_first else x.array, lengths.array
    if steps.shape != values.shape[1:2] or not steps.size or steps[-1] < 1 or steps[0] > len(values):
        raise ValueError(f"each of the {values.shape[1]} sequences needs a length from 1 to {len(values)}")
    if (np.diff(steps) > 0).any():
        raise ValueError("the lengths must be sorted from the longest down; pass enforce_sorted=False")
    present = np.arange(steps[0])[:, None] < steps
    return values[: len(present)][present], present.sum(1, np.int64)


def _padded_shape(data: TensorType, /) -> tuple[TensorType, TensorType]:
    return TensorType(data.dtype, data.sizes and (None, None, *data.sizes[1:])), _COUNTS


@kernel("aten::_pad_packed_sequence", shape=_padded_shape, device=Shared(on_host="batch_sizes", host_results=(1,)))
def pad_packed_sequence(
    data: Tensor, batch_sizes: Tensor, /, batch_first: bool, padding_value: float, total_length: int
) -> tuple[Array, Array]:
    batches = np.array(_batches(batch_sizes, data.sizes[0]))
    if 0 < total_length < len(batches):
        raise ValueError(f"total_length is {total_length}, but the longest sequence has {len(batches)} steps")
    present = np.arange(batches[0]) < batches[:, None]
    result = allocate((max(total_length, len(batches)), batches[0], *data.sizes[1:]), data.array)
    result[...] = element(padding_value, data.dtype)
    result[: len(batches)][present] = data.array
    return result.swapaxes(0, 1) if batch_first else result, present.sum(0, np.int64)
