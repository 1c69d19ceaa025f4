"""What can be read off the syntax alone: types and signatures."""

import ast
from dataclasses import dataclass
from typing import Any

from inspector.formats.torchscript import syntax
from inspector.formats.torchscript.definitions import Class, Code, File, Function
from inspector.formats.torchscript.literals import Literals
from inspector.ir import types
from inspector.ir.schema import Argument
from inspector.ir.types import Type
from inspector.ir.values import NATIVE_CLASS_PREFIX

_SIMPLE: dict[str, Type] = {
    **dict.fromkeys(("Tensor", "LongTensor", "FloatTensor", "DoubleTensor", "IntTensor", "BoolTensor"), types.TENSOR),
    **dict.fromkeys(("int", "dtype", "layout", "memory_format", "qscheme", "SymInt"), types.INT),
    **dict.fromkeys(("number", "Number", "Scalar"), types.SCALAR),
    **dict.fromkeys(("Device", "device"), types.DEVICE),
    **{str(type_): type_ for type_ in (types.FLOAT, types.BOOL, types.COMPLEX, types.STR, types.NONE, types.ANY)},
    "Parameter": types.TENSOR,
    "Generator": types.GENERATOR,
    "Size": types.ListType(types.INT),
}


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Argument, ...]
    result: Type | None
    """None if it is not declared."""


class Annotations(Literals):
    def __init__(self, code: Code) -> None:
        super().__init__(code)
        self._signatures: dict[Function, Signature] = {}

    def type(self, node: ast.expr, file: File) -> Type:
        if isinstance(node, ast.Name) and node.id in _SIMPLE and self.code.is_printed:
            return _SIMPLE[node.id]
        with self._inside(node, file):
            match node:
                case ast.Constant(value=None):
                    return types.NONE
                case ast.Constant(value=str(text)):
                    return self.type(_quoted(text, "eval", node, file).body, file)
                case ast.BinOp(left=left, op=ast.BitOr(), right=right):
                    return types.union((self.type(left, file), self.type(right, file)))
                case ast.Name(id=name) if name in file.constants:
                    return self.type(file.constants[name], file)
                case ast.Subscript(value=generic, slice=inner) if parts := syntax.dotted(generic):
                    return self._generic(file.qualify(parts).rpartition(".")[2], inner, file)
            if not (parts := syntax.dotted(node)):
                raise file.error("this is not a type", node)
            return self._named(file.qualify(parts), node, file)

    def _named(self, name: str, node: ast.expr, file: File) -> Type:
        if name.startswith(NATIVE_CLASS_PREFIX):
            return types.ClassType(name)
        if isinstance(found := self.code.find(name), Class):
            return self.class_type(found)
        if (short := name.rpartition(".")[2]) in _SIMPLE:
            return _SIMPLE[short]
        raise file.error(f"{name} is not a type that TorchScript has", node)

    def _generic(self, name: str, inner: ast.expr, file: File) -> Type:
        held = [self.type(item, file) for item in syntax.elements(inner)]
        match name.lower(), held:
            case "list" | "sequence" | "broadcastinglist1" | "broadcastinglist2" | "broadcastinglist3", [element]:
                return types.ListType(element)
            case "optional", [element]:
                return types.optional(element)
            case "future" | "await" | "final", [element]:
                # A fork runs at once, so a future is its result.
                return element
            case "dict" | "ordereddict", [key, value]:
                return types.DictType(key, value)
            case "tuple", _:
                return types.TupleType(tuple(held))
            case "union", [_, *_]:
                return types.union(held)
        raise file.error(f"{name} of {len(held)} types is not a type that TorchScript has", inner)

    def class_type(self, found: Class) -> Type:
        if found.kind == "tuple":
            attributes = self.attributes(found)
            return types.TupleType(tuple(attributes.values()), tuple(attributes))
        if found.kind == "interface":
            # Calls in the IR have one callee, so an interface is the union of the classes that implement it.
            able = [types.ClassType(other.name) for other in self.code.classes() if _implements(other, found)]
            return types.union(able) if able else types.ClassType(found.name)
        return types.EnumType(found.name) if found.kind == "enum" else types.ClassType(found.name)

    def attributes(self, found: Class) -> dict[str, Type]:
        if found.attributes is None:
            found.attributes = {name: self.type(node, found.file) for name, node in found.annotations.items()}
        return found.attributes

    def signature(self, function: Function) -> Signature:
        if function not in self._signatures:
            self._signatures[function] = self._signature(function)
        return self._signatures[function]

    def _signature(self, function: Function) -> Signature:
        file, given = function.file, function.syntax.args
        if given.vararg or given.kwarg:
            raise file.error("a TorchScript function cannot take *args or **kwargs", function.syntax)
        positional = given.posonlyargs + given.args
        defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults + given.kw_defaults
        arguments = positional + given.kwonlyargs
        declared, result = _declared(function, arguments)
        parameters: list[Argument] = []
        for argument, annotation, default in zip(arguments, declared, defaults, strict=True):
            value = self.literal(default, file) if default else None
            if function.owner and not parameters and not function.is_static:
                type_ = self.class_type(function.owner)
            elif annotation:
                type_ = self.type(annotation, file)
            else:
                type_ = _undeclared_type(value) if default else types.TENSOR
            if type(value) is int and types.FLOAT in types.members(type_) and not types.is_subtype(types.INT, type_):
                value = float(value)
            elif type(value) is tuple and types.is_instance(list(value), type_):
                value = list(value)
            keyword_only = argument in given.kwonlyargs
            parameters.append(Argument(argument.arg, type_, None, default is not None, value, keyword_only))
        return Signature(tuple(parameters), self.type(result, file) if result else None)


def _undeclared_type(default: Any) -> Type:
    return types.optional(types.TENSOR) if default is None else types.unshaped(types.type_of(default))


def _declared(function: Function, arguments: list[ast.arg]) -> tuple[list[ast.expr | None], ast.expr | None]:
    """The annotations of the parameters and of the result, wherever they are written."""
    node, file = function.syntax, function.file
    declared = [
        argument.annotation or (_quoted(comment, "eval", node, file).body if comment else None)
        for argument in arguments
        for comment in (argument.type_comment,)
    ]
    if not node.type_comment:
        return declared, node.returns
    comment = _quoted(node.type_comment, "func_type", node, file)
    listed = [item for item in comment.argtypes if getattr(item, "value", None) is not ...]
    if listed and len(listed) not in (len(arguments), len(arguments) - bool(function.owner)):
        raise file.error(f"the type comment has {len(listed)} types for {len(arguments)} parameters", node)
    return declared[: len(declared) - len(listed)] + listed, comment.returns


def _quoted(text: str, mode: str, at: ast.expr | ast.stmt, file: File) -> Any:
    """The syntax of a type in a string or a comment, placed at the node that holds it."""
    try:
        tree = ast.parse(text.strip(), mode=mode)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise file.error(f"{text[:60]!r} is not a type", at) from None
    for node in ast.walk(tree):
        ast.copy_location(node, at)
    return tree


def _implements(candidate: Class, interface: Class) -> bool:
    def shape(method: Function) -> list[str]:
        declared = [argument.annotation for argument in method.syntax.args.args[1:]]
        return [ast.dump(annotation) for annotation in declared if annotation]

    return candidate.kind in ("module", "class") and all(
        name in candidate.methods and shape(candidate.methods[name])[: len(shape(method))] == shape(method)
        for name, method in interface.methods.items()
    )
