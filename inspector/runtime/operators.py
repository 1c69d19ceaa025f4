"""The operator table: for each schema, its kernel and rules."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from inspector.errors import CannotRunError
from inspector.ir import types
from inspector.ir.device import CPU, Device
from inspector.ir.schema import Argument, Schema
from inspector.ir.schema_table import operator_names, overloads
from inspector.ir.tensor import Tensor
from inspector.runtime import kernels
from inspector.runtime.binding import Binding, bind
from inspector.runtime.context import Context
from inspector.runtime.declare import DECLARATIONS, SYNONYMS, Declaration, Family, Function
from inspector.runtime.layouts import check_no_partial_overlap
from inspector.runtime.placement import POINTWISE, DeviceRule
from inspector.runtime.storing import store_in_place, store_out

_RARE_PACKAGES = ("backends", "backward", "prims")


@dataclass(frozen=True, slots=True)
class Operator:
    """Call it with all of the schema's arguments, in order. Several results come as a tuple."""

    schema: Schema
    kernel: Binding
    quantized_kernel: Binding | None
    shape: Binding | None
    devices: DeviceRule
    device_argument: int | None
    is_builtin: bool
    is_overridden: bool = False
    """The kernel is not ours, but was given to the executor."""
    in_place: Binding | None = None
    targets: tuple[int, ...] = ()
    """For a derived in-place or `out=` form, the arguments in which the results are stored."""

    def __call__(self, arguments: Sequence[Any], context: Context) -> Any:
        if self.is_builtin:
            return self.kernel(arguments, context)
        device = None
        if self.devices.places_results:
            given = None if self.device_argument is None else arguments[self.device_argument]
            device = given or self.devices.place(arguments)
        if self.in_place and self.targets == (0,) and self.in_place(arguments, context):
            return arguments[0]
        first = arguments[0] if arguments else None
        if type(first) is list and first:
            first = first[0]
        if type(first) is Tensor and first.quantizer and self.schema.name.startswith("aten::"):
            result = self._call_quantized(arguments, context)
        else:
            result = self.kernel(arguments, context)
        if type(result) is not Tensor or result.device is not device:
            result = adopt(result, device, arguments)
        for position in self.devices.host_results:
            result[position].device = CPU
        if not self.targets:
            return result
        if "pointwise" in self.schema.tags:
            check_no_partial_overlap(arguments[self.targets[0]], arguments)
        store = store_out if self.schema.arguments[self.targets[0]].is_out else store_in_place
        results = result if len(self.targets) > 1 else (result,)
        stored = tuple(store(arguments[target], value) for target, value in zip(self.targets, results, strict=True))
        return stored if len(stored) > 1 else stored[0]

    def _call_quantized(self, arguments: Sequence[Any], context: Context) -> Any:
        if self.quantized_kernel:
            return self.quantized_kernel(arguments, context)
        result = self.kernel(arguments, context)
        # Views and queries need no kernel of their own, but an array would be arithmetic on the raw integers.
        if any(isinstance(part, np.ndarray | np.generic) for part in (result if type(result) is tuple else (result,))):
            raise CannotRunError(f"{self.schema.name} has no kernel for quantized tensors")
        return result


def adopt(result: Any, device: Device | None, arguments: Sequence[Any]) -> Any:
    """Turn a kernel's arrays into tensors, and put what is new on the device that the rule chose."""
    if isinstance(result, Tensor):
        if device and result.device is not device and not any(result is argument for argument in arguments):
            result.device = device
        return result
    if isinstance(result, (np.ndarray, np.generic)):
        return Tensor.of(result, device or CPU)
    if not isinstance(result, (tuple, list)) or any(result is argument for argument in arguments):
        return result
    return type(result)([adopt(item, device, arguments) for item in result])


@cache
def operator_for(schema: Schema) -> Operator | None:
    """The operator that runs this schema, or None if we have no kernel for it."""
    return find_operator(schema, {})


def find_operator(schema: Schema, overrides: Mapping[str, Function]) -> Operator | None:
    """As `operator_for`, with some kernels, by operator or overload, in place of ours. They keep our rules."""
    _load_kernels(rare=False)
    if not overrides and (operator := _find(schema, overrides)):
        return operator
    _load_kernels(rare=True)
    return _find(schema, overrides)


def _find(schema: Schema, overrides: Mapping[str, Function]) -> Operator | None:
    if direct := _declared(schema, (schema.full_name, schema.name), schema.arguments, overrides):
        return direct
    outs = tuple(index for index, argument in enumerate(schema.arguments) if argument.is_out)
    if outs:
        arguments = schema.arguments[: outs[0]]
        if len(outs) != len(schema.results):
            return None
        if derived := _like_functional(schema, schema.name, arguments, overrides):
            return replace(derived, targets=outs)
        # A factory takes no dtype beside `out`, but makes that tensor's.
        derived = _declared(schema, [schema.name], (*arguments, Argument("dtype", types.INT)), overrides)
        return derived and replace(derived, kernel=_with_dtype_of_out(derived.kernel, outs[0]), targets=outs)
    name = functional_name(schema.name)
    if name and "inplace_view" not in schema.tags and schema.arguments and schema.arguments[0].type == types.TENSOR:
        derived = _like_functional(schema, name, schema.arguments, overrides)
        return derived and replace(derived, targets=(0,))
    return None


def _with_dtype_of_out(kernel: Binding, out: int) -> Binding:
    def call(*arguments: Any, context: Context) -> Any:
        return kernel([*arguments[:out], arguments[out].dtype.code], context)

    return Binding(call, None, (), wants_context=True)


def functional_name(name: str) -> str | None:
    """`aten::add` for `aten::add_`, and `aten::__and__` for `aten::__iand__`; None if not in place."""
    if name.endswith("__"):
        plain = name.replace("::__i", "::__")
        return plain if plain != name and overloads(plain) else None
    return name[:-1] if name.endswith("_") else None


def runnable_schemas() -> list[Schema]:
    return [schema for name in operator_names() for schema in overloads(name) if operator_for(schema)]


def _like_functional(
    schema: Schema, name: str, arguments: Sequence[Argument], overrides: Mapping[str, Function]
) -> Operator | None:
    wanted = [argument.type for argument in arguments]
    twins = [twin.full_name for twin in overloads(name) if [argument.type for argument in twin.arguments] == wanted]
    return _declared(schema, (*twins, name), arguments, overrides)


def _declared(
    schema: Schema, names: Sequence[str], arguments: Sequence[Argument], overrides: Mapping[str, Function]
) -> Operator | None:
    """The first declaration under one of these names that can take the arguments."""
    has_tensors = any(_holds_tensors(part.type) for part in (*arguments, *schema.results))
    family: Family = "tensor" if has_tensors else "builtin"
    # Only a kernel that is declared for an `out=` overload by name does its own storing.
    has_out = any(argument.is_out for argument in arguments)
    plain: list[tuple[Declaration, Binding]] = []
    quantized: list[Binding] = []
    for name in (SYNONYMS.get(name, name) for name in names):
        for declaration in DECLARATIONS.get(name, ()):
            fits = "." in name or (declaration.family in (family, "quantized") and not has_out)
            if not fits or not (binding := bind(declaration.function, arguments)):
                continue
            if declaration.family == "quantized":
                quantized.append(binding)
            else:
                plain.append((declaration, binding))
    given = (overrides[name] for name in names if name in overrides and (family == "tensor" or "." in name))
    override = None if has_out else next(given, None)
    if override:
        rules = plain[0][0] if plain else Declaration(override, family, device=POINTWISE)
        plain.insert(0, (rules, bind(override, arguments) or Binding(override, None, (), False)))
    if not plain:
        return None
    declaration, binding = plain[0]
    if binding.positional is None and not schema.variadic:
        binding = replace(binding, positional=len(arguments))  # A derived `out=` form has more, which are not for it.
    shape = declaration.shape and bind(declaration.shape, arguments, partial=True)
    is_builtin = declaration.family == "builtin"
    return Operator(
        schema,
        binding,
        next(iter(quantized), None),
        shape,
        DeviceRule.of(declaration.device, schema),
        device_argument(schema),
        is_builtin,
        bool(override),
        bind(declaration.in_place, arguments) if declaration.in_place and not override else None,
    )


def device_argument(schema: Schema) -> int | None:
    """The position of the argument that says where the results go."""
    return next(
        (i for i, argument in enumerate(schema.arguments) if types.DEVICE in types.members(argument.type)), None
    )


def _holds_tensors(type_: types.Type) -> bool:
    if isinstance(type_, types.ListType | types.UnionType):
        return any(map(_holds_tensors, types.parts(type_)))
    return isinstance(type_, types.TensorType | types.ClassType)


@cache
def _load_kernels(rare: bool) -> None:
    """Most models need none of the rare packages, and start sooner without them."""
    for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."):
        if rare or module.name.split(".")[3] not in _RARE_PACKAGES:
            importlib.import_module(module.name)
