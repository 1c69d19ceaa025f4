"""Values as Python expressions that make them in PyTorch."""

import base64
import math
import textwrap
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from inspector.errors import InspectorError
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.tensor import PerChannel, PerTensor, Storage, Tensor, extent
from inspector.ir.values import EnumMember, Missing

_LONGEST_LITERAL = 32
"""A tensor with more elements is packed at the script's end."""

_HELPERS = {
    "uniform": """def uniform(seed, low, high, sizes, dtype):
    return torch.from_numpy(np.random.default_rng(seed).uniform(low, high, sizes).astype("f4")).to(dtype)
""",
    "unpack": """def unpack(index, dtype):
    return torch.frombuffer(bytearray(zlib.decompress(base64.b64decode(DATA[index]))), dtype=dtype)
""",
}


class Uniform(NamedTuple):
    """How a tensor's elements are drawn, here and in the script alike."""

    seed: int
    low: float
    high: float

    def like(self, tensor: Tensor) -> Tensor:
        drawn = np.random.default_rng(self.seed).uniform(self.low, self.high, tensor.sizes).astype(np.float32)
        return Tensor.of(drawn.astype(tensor.dtype.numpy), tensor.device)


class Literals:
    """Writes the values of one script, and keeps what they need beside them."""

    def __init__(self, drawn: Mapping[Storage, Uniform]) -> None:
        self._drawn = drawn
        self._data: dict[bytes, int] = {}
        self._helpers: set[str] = set()

    def imports(self) -> list[str]:
        packing = ["import base64", "import zlib", ""] if "unpack" in self._helpers else []
        return [*packing, *(["import numpy as np"] if "uniform" in self._helpers else []), "import torch"]

    def helpers(self) -> list[str]:
        return [_HELPERS[name] for name in sorted(self._helpers)]

    def data(self) -> list[str]:
        packed = (textwrap.fill(base64.b64encode(zlib.compress(each)).decode(), 116) for each in self._data)
        return ["DATA = [\n" + "".join(f'"""{each}""",\n' for each in packed) + "]\n"] if self._data else []

    def of(self, value: Any) -> str:
        match value:
            case None | bool() | int() | str():
                return repr(value)
            case float():
                return repr(value) if math.isfinite(value) else f"float({str(value)!r})"
            case complex():
                return f"complex({self.of(value.real)}, {self.of(value.imag)})"
            case list():
                return f"[{', '.join(map(self.of, value))}]"
            case tuple():
                return tuple_of([self.of(item) for item in value])
            case dict():
                return "{" + ", ".join(f"{self.of(key)}: {self.of(item)}" for key, item in value.items()) + "}"
            case Device():
                return f"torch.device({str(value)!r})"
            case EnumMember():
                return self.of(value.value)
            case Tensor():
                return self._tensor(value)
        what = "a weight whose data the file leaves out" if isinstance(value, Missing) else repr(value)
        raise InspectorError(f"a script cannot hold {what}; save the reproducer as a recording")

    def storage(self, tensor: Tensor) -> str:
        """All of a tensor's storage, for views that share it."""
        count = tensor.storage.data.size // tensor.dtype.itemsize
        return self.of(tensor.strided((count,), (1,), 0))

    def _tensor(self, tensor: Tensor) -> str:
        if tensor.quantizer:
            text = self._quantized(tensor)
        elif not tensor.is_contiguous():
            flat = tensor.strided((extent(tensor.sizes, tensor.strides),), (1,))
            return f"{self._tensor(flat)}.as_strided({list(tensor.sizes)}, {list(tensor.strides)})"
        elif tensor.storage in self._drawn:
            self._helpers.add("uniform")
            seed, low, high = self._drawn[tensor.storage]
            text = f"uniform({seed}, {low!r}, {high!r}, {list(tensor.sizes)}, torch.{tensor.dtype})"
        else:
            text = self._elements(tensor)
        return text if tensor.device.kind == "cpu" else f"{text}.to({str(tensor.device)!r})"

    def _elements(self, tensor: Tensor) -> str:
        flat, dtype = tensor.to_numpy().reshape(-1), f"dtype=torch.{tensor.dtype}"
        if flat.size == 0 or (flat.size > 1 and flat.tobytes() == flat[:1].tobytes() * flat.size):
            return f"torch.full({list(tensor.sizes)}, {self.of(flat[0].item() if flat.size else 0)}, {dtype})"
        if flat.size > _LONGEST_LITERAL:
            self._helpers.add("unpack")
            index = self._data.setdefault(tensor.array.tobytes(), len(self._data))
            return f"unpack({index}, torch.{tensor.dtype}).view({list(tensor.sizes)})"
        # numpy prints the shortest decimal that reads back as the same float.
        items = [float(str(item)) if tensor.dtype.is_floating else item.item() for item in flat]
        text = f"torch.tensor({self.of(items if tensor.rank else items[0])}, {dtype})"
        return text if tensor.rank < 2 else f"{text}.view({list(tensor.sizes)})"

    def _quantized(self, tensor: Tensor) -> str:
        integers = self._elements(Tensor.of(np.array(tensor.array)))
        match tensor.quantizer:
            case PerChannel(scales, zero_points, axis):
                grid = ", ".join(self._elements(Tensor.of(np.array(each))) for each in (scales, zero_points))
                return f"torch._make_per_channel_quantized_tensor({integers}, {grid}, {axis})"
            case PerTensor(scale, zero_point):
                return f"torch._make_per_tensor_quantized_tensor({integers}, {scale!r}, {zero_point})"
        return integers


def tuple_of(items: list[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def named_constant(argument: str, value: Any) -> str | None:
    """PyTorch's name for a number that stands for a dtype or a layout."""
    if type(value) is not int:
        return None
    if argument.endswith("dtype"):
        return next((f"torch.{dtype}" for dtype in DType if dtype.code == value), None)
    formats = {0: "contiguous_format", 1: "preserve_format", 2: "channels_last", 3: "channels_last_3d"}
    name = {"memory_format": formats, "layout": {0: "strided"}}.get(argument, {}).get(value)
    return name and f"torch.{name}"
