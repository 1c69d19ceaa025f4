"""A `.py` file of TorchScript functions."""

import ast
from collections.abc import Sequence

from inspector.errors import InspectorError
from inspector.formats.torchscript import syntax
from inspector.formats.torchscript.compiler import new_library
from inspector.formats.torchscript.definitions import Class, Code, Definition, File, Function, read_definitions
from inspector.ir.program import Program

_PREFIX = "__torch__"


class _SourceCode(Code):
    def __init__(self, text: str, file_name: str) -> None:
        tree = syntax.parse(text, type_comments="type:" in text)
        # A pasted function often comes without its imports.
        file = File(file_name, text, {"F": "torch.nn.functional", "nn": "torch.nn"})
        self.definitions = read_definitions(tree, _PREFIX, file)
        for statement in tree.body:
            _note_globals(statement, file)

    def find(self, name: str) -> Definition | None:
        return self.definitions.get(name)

    def classes(self) -> list[Class]:
        return [found for found in self.definitions.values() if isinstance(found, Class)]


def _note_globals(statement: ast.stmt, file: File) -> None:
    """Other statements outside functions, such as a call that tries one out, are no part of the program."""
    match statement:
        case ast.Import(names=imports):
            file.aliases |= {alias.asname: alias.name for alias in imports if alias.asname}
        case ast.ImportFrom(module=module, names=imports):
            file.aliases |= {alias.asname or alias.name: f"{module}.{alias.name}" for alias in imports}
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            file.aliases[name] = f"{_PREFIX}.{name}"
            file.constants.pop(name, None)
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            for target, value in zip(targets, values, strict=False):
                _note_globals(ast.Assign([target], value), file)
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
        ):
            match value:
                case ast.Call(func=function, args=[inner]) if syntax.dotted(function) == ["torch", "jit", "script"]:
                    value = inner
            parts = syntax.dotted(value)
            if parts and parts[0] not in file.constants:
                file.aliases[name] = file.qualify(parts)
                file.constants.pop(name, None)
            else:
                file.aliases.pop(name, None)
                file.constants[name] = value


def choose_entry(functions: Sequence[Function], entry: str | None) -> Function:
    """The one asked for; by default `forward`, else the last."""
    by_name = {function.syntax.name: function for function in functions}
    if entry is None:
        # PyTorch numbers the overloads of a method, as it does for an LSTM.
        return by_name.get("forward") or by_name.get("forward__0", functions[-1])
    if entry not in by_name:
        raise InspectorError(f"there is no entry called {entry}; choose from {', '.join(by_name)}")
    return by_name[entry]


def compile_source(text: str, file_name: str, entry: str | None = None) -> Program:
    code = _SourceCode(text, file_name)
    functions = [found for found in code.definitions.values() if isinstance(found, Function)]
    if not functions:
        has_module = any(found.kind == "module" for found in code.classes())
        advice = ". A module has no weights until it is built: save it with torch.jit.script(model).save(path)"
        raise InspectorError("this source defines no function" + advice * has_module)
    library = new_library(code)
    library.program.entry = library.graph(choose_entry(functions, entry)).name
    library.program.sources[file_name] = text
    return library.program
