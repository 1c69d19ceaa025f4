"""How a kernel declares its operator.

    @kernel("aten::softmax", shape=same_shape)
    def softmax(x: Tensor, /, dim: int, dtype: int | None = None) -> Array: ...

Arguments. Positional-only parameters take the schema's leading arguments in order, and `*rest` takes all that
remain. The others take arguments by their names in the schema, with `_` after a Python keyword. So one function
serves every overload whose arguments it can take. A name such as `aten::max.dim` picks one overload, and wins.

Results. An array is a fresh result: it becomes a tensor with the array's layout. A `Tensor` is passed on as it
is, which is how views are returned. Several results come as a tuple. A bad argument raises `ValueError`,
`IndexError` or `RunError`. In-place and `out=` forms are derived, and devices are looked after by `device`.

Shapes. A shape rule takes arguments in the same way, but only those that it names, with a `TensorType` for each
tensor and `UNKNOWN` for a value or list element that is not known. It returns the same in place of each result.
Passes rely on the answer, so it must hold for every call that does not raise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from inspector.runtime.placement import Placement, Shared

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
Family = Literal["tensor", "builtin", "quantized"]


@dataclass(frozen=True, slots=True)
class Declaration:
    function: Function
    family: Family
    shape: Function | None = None
    device: Placement | Shared = Placement.COMMON
    in_place: Function | None = None
    """A shortcut for the derived in-place form, which makes no temporary. It returns whether it took the call."""


DECLARATIONS: dict[str, list[Declaration]] = {}
SYNONYMS: dict[str, str] = {}


def kernel(
    *names: str,
    shape: Function | None = None,
    device: Placement | Shared = Placement.COMMON,
    in_place: Function | None = None,
) -> Callable[[F], F]:
    """Serve the overloads of these operators that take or return tensors."""
    return _declare(names, "tensor", shape, device, in_place)


def synonym(name: str, other: str) -> None:
    """Serve an operator with the kernel and the rules of another, which takes the same arguments."""
    SYNONYMS[name] = other


def builtin(*names: str) -> Callable[[F], F]:
    """Serve the overloads of these operators that work on numbers, strings, lists and dicts."""
    return _declare(names, "builtin", None, Placement.ANYWHERE)


def on_quantized(*names: str) -> Callable[[F], F]:
    """Take over from these operators' ordinary kernels when the first tensor is quantized."""
    return _declare(names, "quantized", None, Placement.COMMON)


def _declare(
    names: tuple[str, ...],
    family: Family,
    shape: Function | None,
    device: Placement | Shared,
    in_place: Function | None = None,
) -> Callable[[F], F]:
    def register(function: F) -> F:
        for name in names:
            DECLARATIONS.setdefault(name, []).append(Declaration(function, family, shape, device, in_place))
        return function

    return register
