"""The mark that quantization puts on a tensor until it knows its range."""

from inspector.ir.tensor import Tensor
from inspector.runtime.declare import kernel
from inspector.runtime.shapes import same_shape


@kernel("inspector::observe", shape=same_shape)
def observe(x: Tensor, /) -> Tensor:
    return x
