"""Storing a result in an existing tensor, with the checks that PyTorch makes."""

import numpy as np

from inspector.errors import RunError
from inspector.ir.dtypes import can_cast
from inspector.ir.tensor import Tensor, extent
from inspector.runtime.layouts import copy_strides


def check_writable(target: Tensor) -> None:
    if target.numel and any(
        size > 1 and stride == 0 for size, stride in zip(target.sizes, target.strides, strict=True)
    ):
        raise RunError("several elements of the written tensor share one memory location; clone it first")


def store_in_place(target: Tensor, result: Tensor) -> Tensor:
    if result is target:
        return target
    if result.sizes != target.sizes:
        raise RunError(f"a result of sizes {list(result.sizes)} does not fit a tensor of sizes {list(target.sizes)}")
    if not can_cast(result.dtype, target.dtype):
        raise RunError(f"a {result.dtype} result cannot be stored in a {target.dtype} tensor")
    if result.device.resolved() != target.device.resolved():
        raise RunError(f"a result on {result.device} cannot be stored in a tensor on {target.device}")
    check_writable(target)
    np.copyto(target.writable(), result.array, casting="unsafe")
    target.quantizer = result.quantizer
    return target


def store_out(target: Tensor, result: Tensor) -> Tensor:
    if target.sizes != result.sizes:
        resize(target, result.sizes, copy_strides(result))
    return store_in_place(target, result)


def resize(tensor: Tensor, sizes: tuple[int, ...], strides: tuple[int, ...]) -> None:
    """Give a tensor other sizes. Its storage grows if it must, and every view of it sees that."""
    storage = tensor.storage
    needed = tensor.offset + extent(sizes, strides)
    if needed * tensor.dtype.itemsize > storage.data.size:
        grown = Tensor.empty([needed], tensor.dtype).storage.data
        grown[: storage.data.size] = storage.data
        storage.data = grown
    tensor.sizes, tensor.strides = sizes, strides
