"""Pointwise functions of one tensor."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels import special
from inspector.runtime.kernels.builtins.numbers import log_gamma
from inspector.runtime.kernels.elementwise import Formula, any_dtype, aten, each, integral, numeric, pointwise
from inspector.runtime.promotion import float_facts, floating, real_type, result_type
from inspector.runtime.shapes import same_shape, same_shape_floating


def _declare(
    names: str, formula: Formula, dtype_for: Callable[[DType], DType] = floating, real_result: bool = False
) -> None:
    def result_for(dtype: DType) -> DType:
        return real_type(dtype_for(dtype)) if real_result else dtype_for(dtype)

    def rule(x: TensorType, /) -> TensorType:
        return TensorType(x.dtype and result_for(x.dtype), x.sizes)

    @kernel(*aten(names), shape=rule)
    def unary(x: Tensor, /) -> Tensor:
        dtype = result_type(x)
        return pointwise(formula, x, dtype=dtype_for(dtype), result=result_for(dtype))


def _rounding(formula: Formula) -> Formula:
    return lambda x: formula(x) if x.dtype.kind == "f" else x


def _sign(x: Array) -> Any:
    return x if x.dtype.kind == "b" else np.sign(np.where(np.isnan(x), 0, x))


def _normal_quantile(p: float) -> float:
    return NormalDist().inv_cdf(p) if 0 < p < 1 else {0.0: -math.inf, 1.0: math.inf}.get(p, math.nan)


def _inverse_erf(y: float) -> float:
    x = math.copysign(_normal_quantile((1 - abs(y)) / 2) / math.sqrt(2), y)
    # Near 0 the subtraction above loses digits, which one step of Newton's method brings back.
    return x - (math.erf(x) - y) * math.sqrt(math.pi) / 2 * math.exp(x * x) if abs(y) < 0.5 else x


def _digamma(x: Array) -> Any:
    x = x.astype(np.float64)
    mirrored = np.where(x < 0, 1 - x, x)
    far = mirrored + 10  # The asymptotic series needs a large argument, and a recurrence leads back from it.
    series = special.polynomial(far**-2, [1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12, 0])
    result = np.log(far) - 0.5 / far - series - sum(1 / (mirrored + step) for step in range(10))
    return np.where(x < 0, np.where(x % 1 == 0, np.nan, result - np.pi / np.tan(np.pi * (x % 1))), result)


for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "log", "log2", "log10", "sqrt", "deg2rad", "rad2deg"):
    _declare(_name, getattr(np, _name))
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    _declare(f"a{_name} arc{_name}", getattr(np, f"arc{_name}"))
for _name in ("exp2", "expm1", "log1p", "sinc", "i0"):
    _declare(f"{_name} special_{_name}", getattr(np, _name))
_declare("rsqrt", lambda x: 1 / np.sqrt(x))
_declare("reciprocal", lambda x: 1 / x)
_declare("sigmoid special_expit", special.sigmoid)
_declare("erf special_erf", special.erf)
_declare("erfc special_erfc", special.erfc)
_declare("erfinv special_erfinv", each(_inverse_erf))
_declare("special_ndtr", lambda x: special.erfc(x * -math.sqrt(0.5)) / 2)
_declare("special_ndtri", each(_normal_quantile))
_declare("special_entr", lambda x: np.where(x < 0, -np.inf, np.where(x == 0, 0, -x * np.log(x))))
_declare("lgamma special_gammaln", each(log_gamma))
_declare("digamma special_digamma special_psi", _digamma)
_declare("angle", lambda x: np.angle(x if x.dtype.kind == "c" else x + 0), real_result=True)
_declare("abs absolute prim::abs", np.abs, numeric, real_result=True)
_declare("neg negative", np.negative, numeric)
_declare("sign sgn", _sign, any_dtype)
_declare("square", np.square, lambda dtype: DType.INT64 if dtype is DType.BOOL else dtype)
_declare("bitwise_not", np.invert, integral)
_declare("floor", _rounding(np.floor), numeric)
_declare("ceil", _rounding(np.ceil), numeric)
_declare("trunc fix", _rounding(np.trunc), numeric)
_declare("frac", lambda x: x - np.trunc(x), numeric)


@kernel("aten::round", "aten::special_round", shape=same_shape)
def round_(x: Tensor, /, decimals: int = 0) -> Tensor:
    return pointwise(_rounding(lambda x: np.round(x, decimals)), x, dtype=numeric(x.dtype))


@kernel("aten::logit", "aten::special_logit", shape=same_shape_floating)
def logit(x: Tensor, /, eps: float | None) -> Tensor:
    def log_odds(p: Array) -> Any:
        if eps is not None and eps >= 0:
            p = np.where(p < eps, eps, np.where(p > 1 - eps, 1 - eps, p))
        return np.log(p / (1 - p))

    return pointwise(log_odds, x, dtype=floating(x.dtype))


@kernel("aten::nan_to_num", shape=same_shape)
def nan_to_num(x: Tensor, /, nan: float | None, posinf: float | None, neginf: float | None) -> Tensor:
    largest = float(float_facts(floating(x.dtype)).max)
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return pointwise(lambda x: np.nan_to_num(x, nan=nan or 0.0, posinf=high, neginf=low), x)
