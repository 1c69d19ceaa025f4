"""How the JSON of an exported program spells values and types."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from inspector.formats.pickle_globals import saved_device
from inspector.ir.device import Device
from inspector.ir.dtypes import DType

Json = Any

# From the export format's codes to TorchScript's.
_DTYPES = {code + 1: code for code in range(12)} | {13: DType.BFLOAT16.code}
_DTYPES |= {28: 27, 29: 24, 30: 23, 31: 26, 32: 25, 33: 44, 34: 28, 35: 29}
_MEMORY_FORMATS = {1: 0, 2: 2, 3: 3, 4: 1}
_LAYOUTS = {7: 0, 1: 1, 2: 2, 6: 3, 3: 4, 4: 5, 5: 6}


def tagged(union: Json) -> tuple[str, Json]:
    """A union is an object with one key."""
    ((tag, content),) = union.items()
    return tag, content


def exactly(kind: type, value: Json) -> Any:
    if type(value) is not kind:
        raise ValueError(f"{str(value)[:40]!r} is no {kind.__name__}")
    return value


def identifier(name: str) -> str:
    """A name that IR text can hold."""
    return re.sub(r"\W", "_", name)


@cache
def dtype_of(code: int) -> DType | None:
    """None for those that there are no kernels for, such as complex32."""
    return next((dtype for dtype in DType if dtype.code == _DTYPES.get(code)), None)


def device_of(device: Json) -> Device:
    index = device.get("index")
    return saved_device(device["type"] if index is None else f"{device['type']}:{index}")


LITERALS: dict[str, Callable[[Json], Any]] = {
    "as_none": lambda _: None,
    "as_bool": lambda value: exactly(bool, value),
    "as_int": lambda value: int(value) if type(value) is bool else exactly(int, value),
    "as_float": float,  # Infinities and NaN are strings.
    "as_complex": lambda value: complex(float(value["real"]), float(value["imag"])),
    "as_string": lambda value: exactly(str, value),
    "as_operator": lambda value: exactly(str, value),
    "as_graph": lambda value: exactly(str, value["name"]),
    "as_scalar_type": _DTYPES.__getitem__,
    "as_memory_format": _MEMORY_FORMATS.__getitem__,
    "as_layout": _LAYOUTS.__getitem__,
    "as_device": device_of,
}

_ELEMENTS = {
    **{f"as_{kind}s": f"as_{kind}" for kind in ("tensor", "int", "float", "bool", "string", "optional_tensor")},
    **{f"as_sym_{kind}s": f"as_sym_{kind}" for kind in ("int", "float", "bool")},
    "as_nested_tensors": "as_tensors",
    "as_int_lists": "as_ints",
    "as_float_lists": "as_floats",
}


def elements(argument: Json) -> list[Json] | None:
    """The items of a list, each as an argument of its own; None if it is no list."""
    tag, content = tagged(argument)
    if tag == "as_string_to_argument":
        return list(content.values())
    return [{_ELEMENTS[tag]: item} for item in content] if tag in _ELEMENTS else None


def flattened(arguments: list[Json]) -> list[Json]:
    flat = []
    for argument in arguments:
        items = elements(argument)
        flat += [argument] if items is None else flattened(items)
    return flat


def unwrapped(argument: Json) -> tuple[str, Json]:
    """The tag and content of one value, where what may be a name or a literal has become one of the two."""
    tag, content = tagged(argument)
    if tag == "as_optional_tensor":
        return tagged(content)
    if tag.startswith("as_sym_"):
        return (tag, {"name": content["as_name"]}) if "as_name" in content else tagged(content)
    return tag, content
