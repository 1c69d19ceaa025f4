"""The context managers that become regions: `no_grad`, `autocast` and their kin."""

from collections.abc import Sequence

from inspector.formats.torchscript import control, objects
from inspector.formats.torchscript.builder import Keywords
from inspector.formats.torchscript.frame import Frame, Mode, Outcome
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.graph import NOT_CONSTANT, Value
from inspector.ir.schema import Argument

# The parameters of each manager, with their defaults.
_PARAMETERS: dict[str, dict[str, object]] = {
    "no_grad": {},
    "enable_grad": {},
    "set_grad_enabled": {"mode": True},
    "inference_mode": {"mode": True},
    "autocast": {"device_type": "cuda", "dtype": None, "enabled": True, "cache_enabled": None},
    "record_function": {"name": "", "args": None},
}
# Freezing inlines the constructor, which leaves assignments to these attributes.
_PARAMETER_OF = {"device": "device_type", "fast_dtype": "dtype", "_enabled": "enabled"}


def mode_of(class_name: str) -> Mode | None:
    mode = Mode(types.demangle(class_name).removeprefix("__torch__."))
    if not mode.class_name.startswith("torch.") or mode.short_name not in _PARAMETERS:
        return None
    mode.settings = dict(_PARAMETERS[mode.short_name])
    if mode.short_name == "autocast" and (device := mode.class_name.split(".")[1]) in ("cpu", "cuda"):
        mode.settings = {"enabled": True, "dtype": None, "cache_enabled": None, "device_type": device}
    return mode


def configure(frame: Frame, mode: Mode, arguments: Sequence[Value], keywords: Keywords) -> Mode:
    """Take the arguments of the manager's constructor."""
    parameters = [Argument(name, types.ANY, has_default=True, default=value) for name, value in mode.settings.items()]
    inputs = objects.bound(frame, mode.short_name, parameters, arguments, keywords)
    for parameter, value in zip(parameters, inputs, strict=True):
        set_attribute(frame, mode, parameter.name, value)
    return mode


def set_attribute(frame: Frame, mode: Mode, name: str, value: Value) -> None:
    name = _PARAMETER_OF.get(name, name)
    if name in mode.settings:
        mode.settings[name] = frame.uncast(value).constant


def within(frame: Frame, mode: Mode, body: control.Body) -> Outcome:
    """Compile the body of a `with`."""
    name, given = mode.short_name, mode.settings
    if name == "record_function":
        return body()
    if any(value is NOT_CONSTANT for value in given.values()):
        frame.fail(f"the arguments of {name} must be constants")
    if name != "autocast":
        enabled = bool(given.get("mode", True)) == (name in ("enable_grad", "set_grad_enabled"))
        return control.region(frame, "prim::GradMode", {"enabled": int(enabled)}, body)
    device, dtype = str(given["device_type"]), given["dtype"]
    if dtype not in [known.code for known in DType]:
        dtype = (DType.BFLOAT16 if device == "cpu" else DType.FLOAT16).code
    attributes = {"device": device, "dtype": int(dtype), "enabled": int(bool(given["enabled"]))}
    return control.region(frame, "prim::Autocast", attributes, body)
