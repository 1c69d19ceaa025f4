"""The colour groups of operators, which give a model its colours when no overlay does."""

from functools import cache

from inspector.ir.families import Family, family_of

_GROUPS = {
    "layer": (Family.CONVOLUTION, Family.PRODUCT, Family.EMBEDDING, Family.RECURRENT, Family.ATTENTION),
    "norm": (Family.BATCH_NORM, Family.LAYER_NORM, Family.NORM),
    "pool": (Family.MAX_POOL, Family.AVERAGE_POOL, Family.RESIZE),
    "activation": (Family.ACTIVATION, Family.SOFTMAX),
    "quantize": (Family.QUANTIZE, Family.DEQUANTIZE, Family.FAKE_QUANTIZE, Family.QPARAMS, Family.PACK),
    "math": (Family.MATH,),
    "shape": (Family.SHAPE, Family.CAST),
    "other": (Family.UNINITIALIZED, Family.OTHER),
}
_GROUP_OF = {family: group for group, families in _GROUPS.items() for family in families}

BY_IMPORTANCE = tuple(_GROUPS)


@cache
def colour_group(kind: str) -> str:
    """A backward operator has the colour of its forward one."""
    return _GROUP_OF[family_of(kind.removesuffix("_data").removesuffix("_backward"))]
