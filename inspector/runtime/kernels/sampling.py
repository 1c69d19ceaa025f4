"""Random operators. They draw from the run's seeded generator: two runs agree, but not with PyTorch's numbers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.elementwise import inexact
from inspector.runtime.kernels.factories import of_sizes, zeros, zeros_like
from inspector.runtime.kernels.queries import item
from inspector.runtime.placement import Placement, Shared
from inspector.runtime.promotion import Operand, array_of, cast, chosen_type, float_facts, widened
from inspector.runtime.shapes import broadcast_sizes, common_sizes, converted, same_shape
from inspector.runtime.unknown import known

Draw = Callable[..., Any]
"""Takes the generator, the tensor to fill and the distribution's parameters, and gives the elements."""


def filled(x: Tensor, values: Any) -> Tensor:
    np.copyto(x.writable(), cast(values, x.dtype))
    return x


def _digits(dtype: DType) -> int:
    return int(float_facts(inexact(dtype)).nmant) + 1


def uniform(random: "np.random.Generator", x: Tensor, low: float = 0.0, high: float = 1.0) -> Any:
    if low > high:
        raise ValueError(f"the range from {low} to {high} is empty")
    # Drawing only as many digits as the dtype holds keeps rounding from reaching 1.
    steps = 1 << _digits(x.dtype)
    return low + (high - low) * (np.floor(random.random(x.sizes) * steps) / steps)


def gaussian(random: "np.random.Generator", x: Tensor, mean: Operand = 0.0, std: Operand = 1.0) -> Any:
    inexact(x.dtype)
    return random.normal(array_of(mean, DType.FLOAT64), array_of(std, DType.FLOAT64), x.sizes)


def _bernoulli(random: "np.random.Generator", x: Tensor, p: Operand) -> Any:
    """It draws as `rand() < p` and dropout do, so that a decomposition into either keeps the numbers."""
    chance = array_of(p, DType.FLOAT64)
    if not ((chance >= 0) & (chance <= 1)).all():
        raise ValueError("a probability must be between 0 and 1")
    return random.random(x.sizes) < chance


def _integers(random: "np.random.Generator", x: Tensor, *bounds: int | None) -> Any:
    low, high = bounds if len(bounds) == 2 else (0, *(bounds or [None]))
    if high is None:
        dtype = x.dtype
        high = 2 if dtype is DType.BOOL else 1 << _digits(dtype) if dtype.is_floating else np.iinfo(dtype.numpy).max + 1
    return random.integers(low or 0, high, x.sizes)


def _declare_distribution(in_place: str, functional: str, draw: Draw) -> None:
    """The last of the schemas' arguments is the generator."""

    @kernel(f"aten::{in_place}", shape=same_shape, device=Shared(scalars="p"))
    def fill(x: Tensor, /, *parameters: Any, context: Context) -> Tensor:
        return filled(x, draw(context.random, x, *parameters[:-1]))

    @kernel(*(f"aten::{name}" for name in functional.split()), shape=same_shape, device=Shared(scalars="p"))
    def fill_copy(x: Tensor, /, *parameters: Any, context: Context) -> Tensor:
        return fill(zeros_like(x), *parameters, context=context)


_declare_distribution("uniform_", "uniform", uniform)
_declare_distribution("normal_", "normal_functional", gaussian)
_declare_distribution("bernoulli_", "bernoulli.p bernoulli.Tensor", _bernoulli)
_declare_distribution("random_", "random", _integers)
_declare_distribution("exponential_", "exponential", lambda random, x, rate: random.exponential(1 / rate, x.sizes))
_declare_distribution("geometric_", "geometric", lambda random, x, p: random.geometric(p, x.sizes))
_declare_distribution("log_normal_", "log_normal", lambda random, x, mean, std: random.lognormal(mean, std, x.sizes))
_declare_distribution("cauchy_", "cauchy", lambda random, x, at, scale: at + scale * random.standard_cauchy(x.sizes))


def _declare_factory(name: str, draw: Draw) -> None:
    @kernel(f"aten::{name}", shape=of_sizes)
    def new(size: Sequence[int], dtype: int | None, context: Context) -> Tensor:
        result = zeros(size, dtype)
        return filled(result, draw(context.random, result))

    @kernel(f"aten::{name}_like", shape=converted, device=Placement.FIRST)
    def like(x: Tensor, /, dtype: int | None, memory_format: int | None, context: Context) -> Tensor:
        result = zeros_like(x, dtype, memory_format)
        return filled(result, draw(context.random, result))


_declare_factory("rand", uniform)
_declare_factory("randn", gaussian)


@kernel("aten::randint", shape=lambda size, dtype: of_sizes(size, dtype, DType.INT64))
def random_ints(high: int, size: list[int], dtype: int | None, context: Context, low: int = 0) -> Tensor:
    return filled(Tensor.empty(size, chosen_type(dtype, DType.INT64)), context.random.integers(low, high, size))


@kernel("aten::randint_like", shape=converted, device=Placement.FIRST)
def random_ints_like(
    x: Tensor, /, high: Operand, dtype: int | None, memory_format: int | None, context: Context, low: int = 0
) -> Tensor:
    return filled(zeros_like(x, dtype, memory_format), context.random.integers(low, item(high), x.sizes))


@kernel("aten::randperm", shape=lambda n, dtype: of_sizes([n], dtype, DType.INT64))
def random_permutation(n: int, dtype: int | None, context: Context) -> Tensor:
    return filled(Tensor.empty([n], chosen_type(dtype, DType.INT64)), context.random.permutation(n))


@kernel("aten::bernoulli.default", shape=same_shape)
def bernoulli(p: Tensor, /, context: Context) -> Tensor:
    return filled(Tensor.empty(p.sizes, p.dtype), _bernoulli(context.random, p, p))


@kernel("aten::poisson", shape=same_shape)
def poisson(rate: Tensor, /, context: Context) -> Tensor:
    return filled(zeros_like(rate), context.random.poisson(widened(rate)))


@kernel("aten::normal.float_float", shape=of_sizes)
def normal_of_sizes(mean: float, std: float, size: list[int], dtype: int | None, context: Context) -> Tensor:
    result = zeros(size, dtype)
    return filled(result, gaussian(context.random, result, mean, std))


def _around(mean: Any, std: Any, /) -> TensorType:
    return TensorType((mean if isinstance(mean, TensorType) else std).dtype, common_sizes(mean, std))


@kernel("aten::normal", shape=_around)
def normal(mean: Operand, std: Operand, /, context: Context) -> Tensor:
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    result = Tensor.empty(broadcast_sizes(*(x.sizes for x in tensors)), tensors[0].dtype)
    return filled(result, gaussian(context.random, result, mean, std))


def _samples(x: TensorType, /, num_samples: int) -> TensorType:
    return TensorType(DType.INT64, x.sizes and (*x.sizes[:-1], known(num_samples)))


@kernel("aten::multinomial", shape=_samples)
def multinomial(x: Tensor, /, num_samples: int, replacement: bool, context: Context) -> Tensor:
    weights = widened(x, inexact(x.dtype)).astype(np.float64)
    if x.rank not in (1, 2) or not (np.isfinite(weights).all() and (weights >= 0).all() and weights.sum(-1).all()):
        raise ValueError("the weights must be a vector or matrix, finite and not negative, and no row may be all zero")
    if num_samples <= 0 or (not replacement and num_samples > x.sizes[-1]):
        raise ValueError(f"{num_samples} samples cannot be drawn from {x.sizes[-1]} categories")
    result = Tensor.empty([*x.sizes[:-1], num_samples], DType.INT64)
    for row, drawn in zip(np.atleast_2d(weights), np.atleast_2d(result.writable()), strict=True):
        if replacement:
            drawn[:] = context.random.choice(len(row), num_samples, p=row / row.sum())
        else:
            # A race of exponential clocks draws without replacement, and puts categories of weight 0 last.
            drawn[:] = np.argsort(-row / context.random.exponential(size=len(row)))[:num_samples]
    return result
