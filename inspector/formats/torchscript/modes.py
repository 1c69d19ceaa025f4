"""The context managers that become regions: `no_grad`, `autocast` and their kin."""

from collections.abc import Sequence

from inspector.formats.torchscript import objects
from inspector.formats.torchscript.builder import Keywords
from inspector.formats.torchscript.frame import Frame, Mode
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.graph import NOT_CONSTANT, Value
from inspector.ir.schema import Argument

_GRAD_MODES = {"no_grad": False, "inference_mode": False, "enable_grad": True, "set_grad_enabled": None}


def mode_of(class_name: str) -> Mode | None:
    name = types.demangle(class_name).removeprefix("__torch__.")
    short_name = name.rpartition(".")[2]
    if not name.startswith("torch.") or (short_name != "autocast" and short_name not in _GRAD_MODES):
        return None
    return Mode(name, "prim::Autocast" if short_name == "autocast" else "prim::GradMode")


def configure(frame: Frame, mode: Mode, arguments: Sequence[Value], keywords: Keywords) -> Mode:
    """Take the arguments of the manager's constructor, which must be constants."""
    short_name, device = mode.class_name.rpartition(".")[2], mode.class_name.split(".")[1]
    if mode.kind == "prim::GradMode":
        defaults: dict[str, object] = {"mode": True}
    elif device in ("cpu", "cuda"):
        defaults = {"enabled": True, "dtype": None, "cache_enabled": None, "device_type": device}
    else:
        defaults = {"device_type": "cuda", "dtype": None, "enabled": True, "cache_enabled": None}
    parameters = [Argument(name, types.ANY, has_default=True, default=value) for name, value in defaults.items()]
    inputs = objects.bound(frame, short_name, parameters, arguments, keywords)
    given = {name: frame.uncast(value).constant for name, value in zip(defaults, inputs, strict=True)}
    if any(value is NOT_CONSTANT for value in given.values()):
        frame.fail(f"the arguments of {short_name} must be constants")
    if mode.kind == "prim::GradMode":
        enabled = _GRAD_MODES[short_name]
        mode.attributes = {"enabled": int(bool(given["mode"] if enabled is None else enabled))}
    else:
        usual = DType.BFLOAT16 if given["device_type"] == "cpu" else DType.FLOAT16
        dtype = given["dtype"] if given["dtype"] in [dtype.code for dtype in DType] else usual.code
        mode.attributes = {
            "device": str(given["device_type"]),
            "dtype": int(dtype),
            "enabled": int(bool(given["enabled"])),
        }
    return mode
