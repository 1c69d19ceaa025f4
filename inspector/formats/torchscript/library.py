"""Compiling what an entry point reaches, and nothing else."""

from __future__ import annotations

import graphlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from inspector.errors import InspectorError
from inspector.formats.torchscript import syntax
from inspector.formats.torchscript.annotations import Annotations
from inspector.formats.torchscript.definitions import Class, Code, Function
from inspector.ir.graph import Graph
from inspector.ir.program import ClassDefinition, Program
from inspector.ir.types import Type

_RECURSIVE = "TorchScript does not allow recursion, but {} calls itself"


class Library:
    def __init__(self, code: Code, compile_function: Callable[[Library, Function], None]) -> None:
        self.code, self.annotations = code, Annotations(code)
        self.program = Program()
        self.used_classes: dict[Class, None] = {}
        self._compile_function = compile_function
        self._pending: deque[Function] = deque()
        self._callees: dict[Function, dict[Function, None]] = {}

    def graph(self, function: Function) -> Graph:
        """Compile a function and all that it calls."""
        self._pending.append(function)
        try:
            while self._pending:
                self.compile_now(self._pending.popleft())
            graphlib.TopologicalSorter(self._callees).prepare()
        except graphlib.CycleError as error:
            culprit = error.args[1][0]
            raise culprit.file.error(_RECURSIVE.format(culprit.syntax.name), culprit.syntax) from None
        except RecursionError:
            # Blocks, expressions and calls are each within the limit, but not all of them together.
            raise function.file.error(syntax.TOO_DEEP, function.syntax) from None
        for used in self.used_classes:
            self.program.classes[used.name] = self._definition(used)
        return self.program.functions[function.name]

    def compile_now(self, function: Function) -> None:
        if function.name not in self.program.functions:
            if function.owner and function.owner.kind in ("module", "class"):
                self.used_classes[function.owner] = None
            self._compile_function(self, function)

    def result_of_call(self, caller: Function, callee: Function) -> Type:
        """Note a call. A callee that declares its result can wait, which keeps the compiler's own stack short."""
        self._callees.setdefault(caller, {})[callee] = None
        if declared := self.annotations.signature(callee).result:
            self._pending.append(callee)
            return declared
        self.compile_now(callee)
        results = self.program.functions[callee.name].results
        if not results:
            raise callee.file.error(_RECURSIVE.format(callee.syntax.name), callee.syntax)
        return results[0].type

    def attributes(self, found: Class) -> dict[str, Type]:
        """In source, a class has the attributes that its `__init__` sets."""
        self.used_classes[found] = None
        if not self.code.is_printed and "__init__" in found.methods:
            self.compile_now(found.methods["__init__"])
        return self.annotations.attributes(found)

    def _definition(self, found: Class) -> ClassDefinition:
        constants = {}
        for name, node in found.values.items():
            if not name.startswith("__"):
                # Constants are only shown: the code has their values written in.
                with suppress(InspectorError):
                    constants[name] = self.annotations.literal(node, found.file)
        return ClassDefinition(
            found.name,
            dict(self.annotations.attributes(found)),
            {name: method.name for name, method in found.methods.items() if method.name in self.program.functions},
            constants,
            found.listed("__parameters__"),
            found.listed("__buffers__"),
            found.kind == "module",
        )
