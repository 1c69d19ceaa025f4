"""The functions and classes of some code, found by name and not yet compiled."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from inspector.errors import InspectorError, TextError
from inspector.ir.graph import SourceLocation
from inspector.ir.types import Type

Syntax = ast.expr | ast.stmt | ast.arg


@dataclass(eq=False)
class File:
    """One file of code."""

    name: str
    text: str
    aliases: dict[str, str] = field(default_factory=dict)
    """From a global name to the qualified name that it stands for, such as `F` to `torch.nn.functional`."""
    constants: dict[str, ast.expr] = field(default_factory=dict)

    def qualify(self, parts: Sequence[str]) -> str:
        return ".".join((self.aliases.get(parts[0], parts[0]), *parts[1:]))

    def locate(self, node: Syntax) -> SourceLocation | None:
        """Where the user wrote this."""
        return SourceLocation(self.name, node.lineno, node.col_offset)

    def error(self, problem: str, node: Syntax) -> InspectorError:
        line = "".join(self.text.split("\n")[node.lineno - 1 : node.lineno])
        # The parser counts bytes.
        column = len(line.encode(errors="replace")[: node.col_offset].decode(errors="ignore"))
        return TextError(problem, node.lineno, column + 1)


@dataclass(eq=False)
class Function:
    name: str
    syntax: ast.FunctionDef
    file: File
    owner: Class | None = None

    @property
    def is_static(self) -> bool:
        return any(isinstance(mark, ast.Name) and mark.id == "staticmethod" for mark in self.syntax.decorator_list)


ClassKind = Literal["module", "class", "tuple", "enum", "interface"]

_KINDS: dict[str, ClassKind] = {
    "Module": "module",
    "NamedTuple": "tuple",
    "Enum": "enum",
    "IntEnum": "enum",
    "Interface": "interface",
    "ModuleInterface": "interface",
}


@dataclass(eq=False)
class Class:
    name: str
    kind: ClassKind
    file: File
    annotations: dict[str, ast.expr] = field(default_factory=dict)
    values: dict[str, ast.expr] = field(default_factory=dict)
    """What the body assigns: constants, enum members, defaults of fields, and lists such as `__parameters__`."""
    methods: dict[str, Function] = field(default_factory=dict)
    attributes: dict[str, Type] | None = None
    """Filled in when first needed."""

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    def listed(self, name: str) -> tuple[str, ...]:
        """The strings of a list such as `__buffers__`."""
        items = getattr(self.values.get(name), "elts", ())
        return tuple(item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str))


Definition = Function | Class


def read_definitions(tree: ast.Module, prefix: str, file: File) -> dict[str, Definition]:
    """A file's functions and classes by qualified name, in the order of their last definitions."""
    found: dict[str, Definition] = {}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            name = f"{prefix}.{node.name}"
            found.pop(name, None)
            found[name] = Function(name, node, file) if isinstance(node, ast.FunctionDef) else _class(name, node, file)
    return found


def _class(name: str, node: ast.ClassDef, file: File) -> Class:
    bases = [getattr(base, "attr", getattr(base, "id", "")) for base in node.bases]
    found = Class(name, next((_KINDS[base] for base in bases if base in _KINDS), "class"), file)
    for statement in node.body:
        match statement:
            case ast.FunctionDef(name=method):
                found.methods[method] = Function(f"{name}.{method}", statement, file, found)
            case ast.AnnAssign(target=ast.Name(id=attribute), annotation=annotation, value=value):
                if value is None or found.kind == "tuple":
                    found.annotations[attribute] = annotation
                if value is not None:
                    found.values[attribute] = value
            case ast.Assign(targets=[ast.Name(id=attribute)], value=value):
                found.values[attribute] = value
            case ast.Assign(targets=[ast.Subscript(slice=ast.Constant(value=str(attribute)))], value=annotation):
                found.annotations[attribute] = annotation
    return found


class Code(ABC):
    """All the code of one program."""

    is_printed = False
    """PyTorch wrote it: every cast is spelled out, and every branch type-checks."""
    version: int | None = None
    """The version of the operators that it was written for; None for today's."""
    constants: Sequence[Any] = ()

    @abstractmethod
    def find(self, name: str) -> Definition | None: ...

    @abstractmethod
    def classes(self) -> list[Class]: ...
