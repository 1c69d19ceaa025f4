"""Compiling one function to a graph."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from inspector import limits
from inspector.formats.torchscript import control, expressions, objects, statements, syntax
from inspector.formats.torchscript.builder import Keywords
from inspector.formats.torchscript.bundled import BundledFile
from inspector.formats.torchscript.definitions import Code, Function
from inspector.formats.torchscript.frame import Frame, Meaning, Outcome, Variables
from inspector.formats.torchscript.library import Library
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.types import Type


def new_library(code: Code) -> Library:
    return Library(code, lambda library, function: _Compiler(library, function).compile())


class _Compiler(Frame):
    _nesting = 0

    def compile(self) -> None:
        block = self.graph.block
        parameters: Variables = {
            given.name: self.editor.add_parameter(block, given.type, given.name) for given in self.signature.parameters
        }
        result = self._body(self.function.syntax, parameters)
        self.editor.set_results(block, [result])
        self.remove_scaffolding()

    def _body(self, definition: ast.FunctionDef, variables: Variables) -> Value:
        self.variables = variables | control.NOT_LEFT
        end = ast.copy_location(ast.Return(), definition)
        if statements.run(self, [*definition.body, end]) == Outcome.RAISES:
            return self.uninitialized(self.result_type or types.NONE)
        result = self.variables[control.RESULT]
        assert isinstance(result, Value)
        return result

    def meaning(self, node: ast.expr, hint: Type | None = None) -> Meaning:
        outer = self.at
        if not self.is_bundled:
            self.at = node
        self._nesting += 1
        if self._nesting > limits.NESTING:
            self.fail(syntax.TOO_DEEP)
        found = expressions.meaning(self, node, hint)
        self._nesting -= 1
        self.at = outer
        return found

    def expand(self, function: Function, arguments: Sequence[Value], keywords: Keywords, outer: Variables) -> Value:
        signature = self.library.annotations.signature(function)
        is_bundled = isinstance(function.file, BundledFile)
        parameters = [replace(given, type=types.ANY) if is_bundled else given for given in signature.parameters]
        inputs = objects.bound(self, function.syntax.name, parameters, arguments, keywords)
        self.write_out(0 if is_bundled else len(function.syntax.body))
        saved = self.variables, self.result_type, self.carried, self.is_bundled, self.is_printed, self.names
        self.result_type, self.carried = signature.result, None
        self.is_bundled, self.is_printed, self.names = is_bundled, self.is_printed and not is_bundled, function.file
        given: Variables = {parameter.name: value for parameter, value in zip(parameters, inputs, strict=True)}
        result = self._body(function.syntax, outer | given)
        self.variables, self.result_type, self.carried, self.is_bundled, self.is_printed, self.names = saved
        return result
