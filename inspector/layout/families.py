"""Families of operators, which give a model its colours when no overlay does. The first that matches wins."""

import re
from functools import cache

_FAMILIES = {
    "quantize": r"quantize|prepack|qparams|observ|saturate",
    "layer": r"^(conv(\d|_|olution|transpose)|mkldnn_conv|linear|matmul|b?mm$|addb?mm|baddbmm|einsum|embedding)"
    r"|lstm|^gru|^rnn|attention",
    "norm": r"(batch|layer|group|instance|rms)_?norm|^normalize",
    "pool": r"pool|upsample|interpolate",
    "activation": r"^(\w*relu6?|[gsc]?elu|silu|mish|glu|\w*sigmoid|\w*tanh|hardswish|\w*softmax|softplus|threshold)$",
    "shape": r"^(view|reshape|flatten|unflatten|permute|transpose|t$|(un)?squeeze|expand|contiguous|cat$|concat|stack"
    r"|chunk|split|unbind|slice|select|narrow|index|gather|roll|flip|repeat|\w*pad|clone|to$|to_copy|copy|detach|alias)",
    "math": r"^(r?sub|add|mul|div|floor|neg|abs|exp$|log|pow|r?sqrt|sum|mean|var|std|max|min|clamp|sin|cos|where"
    r"|masked_fill|fill|zero$|reciprocal|erf|cumsum|arg|lerp|square|norm)",
}

BY_IMPORTANCE = ("layer", "norm", "pool", "activation", "quantize", "math", "shape", "other")


@cache
def family_of(name: str) -> str:
    """For an operator's, a function's or a class's bare name."""
    name = name.lower().strip("_()")
    return next((family for family, pattern in _FAMILIES.items() if re.search(pattern, name)), "other")
