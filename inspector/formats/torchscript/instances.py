"""The objects in an archive's pickles."""

from typing import Any

from inspector.errors import InspectorError, RunError
from inspector.formats.torchscript.compiler import new_library
from inspector.formats.torchscript.definitions import Class, Code
from inspector.formats.torchscript.packed import native_object
from inspector.ir import types
from inspector.ir.values import NATIVE_CLASS_PREFIX, EnumMember, Object
from inspector.ir.verifier import verify
from inspector.runtime.interpreter import Interpreter


class Instances:
    """What the pickle reader asks to make the archive's own classes."""

    def __init__(self, code: Code) -> None:
        self._code = code
        # `__setstate__` goes into a program of its own, as it is no part of the model.
        self._library = new_library(code)

    def class_named(self, name: str) -> Class:
        found = self._code.find(name)
        if not isinstance(found, Class):
            raise InspectorError(f"the archive is incomplete: it has no code for the class {name}")
        return found

    def instance(self, class_name: str, state: Any) -> Any:
        if class_name.startswith(NATIVE_CLASS_PREFIX):
            return native_object(class_name, state)
        found = self.class_named(class_name)
        if "__setstate__" in found.methods:
            return self._restored(found, state)
        if not isinstance(state, dict) or not all(isinstance(name, str) for name in state):
            raise InspectorError(f"the saved state of a {class_name} is damaged: it is no table of attributes")
        return Object(class_name, state)

    def enum_member(self, class_name: str, value: Any) -> EnumMember:
        for member in self._library.annotations.members(self.class_named(class_name)).values():
            if member.value == value:
                return member
        raise InspectorError(f"the enum {class_name} has no member with the value {value!r}")

    def _restored(self, found: Class, state: Any) -> Object:
        program, method = self._library.program, found.methods["__setstate__"]
        is_new = method.name not in program.functions
        graph = self._library.graph(method)
        if is_new and (flaw := verify(program)):
            raise InspectorError(f"the code that restores a {found.short_name} is damaged: {flaw}")
        if len(graph.parameters) != 2 or not types.is_instance(state, graph.parameters[1].type):
            raise InspectorError(f"the saved state of a {found.name} does not fit its __setstate__")
        made = Object(found.name, dict.fromkeys(found.annotations))
        try:
            Interpreter(program).call_graph(graph, [made, state])
        except RunError as error:
            raise InspectorError(f"a {found.short_name} cannot be restored from its saved state: {error}") from None
        return made
