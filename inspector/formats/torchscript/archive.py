"""A `.pt` archive: its module tree, and the code that the entry reaches."""

from collections.abc import Sequence
from contextlib import suppress

from inspector.errors import InspectorError, counted
from inspector.formats.archive import Archive
from inspector.formats.pickles import read_pickle
from inspector.formats.torchscript.archive_code import ArchiveCode
from inspector.formats.torchscript.compiler import new_library
from inspector.formats.torchscript.definitions import Class
from inspector.formats.torchscript.hooks import with_hooks
from inspector.formats.torchscript.instances import Instances
from inspector.formats.torchscript.library import Library
from inspector.formats.torchscript.source import choose_entry
from inspector.ir import types
from inspector.ir.program import Program
from inspector.ir.values import Object, walk


def read_torchscript(archive: Archive, entry: str | None = None, training: bool = False) -> Program:
    code = ArchiveCode(archive)
    instances, library = Instances(code), new_library(code)
    if "constants.pkl" in archive:
        code.constants = read_pickle(archive, "constants.pkl", instances)
    root = read_pickle(archive, "data.pkl", instances)
    if not isinstance(root, Object) or root.is_native or not isinstance(code.constants, tuple):
        raise InspectorError("the archive is damaged: it does not hold a module and a tuple of constants")
    tree = [held for _, held in walk((root, code.constants)) if isinstance(held, Object) and not held.is_native]
    objects = [(held, instances.class_named(held.class_name)) for held in tree]
    _settle_attributes(library, objects)

    program, root_class = library.program, objects[0][1]
    methods = [method for name, method in root_class.methods.items() if name not in ("__getstate__", "__setstate__")]
    if not methods:
        raise InspectorError(f"the saved module {root_class.short_name} has no method to inspect")
    program.entry = library.graph(with_hooks(choose_entry(methods, entry))).name
    program.set_root(root)
    program.sources = code.sources.texts()
    if not training:
        _set_eval_mode(program, [held for held, found in objects if found.kind == "module"])
    if "traced_inputs.pkl" in archive:
        # PyTorch mostly leaves out their data. Then only their shapes are of use, to make random inputs.
        with suppress(InspectorError):
            _take_samples(program, read_pickle(archive, "traced_inputs.pkl"))
    return program


def _settle_attributes(library: Library, objects: Sequence[tuple[Object, Class]]) -> None:
    """Check the objects against their classes, and narrow an interface to the modules that really stand for it."""
    held_classes: dict[tuple[Class, str], list[types.Type]] = {}
    for held, found in objects:
        for name, type_ in library.attributes(found).items():
            if name not in held.slots:
                raise InspectorError(f"the archive is damaged: a {found.short_name} lacks its attribute {name}")
            value = held.slots[name]
            if isinstance(value, Object):
                inner = library.code.find(value.class_name)
                if isinstance(inner, Class) and inner.kind == "module":
                    held_classes.setdefault((found, name), []).append(types.ClassType(value.class_name))
            # An attribute that `__setstate__` leaves unset is None, whatever its type.
            elif value is not None and not types.is_instance(value, type_):
                raise InspectorError(
                    f"the archive is damaged: the attribute {name} of a {found.short_name} is no {type_}"
                )
    for (found, name), classes in held_classes.items():
        library.attributes(found)[name] = types.union(classes)


def _set_eval_mode(program: Program, modules: Sequence[Object]) -> None:
    training = [module for module in modules if module.slots.get("training") is True]
    for module in training:
        module.slots["training"] = False
    # In a trace nothing reads the flags: the mode is written into the code.
    reads = (node for graph in program.functions.values() for node in graph.walk() if node.kind == "prim::GetAttr")
    if training:
        matters = any(node.attributes["name"] == "training" for node in reads)
        program.notices.append(
            f"{counted(len(training), 'module')} had been saved in training mode and now "
            f"{'is' if len(training) == 1 else 'are'} in eval mode"
            f"{'' if matters else ', though the code never reads the flag'}; --training keeps the saved mode"
        )


def _take_samples(program: Program, saved: object) -> None:
    """A trace keeps its example inputs, by method."""
    samples = saved.get(program.entry.rpartition(".")[2]) if isinstance(saved, dict) else None
    wanted = [argument.type for argument in program.arguments]
    if (
        isinstance(samples, list | tuple)
        and len(samples) == len(wanted)
        and all(map(types.is_instance, samples, wanted))
    ):
        program.samples = list(samples)
