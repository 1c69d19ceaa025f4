"""The rewrites of benchmarks/verdicts.py: mistakes that passes make, and sound rewrites of the same operators.

Each takes an editor and a node of a frozen program, and returns the value to use in the node's place, or None if it
does not apply there.
"""

import math
from dataclasses import replace

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.families import Family, family_of
from inspector.ir.tensor import PerChannel, Tensor
from inspector.ir.values import Object

ATTENTION = "aten::scaled_dot_product_attention"


def name_of(node):
    return node.kind.partition("::")[2].removesuffix("_")


def is_layer(node):
    if family_of(node.kind) not in (Family.CONVOLUTION, Family.PRODUCT):
        return False
    return isinstance(node.inputs[1].constant, Tensor | Object) and name_of(node).startswith(("conv2d", "linear"))


def parameters(node):
    """A layer's weight and bias."""
    held = node.inputs[1].constant
    return (held.slots["weight"], held.slots["bias"]) if isinstance(held, Object) else (held, node.inputs[2].constant)


def op(edit, name, *arguments):
    return edit.call(f"aten::{name}", *arguments).outputs[0]


def again(edit, node, **changed):
    """The node once more, with some arguments changed."""
    given = zip(node.schema.arguments, node.inputs, strict=True)
    return edit.call(node.kind, *(changed.get(argument.name, value) for argument, value in given)).outputs[0]


def stored_like(numbers, tensor):
    """In the type of `tensor`, and quantized anew if that is."""
    if not tensor.quantizer:
        return Tensor.of(np.ascontiguousarray(numbers).astype(tensor.dtype.numpy))
    is_per_channel = isinstance(tensor.quantizer, PerChannel)
    rows = numbers.reshape(len(numbers) if is_per_channel else 1, -1)
    scales = np.maximum(np.abs(rows).max(1).astype(np.float64) / 127.5, 2.0**-23)
    integers = np.rint(rows / scales[:, None]).clip(-128, 127).astype(np.int8).reshape(numbers.shape)
    grid = replace(tensor.quantizer, **({"scales": scales} if is_per_channel else {"scale": float(scales[0])}))
    return replace(Tensor.of(integers), dtype=DType.QINT8, quantizer=grid)


def with_parameters(edit, node, weight=lambda w: w, bias=lambda b: b):
    if not is_layer(node):
        return None
    old = parameters(node)
    before = [None if each is None else each.to_numpy().astype(np.float64) for each in old]
    after = weight(before[0]), None if before[1] is None else bias(before[1])
    if after[0] is None or all(a is b for a, b in zip(before, after, strict=True)):
        return None
    new = [each if a is b else stored_like(b, each) for each, a, b in zip(old, before, after, strict=True)]
    if isinstance(packed := node.inputs[1].constant, Object):
        packed = edit.constant(Object(packed.class_name, packed.slots | {"weight": new[0], "bias": new[1]}))
        return again(edit, node, **{node.schema.arguments[1].name: packed})
    return again(edit, node, weight=new[0], bias=new[1])


def of_weight(change):
    return lambda edit, node: with_parameters(edit, node, weight=change)


def of_bias(change):
    # A bias on the keys adds one number to all of a query's scores, so it can be anything.
    return lambda edit, node: None if node.origin.scope.endswith("key") else with_parameters(edit, node, bias=change)


def gain(error):
    return lambda edit, node: with_parameters(edit, node, lambda w: w * (1 + error), lambda b: b * (1 + error))


def strongest_two(weight):
    return np.argsort(-np.square(weight).reshape(len(weight), -1).sum(1))[:2]


def swap_channels(weight):
    order, (a, b) = np.arange(len(weight)), strongest_two(weight)
    order[[a, b]] = b, a
    return weight[order]


def lose_channel(weight):
    return weight * (np.arange(len(weight)) != strongest_two(weight)[0]).reshape(-1, *[1] * (weight.ndim - 1))


def lose_tail(weight):
    """A tiled loop that leaves out its last tile."""
    kept = np.arange(weight.shape[1]) < weight.shape[1] - max(1, weight.shape[1] // 16)
    return weight * kept.reshape(-1, *[1] * (weight.ndim - 2))


def on(*names):
    def limited(rewrite):
        return lambda edit, node: (
            rewrite(edit, node, *node.inputs) if name_of(node) in names and is_float(node) else None
        )

    return limited


def is_float(node):
    return node.kind.startswith("aten::") and all(
        getattr(v.type, "dtype", None) is not DType.QUINT8 for v in node.outputs
    )


def attention_scale(node):
    return node.constant("scale") or 1 / math.sqrt(node.inputs[0].type.sizes[-1])


def is_residual(node):
    sizes = [getattr(value.type, "sizes", None) for value in node.inputs[:2]]
    return sizes[0] is not None and sizes[0] == sizes[1] and math.prod(sizes[0]) > 1000


def is_epsilon(node):
    return isinstance(node.inputs[1].constant, float) and 0 < node.inputs[1].constant < 1e-4


def wrong_epsilon(edit, node):
    if name_of(node) == "layer_norm":
        return again(edit, node, eps=0.01)
    return again(edit, node, other=0.01) if node.kind == "aten::add" and is_epsilon(node) else None


FAULTS = {
    "layer zeroed": lambda edit, node: with_parameters(edit, node, lambda w: w * 0, lambda b: b * 0),
    "weight 10% too large": of_weight(lambda w: w * 1.1),
    "kernel mirrored or transposed": of_weight(
        lambda w: (w[..., ::-1] if w.shape[-1] > 1 else None) if w.ndim == 4 else w.T if len(w) == len(w.T) else None
    ),
    "two channels swapped": of_weight(swap_channels),
    "one channel lost": of_weight(lose_channel),
    "inputs shifted by one": of_weight(lambda w: np.roll(w, 1, 1)),
    "last tile left out": of_weight(lose_tail),
    "bias dropped": of_bias(lambda b: b * 0),
    "bias added twice": of_bias(lambda b: b * 2),
    "other activation": on("gelu", "silu", "relu")(
        lambda edit, node, x, *_: op(edit, {"gelu": "relu", "silu": "gelu", "relu": "leaky_relu"}[name_of(node)], x)
    ),
    "activation dropped": on("gelu", "silu", "relu")(lambda edit, node, x, *_: op(edit, "clone", x)),
    "tanh for erf in gelu": on("gelu")(lambda edit, node, *_: again(edit, node, approximate="tanh")),
    "wrong epsilon": wrong_epsilon,
    "attention scale 10% off": on("scaled_dot_product_attention")(
        lambda edit, node, *_: again(edit, node, scale=attention_scale(node) * 1.1)
    ),
    "mask wrong": on("scaled_dot_product_attention")(
        lambda edit, node, *_: again(edit, node, attn_mask=None, is_causal="self_attn" not in node.origin.scope)
    ),
    "residual scaled": on("add")(lambda edit, node, *_: again(edit, node, alpha=0.9) if is_residual(node) else None),
}


@on("linear")
def as_matmul(edit, node, x, weight, bias):
    product = op(edit, "matmul", x, op(edit, "t", weight))
    return product if bias.constant is None else op(edit, "add", product, bias)


@on("linear", "conv2d")
def in_halves(edit, node, x, weight, *_):
    """The sum over the input channels is split in two."""
    axis, half = -1 if name_of(node) == "linear" else 1, weight.constant.sizes[1] // 2
    parts = [
        (op(edit, "slice", x, axis, *ends), op(edit, "slice", weight, 1, *ends))
        for ends in ((0, half), (half, 1 << 30))
    ]
    first, second = (
        again(edit, node, input=a, weight=w, **bias) for (a, w), bias in zip(parts, ({"bias": None}, {}), strict=True)
    )
    return op(edit, "add", first, second)


@on("linear", "conv2d")
def rescaled(edit, node, *_):
    """The weights are rounded anew, and until the factor is undone the layer's result is near its old one."""
    return op(edit, "div", gain(0.3)(edit, node), 1.3)


@on("linear", "conv2d")
def permuted(edit, node, *_):
    order = np.random.default_rng(0).permutation(parameters(node)[0].sizes[0])
    result = with_parameters(edit, node, lambda w: w[order], lambda b: b[order])
    return op(edit, "index_select", result, -1 if name_of(node) == "linear" else 1, Tensor.of(np.argsort(order)))


@on("linear", "conv2d")
def smoothed(edit, node, x, *_):
    """As SmoothQuant does, a factor for each input channel moves from the operand to the weight."""
    weight = parameters(node)[0]
    factors = np.random.default_rng(0).uniform(0.5, 2, weight.sizes[1]).reshape(-1, *[1] * (weight.rank - 2))
    scaled = op(edit, "mul", x, stored_like(1 / factors, weight))
    return again(edit, node, input=scaled, weight=stored_like(weight.to_numpy() * factors, weight))


@on("gelu", "silu", "relu")
def by_formula(edit, node, x, *_):
    if name_of(node) == "relu":
        return op(edit, "clamp_min", x, 0)
    if name_of(node) == "silu":
        return op(edit, "div", x, op(edit, "add", op(edit, "exp", op(edit, "neg", x)), 1))
    return op(edit, "mul", op(edit, "mul", x, 0.5), op(edit, "add", op(edit, "erf", op(edit, "mul", x, 0.5**0.5)), 1))


@on("layer_norm")
def norm_by_hand(edit, node, x, sizes, weight, bias, eps, *_):
    centred = op(edit, "sub", x, op(edit, "mean", x, [-1], True))
    variance = op(edit, "mean", op(edit, "mul", centred, centred), [-1], True)
    return op(
        edit,
        "addcmul",
        bias,
        op(edit, "mul", centred, op(edit, "rsqrt", op(edit, "add", variance, eps.constant))),
        weight,
    )


@on("scaled_dot_product_attention")
def scale_moved(edit, node, query, *_):
    return again(edit, node, query=op(edit, "mul", query, attention_scale(node) * 1.25), scale=0.8)


@on("scaled_dot_product_attention")
def keys_shifted(edit, node, query, key, *_):
    """Softmax does not see a shift of all keys."""
    return again(edit, node, key=op(edit, "sub", key, op(edit, "mean", key, [-2], True)))


SOUND = {
    "linear as matmul": as_matmul,
    "sum split in halves": in_halves,
    "weights rescaled": rescaled,
    "channels permuted": permuted,
    "factors moved into the weight": smoothed,
    "activation by its formula": by_formula,
    "layer norm by hand": norm_by_hand,
    "scale moved to the query": scale_moved,
    "keys centred": keys_shifted,
    "root and reciprocal": on("rsqrt")(lambda edit, node, x: op(edit, "reciprocal", op(edit, "sqrt", x))),
    "quantized anew": lambda edit, node: None if node.kind.startswith("aten::") else gain(1e-3)(edit, node),
}
