"""The passes, and the pipelines made of them. A pass's module is imported only when the pass is used."""

from functools import partial

from inspector.deferred import Deferred
from inspector.passes.catalogue import Catalogue, Pass, Pipeline


def _in(path: str) -> Deferred:
    return Deferred(f"passes.{path}")


PASSES = {
    "inline": Pass(_in("inline:inline"), "Replaces each call by the body of its callee."),
    "freeze-flags": Pass(_in("freeze:freeze_flags"), "Makes constants of attributes such as `training`."),
    "freeze-attributes": Pass(_in("freeze:freeze_attributes"), "Makes constants of attributes that never change."),
    "constant-propagation": Pass(
        _in("constant_propagation:propagate_constants"),
        "Runs nodes whose inputs are constant, and takes known branches.",
    ),
    "constant-pooling": Pass(_in("constant_pooling:pool_constants"), "Merges equal constants."),
    "peephole": Pass(_in("peephole:peephole"), "Makes small local simplifications, and settles checks of known ranks."),
    "cse": Pass(_in("cse:eliminate_common_subexpressions"), "Reuses a result that was computed before."),
    "dce": Pass(_in("dce:eliminate_dead_code"), "Removes nodes that nothing needs."),
    "remove-dropout": Pass(_in("dropout:remove_dropouts"), "Removes dropout outside training."),
    "unroll-loops": Pass(_in("unrolling:unroll_loops"), "Unrolls short loops with a constant number of trips."),
    "lower-tuples": Pass(_in("tuples:lower_tuples"), "Passes the elements of tuples one by one."),
    "remove-mutation": Pass(
        _in("mutation:remove_mutation"), "Turns writes that nothing else sees into pure operators."
    ),
    "remove-list-mutation": Pass(
        _in("mutation:remove_list_mutation"), "Builds lists whole where they were appended to."
    ),
    "fold-conv-bn": Pass(
        _in("folding.modules:fold_conv_bn"), "Folds batch norm modules into convolution modules.", edits_classes=True
    ),
    "fold-frozen-conv-bn": Pass(
        _in("folding.batch_norm:fold_conv_batch_norms"), "Folds batch norms into convolutions."
    ),
    "fold-conv-arithmetic": Pass(
        _in("folding.arithmetic:fold_conv_arithmetic"), "Folds add, sub, mul and div into convolutions."
    ),
    "fold-linear-bn": Pass(_in("folding.batch_norm:fold_linear_batch_norms"), "Folds batch norms into linear layers."),
    "fuse-linear": Pass(_in("fusion:fuse_linear"), "Turns matrix products and additions into linear."),
    "propagate-device": Pass(_in("propagate_device:propagate_device"), "Writes devices into the types, node by node."),
    "fuse-add-relu": Pass(_in("fusion:fuse_add_relu"), "Fuses an addition with the relu after it."),
    "respell-operators": Pass(
        _in("quantization.spelling:respell"), "Gives operators the names by which quantization knows them."
    ),
    "insert-observers": Pass(
        _in("quantization.observers:insert_static"), "Marks the activations and weights to quantize."
    ),
    "insert-observers-per-channel": Pass(
        partial(_in("quantization.observers:insert_static"), per_channel=True),
        "Likewise, with a weight scale a channel.",
    ),
    "insert-observers-dynamic": Pass(
        _in("quantization.observers:insert_dynamic"), "Marks the inputs and weights of linear layers."
    ),
    "insert-observers-fp16": Pass(
        _in("quantization.observers:insert_float16"), "Marks the weights of linear layers for float16."
    ),
    "calibrate": Pass(
        _in("quantization.calibration:calibrate"), "Runs the inputs, and records the range that each observer sees."
    ),
    "insert-quant-dequant": Pass(
        _in("quantization.quant_dequant:insert_quant_dequant"),
        "Replaces each observer by quantize and dequantize.",
        quantizes=True,
    ),
    "propagate-quantization": Pass(
        _in("quantization.propagation:propagate_quantization"),
        "Keeps tensors quantized through pooling, views and relu.",
        quantizes=True,
    ),
    "prepack": Pass(
        _in("quantization.prepacking:prepack"), "Packs each narrow weight with its bias for its kernel.", quantizes=True
    ),
    "fuse-quantized": Pass(
        _in("quantization.fusing:fuse_quantized"),
        "Fuses dequantize, an operator and quantize into one.",
        quantizes=True,
    ),
    "plan-memory": Pass(
        _in("planning.plan_memory:plan_memory"), "Gives results places in one buffer, the largest first."
    ),
    "plan-memory-pytorch": Pass(
        partial(_in("planning.plan_memory:plan_memory"), policy="pytorch"),
        "Plans memory by PyTorch's policy, blind to size.",
    ),
}

_CLEAN_UP = "constant-propagation+peephole+constant-pooling+cse+dce"
_FROZEN_GRAPH = (
    "inline",
    "freeze-flags",
    "constant-propagation",
    "remove-dropout",
    f"freeze-attributes+{_CLEAN_UP}+unroll-loops+remove-list-mutation+lower-tuples",
)
_FOLDS = "fold-frozen-conv-bn+fold-conv-arithmetic+fold-linear-bn"


def _quantizing(*observing: str) -> tuple[str, ...]:
    preparation = ("freeze", "fuse-linear", "remove-mutation", "respell-operators", _CLEAN_UP, _FOLDS)
    conversion = ("insert-quant-dequant", "propagate-quantization", "prepack", "fuse-quantized")
    # Merging comes before folding, so that a weight which layers share is packed once.
    return (*preparation, *observing, *conversion, "constant-pooling", "cse", _CLEAN_UP)


PIPELINES = {
    "optimize": Pipeline("Inlines, then cleans up until nothing changes.", ("inline", _CLEAN_UP)),
    "freeze": Pipeline(
        "Makes constants of the weights, optimizes, and folds batch norms into the layers before them.",
        (*_FROZEN_GRAPH, _FOLDS, "dce"),
    ),
    "mobile": Pipeline("The backend-neutral part of optimize_for_mobile.", ("fold-conv-bn", "freeze", "fuse-add-relu")),
    "quantize-fp16": Pipeline("Stores the weights of linear layers in float16.", _quantizing("insert-observers-fp16")),
    "quantize-dynamic": Pipeline(
        "Runs linear layers in int8, with the input's range found on each call.",
        _quantizing("insert-observers-dynamic", "calibrate"),
    ),
    "quantize-static": Pipeline(
        "Runs the model in int8, with ranges calibrated on the inputs.", _quantizing("insert-observers", "calibrate")
    ),
    "quantize-static-per-channel": Pipeline(
        "quantize-static with a weight scale for each output channel.",
        _quantizing("insert-observers-per-channel", "calibrate"),
    ),
    "static-runtime": Pipeline("Freezes, then plans memory; runs use the planned buffer.", ("freeze", "plan-memory")),
    "static-runtime-pytorch": Pipeline("static-runtime with PyTorch's policy.", ("freeze", "plan-memory-pytorch")),
}

BUILT_IN = Catalogue(PASSES, PIPELINES)
