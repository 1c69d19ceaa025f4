"""Operator schemas with alias annotations, such as `aten::relu_(Tensor(a!) self) -> Tensor(a!)`."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.scanner import Scanner
from inspector.ir.type_parser import TypeParser
from inspector.ir.types import Type

WILDCARD = "*"

_HEAD = re.compile(r"(\w+::\w+)(?:\.(\w+))?\(")
_ALIAS = re.compile(r"\(([\w*|]+)(!?)( -> [\w*|]*)?\)")
_WORD = re.compile(r"\w+")
_WORDS = {"None": None, "True": True, "False": False}


@dataclass(frozen=True, slots=True)
class Alias:
    """`(a)` names a set, `(a!)` writes to it, and `(a -> *)` lets the value escape into something else."""

    sets: frozenset[str]
    writes: bool = False
    escapes: bool = False
    on_elements: bool = False
    """The annotation is on a list's elements, as in `Tensor(a)[]`, and not on the list."""


@dataclass(frozen=True, slots=True)
class Argument:
    """An argument or a result."""

    name: str
    type: Type
    alias: Alias | None = None
    has_default: bool = False
    default: Any = None
    keyword_only: bool = False
    length: int | None = None
    """For `int[2]`, which also takes one int and repeats it."""

    @property
    def is_written(self) -> bool:
        return self.alias is not None and self.alias.writes

    @property
    def is_out(self) -> bool:
        return self.keyword_only and self.is_written


@dataclass(frozen=True, eq=False)
class Schema:
    name: str
    overload: str
    arguments: tuple[Argument, ...]
    results: tuple[Argument, ...]
    variadic: bool
    variadic_results: bool
    tags: frozenset[str]
    """PyTorch's: `core`, `pointwise`, `inplace_view` (changes sizes in place) and `nondeterministic_seeded`.

    Ours: `same_device`, where PyTorch refuses even a rank-0 CPU tensor beside CUDA ones.
    """
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload or 'default'}"

    @cached_property
    def positions(self) -> dict[str, int]:
        return {argument.name: index for index, argument in enumerate(self.arguments)}

    @cached_property
    def is_mutable(self) -> bool:
        return any(argument.is_written for argument in self.arguments)


def parse_schema(text: str, tags: frozenset[str] = frozenset()) -> Schema:
    scanner = Scanner(text)
    head = scanner.require(_HEAD, "an operator name")
    arguments, variadic = _ArgumentParser(scanner).arguments()
    scanner.expect("->")
    results: tuple[Argument, ...]
    if scanner.take("..."):
        results, variadic_results = (), True
    elif scanner.take("("):
        results, variadic_results = _ArgumentParser(scanner).arguments()
    else:
        results, variadic_results = (_ArgumentParser(scanner).argument(),), False
    if scanner.position < len(text):
        scanner.expected("the end of the schema")
    return Schema(head[1], head[2] or "", arguments, results, variadic, variadic_results, tags, text)


class _ArgumentParser(TypeParser):
    def __init__(self, scanner: Scanner) -> None:
        super().__init__(scanner)
        self._keyword_only = False
        self._alias: Alias | None = None
        self._length: int | None = None

    def arguments(self) -> tuple[tuple[Argument, ...], bool]:
        found, variadic = [], False
        while not self.scanner.take(")"):
            if self.scanner.take("..."):
                variadic = True
            elif self.scanner.take("*"):
                self._keyword_only = True
            else:
                found.append(self.argument())
            self.scanner.take(",")
        return tuple(found), variadic

    def argument(self) -> Argument:
        self._alias = self._length = None
        type_ = self.parse()
        name = self.scanner.match(_WORD)
        has_default = self.scanner.take("=")
        default = self._default(type_) if has_default else None
        return Argument(
            name[0] if name else "", type_, self._alias, has_default, default, self._keyword_only, self._length
        )

    def _default(self, type_: Type) -> Any:
        if self.scanner.take("["):
            return self.scanner.items("]", self.scanner.scalar)
        for word, value in _WORDS.items():
            if self.scanner.take(word):
                return value
        value = self.scanner.scalar()
        if self._length:
            return [value] * self._length
        return float(value) if types.FLOAT in types.members(type_) else value

    def after_part(self) -> None:
        if found := self.scanner.match(_ALIAS):
            self._alias = Alias(frozenset(found[1].split("|")), bool(found[2]), WILDCARD in (found[3] or ""))

    def list_of(self, element: Type, length: str) -> Type:
        if self._alias:
            self._alias = Alias(self._alias.sets, self._alias.writes, self._alias.escapes, on_elements=True)
        self._length = int(length) if length else None
        return types.ListType(element)

    def tensor(self, dtype: DType | None) -> types.TensorType:
        return types.TENSOR

    def unknown_name(self, name: str, position: int) -> Type:
        return types.TypeVariable(name) if name[0].islower() else super().unknown_name(name, position)
