"""Choosing the arguments that a program is run and annotated with."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from inspector import limits
from inspector.errors import InspectorError, counted
from inspector.formats.input_files import Saved, match_arguments, read_saved, signature
from inspector.formats.loading import reading
from inspector.formats.random_inputs import Generator, traced_types
from inspector.ir import types
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.graph import Value
from inspector.ir.program import Program
from inspector.ir.size_constraints import violation
from inspector.ir.tensor import Tensor, format_sizes, is_dense
from inspector.ir.types import TensorType, Type
from inspector.ir.values import Object

T = TypeVar("T")
Shape = tuple[int, ...]

_DTYPES = {name: dtype for dtype in DType if not dtype.is_quantized for name in (str(dtype), dtype.ir_name.lower())}


@dataclass(frozen=True)
class InputSpec:
    """What the user asked for. Each sequence is empty or has one entry an argument, where None is unknown."""

    path: Path | None = None
    shapes: Sequence[Shape | None] | None = ()
    dtypes: Sequence[DType | None] | None = ()
    devices: Sequence[Device | None] | None = ()
    seed: int = 0
    edge_case: str = ""
    """The name of a variant of these inputs that hunting makes, to be used in their place."""
    scalars: Sequence[bool | int | float | None] = ()
    """Values for the arguments that are plain numbers, in place of the saved or generated ones."""


@dataclass(frozen=True)
class Inputs:
    values: list[Any]
    description: str
    """Which they are and where they came from: `x: float32 1x3x8x8, from model.in.npz`."""


def parse_shapes(text: str) -> tuple[Shape | None, ...]:
    """`1x3x8x8,scalar,?`."""

    def shape(entry: str) -> Shape:
        if entry == "scalar":
            return ()
        sizes = re.split(r"\s*[x×]\s*", entry)
        if len(sizes) > limits.RANK or not all(re.fullmatch("[0-9]{1,15}", size) for size in sizes):
            raise InspectorError(f"{entry!r} is not a shape; write one entry an argument, as in 1x3x8x8,scalar,?")
        return tuple(map(int, sizes))

    return _entries(text, shape)


def parse_dtypes(text: str) -> tuple[DType | None, ...]:
    """`float32,int64,?`."""

    def dtype(entry: str) -> DType:
        if entry.removeprefix("torch.") not in _DTYPES:
            raise InspectorError(
                f"{entry!r} is not a dtype; use {', '.join(dict.fromkeys(map(str, _DTYPES.values())))}"
            )
        return _DTYPES[entry.removeprefix("torch.")]

    return _entries(text, dtype)


def parse_devices(text: str) -> tuple[Device | None, ...]:
    """`cpu,cuda:1,?`."""
    return _entries(text, Device.parse)


def _entries(text: str, parse: Callable[[str], T]) -> tuple[T | None, ...]:
    entries = [entry.strip().lower() for entry in text.split(",")] if text.strip() else []
    return tuple(None if entry == "?" else parse(entry) for entry in entries)


def choose_inputs(program: Program, model_path: Path | None, spec: InputSpec) -> Inputs:
    """The given file's values, else the program's samples, else those of `NAME.in.npz`, else seeded random ones.

    Without a given file, an argument whose shape or dtype is asked for gets a random tensor.
    """
    wishes, receiver = _wishes(program, spec), _receiver(program)
    saved, source = _saved_values(program, model_path, spec, needed=not spec.shapes)
    known = _known_types(program, model_path, saved)
    generator = Generator(spec.seed, program.graph.defaults)
    values: list[Any] = []
    generated, typed = [], []
    for index, (argument, wish) in enumerate(zip(program.arguments, wishes, strict=True)):
        if index < len(receiver):
            value: Any = receiver[index]
        elif spec.scalars and spec.scalars[index] is not None:
            value = spec.scalars[index]
            typed.append(_name(argument))
        elif saved is not None and (spec.path or (wish.sizes is None and wish.dtype is None)):
            value = saved[index]
        else:
            value = generator.argument(argument, known[index], wish, saved[index] if saved else None)
            generated.append(_name(argument))
        values.append(_placed(_admitted(value, argument), argument, wish))
    _require_sizes(program, values)
    given = list(zip(program.arguments, values, strict=True))[len(receiver) :]
    if generated:
        random = f"random with seed {spec.seed}"
        source = (
            random if len(generated) + len(typed) == len(given) else f"{source}, but {', '.join(generated)} {random}"
        )
    if typed:
        source = "typed in" if len(typed) == len(given) else f"{source}, with {', '.join(typed)} typed in"
    listed = ", ".join(f"{_name(a)}: {_summary(value)}" for a, value in given)
    return Inputs(values, f"{listed} ({source})" if given else "none, as the program takes no arguments")


def argument_types(program: Program, model_path: Path | None, spec: InputSpec) -> list[Type]:
    """What is known of each argument, for analyses. It needs no values, and a `?` device stays unknown."""
    wishes = _wishes(program, spec)
    saved, _ = _saved_values(program, model_path, spec, needed=False)
    found = []
    for argument, known, wish in zip(program.arguments, _known_types(program, model_path, saved), wishes, strict=True):
        declared, options = _tensor_part(argument.type), list(types.members(known))
        for index, option in enumerate(options):
            if isinstance(option, TensorType):
                device = wish.device or declared.device or (None if spec.devices else option.device)
                sizes = option.sizes if wish.sizes is None else wish.sizes
                options[index] = tensor = TensorType(wish.dtype or option.dtype, sizes, device)
                _require_admitted(argument, declared, tensor, "the program")
        found.append(types.union(options))
    _require_sizes(program, found)
    return found


def _require_sizes(program: Program, arguments: Sequence[Any]) -> None:
    if reason := violation(program, arguments):
        raise InspectorError(reason)


def _receiver(program: Program) -> list[Object]:
    """A stand-in for the unused `%self` of a method that was pasted as text. The user gives nothing for it."""
    first = program.arguments[:1]
    return [Object(each.type.name) for each in first if isinstance(each.type, types.ClassType) and not each.uses]


def _wishes(program: Program, spec: InputSpec) -> list[TensorType]:
    count = len(program.arguments)
    columns: dict[str, Sequence[Any] | None] = {"dtypes": spec.dtypes, "shapes": spec.shapes, "devices": spec.devices}
    for flag, entries in columns.items():
        if entries and len(entries) == count - len(_receiver(program)):
            columns[flag] = [*[None] * (count - len(entries)), *entries]
        elif entries and len(entries) != count:
            raise InspectorError(
                f"--{flag} has {counted(len(entries), 'entry', 'entries')}, but the program takes "
                f"{counted(count, 'argument')}: {signature(program.arguments)}. Write ? for one that is unknown"
            )
    return [TensorType(*row) for row in zip(*(column or [None] * count for column in columns.values()), strict=True)]


def fit_arguments(saved: Saved, program: Program) -> list[Any]:
    """One value for each of the program's arguments."""
    receiver = _receiver(program)
    return [*receiver, *match_arguments(saved, program.arguments[len(receiver) :], program.graph.defaults)]


def _saved_values(
    program: Program, model_path: Path | None, spec: InputSpec, needed: bool
) -> tuple[list[Any] | None, str]:
    if not spec.path and program.samples is not None:
        return program.samples, "the samples saved with the program" if model_path else "as given"
    path = spec.path or (model_path and model_path.with_name(f"{model_path.stem}.in.npz"))
    if not path or not (spec.path or path.is_file()):
        return None, ""
    try:
        with reading(path):
            values = fit_arguments(read_saved(path), program)
            return list(map(_admitted, values, program.arguments)), f"from {path.name}"
    except InspectorError:
        # A file that merely lies beside the model may be meant for another entry.
        if spec.path or needed:
            raise
        return None, ""


def _known_types(program: Program, model_path: Path | None, saved: list[Any] | None) -> list[Type]:
    """The declared types, narrowed by the values at hand or else by what the model was traced with."""
    declared = [argument.type for argument in program.arguments]
    seen = traced_types(model_path, program.entry) if saved is None else list(map(types.type_of, saved))
    if len(seen) != len(declared):
        return declared
    return [
        new if isinstance(new, TensorType | types.TupleType) and types.is_subtype(new, old) else old
        for old, new in zip(declared, seen, strict=True)
    ]


def _admitted(value: Any, argument: Value) -> Any:
    """The value in its declared layout, once it is known to have the declared dtype and sizes."""
    if not isinstance(value, Tensor):
        return value
    declared = _tensor_part(argument.type)
    # Numpy files cannot hold bfloat16 or float8.
    is_widened = value.dtype is DType.FLOAT32 and declared.dtype is not None and declared.dtype.is_extension
    dtype = declared.dtype if is_widened and declared.dtype else value.dtype
    _require_admitted(argument, declared, TensorType(dtype, value.sizes), "the program")
    strides = tuple(stride for stride in declared.strides or () if stride is not None)
    if len(strides) != value.rank or not is_dense(value.sizes, strides) or value.quantizer:
        strides = value.strides
    if (dtype, strides) == (value.dtype, value.strides):
        return value
    copy = Tensor.empty(value.sizes, dtype, strides, value.device)
    copy.writable()[...] = value.array
    return copy


def _placed(value: Any, argument: Value, wish: TensorType) -> Any:
    """The value with its tensors on the device that was asked for, or else declared."""
    if isinstance(value, list | tuple):
        return type(value)(_placed(item, argument, TensorType(device=wish.device)) for item in value)
    if isinstance(value, dict):
        return {key: _placed(item, argument, TensorType(device=wish.device)) for key, item in value.items()}
    if not isinstance(value, Tensor):
        return value
    _require_admitted(argument, wish, TensorType(value.dtype, value.sizes), "--shapes or --dtypes")
    device = wish.device or _tensor_part(argument.type).device or value.device
    return value if device == value.device else replace(value, device=device)  # One tensor given twice stays one.


def _tensor_part(type_: Type) -> TensorType:
    return next((member for member in types.members(type_) if isinstance(member, TensorType)), types.TENSOR)


def _require_admitted(argument: Value, wanted: TensorType, given: TensorType, who: str) -> None:
    if wanted.dtype and given.dtype and wanted.dtype is not given.dtype:
        raise InspectorError(f"the input {_name(argument)} is {given.dtype}, but {who} declares it {wanted.dtype}")
    if wanted.sizes is None or given.sizes is None:
        return
    pairs = zip(wanted.sizes, given.sizes, strict=False)
    if wanted.rank != given.rank or any(a != b for a, b in pairs if None not in (a, b)):
        raise InspectorError(
            f"the input {_name(argument)} has the shape {format_sizes(given.sizes)}, "
            f"but {who} declares the shape {format_sizes(wanted.shape or ())}"
        )


def _name(argument: Value) -> str:
    return argument.base_name or argument.name


def _summary(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"{value.dtype} {format_sizes(value.sizes)}{'' if value.device.kind == 'cpu' else f' on {value.device}'}"
    if isinstance(value, list | tuple | dict):
        items = [*value.values()] if isinstance(value, dict) else value
        return f"[{', '.join(map(_summary, items[:4]))}{', …' * (len(items) > 4)}]"
    return str(value)[:40]
