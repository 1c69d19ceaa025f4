"""Making up arguments from what is known of their types."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from inspector.errors import InspectorError, NeedsInputs
from inspector.formats.archive import Archive
from inspector.formats.pickles import unpickle
from inspector.ir import types
from inspector.ir.device import CPU
from inspector.ir.dtypes import DType
from inspector.ir.graph import Value
from inspector.ir.tensor import Storage, Tensor, format_sizes
from inspector.ir.types import TensorType, Type

# Two trips show what a loop carries.
_NUMBERS: dict[Type, Any] = {types.INT: 2, types.FLOAT: 0.5, types.SCALAR: 0.5, types.BOOL: True, types.STR: ""}


def traced_types(model_path: Path | None, entry: str) -> list[Type]:
    """A traced model keeps the sizes and dtypes of its example inputs, but none of their data."""
    no_data = Storage(np.broadcast_to(np.uint8(0), 1 << 40))
    try:
        if not model_path or not model_path.is_file():
            return []
        traced = unpickle(Archive.open(model_path).read("traced_inputs.pkl"), lambda key, dtype: no_data)
    except InspectorError:
        return []
    examples = traced.get(entry.rpartition(".")[2]) if isinstance(traced, dict) else None
    return list(map(types.type_of, examples)) if isinstance(examples, list | tuple) else []


class Generator:
    def __init__(self, seed: int, defaults: Mapping[str, Any]) -> None:
        self._seed, self._defaults = abs(seed), defaults
        self._count = 0

    def argument(self, argument: Value, known: Type, wish: TensorType, sample: Any) -> Any:
        """`wish` is what the user asked for, and `sample` a value that the argument is known to take."""
        name = argument.base_name or argument.name
        if wish.sizes is None and wish.dtype is None:
            if known == types.DEVICE and wish.device:
                return wish.device
            if name in self._defaults:
                return self._defaults[name]
            if types.NONE in types.members(known):
                return None
        return self._value(name, known, wish, sample)

    def _value(self, name: str, known: Type, wish: TensorType, sample: Any) -> Any:
        match types.members(known)[0]:
            case TensorType(dtype, sizes) as declared:
                sizes = sizes if wish.sizes is None else wish.sizes
                if sizes is not None and None not in sizes:
                    return self._tensor([size or 0 for size in sizes], wish.dtype or dtype or DType.FLOAT32, sample)
                shape = "not known" if sizes is None else f"only known to be {format_sizes(declared.shape or ())}"
                raise NeedsInputs(f"there are no sample inputs, and the shape of {name} is {shape}")
            case types.TupleType(elements):
                return tuple(self._value(name, element, wish, None) for element in elements)
            case types.ListType(element):
                return [self._value(name, element, wish, None) for _ in range(2)]
            case types.ANY:
                return self._value(name, types.TENSOR, wish, sample)
            case types.DEVICE:
                return CPU
            case number if number in _NUMBERS:
                return _NUMBERS[number] if sample is None else sample
        raise InspectorError(f"no {known} can be made up for {name}: give a torch.save file with --inputs")

    def _tensor(self, sizes: list[int], dtype: DType, sample: Any) -> Tensor:
        if dtype.is_quantized:
            raise InspectorError("a quantized input cannot be made up: give a torch.save file with --inputs")
        tensor = Tensor.empty(sizes, dtype)
        random = np.random.default_rng([self._seed, self._count])
        self._count += 1
        if dtype.is_complex:
            tensor.writable()[...] = random.standard_normal(sizes) + 1j * random.standard_normal(sizes)
        elif dtype.is_floating:
            tensor.writable()[...] = random.standard_normal(sizes, np.float32)
        else:
            # Integers are mostly indices or masks, so they stay within the sample's range, or else are 0 or 1.
            like = (
                sample.array if isinstance(sample, Tensor) and sample.dtype is dtype and sample.numel else np.arange(2)
            )
            tensor.writable()[...] = random.integers(int(like.min()), int(like.max()), sizes, endpoint=True)
        return tensor
