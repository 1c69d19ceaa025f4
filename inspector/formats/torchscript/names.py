"""The constants of `torch` and `math`, and the operators that go by other names in Python."""

import math
from typing import Any

from inspector.ir.dtypes import DType

DTYPES = {str(dtype): dtype.code for dtype in DType} | {
    "short": DType.INT16.code,
    "int": DType.INT32.code,
    "long": DType.INT64.code,
    "half": DType.FLOAT16.code,
    "float": DType.FLOAT32.code,
    "double": DType.FLOAT64.code,
    "cfloat": DType.COMPLEX64.code,
    "cdouble": DType.COMPLEX128.code,
}

CAST_METHODS = {name: DTYPES[name] for name in ("short", "int", "long", "half", "float", "double", "bool", "bfloat16")}
CAST_METHODS |= {"byte": DType.UINT8.code, "char": DType.INT8.code, "cfloat": DType.COMPLEX64.code}

_ENUMERATIONS = (
    ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d"),
    ("per_tensor_affine", "per_channel_affine", "per_tensor_symmetric", "per_channel_symmetric"),
    ("strided", "sparse_coo", "sparse_csr"),
)
_NUMBERS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan}

CONSTANTS: dict[str, Any] = {
    **{f"torch.{name}": code for name, code in DTYPES.items()},
    **{f"torch.{name}": code for names in _ENUMERATIONS for code, name in enumerate(names)},
    **{f"{module}{name}": number for module in ("torch.", "math.") for name, number in _NUMBERS.items()},
    "torch.newaxis": None,
    "math.tau": math.tau,
    "inf": math.inf,
    "nan": math.nan,
    "infj": complex(0, math.inf),
    "nanj": complex(0, math.nan),
}

# These functions of torch.nn.functional take their operator's arguments. Several others only share its name.
_FUNCTIONAL = (
    *(f"{name}{rank}d" for name in ("conv", "conv_transpose", "avg_pool", "adaptive_avg_pool") for rank in (1, 2, 3)),
    *("linear", "bilinear", "layer_norm", "group_norm", "rms_norm", "scaled_dot_product_attention", "pad", "one_hot"),
    *("gelu", "glu", "prelu", "rrelu", "sigmoid", "tanh", "softplus", "softshrink", "hardshrink"),
    *("relu_", "elu_", "selu_", "celu_", "leaky_relu_", "hardtanh_", "threshold_"),
    *("pixel_shuffle", "pixel_unshuffle", "channel_shuffle", "cosine_similarity", "pairwise_distance", "pdist"),
)
_BUILTINS = {
    **{f"torch.nn.functional.{name}": f"aten::{name}" for name in _FUNCTIONAL},
    **{name: f"aten::{name}" for name in ("len", "str", "round", "divmod", "pow", "hash", "ord", "chr", "sorted")},
    **{name: f"aten::{name}" for name in ("hex", "oct", "bin", "any", "all", "sum")},
    **{name: f"prim::{name}" for name in ("abs", "min", "max", "id")},
    "int": "aten::Int",
    "float": "aten::Float",
    "bool": "aten::Bool",
    "complex": "aten::Complex",
    "print": "prim::Print",
    "math.remainder": "aten::mathremainder",
    "warnings.warn": "aten::warn",
    "torch.nn.functional.logsigmoid": "aten::log_sigmoid",
}
_PREFIXES = {
    **dict.fromkeys(("torch", "math", "cmath", "torch._C._nn", "torch._VF", "torch.Tensor"), ""),
    **{f"torch.{module}": f"{module}_" for module in ("linalg", "fft", "special")},
}


def operator_named(name: str) -> str | None:
    """The operator that a qualified Python name would stand for, such as `aten::linalg_norm`."""
    if name in _BUILTINS:
        return _BUILTINS[name]
    if name.startswith("torch.ops."):
        # An overload's name, as in `torch.ops.aten.add.Tensor`, follows from the arguments anyway.
        parts = name.split(".")[2:]
        return "::".join(parts[:2]) if len(parts) in (2, 3) else None
    module, _, function = name.rpartition(".")
    return f"aten::{_PREFIXES[module]}{function}" if module in _PREFIXES else None
