"""TorchScript's types. They are immutable, and `str` gives their form in IR text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.sizes import Expression, Shape
from inspector.ir.tensor import Tensor
from inspector.ir.values import EnumMember, Object

Sizes = tuple[int | None, ...]


@dataclass(frozen=True, slots=True)
class Type:
    pass


@dataclass(frozen=True, slots=True)
class Primitive(Type):
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class TensorType(Type):
    """What is known of a tensor. `None` means not known, for a field as for a single size.

    `sizes` has the fixed sizes alone, which is all that most code needs. `shape` has the symbolic ones too.
    """

    dtype: DType | None = None
    sizes: Sizes | None = None
    device: Device | None = None
    strides: Sizes | None = None
    requires_grad: bool | None = None
    expressions: tuple[Expression | None, ...] = ()
    """One for each size if any is symbolic, else none. `TensorType.of` fills it."""

    @staticmethod
    def of(dtype: DType | None, shape: Shape | None, **details: Any) -> TensorType:
        """A type whose sizes may be expressions."""
        if shape is None:
            return TensorType(dtype, None, **details)
        sizes = tuple(size if isinstance(size, int) else None for size in shape)
        expressions = tuple(size if isinstance(size, Expression) else None for size in shape)
        return TensorType(dtype, sizes, expressions=expressions if any(expressions) else (), **details)

    @property
    def shape(self) -> Shape | None:
        if self.sizes is None or len(self.expressions) != len(self.sizes):
            return self.sizes
        return tuple(
            expression if size is None else size for size, expression in zip(self.sizes, self.expressions, strict=True)
        )

    @property
    def rank(self) -> int | None:
        return None if self.sizes is None else len(self.sizes)

    def __str__(self) -> str:
        def numbers(sizes: Sizes) -> list[str]:
            return ["*" if size is None else str(size) for size in sizes]

        name = self.dtype.ir_name if self.dtype else "Tensor"
        parts = [] if self.sizes is None else numbers(self.sizes)
        if self.strides:
            parts.append(f"strides=[{', '.join(numbers(self.strides))}]")
        if self.requires_grad is not None:
            parts.append(f"requires_grad={int(self.requires_grad)}")
        if self.device:
            parts.append(f"device={self.device}")
        if self.sizes is None:
            name += "Tensor" if self.dtype else ""
            if not parts:
                return name
            if self.device:
                # PyTorch leaves out the device when the rank is unknown; the dots tell ours from rank 0.
                parts.insert(0, "...")
        return f"{name}({', '.join(parts)})"


@dataclass(frozen=True, slots=True)
class ListType(Type):
    element: Type

    def __str__(self) -> str:
        return f"{self.element}[]"


@dataclass(frozen=True, slots=True)
class TupleType(Type):
    """A named tuple has `fields`; at run time it is a plain tuple."""

    elements: tuple[Type, ...]
    fields: tuple[str, ...] | None = None

    def __str__(self) -> str:
        if self.fields is None:
            return f"({', '.join(map(str, self.elements))})"
        return f"NamedTuple({', '.join(f'{n} : {t}' for n, t in zip(self.fields, self.elements, strict=True))})"


@dataclass(frozen=True, slots=True)
class DictType(Type):
    key: Type
    value: Type

    def __str__(self) -> str:
        return f"Dict({self.key}, {self.value})"


@dataclass(frozen=True, slots=True)
class UnionType(Type):
    """Build it with `union` or `optional`. An optional is a union with `NoneType`, which comes last."""

    members: tuple[Type, ...]

    def __str__(self) -> str:
        if len(self.members) == 2 and self.members[1] == NONE:
            return f"{self.members[0]}?"
        return f"Union({', '.join(map(str, self.members))})"


@dataclass(frozen=True, slots=True)
class FutureType(Type):
    """Forks run at once, so at run time a future is its result."""

    element: Type

    def __str__(self) -> str:
        return f"Future[{self.element}]"


@dataclass(frozen=True, slots=True)
class ClassType(Type):
    """A module or class, by its qualified and possibly mangled name; the program holds its definition."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class EnumType(Type):
    name: str

    def __str__(self) -> str:
        return f"Enum<{self.name}>"


@dataclass(frozen=True, slots=True)
class TypeVariable(Type):
    """The `t` of a schema such as `append(t[] self, t el)`."""

    name: str

    def __str__(self) -> str:
        return self.name


TENSOR = TensorType()
INT, FLOAT, BOOL, COMPLEX = Primitive("int"), Primitive("float"), Primitive("bool"), Primitive("complex")
SCALAR, STR, NONE, DEVICE = Primitive("Scalar"), Primitive("str"), Primitive("NoneType"), Primitive("Device")
ANY, FUNCTION, GENERATOR = Primitive("Any"), Primitive("Function"), Primitive("Generator")

_PRIMITIVE_OF = {bool: BOOL, int: INT, float: FLOAT, complex: COMPLEX, str: STR, type(None): NONE, Device: DEVICE}


def demangle(class_name: str) -> str:
    """The name as the user wrote it: `a.___torch_mangle_7.Conv2d` is `a.Conv2d`."""
    return re.sub(r"\.___torch_mangle_\d+(?=\.)", "", class_name)


def members(type_: Type) -> tuple[Type, ...]:
    return type_.members if isinstance(type_, UnionType) else (type_,)


def union(types: Iterable[Type]) -> Type:
    distinct = list(dict.fromkeys(member for type_ in types for member in members(type_)))
    distinct.sort(key=lambda member: member == NONE)
    return distinct[0] if len(distinct) == 1 else UnionType(tuple(distinct))


def optional(type_: Type) -> Type:
    return union((type_, NONE))


def parts(type_: Type) -> tuple[Type, ...]:
    """The types directly inside a container or union."""
    match type_:
        case ListType(element) | FutureType(element):
            return (element,)
        case TupleType(inner) | UnionType(inner):
            return inner
        case DictType(key, value):
            return key, value
    return ()


def with_parts(type_: Type, inner: Iterable[Type]) -> Type:
    """The same kind of type around other `parts`."""
    match type_:
        case ListType() | FutureType() | DictType():
            return type(type_)(*inner)
        case TupleType():
            return TupleType(tuple(inner), type_.fields)
        case UnionType():
            return union(inner)
    return type_


def tensors_in(type_: Type) -> list[TensorType]:
    """The tensor types at every depth, in order."""
    return [type_] if isinstance(type_, TensorType) else [each for part in parts(type_) for each in tensors_in(part)]


def unshaped(type_: Type) -> Type:
    """The type with all that is known of its tensors forgotten."""
    if isinstance(type_, Primitive):
        return type_
    return TENSOR if isinstance(type_, TensorType) else with_parts(type_, map(unshaped, parts(type_)))


def is_subtype(actual: Type, formal: Type) -> bool:
    """Whether a value of type `actual` may stand where `formal` is wanted. Tensor details play no part."""
    if actual == formal or formal == ANY:
        return True
    if isinstance(actual, UnionType):
        return all(is_subtype(member, formal) for member in actual.members)
    match formal:
        case UnionType(options):
            return any(is_subtype(actual, option) for option in options)
        case TupleType() | FutureType() if type(actual) is type(formal):
            return len(parts(actual)) == len(parts(formal)) and all(map(is_subtype, parts(actual), parts(formal)))
        case TensorType() | ListType() | DictType():
            return unshaped(actual) == unshaped(formal)
        case Primitive("list" | "tuple" as name):  # What `isinstance(x, list)` tests for.
            return isinstance(actual, ListType if name == "list" else TupleType)
    return formal == SCALAR and actual in (INT, FLOAT, COMPLEX, BOOL)


def join(a: Type, b: Type) -> Type:
    """A type that admits the values of both."""
    if a == b:
        return a
    a, b = unshaped(a), unshaped(b)
    return b if is_subtype(a, b) else a if is_subtype(b, a) else union((a, b))


def type_of(value: Any) -> Type:
    """The type of a run-time value. As in TorchScript, an empty list holds tensors."""
    if type(value) in _PRIMITIVE_OF:
        return _PRIMITIVE_OF[type(value)]
    match value:
        case Tensor():
            return TensorType(value.dtype, value.sizes, value.device, value.strides, False)
        case tuple():
            return TupleType(tuple(map(type_of, value)))
        case list():
            return ListType(_common_type(value, TENSOR))
        case dict():
            return DictType(_common_type(value, STR), _common_type(value.values(), TENSOR))
        case Object():
            return ClassType(value.class_name)
        case EnumMember():
            return EnumType(value.class_name)
    return ANY


def _common_type(values: Iterable[Any], default: Type) -> Type:
    types = [unshaped(type_of(value)) for value in values]
    return reduce(join, types) if types else default


def is_instance(value: Any, type_: Type) -> bool:
    """Whether a run-time value has this type. Tensor details play no part."""
    match type_:
        case UnionType(options):
            return any(is_instance(value, option) for option in options)
        case ListType(element):
            return isinstance(value, list) and all(is_instance(item, element) for item in value)
        case TupleType(elements):
            return isinstance(value, tuple) and len(value) == len(elements) and all(map(is_instance, value, elements))
        case DictType(key, item):
            return isinstance(value, dict) and all(
                is_instance(k, key) and is_instance(v, item) for k, v in value.items()
            )
    return is_subtype(type_of(value), type_)
