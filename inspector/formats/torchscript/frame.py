"""The state of the compiler inside one function, and the things that an expression can mean."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Any

from inspector.formats.torchscript.builder import Builder, Keywords
from inspector.formats.torchscript.definitions import Class, Function
from inspector.formats.torchscript.library import Library
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.types import Type

_MOST_WRITTEN_OUT = 50_000


@dataclass(frozen=True)
class Global:
    """A qualified name that the code does not define, such as `torch.relu` or `len`."""

    name: str


@dataclass(frozen=True)
class Method:
    receiver: Value | Class | Mode
    name: str


@dataclass(frozen=True)
class Closure:
    """A `def` inside a function. It is expanded where it is called."""

    syntax: ast.FunctionDef


@dataclass(frozen=True)
class Items:
    """What a loop goes through: a `range`, a `zip` or a list."""

    length: Value
    item: Callable[[Value], Value]


@dataclass
class Mode:
    """A context manager of PyTorch's own, such as `torch.no_grad()`, with what it was given."""

    class_name: str
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        return self.class_name.rpartition(".")[2]


Meaning = Value | Global | Method | Closure | Items | Mode | Function | Class
Variables = dict[str, Meaning | bool]
"""A plain bool is the known state of one of the flags that record how a path has left."""


class Given(ast.expr):
    """Syntax for something that is already compiled."""

    def __init__(self, meaning: Meaning, at: ast.AST) -> None:
        self.meaning = meaning
        ast.copy_location(self, at)


class Outcome(Flag):
    """How some statements may end. Those that always raise have no outcome."""

    RAISES = 0
    GOES_ON = auto()
    CONTINUES = auto()
    BREAKS = auto()
    RETURNS = auto()


class Frame(Builder, ABC):
    def __init__(self, library: Library, function: Function) -> None:
        self.signature = library.annotations.signature(function)
        defaults = {
            given.name: given.default
            for given in self.signature.parameters
            if given.has_default and types.is_instance(given.default, given.type)
        }
        super().__init__(library.program, function, defaults)
        self.library, self.function = library, function
        self.is_printed = library.code.is_printed
        self.names = function.file
        """The file whose global names are in scope. Errors and locations stay with the function's own."""
        self.variables: Variables = {}
        self.result_type = self.signature.result
        self.carried: Sequence[str] | None = None
        """The variables that the innermost loop carries; None outside loops."""
        self._written_out = 0
        self.is_bundled = False
        """Inside one of our own functions, where a condition on literal arguments is decided at once."""

    @abstractmethod
    def meaning(self, node: ast.expr, hint: Type | None = None) -> Meaning:
        """Compile an expression. `hint` is the type that its place wants, which settles what `[]` holds."""

    @abstractmethod
    def expand(self, function: Function, arguments: Sequence[Value], keywords: Keywords, outer: Variables) -> Value:
        """Compile a function's body in place of a call to it."""

    def write_out(self, statements: int) -> None:
        """Count code that is compiled more than once. Such repeats multiply when they are nested."""
        self._written_out += statements
        if self._written_out > _MOST_WRITTEN_OUT:
            self.fail(f"loops over tuples and inner functions come to over {_MOST_WRITTEN_OUT:,} statements")

    def name(self, value: Value, name: str) -> Value:
        return value if self.is_bundled else super().name(value, name)

    def value(self, node: ast.expr, hint: Type | None = None) -> Value:
        found = self.meaning(node, hint)
        if isinstance(found, Value):
            return found
        self.at = node
        if isinstance(found, Global):
            self.fail(f"{found.name} is not defined here, or is no value that TorchScript has")
        return self.fail("this can be called or looped over, but it is not a value")

    def type(self, node: ast.expr) -> Type:
        return self.library.annotations.type(node, self.names)

    def class_of(self, type_: Type) -> Class | None:
        found = self.library.code.find(type_.name) if isinstance(type_, types.ClassType | types.EnumType) else None
        return found if isinstance(found, Class) else None
