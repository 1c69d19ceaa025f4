"""Made-up tensors, and tensors remade in another dtype, size or layout."""

from collections.abc import Sequence
from random import Random

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor, contiguous_strides

FLOATS = (DType.FLOAT32, DType.FLOAT64, DType.FLOAT16, DType.BFLOAT16)
DTYPES = (*FLOATS, DType.INT64, DType.INT32, DType.INT8, DType.UINT8, DType.BOOL)


def generator_of(chance: Random) -> np.random.Generator:
    return np.random.default_rng(chance.getrandbits(32))


def filled(values: Array, dtype: DType, like: Tensor | None = None, strides: Sequence[int] | None = None) -> Tensor:
    tensor = Tensor.empty(np.shape(values), dtype, strides)
    with np.errstate(all="ignore"):
        tensor.writable()[...] = values
    tensor.device = like.device if like else tensor.device
    return tensor


def made_up(chance: Random, sizes: Sequence[int], dtype: DType) -> Tensor:
    return converted(filled(generator_of(chance).standard_normal(tuple(sizes)), DType.FLOAT64), dtype)


def converted(tensor: Tensor, dtype: DType) -> Tensor:
    """Values that suit the new dtype: small whole numbers of both signs, or floats that use all their bits."""
    values: Array = np.real(tensor.to_numpy()).astype(np.float64)
    if dtype is DType.BOOL:
        values = values > np.median(values) if tensor.numel > 1 else values != 0
    elif dtype.category == 1 and tensor.dtype.category > 1:
        values = np.nan_to_num(values, posinf=1, neginf=-1)
        values = np.ceil(values * 6 / (np.abs(values).max(initial=0) or 1))
    elif dtype is DType.FLOAT64 and tensor.dtype.is_floating:
        values = values * (1 + 2.0**-30)
    return filled(np.abs(values) if dtype is DType.UINT8 else values, dtype, tensor)


def reshaped(tensor: Tensor, sizes: Sequence[int], seed: int) -> Tensor:
    """Other sizes with values in the same range, so that indices stay small and variances positive."""
    random, old = np.random.default_rng(seed), tensor.to_numpy().ravel()
    if not old.size:
        return made_up(Random(seed), sizes, tensor.dtype)
    values = random.choice(old, tuple(sizes))
    if tensor.dtype.is_floating and (old != old[0]).any():
        values = values * random.uniform(0.8, 1.2, tuple(sizes))  # Repeats would be ties.
    return filled(values, tensor.dtype, tensor)


def layouts(tensor: Tensor) -> dict[str, Tensor]:
    """The same sizes over other strides, by the words for each."""
    if tensor.numel < 2:
        return {}
    sizes, plain = tensor.sizes, contiguous_strides(tensor.sizes)
    strides = {"has gaps in memory": [2 * stride for stride in plain]}
    if tensor.rank > 1:
        strides["is transposed in memory"] = list(contiguous_strides(sizes[::-1])[::-1])
    if tensor.rank > 2:
        batch, *middle, channel = contiguous_strides((sizes[0], *sizes[2:], sizes[1]))
        strides["is channels-last"] = [batch, channel, *middle]
    found = {words: filled(tensor.array, tensor.dtype, tensor, each) for words, each in strides.items()}
    doubled = filled(np.stack([tensor.array] * 2), tensor.dtype, tensor)
    found["starts inside its storage"] = doubled.strided(sizes, plain, tensor.numel)
    found["is expanded"] = filled(tensor.array, tensor.dtype, tensor).strided(sizes, (0, *plain[1:]))
    return {words: each for words, each in found.items() if (each.strides, each.offset) != (tensor.strides, 0)}
