"""The values in an `.npz`, `.npy` or `torch.save` file, and fitting them to a program's arguments."""

import io
import math
import tokenize
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from inspector.errors import InspectorError, counted
from inspector.formats import unsupported
from inspector.formats.archive import ZIP_SIGNATURES, Archive, map_file
from inspector.formats.pickles import read_pickle
from inspector.ir import types
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.graph import Value
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import Type

_NO_FIT: Any = object()
_LONGEST_LIST = 1_000_000


@dataclass(frozen=True)
class Saved:
    """The values of a file, before it is known what they are for. Numpy's are still arrays."""

    positional: Sequence[Any] = ()
    named: Mapping[str, Any] = field(default_factory=dict)


def read_saved(path: Path) -> Saved:
    data = map_file(path)
    if not data:
        raise InspectorError("the file is empty")
    if bytes(data[:4]) not in ZIP_SIGNATURES:
        if unsupported.LEGACY_SAVE.match(data[:32]):
            raise InspectorError("this torch.save file has the format of PyTorch 1.5; save it again, or as an .npz")
        if bytes(data[:6]) != np.lib.format.MAGIC_PREFIX:
            raise InspectorError("inputs are read from .npz, .npy and torch.save files, and this is none of them")
        return Saved([_read_array(data)])
    archive = Archive(data)
    if all(name.endswith(".npy") for name in archive.names):
        arrays = {name.removesuffix(".npy"): _read_array(archive.view(name)) for name in archive.names}
        numbered: list[Array] = []
        while f"arr_{len(numbered)}" in arrays:
            numbered.append(arrays.pop(f"arr_{len(numbered)}"))
        return Saved(numbered, arrays)
    if "data.pkl" not in archive or "constants.pkl" in archive:
        raise InspectorError("this zip holds no inputs; they are read from .npz, .npy and torch.save files")
    match read_pickle(archive, "data.pkl"):
        case (tuple(positional), dict(named)):
            return Saved(positional, named)
        case dict(named):
            return Saved((), named)
        case value:
            return Saved(value if isinstance(value, list | tuple) else [value])


def _read_array(data: memoryview) -> Array:
    """The header is checked against the data before anything is allocated."""
    header = io.BytesIO(data[: 1 << 16])
    try:
        with warnings.catch_warnings(action="ignore"):
            is_first_version = np.lib.format.read_magic(header) == (1, 0)
            read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
            shape, is_fortran, dtype = read(header)
        if dtype.hasobject:
            raise InspectorError("an array holds pickled Python objects, which are not read; save plain arrays")
        if min(shape, default=0) < 0:
            raise ValueError("its sizes are negative")
        flat = np.frombuffer(data, dtype, math.prod(shape), header.tell())
        return flat.astype(dtype.newbyteorder("=")).reshape(shape, order="F" if is_fortran else "C")
    except (OverflowError, SyntaxError, TypeError, ValueError, tokenize.TokenError) as error:
        raise InspectorError(f"an array is truncated or damaged: {error}") from None


def signature(arguments: Sequence[Value]) -> str:
    return f"({', '.join(f'{argument.base_name or argument.name}: {argument.type}' for argument in arguments)})"


def match_arguments(saved: Saved, arguments: Sequence[Value], defaults: Mapping[str, Any]) -> list[Any]:
    """One value an argument: by position, then by name, then by default."""
    if not any(types.parts(argument.type) or argument.type == types.ANY for argument in arguments):
        saved = _flat(saved)
    names = [argument.base_name or argument.name for argument in arguments]
    aliases = {argument.name: name for argument, name in zip(arguments, names, strict=True)}
    aliases |= {f"arr_{index}": name for index, name in enumerate(names)}
    named = {key if key in names else aliases.get(key, key): value for key, value in saved.named.items()}
    positional = list(saved.positional)
    if unknown := [str(key) for key in named if key not in names]:
        if len(arguments) != 1 or positional or not (len(named) == 1 or isinstance(arguments[0].type, types.DictType)):
            raise InspectorError(f"it holds {', '.join(unknown[:8])}, but the arguments are {signature(arguments)}")
        # With one argument there is no doubt about what is meant.
        is_dict = isinstance(arguments[0].type, types.DictType)
        positional, named = [dict(saved.named)] if is_dict else list(named.values()), {}

    open_ = [index for index, name in enumerate(names) if name not in named]
    needed = [index for index in open_ if names[index] not in defaults]
    grouped = _grouped(positional, [arguments[index].type for index in open_])
    if len(grouped) > len(open_):
        found = counted(len(positional) + len(named), "value")
        raise InspectorError(f"it holds {found}, but the program takes {len(arguments)}: {signature(arguments)}")
    given = dict(zip(needed if len(grouped) == len(needed) else open_, grouped, strict=False))
    given |= {index: named[name] for index, name in enumerate(names) if name in named}

    values = []
    for index, (name, argument) in enumerate(zip(names, arguments, strict=True)):
        if index in given:
            values.append(_fitted(given[index], argument.type))
            if values[-1] is _NO_FIT:
                raise InspectorError(f"{name} has the type {argument.type}, but is given {_described(given[index])}")
        elif name in defaults or types.NONE in types.members(argument.type):
            values.append(defaults.get(name))
        else:
            raise InspectorError(f"it holds no value for {name}; the arguments are {signature(arguments)}")
    return values


def _flat(saved: Saved) -> Saved:
    """An exported program takes the leaves of its nested arguments, under names such as `batch_mask`."""

    def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if not isinstance(value, list | tuple | dict):
            yield name, value
            return
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(f"{name}_{key}", item)

    named = dict(leaf for name, value in saved.named.items() for leaf in leaves(name, value))
    return Saved([value for _, value in leaves("", list(saved.positional))], named)


def _grouped(values: list[Any], wanted: Sequence[Type]) -> list[Any]:
    """Arrays cannot nest, so a tuple takes as many as it has elements, and a list of tensors all that are to spare."""
    if any(isinstance(value, list | tuple | dict) for value in values):
        return values
    pending = values[::-1]
    spare = max(len(values) - sum(map(_width, wanted)), 0)

    def take(type_: Type) -> Iterator[Any]:
        nonlocal spare
        held = types.members(type_)[0]
        if isinstance(held, types.TupleType):
            yield tuple(value for element in held.elements for value in take(element))
        elif types.unshaped(held) == types.ListType(types.TENSOR):
            count, spare = spare + 1, 0
            yield [pending.pop() for _ in range(min(count, len(pending)))]
        elif pending:
            yield pending.pop()

    grouped = [value for type_ in wanted if pending for value in take(type_)]
    return grouped + pending[::-1]


def _width(type_: Type) -> int:
    held = types.members(type_)[0]
    return sum(map(_width, held.elements)) if isinstance(held, types.TupleType) else 1


def _fitted(value: Any, type_: Type) -> Any:
    """The value as this type has it, or `_NO_FIT`."""
    options = types.members(type_)
    if len(options) > 1:
        fits = (_fitted(value, option) for option in options)
        return next((fit for fit in fits if fit is not _NO_FIT), _NO_FIT)
    if isinstance(type_, types.TensorType) or type_ == types.ANY:
        if isinstance(value, np.ndarray):
            return _tensor(value)
    elif isinstance(value, np.ndarray | Tensor):
        array = value.array if isinstance(value, Tensor) else value
        value = array.tolist() if math.prod(size or 1 for size in array.shape) <= _LONGEST_LIST else value
    match value, type_:
        case list() | tuple(), types.ListType() | types.TupleType():
            wanted = types.parts(type_) * (len(value) if isinstance(type_, types.ListType) else 1)
            items = list(map(_fitted, value, wanted))
            if len(wanted) != len(value) or any(item is _NO_FIT for item in items):
                return _NO_FIT
            return items if isinstance(type_, types.ListType) else tuple(items)
        case dict(), types.DictType():
            value = {key: _fitted(item, type_.value) for key, item in value.items()}
        case int(), types.FLOAT:
            return float(value)
        case (0 | 1, types.BOOL) | (bool(), types.INT):
            return bool(value) if type_ == types.BOOL else int(value)
        case str(), types.DEVICE:
            return Device.parse(value)
        case DType(), types.INT:
            return value.code
    return value if types.is_instance(value, type_) else _NO_FIT


def _tensor(array: Array) -> Any:
    try:
        return Tensor.of(array)
    except ValueError:
        return _NO_FIT


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray | Tensor):
        return f"{value.dtype} values of sizes {list(value.sizes if isinstance(value, Tensor) else value.shape)}"
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_described, value[:4]))}{', …' * (len(value) > 4)})"
    return f"a value of the type {types.type_of(value)}"
