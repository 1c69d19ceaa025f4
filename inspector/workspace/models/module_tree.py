"""The module tree as rows: what each object holds, what its class declares, and what a step changed in either."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from inspector.ir import edits
from inspector.ir.graph import CALLS, NOT_CONSTANT, Graph, Site
from inspector.ir.journal import Step
from inspector.ir.program import ClassDefinition, Program
from inspector.ir.types import demangle, type_of
from inspector.ir.values import Object
from inspector.workspace.engine.sites import module_path
from inspector.workspace.tensors.entries import members, text_of
from inspector.workspace.tensors.stored import held_at, stored_path
from inspector.workspace.tensors.subjects import SlotPath


class Remark(NamedTuple):
    text: str
    kind: Literal["added", "changed", "removed", "error"]


class Row(NamedTuple):
    path: SlotPath
    held: Any
    """`NOT_CONSTANT` if there is no slot."""
    role: str
    type: str
    value: str
    remark: Remark | None


class ModuleTree:
    """The tree as it stands, with remarks on what `step`, the one that led there, did to it."""

    def __init__(self, program: Program, step: Step | None) -> None:
        self._program = program
        self._old_slots: dict[int | None, dict[str, Any]] = {}
        self._old_classes: dict[str, ClassDefinition | None] = {}
        for edit in reversed(step.edits if step else ()):
            if isinstance(edit, edits.SetSlots):
                old = {name: edit.old.get(name, NOT_CONSTANT) for name in (*edit.old, *edit.new)}
                self._old_slots.setdefault(edit.object, {}).update(old)
            elif isinstance(edit, edits.DefineClass):
                self._old_classes[edit.name] = edit.old
        self.objects = dict(self._objects(program.root, (), set()))
        """Each module and object, by the first path that reaches it."""
        self.instances: dict[str, list[SlotPath]] = {}
        for path, held in self.objects.items():
            self.instances.setdefault(held.class_name, []).append(path)

    def _objects(self, held: Any, path: SlotPath, seen: set[int]) -> Iterator[tuple[SlotPath, Object]]:
        if isinstance(held, Object | list | tuple | dict) and id(held) not in seen:
            seen.add(id(held))
            if isinstance(held, Object):
                yield path, held
            for name, item in members(held).items():
                yield from self._objects(item, (*path, name), seen)

    def root(self) -> Row:
        return self._row((), self._program.root)

    def children(self, row: Row) -> list[Row]:
        owner = row.held
        if not isinstance(owner, Object):
            return [self._row((*row.path, name), item) for name, item in members(owner).items()]
        definition = self._definition(owner)
        roles = dict.fromkeys(definition.parameters, "parameter") | dict.fromkeys(definition.buffers, "buffer")
        rows = [
            self._row(
                (*row.path, name),
                owner.slots.get(name, NOT_CONSTANT),
                roles.get(name, "attribute"),
                str(definition.attributes.get(name, "")),
                self._remark(owner, name),
            )
            for name in self._names(owner)
        ]
        return rows + [self._row((*row.path, name), it, "constant") for name, it in definition.constants.items()]

    def remarks(self) -> dict[SlotPath, Remark]:
        """All of them, the errors first."""
        found = [
            ((*path, name), remark)
            for path, owner in self.objects.items()
            if owner.id in self._old_slots
            or owner.class_name in self._old_classes
            or self._definition(owner).attributes.keys() - owner.slots.keys()
            for name in self._names(owner)
            if (remark := self._remark(owner, name))
        ]
        return dict(sorted(found, key=lambda pair: pair[1].kind != "error"))

    def _definition(self, owner: Object) -> ClassDefinition:
        return self._program.classes.get(owner.class_name) or ClassDefinition(owner.class_name, is_module=False)

    def _names(self, owner: Object) -> list[str]:
        return list(
            dict.fromkeys([*self._definition(owner).attributes, *owner.slots, *self._old_slots.get(owner.id, ())])
        )

    def _row(
        self, path: SlotPath, held: Any, role: str = "item", declared: str = "", remark: Remark | None = None
    ) -> Row:
        if isinstance(held, Object):
            role = "packed" if held.is_native else "module" if self._definition(held).is_module else "object"
            return Row(path, held, role, demangle(held.class_name).rpartition(".")[2], held.class_name, remark)
        if held is NOT_CONSTANT:
            return Row(path, held, role, declared, "no slot", remark)
        return Row(path, held, role, declared or str(type_of(held)).partition("(")[0], text_of(held), remark)

    def _remark(self, owner: Object, name: str) -> Remark | None:
        declared = self._definition(owner).attributes
        if name in declared and name not in owner.slots:
            return Remark("declared, but has no slot", "error")
        if old_class := self._old_classes.get(owner.class_name):
            if name in declared and name not in old_class.attributes:
                return Remark("new in the class", "added")
            if old_class.attributes.get(name) != declared.get(name):
                return Remark(f"was declared {old_class.attributes[name]}", "changed")
        old_slots = self._old_slots.get(owner.id, {})
        if name not in old_slots:
            return None
        if name not in owner.slots:
            return Remark("removed", "removed")
        if old_slots[name] is NOT_CONSTANT:
            return Remark("added", "added")
        was = text_of(old_slots[name])
        return Remark("new elements" if was == text_of(owner.slots[name]) else f"was {was}", "changed")


def path_of(program: Program, site: Site) -> SlotPath:
    """What a node reads or sets in the tree, or else the module that it belongs to."""
    node = program.nodes[site[-1]]
    is_access = node.kind in ("prim::GetAttr", "prim::SetAttr")
    if is_access and (owner := stored_path(program, site[:-1], node.inputs[0])) is not None:
        return (*owner, node.attributes["name"])
    return tuple(filter(None, module_path(program, site).split(".")))


def site_for(program: Program, path: SlotPath) -> Site | None:
    """The first node that reads an attribute; failing that, the first that works for the nearest module."""
    held = held_at(program.root, path)
    is_module = isinstance(held, Object) and not held.is_native

    def on_the_way(graph: Graph, calls: Site) -> Iterator[tuple[Site, int]]:
        """Each node that works for a module above, at or below the path, and how much of the path it shares."""
        for node in graph.walk():
            found = path_of(program, site := (*calls, node.id))
            shared = min(len(found), len(path))
            if node.kind == "prim::Constant" or found[:shared] != path[:shared]:
                continue
            if node.kind != "prim::GetAttr" or (found == path and not is_module):
                yield site, shared
            if node.kind in CALLS and node.id not in calls and (callee := program.callee(node)):
                yield from on_the_way(callee, site)

    best, most = None, 0
    for site, shared in on_the_way(program.graph, ()):
        if shared == len(path):
            return site
        if shared > most:
            best, most = site, shared
    return best
