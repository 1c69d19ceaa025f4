"""Writing what a run computed."""

import glob
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from inspector.errors import InspectorError
from inspector.ir.tensor import Array, Tensor
from inspector.ir.values import EnumMember, Object
from inspector.runtime.running import Run, leaves

_ABANDONED_SECONDS = 60


def output_arrays(run: Run) -> dict[str, Array]:
    """`output_K` for the last call's flattened results, and `input_K` for tensor argument K as that call left it."""
    arrays = {f"output_{index}": _array(leaf) for index, leaf in enumerate(_plain_leaves(list(run.last.results)))}
    for index, argument in enumerate(run.last.arguments):
        if isinstance(argument, Tensor):
            arrays[f"input_{index}"] = argument.to_numpy()
    return arrays


def write_outputs(run: Run, path: Path) -> None:
    """Write `output_arrays` as an `.npz`, under exactly this name."""
    arrays: dict[str, Any] = output_arrays(run)
    with replacing(path) as file:
        np.savez(file, **arrays)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    try:
        if path.exists() and not path.is_file():  # A device or a pipe is written to, never replaced.
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        stem = f".{target.name[:60]}."
        partial = target.with_name(f"{stem}{os.getpid()}.partial")
        for left in target.parent.glob(f"{glob.escape(stem)}*.partial"):
            # A writer that was killed has left it, unless it is still growing.
            with suppress(OSError):
                if time.time() - left.stat().st_mtime > _ABANDONED_SECONDS:
                    left.unlink()
        try:
            with partial.open("wb") as file:
                with suppress(OSError):
                    shutil.copymode(target, partial)
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InspectorError(f"{path} cannot be written: {error.strerror or error}") from None


def _plain_leaves(value: Any, inside: tuple[Object, ...] = ()) -> Iterator[Any]:
    """A returned object counts as its attributes."""
    for leaf in leaves(value):
        if not isinstance(leaf, Object):
            yield leaf
        elif leaf not in inside:
            yield from _plain_leaves(leaf.slots, (*inside, leaf))


def _array(leaf: Any) -> Array:
    if isinstance(leaf, Tensor):
        return leaf.to_numpy()
    array = np.asarray(leaf.value if isinstance(leaf, EnumMember) else leaf)
    return np.asarray(str(leaf)) if array.dtype.hasobject else array
