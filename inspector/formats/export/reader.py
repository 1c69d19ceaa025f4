"""An exported program as a module with one method: weights are attributes, and mutations are written back."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from inspector.errors import InspectorError, counted
from inspector.formats.archive import Archive
from inspector.formats.export import nesting
from inspector.formats.export.building import Builder
from inspector.formats.export.control import Translator
from inspector.formats.export.encoding import LITERALS, Json, identifier, tagged
from inspector.formats.export.frames import Constants, Frame
from inspector.formats.export.layouts import Package, open_package
from inspector.formats.export.modules import module_tree
from inspector.formats.export.mutations import written_back
from inspector.formats.export.origins import Origins, class_names
from inspector.formats.export.symbols import Symbols
from inspector.formats.pickles import ForeignGlobalError
from inspector.ir import types
from inspector.ir.editor import Editor
from inspector.ir.graph import Origin, Value
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.types import Type
from inspector.ir.values import Missing, Object

_WEIGHTS = ("parameter", "buffer", "tensor_constant", "custom_obj")
_MUTATIONS = {"buffer_mutation": "buffer_name", "parameter_mutation": "parameter_name"}


def read_export(archive: Archive, entry: str | None = None) -> Program:
    """`entry` picks one of several programs in a package."""
    try:
        return _Reader(open_package(archive, entry)).read()
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        problem = f"{error} is missing or not known" if isinstance(error, KeyError) else str(error)
        raise InspectorError(f"the exported program is damaged: {problem[:300]}") from error


class _Reader:
    def __init__(self, package: Package) -> None:
        self.package = package
        self.module = package.program["graph_module"]
        self.inputs = [tagged(spec) for spec in self.module["signature"]["input_specs"]]
        self.weights = package.weights()
        self.declared: dict[str, Json] = {}
        """The graph's input for each weight, by its path."""

        roles = {spec[f"{role}_name"]: role for role, spec in self.inputs if role in _WEIGHTS}
        held = {path: self.weights[path] for path in roles if path in self.weights}
        subclasses = {path: each for path, each in held.items() if isinstance(each, Object)}
        tensors = {path: each for path, each in held.items() if isinstance(each, Tensor)}
        tensors |= {f"{path}.{name}": inner for path, each in subclasses.items() for name, inner in each.slots.items()}
        names = class_names(self.module["graph"]) | {path: each.class_name for path, each in subclasses.items()}
        self.root, classes = module_tree(tensors, roles, names)
        self.program = Program(classes=classes, entry=classes[self.root.class_name].methods["forward"])
        self.program.set_root(self.root)
        if absent := [path for path in roles if path not in held]:
            self.program.notices.append(
                f"The program cannot be run: it has {counted(len(absent), 'weight')} with no data that can be read, "
                f"such as {absent[0]}."
            )

        fixed = [spec for role, spec in self.inputs if role == "constant_input"]
        self.editor = Editor(self.program)
        self.graph = self.editor.new_function(self.program.entry, {identifier(s["name"]): _fixed(s) for s in fixed})
        constants = Constants(self.editor, self.graph.block)
        self.frame = Frame(self.module["graph"], self.editor, constants, Symbols(package.program))
        receiver = self.editor.add_parameter(self.graph.block, types.type_of(self.root), "self")
        self.modules: dict[str, tuple[Object, Value]] = {"": (self.root, receiver)}

    def read(self) -> Program:
        signature = self.module["module_call_graph"][0]["signature"]
        for declaration, (role, spec) in zip(self.frame.graph["inputs"], self.inputs, strict=True):
            self._add_input(declaration, role, spec)
        self.program.guards = self.frame.symbols.guards(self.program.arguments)
        origins = Origins()
        Translator(self.frame, origins).translate()
        self.program.sources = origins.sources()

        results = iter(self._write_back())
        fields = self.module.get("treespec_namedtuple_fields", {})
        result = nesting.nested(self.frame, nesting.tree_of(signature["out_spec"]), results, fields)
        if next(results, None):
            raise ValueError("it has more results than its signature says")
        self.editor.set_results(self.graph.block, [result])
        self.program.samples = self._samples(nesting.tree_of(signature["in_spec"]))
        return self.program

    def _add_input(self, declaration: Json, role: str, spec: Json) -> None:
        frame, editor = self.frame, self.editor
        if role in _WEIGHTS:
            self.declared[spec[f"{role}_name"]] = declaration
            frame.bind(declaration, partial(self._weight, spec[f"{role}_name"], frame.type_of(declaration)))
        elif role == "token":
            frame.bind(declaration, frame.constant(None))
        elif role == "constant_input":
            self._add_fixed_argument(identifier(spec["name"]), _fixed(spec))
        else:
            name = frame.name_of(declaration) or f"argument_{len(self.program.arguments)}"
            frame.bind(declaration, editor.add_parameter(self.graph.block, frame.type_of(declaration), name))

    def _add_fixed_argument(self, name: str, value: Any) -> None:
        """Export builds numbers and strings into the graph. As in PyTorch, a call with another one raises."""
        parameter = self.editor.add_parameter(self.graph.block, types.type_of(value), name)
        if value is not None and value == value:
            same = self.editor.insert("aten::eq", [parameter, self.frame.constant(value)]).output
            message = self.frame.constant(f"the program was exported for {name} = {value!r} alone")
            self.editor.insert("aten::_assert_scalar", [same, message])

    def _weight(self, path: str, type_: Type) -> Value:
        if path not in self.weights:
            return self.editor.constant(Missing("<Tensor>"), type_, identifier(path))
        if isinstance(self.weights[path], Object):
            return self._attribute(path)
        if not types.is_subtype(types.TENSOR, type_):
            raise ValueError(f"{path} is no tensor")
        return self._attribute(path, type_)

    def _attribute(self, path: str, type_: Type | None = None) -> Value:
        owner, _, name = path.rpartition(".")
        if owner not in self.modules:
            self._attribute(owner)
        module, receiver = self.modules[owner]
        held = module.slots[name]
        origin, self.editor.origin = self.editor.origin, Origin(owner)
        value = self.editor.insert(
            "prim::GetAttr",
            [receiver],
            [type_ or types.type_of(held)],
            names=[identifier(name) if not name.isdigit() else f"_{name}"],
            attributes={"name": name},
        ).output
        self.editor.origin = origin
        if isinstance(held, Object):
            self.modules[path] = held, value
        return value

    def _write_back(self) -> list[Value]:
        """Store the new values that a functionalized graph returns, and give the user's own results."""
        frame = self.frame
        outputs: list[tuple[Value, Value | None]] = []
        for output, saved in zip(frame.graph["outputs"], self.module["signature"]["output_specs"], strict=True):
            role, spec = tagged(saved)
            if role in _MUTATIONS:
                outputs.append((frame.value(output), frame.value(self.declared[spec[_MUTATIONS[role]]])))
            elif role == "user_input_mutation":
                outputs.append((frame.value(output), frame.value({"as_tensor": {"name": spec["user_input_name"]}})))
            elif role in ("user_output", "loss_output"):
                outputs.append((frame.value(output), None))
        return written_back(Builder(self.editor, frame.constant), outputs)

    def _samples(self, tree: Json) -> list[Any] | None:
        try:
            saved = self.package.samples()
        except ForeignGlobalError as error:
            self.program.notices.append(f"The sample inputs are not used, as they hold the Python class {error.name}.")
            return None
        except InspectorError as error:
            self.program.notices.append(f"The sample inputs are not used, as {error}.")
            return None
        try:
            samples = nesting.flat_values(saved, tree)
        except (LookupError, TypeError, ValueError):
            return None
        return samples if _fit(samples, self.program.arguments) else None


def _fixed(spec: Json) -> Any:
    tag, content = tagged(spec["value"])
    return LITERALS[tag](content)


def _fit(samples: Sequence[Any], arguments: Sequence[Value]) -> bool:
    pairs = zip(samples, arguments, strict=False)
    return len(samples) == len(arguments) and all(types.is_instance(sample, value.type) for sample, value in pairs)
