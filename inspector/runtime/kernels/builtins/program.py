"""What a program says and asks of the run around it: messages, checks, modes, devices and enums."""

from typing import Any, NoReturn

import numpy as np

from inspector.errors import RunError
from inspector.ir.device import Device
from inspector.ir.dtypes import DType, can_cast, promote
from inspector.ir.tensor import Tensor
from inspector.ir.values import EnumMember, Object
from inspector.runtime.context import Context
from inspector.runtime.declare import builtin, kernel
from inspector.runtime.kernels.builtins.strings import spelled
from inspector.runtime.kernels.queries import truth
from inspector.runtime.placement import Placement


@builtin("prim::RaiseException")
def raise_exception(message: str, class_name: str | None, /) -> NoReturn:
    raise RunError(f"{class_name.rpartition('.')[2]}: {message}" if class_name else message)


@builtin("prim::Print", "aten::_print")
def print_(*values: Any, context: Context) -> None:
    context.messages.append(" ".join(map(spelled, values)))


@builtin("prim::profile", "prim::profile_ivalue")
def profile(*values: Any) -> tuple[Any, ...]:
    """The profiling executor's marks, as a log shows them."""
    return values


@builtin("prim::TypeCheck")
def type_check(*values: Any) -> tuple[Any, ...]:
    """The guard is taken to hold, so that the specialized branch is the one that is run."""
    return *values, True


@builtin("aten::warn")
def warn(message: str, /, stacklevel: int, context: Context) -> None:
    """As in PyTorch, a warning is given once."""
    if f"warning: {message}" not in context.messages:
        context.messages.append(f"warning: {message}")


@builtin("aten::_assert_scalar")
def assert_scalar(condition: float, message: str, /) -> None:
    if not condition:
        raise RunError(message or "an assertion failed")


@kernel("aten::_assert_async", device=Placement.ANYWHERE)
def assert_tensor(condition: Tensor, message: str = "", /) -> None:
    assert_scalar(truth(condition), message)


@kernel("aten::_assert_tensor_metadata", device=Placement.ANYWHERE)
def assert_metadata(x: Tensor, /, size: list[int] | None, stride: list[int] | None, dtype: int | None) -> None:
    """The device is not checked: it is simulated, and trying an export on another one is the point of that."""
    if size is not None:
        assert_scalar(list(x.sizes) == size, f"expected sizes {size} but found {list(x.sizes)}")
    if stride is not None:
        assert_scalar(list(x.strides) == stride, f"expected strides {stride} but found {list(x.strides)}")
    if dtype is not None:
        assert_scalar(x.dtype.code == dtype, f"expected {DType.from_code(dtype)} but found {x.dtype}")


@builtin("aten::sym_constrain_range")
def constrain_range(size: float, /, min: int | None, max: int | None) -> None:
    within = (min is None or size >= min) and (max is None or size <= max)
    assert_scalar(within, f"{size} is outside the range {min} to {max} that the program was exported for")


@builtin("aten::sym_constrain_range_for_size")
def constrain_size(size: float, /, min: int | None, max: int | None) -> None:
    constrain_range(size, min or 0, max)


@builtin("aten::_unwrap_optional")
def unwrap(optional: Any, /) -> Any:
    assert_scalar(optional is not None, "an optional that was unwrapped is None")
    return optional


@builtin("prim::unchecked_cast", "prim::unchecked_unwrap_optional", "aten::wait")
@builtin("prim::awaitable_nowait", "prim::awaitable_wait")
def unchanged(value: Any, /) -> Any:
    return value


@builtin("prim::IfThenElse")
def if_then_else(condition: bool, a: Any, b: Any, /) -> Any:
    return a if condition else b


@builtin("aten::is_grad_enabled", "aten::is_autocast_enabled", "aten::is_autocast_cpu_enabled")
@builtin("aten::has_torch_function", "aten::_get_tracing_state", "aten::_use_cudnn_rnn_flatten_weight")
def mode_is_off(*_: Any) -> bool:
    """A run is plain inference, with no autograd."""
    return False


@builtin("aten::get_autocast_dtype")
def autocast_dtype(device_kind: str, /) -> int:
    return (DType.BFLOAT16 if device_kind == "cpu" else DType.FLOAT16).code


@builtin("aten::is_scripting")
def is_scripting() -> bool:
    return True


@builtin("aten::set_grad_enabled")
def set_grad_enabled(enabled: bool, /) -> None:
    """There are no gradients to record."""


@builtin("aten::manual_seed")
def manual_seed(seed: int, /, context: Context) -> None:
    context.random = np.random.default_rng(seed % (1 << 64))


@builtin("aten::device")
def device(kind: str, index: int | None = None, /) -> Device:
    return Device.parse(kind if index is None else f"{kind}:{index}")


@builtin("prim::type")
def device_kind(device: Device, /) -> str:
    return device.kind


@builtin("prim::index")
def device_index(device: Device, /) -> int | None:
    return device.index


@builtin("aten::promote_types")
def promote_types(a: int, b: int, /) -> int:
    return promote(DType.from_code(a), DType.from_code(b)).code


@builtin("aten::can_cast")
def can_cast_types(source: int, target: int, /) -> bool:
    return can_cast(DType.from_code(source), DType.from_code(target))


@builtin("prim::EnumName")
def enum_name(member: EnumMember, /) -> str:
    return member.name


@builtin("prim::EnumValue")
def enum_value(member: EnumMember, /) -> int | float | str:
    return member.value


@builtin("prim::ModuleContainerIndex")
def submodule(container: Object, key: int | str, /) -> Any:
    if isinstance(key, int) and key < 0:
        key += sum(name.isdigit() for name in container.slots)
    assert_scalar(str(key) in container.slots, f"there is no submodule {key!r}")
    return container.slots[str(key)]
