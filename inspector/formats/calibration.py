"""Batches to calibrate on, from a file, a folder of files or an iterable. One is in memory at a time."""

from collections.abc import Callable, Iterable, Iterator, Sized
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inspector.errors import InspectorError
from inspector.formats.input_files import Saved, match_arguments, read_saved
from inspector.formats.loading import reading
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType

_SUFFIXES = (".npz", ".npy", ".pt", ".pth")


class Batch(NamedTuple):
    name: str
    """For a message: its file, or its number."""
    values: list[Any]
    total: int
    """How many there are, or 0 if that is not known."""


class Stream(NamedTuple):
    """A script's own batches, with the function that turns one into what a file of inputs would hold."""

    items: Iterable[Any]
    convert: Callable[[Any], Any]


Calibration = Path | Stream


def batches(source: Calibration, program: Program) -> Iterator[Batch]:
    if isinstance(source, Stream):
        total = _length(source.items)
        for number, item in enumerate(source.items, 1):
            try:
                yield Batch(f"batch {number}", _fitted(_as_saved(source.convert(item)), program), total)
            except InspectorError as error:
                raise InspectorError(f"calibration batch {number} does not fit: {error}") from error
        return
    files = _files(source)
    for path in files:
        with reading(path):
            parts = list(_parts(read_saved(path), program))
        for number, part in enumerate(parts, 1):
            with reading(path):
                values = _fitted(part, program)
            name = path.name if len(parts) == 1 else f"batch {number} of {path.name}"
            yield Batch(name, values, len(files) * len(parts))


def _length(items: Iterable[Any]) -> int:
    try:
        return len(items) if isinstance(items, Sized) else 0
    except TypeError:  # A `DataLoader` over a stream has the method, and no length.
        return 0


def _files(source: Path) -> list[Path]:
    with reading(source):
        if not source.is_dir():
            return [source]
        files = sorted(path for path in source.iterdir() if path.suffix.lower() in _SUFFIXES and path.name[0] != ".")
    if not files:
        raise InspectorError(f"{source} has no .npz, .npy or .pt file to calibrate on")
    return files


def _as_saved(item: Any) -> Saved:
    return Saved((), item) if isinstance(item, dict) else Saved(item if isinstance(item, list | tuple) else [item])


def _fitted(saved: Saved, program: Program) -> list[Any]:
    """What a data set gives beside the arguments, such as labels, is left out."""
    arguments, defaults = program.arguments, program.graph.defaults
    try:
        return match_arguments(saved, arguments, defaults)
    except InspectorError:
        names = {argument.base_name or argument.name for argument in arguments}
        named = {name: value for name, value in saved.named.items() if name in names}
        fewer = Saved(saved.positional[: len(arguments)], named or saved.named)
        return match_arguments(fewer, arguments, defaults)


def _parts(saved: Saved, program: Program) -> Iterator[Saved]:
    """A file holds one batch, a list of them, or more rows than the program takes at once."""
    items = [*saved.positional, *saved.named.values()]
    ranks = {len(sizes) if (sizes := _sizes(item)) is not None else type(item) for item in items}
    is_flat = not any(isinstance(item, list | tuple | dict) for item in items)
    takes_one = len(program.arguments) == 1 and isinstance(program.arguments[0].type, TensorType)
    takes_tensors = all(isinstance(argument.type, TensorType) for argument in program.arguments)
    if len(ranks) == 1 and (takes_one and len(items) > 1 if is_flat else takes_tensors and not saved.named):
        for item in items:
            yield from _rows(_as_saved(item), program)
    else:
        yield from _rows(saved, program)


def _rows(saved: Saved, program: Program) -> Iterator[Saved]:
    """An exported program takes the batch size that it was exported for."""
    first = program.arguments[0].type if program.arguments else None
    wanted = first.sizes[0] if isinstance(first, TensorType) and first.sizes else None
    counts = {(_sizes(item) or (0,))[0] for item in (*saved.positional, *saved.named.values())}
    if not wanted or len(counts) != 1 or (count := counts.pop()) <= wanted:
        yield saved
        return
    for start in range(0, count - wanted + 1, wanted):
        named = {name: _sliced(item, start, wanted) for name, item in saved.named.items()}
        yield Saved([_sliced(item, start, wanted) for item in saved.positional], named)


def _sizes(item: Any) -> tuple[int, ...] | None:
    return item.sizes if isinstance(item, Tensor) else item.shape if isinstance(item, np.ndarray) else None


def _sliced(item: Any, start: int, count: int) -> Any:
    if isinstance(item, Tensor):
        return item.strided((count, *item.sizes[1:]), item.strides, item.offset + start * item.strides[0])
    return item[start : start + count]
