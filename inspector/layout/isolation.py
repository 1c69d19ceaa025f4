"""Trees that show only a part of a program: some items, or one box with what goes in and out of it."""

from collections.abc import Hashable
from dataclasses import replace

from inspector.ir.graph import Site
from inspector.ir.program import Program
from inspector.layout.frames import Frame, carried_by
from inspector.layout.grouping import short_name
from inspector.layout.items import Item, Kind
from inspector.layout.wording import holds_tensor, is_given_name


def alone(box: Item, program: Program) -> Item:
    """What a box holds, with a pill for each value that it takes and gives. A branch or a loop keeps its frame.

    A value that the source did not name goes by the module that makes it.
    """

    def pill(kind: Kind, wire: Site) -> Item:
        site = carried_by(program, wire)
        value = program.values[site[-1]]
        inputs, outputs = ((), (wire,)) if kind is Kind.INPUT else ((wire,), ())
        name, weight = value.base_name or repr(value), int(holds_tensor(value.type))
        scope = tuple(filter(None, value.node.origin.scope.split(".")))
        if not is_given_name(value) and kind is Kind.OUTPUT:
            name = "output"
        elif not is_given_name(value) and scope != box.scope[: len(scope)]:
            name = short_name(scope)
        return Item(
            (kind.value, wire), kind, (), inputs, outputs, value.node, Frame(site[:-1]), name=name, weight=weight
        )

    inputs = [pill(Kind.INPUT, wire) for wire in box.inputs]
    if box.kind in (Kind.CONTROL, Kind.CHECK):
        children = (*inputs, box, *(pill(Kind.OUTPUT, wire) for wire in box.outputs))
    else:
        children = (*inputs, *box.children, *(pill(Kind.OUTPUT, wire) for wires in box.results for wire in wires))
    return Item("", Kind.SECTION, (), (), (), children=children)


def pruned(item: Item, keep: set[Hashable]) -> Item | None:
    """The tree with only the kept items and the boxes around them, and only the wires between those."""
    kept = _filtered(item, keep)
    if kept is None:
        return None
    made = {wire for inner in kept.walk() for wire in inner.outputs}
    return _rewired(kept, made, set())


def _filtered(item: Item, keep: set[Hashable]) -> Item | None:
    if item.key in keep:
        return item
    children = tuple(filter(None, (_filtered(child, keep) for child in item.children)))
    if not children:
        return None
    inside = {wire for child in children for wire in child.outputs}
    pairs = [(out, wires) for out, wires in zip(item.outputs, item.results, strict=True) if inside.intersection(wires)]
    outputs, results = tuple(out for out, _ in pairs), tuple(wires for _, wires in pairs)
    return replace(item, children=children, outputs=outputs, results=results, inputs=())


def _rewired(item: Item, made: set[Site], wanted: set[Site]) -> Item:
    """Drop the wires that come from or lead to what is hidden. `wanted` gathers those in use, from the end up."""
    pairs = [(out, wires) for out, wires in zip(item.outputs, item.results, strict=False) if out in wanted]
    copy = replace(item, inputs=tuple(wire for wire in item.inputs if wire in made))
    if item.children or item.kind is Kind.BRANCH:
        results = [tuple(wire for wire in wires if wire in made) for _, wires in pairs]
        wanted.update(wire for wires in results for wire in wires)
        copy.outputs = tuple(out for out, _ in pairs)
        copy.enclose([_rewired(child, made, wanted) for child in reversed(item.children)][::-1], results)
    wanted.update(copy.inputs)
    return copy
