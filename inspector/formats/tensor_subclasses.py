"""torchao's tensor subclasses as plain data: an object whose slots are the tensors inside.

An exported graph reads those tensors and spells out the arithmetic, so the subclass's own settings are not needed.
"""

from typing import Any

from inspector.ir.tensor import Tensor
from inspector.ir.values import Object

ACCESS = "torch.ops.export.access_subclass_inner_tensor.default"

_PACKAGE = "torchao.quantization"
_HOMES = {
    "Int8Tensor": "quantize_.workflows.int8.int8_tensor",
    "IntxUnpackedToInt8Tensor": "quantize_.workflows.intx.intx_unpacked_to_int8_tensor",
}
KNOWN = tuple(_HOMES)
_SETTINGS = (
    *(f"granularity.{name}" for name in ("PerRow", "PerTensor", "PerGroup", "PerAxis", "PerToken", "PerBlock")),
    "quant_primitives.MappingType",
    f"{_HOMES['Int8Tensor']}.QuantizeTensorToInt8Kwargs",
    f"{_HOMES['IntxUnpackedToInt8Tensor']}.IntxUnpackedToInt8TensorActivationQuantization",
)


def ignored_setting(*_: Any) -> dict[str, Any]:
    return {}


def wrapper(*_: Any) -> None:
    """Stands for `_rebuild_wrapper_subclass`, which makes the empty shell."""
    raise ValueError("a tensor subclass has no state")


def subclass_object(name: Any, state: Any) -> Object:
    if name not in KNOWN or type(state) is not dict:
        raise ValueError("a tensor subclass has no class or no state")
    inner = {slot: held for slot, held in state.items() if type(slot) is str and isinstance(held, Tensor)}
    return Object(f"{_PACKAGE}.{name}", inner)


FUNCTIONS = {f"{_PACKAGE}.{name}": ignored_setting for name in _SETTINGS}
CONSTANTS = {
    **{f"{_PACKAGE}.{path}": name for name, home in _HOMES.items() for path in (name, f"{home}.{name}")},
    **{f"torch.int{bits}": f"int{bits}" for bits in range(1, 8)},
}
