"""Types as IR text and schemas spell them."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from inspector import limits
from inspector.errors import InspectorError, counted
from inspector.ir import types
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.scanner import Scanner
from inspector.ir.types import Primitive, TensorType, Type

_NAME = re.compile(r"[^\W\d][\w.]*")
_SUFFIX = re.compile(r"\?|\[([0-9]{0,3})\]")
# Releases before 1.8 mark a gap with `!`, or give each size its stride after a colon.
_SIZE = re.compile(r"(?:([0-9]{1,19})!?|\*|SS\(-?[0-9]+\))(?::(?:[0-9]+|\*))?")
_OTHER_DTYPE = re.compile(r"Dynamic|ComplexHalf|U?Int[0-9]+|Bits\w+")
_DEVICE = re.compile(r"[\w:]+")
_FLAG = re.compile(r"[01]")
_DTYPES = {dtype.ir_name: dtype for dtype in DType}
_PRIMITIVES: dict[str, Type] = (
    {name: Primitive(name) for name in ("int", "float", "bool", "complex", "Scalar", "str", "NoneType", "Device")}
    | {name: Primitive(name) for name in ("Any", "Function", "Generator", "Storage", "Stream", "Capsule")}
    | {name: Primitive(name) for name in ("AnyClassType", "AnyEnumType", "PyObject", "list", "tuple")}
    | dict.fromkeys(("SymInt", "ScalarType", "Layout", "MemoryFormat", "QScheme", "DeviceIndex"), types.INT)
    | {"SymFloat": types.FLOAT, "SymBool": types.BOOL, "None": types.NONE, "number": types.SCALAR}
)
_GENERICS: dict[str, tuple[int | None, Callable[..., Type]]] = {
    "Dict": (2, types.DictType),
    "List": (1, types.ListType),
    "Optional": (1, types.optional),
    "Tuple": (None, lambda *inner: types.TupleType(inner)),
    "Union": (None, lambda *inner: types.union(inner)),
    **dict.fromkeys(("Future", "Await", "RRef"), (1, types.FutureType)),
}


class TypeParser:
    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self._depth = 0
        """Of the deepest type read so far inside the present one."""

    def parse(self) -> Type:
        outer, self._depth = self._depth, 0
        with self.scanner.nested():
            type_ = self._base()
            for depth in range(self._depth + 1, limits.NESTING + 1):
                self.after_part()
                suffix = self.scanner.match(_SUFFIX)
                if not suffix:
                    self._depth = max(outer, depth)
                    return type_
                type_ = types.optional(type_) if suffix[0] == "?" else self.list_of(type_, suffix[1])
        return self.scanner.fail(f"this type is nested more than {limits.NESTING} levels deep")

    def after_part(self) -> None:
        """Where a schema may have an alias annotation."""

    def list_of(self, element: Type, length: str) -> Type:
        return types.ListType(element)

    def tensor(self, dtype: DType | None) -> TensorType:
        if not self.scanner.take("("):
            return TensorType(dtype)
        sizes: list[int | None] = []
        details: dict[str, Any] = {}
        readers: dict[str, Callable[[], object]] = {
            "strides": self._strides,
            "device": self._device,
            "requires_grad": lambda: self.scanner.require(_FLAG, "0 or 1")[0] == "1",
        }

        def detail() -> None:
            for name, read in readers.items():
                if self.scanner.take(f"{name}="):
                    details[name] = read()
                    return
            sizes.append(self._size())

        unranked = self.scanner.take("...")
        self.scanner.take(",")
        self.scanner.items(")", detail)
        if len(sizes) > limits.RANK:
            self.scanner.fail(f"a tensor cannot have more than {limits.RANK} dimensions")
        unranked |= not sizes and dtype is None and list(details) == ["requires_grad"]
        return TensorType(dtype, None if unranked else tuple(sizes), **details)

    def unknown_name(self, name: str, position: int) -> Type:
        self.scanner.fail(f"{name} is not a type", position)

    def _base(self) -> Type:
        scanner = self.scanner
        if scanner.take("("):
            return types.TupleType(tuple(scanner.items(")", self.parse)))
        start, name = scanner.position, scanner.require(_NAME, "a type")[0]
        if name in _PRIMITIVES:
            return _PRIMITIVES[name]
        if name == "Tensor" or name in _DTYPES or _OTHER_DTYPE.fullmatch(name):
            tensor = self.tensor(_DTYPES.get(name))
            scanner.take("[Undefined]")
            return tensor
        if dtype := _DTYPES.get(name.removesuffix("Tensor")):
            return replace(self.tensor(dtype), sizes=None)
        if "." in name:
            return types.ClassType(name)
        if name in ("Enum", "ClassType") and scanner.take("<"):
            inner_name = scanner.require(_NAME, "the name of a class")[0]
            scanner.expect(">")
            return types.EnumType(inner_name) if name == "Enum" else types.ClassType(f"__torch__.{inner_name}")
        if name == "NamedTuple" and scanner.take("("):
            fields = scanner.items(")", self._field)
            return types.TupleType(tuple(type_ for _, type_ in fields), tuple(field for field, _ in fields))
        if name in _GENERICS:
            closer = "]" if scanner.take("[") else ")"
            if closer == ")":
                scanner.expect("(")
            inner = scanner.items(closer, self.parse)
            count, build = _GENERICS[name]
            if not inner or count not in (None, len(inner)):
                scanner.fail(f"{name} cannot be made of {counted(len(inner), 'type')}", start)
            return build(*inner)
        return self.unknown_name(name, start)

    def _field(self) -> tuple[str, Type]:
        name = self.scanner.require(_NAME, "a field name")[0]
        self.scanner.expect(":")
        return name, self.parse()

    def _size(self) -> int | None:
        digits = self.scanner.require(_SIZE, "a size")[1]
        return int(digits) if digits else None

    def _strides(self) -> types.Sizes:
        self.scanner.expect("[")
        return tuple(self.scanner.items("]", self._size))

    def _device(self) -> Device:
        start, name = self.scanner.position, self.scanner.require(_DEVICE, "a device")[0]
        try:
            return Device.parse(name)
        except InspectorError as error:
            self.scanner.fail(str(error), start)
