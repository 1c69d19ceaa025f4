"""The operators that torchvision adds for its detection models. A box is (x1, y1, x2, y2)."""

import math

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import check_rank, check_size, finished, floats, zeros
from inspector.runtime.kernels.nn.rules import decided, size_at


@kernel("torchvision::nms", shape=lambda: TensorType(DType.INT64, (None,)))
def suppress_non_maxima(boxes: Tensor, scores: Tensor, /, iou_threshold: float) -> Array:
    """The indices, best first, of the boxes that no better one which is kept overlaps too much."""
    if scores.rank != 1 or boxes.sizes != (scores.numel, 4):
        raise ValueError(f"sizes {list(boxes.sizes)} and {list(scores.sizes)} are not boxes and a score for each")
    starts, ends = np.hsplit(floats(boxes), 2)
    areas = (ends - starts).prod(1)
    pending, kept = np.argsort(-floats(scores, boxes), kind="stable"), []
    while pending.size:
        best, rest = pending[0], pending[1:]
        kept.append(best)
        shared = (np.minimum(ends[best], ends[rest]) - np.maximum(starts[best], starts[rest])).clip(0).prod(1)
        pending = rest[~(shared / (areas[best] + areas[rest] - shared) > np.float64(iou_threshold))]
    return np.array(kept, np.int64)


def _bin_weights(start: float, span: float, bins: int, sampling_ratio: int, axis: Array) -> Array:
    """How much each pixel along an axis counts in each bin, which is the mean of evenly spaced linear samples."""
    samples = sampling_ratio if sampling_ratio > 0 else max(math.ceil(span / bins), 0)
    check_size((bins, samples, axis.size), axis)
    steps = (np.arange(bins * samples, dtype=axis.dtype) + 0.5) / max(samples, 1)
    places = (start + steps * (span / bins)).reshape(bins, samples, 1)
    weights = np.maximum(1 - np.abs(places.clip(0, axis.size - 1) - axis), 0)
    return np.asarray(np.where((places < -1) | (places > axis.size), 0, weights).sum(1) / max(samples, 1))


def _aligned_shape(x: TensorType, regions: TensorType, /, pooled_height: int, pooled_width: int) -> TensorType:
    sizes = lambda: size_at(regions, 0), lambda: size_at(x, 1), lambda: pooled_height, lambda: pooled_width
    return TensorType(x.dtype, tuple(map(decided, sizes)))


@kernel("torchvision::roi_align", shape=_aligned_shape)
def roi_align(
    x: Tensor,
    regions: Tensor,
    /,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    """Each region is the index of an image and a box in it. Bilinear sampling separates into two products."""
    check_rank(x, 4)
    if regions.sizes[1:] != (5,):
        raise ValueError(f"the regions must have five columns, but have the sizes {list(regions.sizes)}")
    images, table = floats(x), floats(regions, x)
    boxes = table[:, 1:] * spatial_scale - (0.5 if aligned else 0)
    spans = np.maximum(boxes[:, 2:] - boxes[:, :2], -np.inf if aligned else 1)
    ys, xs = (np.arange(size, dtype=images.dtype) for size in x.sizes[2:])
    result = zeros((len(table), x.sizes[1], pooled_height, pooled_width), images)
    for index, (image, (left, top), (width, height)) in enumerate(zip(table[:, 0], boxes[:, :2], spans, strict=True)):
        rows = _bin_weights(top, height, pooled_height, sampling_ratio, ys)
        columns = _bin_weights(left, width, pooled_width, sampling_ratio, xs)
        result[index] = rows @ images[int(image)] @ columns.T
    return finished(result, x)
