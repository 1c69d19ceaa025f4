"""What the layers' shape rules share."""

from collections.abc import Callable

from inspector.ir.types import Sizes, TensorType
from inspector.runtime.kernels.nn.windows import Ints
from inspector.runtime.unknown import UNKNOWN, Undecided, known


def size_at(x: TensorType, axis: int) -> int:
    """A size to calculate with inside `decided`."""
    if x.sizes is None:
        raise Undecided
    if not -len(x.sizes) <= axis < len(x.sizes):
        raise ValueError("the rank is too low")
    size = x.sizes[axis]
    return UNKNOWN if size is None else size


def setting(numbers: Ints, axis: int) -> int:
    """A stride, padding or the like for one spatial axis, counted from the end."""
    if isinstance(numbers, int):
        return numbers
    if 1 != len(numbers) < -axis:
        raise ValueError("too few numbers")
    return numbers[0 if len(numbers) == 1 else axis]


def decided(calculate: Callable[[], int]) -> int | None:
    """One size, or None if it depends on something unknown. The other sizes and the rank may still be known."""
    try:
        size = known(calculate())
    except (Undecided, ZeroDivisionError):
        return None
    return size if size is None or size >= 0 else None


def spatial_sizes(dims: int, calculate: Callable[[int], int]) -> Sizes:
    """The sizes of the last `dims` axes; `calculate` gets each as a negative index."""
    return tuple(decided(lambda: calculate(axis)) for axis in range(-dims, 0))  # noqa: B023


def respaced(x: TensorType, dims: int, calculate: Callable[[int], int]) -> TensorType:
    """`x` with other sizes on its last `dims` axes."""
    return TensorType(x.dtype, x.sizes and (*x.sizes[: len(x.sizes) - dims], *spatial_sizes(dims, calculate)))
